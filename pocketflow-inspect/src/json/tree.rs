//! The top of a value, small enough to show at once. The page asks for more as it is opened.

use serde_json::{Value, json};

use super::parts::{Parts, parts};

const MAX_CHILDREN: usize = 50;
const MAX_DEPTH: usize = 5;
const FIRST_TEXT_BYTES: usize = 4_000;
const MORE_TEXT_BYTES: usize = 100_000;

/// About how many bytes a tree may show. Each value counts `VALUE_BYTES` beside its text.
const BUDGET: usize = 30_000;
const VALUE_BYTES: usize = 100;

/// Shows the children or the bytes of `json` that begin at `from`. If more follow, `next` says where.
pub fn tree(json: &str, from: usize) -> Value {
    grow(json, from, 0, &mut { BUDGET })
}

fn grow(json: &str, from: usize, depth: usize, budget: &mut usize) -> Value {
    *budget = budget.saturating_sub(VALUE_BYTES);
    let (kind, size, children): (_, _, Vec<(Value, &str)>) = match parts(json) {
        Parts::Other => {
            return json!({ "kind": "literal", "text": json[..json.floor_char_boundary(FIRST_TEXT_BYTES)] });
        }
        Parts::Text(text) => {
            let most = match from {
                0 => FIRST_TEXT_BYTES.min(*budget + VALUE_BYTES),
                _ => MORE_TEXT_BYTES,
            };
            let start = text.floor_char_boundary(from);
            let end = text.floor_char_boundary(start + most);
            *budget = budget.saturating_sub(end - start);
            let next = (end < text.len()).then_some(end);
            return json!({ "kind": "text", "text": text[start..end], "size": text.len(), "next": next });
        }
        Parts::Object(fields) => {
            let size = fields.len();
            let page = fields.into_iter().skip(from).take(MAX_CHILDREN);
            (
                "object",
                size,
                page.map(|(name, json)| (name.into(), json)).collect(),
            )
        }
        Parts::Array(items) => {
            let page = items.iter().enumerate().skip(from).take(MAX_CHILDREN);
            (
                "array",
                items.len(),
                page.map(|(at, json)| (at.into(), *json)).collect(),
            )
        }
    };
    let mut shown = Vec::new();
    for (key, child) in children {
        if depth == 0 || (*budget > 0 && depth < MAX_DEPTH) {
            shown.push(json!([key, grow(child, 0, depth + 1, budget)]));
        }
    }
    let next = Some(from + shown.len()).filter(|next| *next < size);
    json!({ "kind": kind, "size": size, "children": shown, "next": next })
}

/// The part of `json` that these names and indices lead to.
pub fn part_at<'a>(json: &'a str, keys: &[Value]) -> Option<&'a str> {
    keys.iter().try_fold(json, |json, key| match parts(json) {
        Parts::Object(fields) => Some(fields.into_iter().find(|field| *key == field.0)?.1),
        Parts::Array(items) => items.get(usize::try_from(key.as_u64()?).ok()?).copied(),
        Parts::Text(_) | Parts::Other => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_the_order_of_fields_are_exact() {
        let shown = tree(
            r#"{"b":340282366920938463463374607431768211455,"a":1.0}"#,
            0,
        );
        assert_eq!(shown["children"][0][1]["text"], u128::MAX.to_string());
        assert_eq!(
            shown["children"][1],
            json!(["a", { "kind": "literal", "text": "1.0" }])
        );
    }

    #[test]
    fn the_pages_of_a_long_text_add_up_to_it() {
        let text = "€".repeat(50_000);
        let (json, mut next, mut read) = (json!(text).to_string(), Some(0), String::new());
        while let Some(from) = next {
            let page = tree(&json, from as usize);
            read += page["text"].as_str().unwrap();
            next = page["next"].as_u64();
        }
        assert_eq!(read, text);
    }

    #[test]
    fn a_large_value_gives_a_small_tree_whose_rest_can_be_reached() {
        let json = json!({ "rows": vec![vec!["x".repeat(5_000); 20]; 60] }).to_string();
        assert!(tree(&json, 0).to_string().len() < 2 * BUDGET);
        let last = tree(part_at(&json, &[json!("rows")]).unwrap(), 59);
        assert_eq!(
            (&last["children"][0][0], &last["next"]),
            (&json!(59), &Value::Null)
        );
    }
}
