//! Canonical JSON, which `README.md` defines. The keys of stored runs are derived from these
//! bytes, so they must never change.

use std::borrow::Cow;
use std::fmt::{self, Write as _};

use serde_json::Number;

use crate::tree::{Object, Tree};

pub(crate) fn canonical(tree: &Tree) -> String {
    let mut json = String::new();
    write(tree, &mut json);
    json
}

/// The text that a key has between its quotes, before it is escaped.
pub(crate) fn key_text(key: &Tree) -> Cow<'_, str> {
    key.as_str()
        .map_or_else(|| canonical(key).into(), Cow::from)
}

fn write(tree: &Tree, json: &mut String) {
    match tree {
        // The spaces tell `Some(None)` from `None`, and readers pass over them.
        Tree::Null(somes) => append(json, format_args!("{:somes$}null", "")),
        Tree::Bool(value) => append(json, format_args!("{value}")),
        Tree::Signed(number) => append(json, format_args!("{number}")),
        Tree::Unsigned(number) => append(json, format_args!("{number}")),
        Tree::Single(number) => write(&Tree::Double((*number).into()), json),
        Tree::Double(number) => append(json, format_args!("{number:e}")),
        Tree::Decimal(text) => write_decimal(text, json),
        Tree::Raw(text) => json.push_str(text),
        Tree::Text(text) => write_text(text, json),
        Tree::Name(name) => write_text(name, json),
        Tree::List(elements) => write_each(['[', ']'], elements, json, write),
        Tree::Set(elements) => {
            let mut elements: Vec<_> = elements.iter().map(canonical).collect();
            elements.sort_unstable();
            write_each(['[', ']'], &elements, json, |element, json| {
                json.push_str(element)
            });
        }
        Tree::Object(object) => write_object(object, json),
    }
}

fn append(json: &mut String, text: fmt::Arguments<'_>) {
    json.write_fmt(text).expect("a string takes any text");
}

fn write_each<T>(
    [open, close]: [char; 2],
    items: &[T],
    json: &mut String,
    write_item: impl Fn(&T, &mut String),
) {
    json.push(open);
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            json.push(',');
        }
        write_item(item, json);
    }
    json.push(close);
}

fn write_object(object: &Object, json: &mut String) {
    let entries = object.entries.iter();
    let mut entries: Vec<_> = entries.map(|(key, value)| (key_text(key), value)).collect();
    // Serde buffers content that comes before its tag, and cannot then read a `u128` or a `RawValue`.
    entries[usize::from(object.starts_with_tag)..].sort_unstable_by(|a, b| {
        a.0.cmp(&b.0)
            .then_with(|| canonical(a.1).cmp(&canonical(b.1)))
    });
    write_each(['{', '}'], &entries, json, |(key, value), json| {
        write_text(key, json);
        json.push(':');
        write(value, json);
    });
}

fn write_text(mut text: &str, json: &mut String) {
    json.reserve(text.len() + 2);
    json.push('"');
    while let Some(at) = text
        .bytes()
        .position(|byte| matches!(byte, ..0x20 | b'"' | b'\\'))
    {
        json.push_str(&text[..at]);
        match text.as_bytes()[at] {
            b'"' => json.push_str("\\\""),
            b'\\' => json.push_str("\\\\"),
            b'\n' => json.push_str("\\n"),
            b'\r' => json.push_str("\\r"),
            b'\t' => json.push_str("\\t"),
            byte => append(json, format_args!("\\u{byte:04x}")),
        }
        text = &text[at + 1..];
    }
    json.push_str(text);
    json.push('"');
}

/// Writes a number as it would be without `arbitrary_precision`, unless that would lose digits.
fn write_decimal(text: &str, json: &mut String) {
    if text != "-0" && !text.contains(['.', 'e', 'E']) {
        return json.push_str(text);
    }
    let Some(exact) = scientific(text) else {
        return json.push_str(text);
    };
    // Printers disagree on the last digit of a float that lies midway between two short forms.
    let is_printed_so = |float: &f64| {
        let printed = Number::from_f64(*float).and_then(|number| scientific(&number.to_string()));
        printed.as_ref() == Some(&exact)
    };
    match text.parse().ok().filter(is_printed_so) {
        Some(float) => write(&Tree::Double(float), json),
        None => json.push_str(&exact),
    }
}

/// The same number with one digit before the point, and no needless zeros.
fn scientific(text: &str) -> Option<String> {
    let (sign, text) = text.split_at(usize::from(text.starts_with('-')));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let digits = digits.trim_start_matches('0');
    let Some((first, rest)) = digits.trim_end_matches('0').split_at_checked(1) else {
        return Some(format!("{sign}0e0"));
    };
    let shift = digits.len() as i64 - fraction.len() as i64 - 1;
    let exponent = exponent.parse::<i64>().ok()?.checked_add(shift)?;
    let point = if rest.is_empty() { "" } else { "." };
    Some(format!("{sign}{first}{point}{rest}e{exponent}"))
}
