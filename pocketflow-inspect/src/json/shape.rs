//! Checking a value against the shape that a graph gives for it. Only a worker can check the rest.

use serde_json::{Value, json};

use super::parts::{Parts, parts};

/// What `json` should have been, if it does not have the `shape`. `place` is what to call it.
pub fn misfit(json: &str, shape: &Value, place: &str) -> Option<String> {
    let json = json.trim();
    if json == "null" && shape["optional"] == true {
        return None;
    }
    let named = || shape["parts"].as_array().into_iter().flatten();
    let part = |name: &str| named().find(|part| part[0] == name).map(|part| &part[1]);
    let inside = |(name, json): &(String, &str)| misfit(json, part(name)?, &format!("`{name}`"));
    let wanted = match (shape["type"].as_str()?, parts(json)) {
        ("text", Parts::Text(_)) | ("list", Parts::Array(_)) => return None,
        ("object", Parts::Object(fields)) => return fields.iter().find_map(inside),
        ("boolean", _) if matches!(json, "true" | "false") => return None,
        ("null" | "bare", _) if json == "null" => return None,
        ("number", _) if json.parse::<f64>().is_ok() => return None,
        ("integer", _) if is_in_range(json, &shape["range"]) => return None,
        ("choice", _) if shape["parts"].is_null() => return None,
        ("choice", Parts::Text(name)) if part(&name) == Some(&json!({ "type": "bare" })) => {
            return None;
        }
        ("choice", Parts::Object(fields)) if fields.len() == 1 && part(&fields[0].0).is_some() => {
            return inside(&fields[0]);
        }
        ("choice", _) => {
            let choice = |part: &Value| match part[1]["type"] == "bare" {
                true => part[0].to_string(),
                false => format!("{{{}: …}}", part[0]),
            };
            format!("one of {}", Vec::from_iter(named().map(choice)).join(", "))
        }
        ("integer", _) => {
            let [least, most] = [0, 1].map(|end| shape["range"][end].as_str().unwrap_or_default());
            format!("a whole number from {least} to {most}")
        }
        ("boolean", _) => "true or false".into(),
        ("null" | "bare", _) => "null".into(),
        ("object", _) => "an object".into(),
        (kind @ ("text" | "list" | "number"), _) => format!("a {kind}"),
        // A newer release may have written the graph.
        _ => return None,
    };
    Some(format!("{place} must be {wanted}"))
}

fn is_in_range(number: &str, range: &Value) -> bool {
    let end = |at: usize| range[at].as_str().unwrap_or_default();
    match number.parse::<u128>() {
        Ok(number) => end(1).parse().is_ok_and(|most: u128| number <= most),
        Err(_) => (number.parse::<i128>().ok().zip(end(0).parse().ok()))
            .is_some_and(|(number, least)| number >= least),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_another_shape_is_told_what_it_must_be() {
        let cut = json!({ "type": "integer", "range": ["-5", "255"], "optional": true });
        let shape = json!({ "type": "choice", "parts": [["yes", { "type": "bare" }], ["cut", cut], ["any", null]] });
        for right in [
            r#""yes""#,
            r#"{"cut":-5}"#,
            r#"{"cut":255}"#,
            r#"{"cut":null}"#,
            r#"{"any":[]}"#,
        ] {
            assert_eq!(misfit(right, &shape, "it"), None, "{right}");
        }
        for wrong in ["42", "null", r#""cut""#, r#"{"no":1}"#] {
            let told = misfit(wrong, &shape, "it").unwrap();
            assert_eq!(told, r#"it must be one of "yes", {"cut": …}, {"any": …}"#);
        }
        for wrong in ["-6", "256", "1.5", r#""1""#] {
            let told = misfit(&format!(r#"{{"cut":{wrong}}}"#), &shape, "it").unwrap();
            assert_eq!(told, "`cut` must be a whole number from -5 to 255");
        }
    }
}
