//! Arithmetic on `exmex`, kept to the input that it gets right.

use std::sync::LazyLock;

use exmex::{Express, FlatEx, FloatOpsFactory, MatchLiteral};
use regex::Regex;

const MAX_BYTES: usize = 1000;

/// `log` is left out, since people disagree on its base.
const FUNCTIONS: &str =
    "abs round floor ceil sqrt cbrt exp ln log2 log10 sin cos tan asin acos atan";

/// Unlike the default of `exmex`, this allows an exponent, as in `1e-3`.
const NUMBER: &str = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?";

#[derive(Clone, Debug)]
struct Number;

impl MatchLiteral for Number {
    fn is_literal(text: &str) -> Option<&str> {
        static AT_START: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!("^{NUMBER}")).unwrap());
        AT_START.find(text).map(|found| found.as_str())
    }
}

/// Works out `+ - * / ^`, parentheses, `pi`, `e` and functions such as `sqrt`, `ln` and `sin`.
///
/// It computes in floating point, and rounds the result to 15 digits.
pub fn calculate(expression: &str) -> Result<String, String> {
    if expression.len() > MAX_BYTES {
        return Err(format!("the expression is longer than {MAX_BYTES} bytes"));
    }
    let parsed = FlatEx::<f64, FloatOpsFactory<f64>, Number>::parse_wo_compile(&tidy(expression)?)
        .map_err(|error| format!("the expression is not valid: {}", error.msg()))?;
    let value = parsed.eval(&[]).map_err(|error| error.to_string())?;
    // This hides the noise in 0.1 + 0.2. Adding zero turns -0 into 0.
    match format!("{:.14e}", value + 0.0).parse::<f64>() {
        Ok(value) if value == 0.0 || (1e-6..1e15).contains(&value.abs()) => Ok(value.to_string()),
        Ok(value) if value.is_finite() => Ok(format!("{value:e}")),
        _ => Err("the result is undefined or too large, as after a division by zero".into()),
    }
}

/// Respells an expression for `exmex`, and refuses what it would misread: to it, `-2^2` is 4,
/// `2^3^2` is 64, and `* 2 3` is 6.
fn tidy(expression: &str) -> Result<String, String> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"{NUMBER}|[A-Za-z][A-Za-z0-9]*|\*\*|\S")).unwrap());
    let mut tokens = Vec::new();
    let mut after_value = false;
    // Whether a `^` would now be unclear, here and outside each open parenthesis.
    let (mut unclear, mut outside) = (false, Vec::new());
    for found in TOKEN.find_iter(expression) {
        let token = match found.as_str() {
            "**" => "^",
            "×" => "*",
            "÷" => "/",
            "−" => "-",
            "pi" | "π" => "PI",
            token => token,
        };
        match token {
            "-" | "+" if !after_value => unclear |= token == "-",
            "*" | "/" | "^" | ")" if !after_value => {
                return Err(format!("a number is missing before {token:?}"));
            }
            "+" | "-" | "*" | "/" => unclear = false,
            "^" if unclear => {
                return Err("add parentheses around the power, as in -(2^2) or 2^(3^2)".into());
            }
            "^" => unclear = true,
            ")" => {
                unclear = outside
                    .pop()
                    .ok_or("a parenthesis is closed but not opened")?
            }
            "," => {
                return Err(
                    "commas are not allowed: write 1,500 as 1500, and a half as 0.5".into(),
                );
            }
            _ if !token.starts_with(|first: char| {
                first.is_ascii_alphanumeric() || "(.".contains(first)
            }) =>
            {
                return Err(format!(
                    "{token:?} is not allowed; the operators are + - * / ^"
                ));
            }
            _ if after_value => return Err(format!("an operator is missing before {token:?}")),
            "(" => outside.push(std::mem::take(&mut unclear)),
            _ if is_value(token) || FUNCTIONS.split(' ').any(|name| name == token) => {}
            _ => {
                return Err(format!(
                    "{token:?} is unknown; use numbers, pi, e and {FUNCTIONS}"
                ));
            }
        }
        after_value = token == ")" || is_value(token);
        tokens.push(token);
    }
    if !after_value || !outside.is_empty() {
        return Err("the expression is incomplete".into());
    }
    Ok(tokens.join(" "))
}

fn is_value(token: &str) -> bool {
    matches!(token, "PI" | "e") || Number::is_literal(token).is_some()
}
