//! Draws times per step as SVG. The scale is logarithmic, so each is a dot and not a bar.

const LEFT: f64 = 250.0;
const DECADE: f64 = 62.0;
const LINE: usize = 22;
const TICKS: [&str; 7] = ["1 ns", "10 ns", "100 ns", "1 µs", "10 µs", "100 µs", "1 ms"];

pub struct Point {
    pub name: &'static str,
    pub nanos: f64,
    pub ours: bool,
}

pub fn svg(points: &[Point]) -> String {
    let x = |nanos: f64| LEFT + DECADE * nanos.log10();
    let bottom = 36 + LINE * points.len();
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{}" font-family="sans-serif" font-size="12">"#,
            bottom + 26
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        r#"<text x="10" y="20" font-weight="bold">Time per step of a two-node loop (log scale; less is better)</text>"#.into(),
    ];
    for (power, tick) in (0..).zip(TICKS) {
        let x = x(10f64.powi(power));
        lines.push(format!(
            r##"<path d="M{x:.0} 32V{bottom}" stroke="#ddd"/><text x="{x:.0}" y="{}" text-anchor="middle">{tick}</text>"##,
            bottom + 16
        ));
    }
    for (index, point) in points.iter().enumerate() {
        let (x, y) = (x(point.nanos), 46 + LINE * index);
        let colour = if point.ours { "#c2410c" } else { "#475569" };
        lines.push(format!(
            r#"<g fill="{colour}"><text x="10" y="{y}" dy="4">{}</text><circle cx="{x:.0}" cy="{y}" r="5"/><text x="{x:.0}" y="{y}" dx="9" dy="4">{}</text></g>"#,
            point.name,
            time(point.nanos)
        ));
    }
    lines.push("</svg>\n".into());
    lines.join("\n")
}

pub fn time(nanos: f64) -> String {
    match nanos {
        ..100.0 => format!("{nanos:.1} ns"),
        ..1e3 => format!("{nanos:.0} ns"),
        ..1e5 => format!("{:.1} µs", nanos / 1e3),
        _ => format!("{:.0} µs", nanos / 1e3),
    }
}
