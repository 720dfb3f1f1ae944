use pocketflow_examples::tools::calculate;

#[test]
fn arithmetic_follows_the_usual_rules() {
    for (expression, result) in [
        ("240000 * 2 / 3", "160000"),
        ("10 - 2 - 3 + 1", "6"),
        ("8 / 2 / 2 * 3", "6"),
        ("0.1 + 0.2", "0.3"),
        ("(2 + 3) * sqrt(16) / 2^3", "2.5"),
        ("2**-1", "0.5"),
        ("(-2)^2 - -(2^2)", "8"),
        ("1 - 2^2", "-3"),
        ("6 × 7 ÷ 2 − 1\n", "20"),
        ("1.5e3 + 1e-1", "1500.1"),
        ("cos(pi) + ln(e)", "0"),
        ("-0", "0"),
        ("10^20", "1e20"),
    ] {
        assert_eq!(calculate(expression).as_deref(), Ok(result), "{expression}");
    }
}

#[test]
fn what_could_be_misread_is_refused_with_the_reason() {
    for (expression, reason) in [
        ("", "incomplete"),
        ("(1 + 2", "incomplete"),
        ("1)", "not opened"),
        ("-2^2", "add parentheses"),
        ("3 * -(1 + 1)^2", "add parentheses"),
        ("2^3^2", "add parentheses"),
        ("sin(1)^2^3", "add parentheses"),
        ("* 2 3", "a number is missing"),
        ("2(3)", "an operator is missing"),
        ("1,500", "commas"),
        ("£5", "not allowed"),
        ("cost / 2", "unknown"),
        ("1 / 0", "undefined"),
        ("sqrt(-1)", "undefined"),
        ("9^(9^9)", "too large"),
    ] {
        let error = calculate(expression).unwrap_err();
        assert!(error.contains(reason), "{expression}: {error}");
    }
}

#[test]
fn deep_or_long_input_is_computed_up_to_the_limit_and_refused_beyond() {
    let shapes: [fn(usize) -> String; 3] = [
        |n| format!("{}1{}", "(".repeat(n), ")".repeat(n)),
        |n| format!("{}1", "--".repeat(n)),
        |n| format!("{}1", "1*".repeat(n)),
    ];
    for shape in shapes {
        assert_eq!(calculate(&shape(499)).unwrap(), "1");
        assert!(
            calculate(&shape(1_000_000))
                .unwrap_err()
                .contains("longer than")
        );
    }
}

#[test]
fn no_short_run_of_tokens_panics() {
    let tokens = ["1", ".", "e", "-", "*", "^", "(", ")", "sin ", "{", "π", ""];
    let valid = (0..tokens.len().pow(5)).filter(|number| {
        let text: String = (0..5)
            .map(|place| tokens[number / tokens.len().pow(place) % tokens.len()])
            .collect();
        calculate(&text).is_ok()
    });
    assert!(valid.count() > 1000);
}

#[test]
fn functions_apply_to_the_whole_of_their_parentheses() {
    type Apply = fn(f64, f64) -> f64;
    let operators: [(_, Apply); 4] = [
        ("+", |a, b| a + b),
        ("-", |a, b| a - b),
        ("*", |a, b| a * b),
        ("/", |a, b| a / b),
    ];
    for (first, apply_first) in operators {
        for (second, apply_second) in operators {
            let (a, b, c) = (2.0, -8.0, 4.0);
            let inner = if "*/".contains(second) && "+-".contains(first) {
                apply_first(a, apply_second(b, c))
            } else {
                apply_second(apply_first(a, b), c)
            };
            let expression = format!("1 - abs(2 {first} -(3 + 5) {second} sqrt(16)) * 2");
            let result: f64 = calculate(&expression).unwrap().parse().unwrap();
            assert_eq!(result, 1.0 - inner.abs() * 2.0, "{expression}");
        }
    }
}
