//! The text and the number of an edge's label, on which `#[derive(Action)]` and `flow!` must agree.

pub const DEFAULT: &str = "default";

/// The number that stands for a label in types and in routing (64-bit FNV-1a).
pub fn id(label: &str) -> u64 {
    label.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// `NeedsRevision` is `needs_revision`, and `HTTPError` is `http_error`.
pub fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut label = String::new();
    for (at, letter) in letters.iter().enumerate() {
        if letter.is_uppercase() && at > 0 && letters[at - 1] != '_' {
            let ends_acronym = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
            if !letters[at - 1].is_uppercase() || ends_acronym {
                label.push('_');
            }
        }
        label.extend(letter.to_lowercase());
    }
    label
}
