//! Turns a file's bytes into text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, UTF_8};

use super::Problem;

/// Gives the text, and the name of its encoding if that had to be guessed.
pub(super) fn decode(bytes: &[u8]) -> Result<(String, Option<&'static str>), Problem> {
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    // UTF-16 has zeros in its ordinary letters, so it is judged once it is decoded.
    if marked.is_none() && looks_binary(bytes) {
        return Err(Problem::Binary);
    }
    let encoding = marked.unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        detector.guess(None, Utf8Detection::Allow)
    });
    let text = decode_strictly(encoding, bytes)?;
    if looks_binary(text.as_bytes()) {
        return Err(Problem::Binary);
    }
    let is_guess = marked.is_none() && encoding != UTF_8;
    Ok((text, is_guess.then(|| encoding.name())))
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

/// Text may hold the bell, backspace, white space, the DOS end-of-file mark and colour codes.
/// A stray zero is forgiven only in UTF-8, whose strict rules show that the rest is text.
fn looks_binary(bytes: &[u8]) -> bool {
    let is_odd = |byte: &&u8| matches!(byte, 0..=6 | 0x0e..=0x19 | 0x1c..=0x1f);
    bytes.iter().filter(is_odd).count() * 100 > bytes.len()
        || (bytes.contains(&0) && str::from_utf8(bytes).is_err())
}
