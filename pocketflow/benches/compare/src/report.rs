//! The table that the command prints.

pub struct Row {
    pub work: String,
    pub measured: String,
    pub target: String,
    pub met: bool,
}

pub fn print(rows: &[Row]) {
    println!("| Work | Measured | Target | Met |\n|---|---|---|---|");
    for row in rows {
        let met = if row.met { "Yes" } else { "**No**" };
        println!(
            "| {} | {} | {} | {met} |",
            row.work, row.measured, row.target
        );
    }
}
