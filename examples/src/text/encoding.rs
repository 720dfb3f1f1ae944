//! Works out a file's encoding from its bytes.

use std::cmp::Reverse;
use std::collections::HashSet;

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::Problem;

const UTF_32_MARKS: [&[u8]; 2] = [b"\xff\xfe\0\0", b"\0\0\xfe\xff"];

pub(super) fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if UTF_32_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
        return Err(Problem::OtherEncoding);
    }
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        let text = decode_strictly(encoding, bytes)?;
        return if looks_binary(text.as_bytes()) {
            Err(Problem::Binary)
        } else {
            Ok(text)
        };
    }
    if looks_binary(bytes) {
        decode_unmarked_utf16(bytes).ok_or(Problem::Binary)
    } else if is_mostly_utf8(bytes) {
        decode_strictly(UTF_8, bytes)
    } else if is_mostly_latin(bytes) {
        Ok(WINDOWS_1252.decode_without_bom_handling(bytes).0.into())
    } else {
        Err(Problem::OtherEncoding)
    }
}

fn decode_strictly(encoding: &'static Encoding, bytes: &[u8]) -> Result<String, Problem> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let capacity = decoder
        .max_utf8_buffer_length_without_replacement(bytes.len())
        .expect("a file that fits in memory has a length that can be tripled");
    let mut text = String::with_capacity(capacity);
    match decoder.decode_to_string_without_replacement(bytes, &mut text, true) {
        (DecoderResult::InputEmpty, _) => Ok(text),
        _ => Err(Problem::Damaged {
            encoding: encoding.name(),
            line: super::normalize(&text).matches('\n').count() + 1,
        }),
    }
}

/// A stray zero is forgiven only in UTF-8, whose strict rules show that the rest is text.
fn looks_binary(bytes: &[u8]) -> bool {
    has_many_controls(bytes) || (bytes.contains(&0) && str::from_utf8(bytes).is_err())
}

fn has_many_controls(bytes: &[u8]) -> bool {
    count(bytes, |byte| is_unexpected_control(byte.into())) * 100 > bytes.len()
}

/// Text may hold the bell, backspace, white space, the DOS end-of-file mark and colour codes.
fn is_unexpected_control(character: char) -> bool {
    character < ' ' && !matches!(character, '\x07'..='\r' | '\x1a' | '\x1b')
}

/// Windows-1252 seldom forms a UTF-8 sequence by chance. A file with as many good sequences as
/// bad ones is damaged UTF-8, and reading it as Windows-1252 would garble the good ones.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    good >= bad
}

/// Any bytes decode as Windows-1252, but its languages use few accented letters per word.
fn is_mostly_latin(bytes: &[u8]) -> bool {
    const TOO_FEW_TO_JUDGE: usize = 8;
    let beyond_ascii = count(bytes, |byte| !byte.is_ascii());
    beyond_ascii <= TOO_FEW_TO_JUDGE || beyond_ascii < count(bytes, |b| b.is_ascii_alphanumeric())
}

fn decode_unmarked_utf16(bytes: &[u8]) -> Option<String> {
    // In UTF-16, an alphabet has a low value in every other byte. Chinese and Japanese have far
    // fewer, but are not valid UTF-8. Anything else is 8-bit text with a stray control character,
    // which would decode as Chinese nonsense.
    let alphabetic = count(bytes, |byte| byte < b' ') * 5 >= bytes.len() * 2;
    let ideographic = has_many_controls(bytes) && !is_mostly_utf8(bytes);
    if !alphabetic && !ideographic {
        return None;
    }
    // A character's high byte selects its script, so it varies less than the low byte.
    let variety = |first: usize| {
        let side = || bytes.iter().skip(first).step_by(2);
        let zeros = side().filter(|&&byte| byte == 0).count();
        (side().collect::<HashSet<_>>().len(), Reverse(zeros))
    };
    let encoding = if variety(0) < variety(1) {
        UTF_16BE
    } else {
        UTF_16LE
    };
    let text = decode_strictly(encoding, bytes).ok()?;
    let is_private_use = |character| ('\u{e000}'..='\u{f8ff}').contains(&character);
    let oddities = text
        .chars()
        .filter(|&character| is_unexpected_control(character) || is_private_use(character))
        .count();
    (!text.contains('\0') && oddities * 100 <= text.chars().count()).then_some(text)
}

fn count(bytes: &[u8], matches: impl Fn(u8) -> bool) -> usize {
    bytes.iter().filter(|&&byte| matches(byte)).count()
}
