//! Editing stored JSON as a `Value`, without losing the numbers that a `Value` cannot hold.

use serde_json::Value;

/// Begins the string that stands in for such a number.
const STAND_IN: &str = "(exact number) ";

/// More digits than this may not survive as an `f64`.
const FLOAT_DIGITS: usize = 17;

/// Gives `json` as `edit` leaves it. A number that is too large or too exact reaches `edit` as a
/// string, and is a number again wherever that string ends up.
pub fn rewrite(json: &[u8], edit: impl FnOnce(&mut Value)) -> Result<Vec<u8>, String> {
    let json = str::from_utf8(json).map_err(|error| error.to_string())?;
    // The user's own text must not pass for a stand-in.
    let mut prefix = format!("\"{STAND_IN}");
    while json.contains(&prefix) {
        prefix.push('_');
    }
    let hidden = replace_tokens(json, |token| {
        is_inexact(token).then(|| format!("{prefix}{token}\""))
    });
    let mut value = serde_json::from_str(&hidden).map_err(|error| error.to_string())?;
    edit(&mut value);
    let edited = replace_tokens(&value.to_string(), |token| {
        let number = token.strip_prefix(&prefix)?.strip_suffix('"')?;
        Some(number.to_owned()).filter(|number| is_inexact(number))
    });
    Ok(edited.into_bytes())
}

fn is_inexact(token: &str) -> bool {
    let (mantissa, _) = token.split_once(['e', 'E']).unwrap_or((token, ""));
    let digits = mantissa.trim_matches(['-', '0', '.']).replace('.', "");
    match token.parse::<f64>() {
        Err(_) => false,
        Ok(_) if token.contains(['.', 'e', 'E']) && digits.len() > FLOAT_DIGITS => true,
        Ok(float) if token.contains(['.', 'e', 'E']) => {
            float.is_infinite() || (float == 0.0 && !digits.is_empty())
        }
        Ok(_) => token.parse::<i64>().is_err() && token.parse::<u64>().is_err(),
    }
}

/// Offers each string, with its quotes, and each number to `replace`.
fn replace_tokens(mut json: &str, replace: impl Fn(&str) -> Option<String>) -> String {
    let mut replaced = String::with_capacity(json.len());
    while let Some(start) = json.find(|letter| matches!(letter, '"' | '-' | '0'..='9')) {
        let (before, rest) = json.split_at(start);
        let mut is_escaped = false;
        let mut closes = |byte| {
            let closes = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            closes
        };
        let length = match rest.strip_prefix('"') {
            Some(text) => text.bytes().position(&mut closes).map(|end| end + 2),
            None => rest.find(|letter| !matches!(letter, '-' | '+' | '.' | 'e' | 'E' | '0'..='9')),
        };
        let (token, after) = rest.split_at(length.unwrap_or(rest.len()));
        replaced.push_str(before);
        replaced.push_str(replace(token).as_deref().unwrap_or(token));
        json = after;
    }
    replaced + json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_a_value_cannot_hold_are_kept_where_they_are_moved() {
        for number in [
            "340282366920938463463374607431768211455",
            "-9223372036854775809",
            "0.100000000000000000001",
            "1e999",
            "1e-999",
            "18446744073709551615",
            "-1.5",
        ] {
            let json = format!(r#"{{"a":[{number}],"t":"\\\" (exact number) 1e999"}}"#);
            let moved = rewrite(json.as_bytes(), |json| json["a"] = json["a"][0].take());
            let expected = format!(r#"{{"a":{number},"t":"\\\" (exact number) 1e999"}}"#);
            assert_eq!(String::from_utf8(moved.unwrap()).unwrap(), expected);
        }
    }

    #[test]
    fn text_that_looks_like_a_stand_in_stays_text() {
        let json = br#"["(exact number) 1e999",1e999]"#;
        assert_eq!(rewrite(json, |_| {}).unwrap(), json);
    }
}
