//! Durations as options write them: `"250ms"`, `"1.5s"`, `"2m"`, `"1h"`, `"3d"`.

use std::time::Duration;

const UNITS: [(&str, u128); 5] = [
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
    ("d", 86_400_000_000_000),
];

pub fn parse(text: &str) -> Option<Duration> {
    let (number, nanos_per_unit) = UNITS
        .iter()
        .find_map(|&(unit, nanos)| Some((text.strip_suffix(unit)?, nanos)))?;
    let (whole, fraction) = number
        .trim_end()
        .split_once('.')
        .unwrap_or((number.trim_end(), ""));
    let digits = [whole, fraction].concat();
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // Integers throughout, so that "0.1s" is exactly 100 ms.
    let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    let nanos = digits.parse::<u128>().ok()?.checked_mul(nanos_per_unit)? / scale;
    Some(Duration::from_nanos(nanos.try_into().ok()?))
}
