//! The table that the command prints.

pub struct Row {
    pub work: String,
    pub measured: String,
    /// It is empty for a figure that is only reported.
    pub target: String,
    pub met: bool,
}

pub fn print(rows: &[Row]) {
    println!("| Work | Measured | Target | Met |\n|---|---|---|---|");
    for row in rows {
        let met = match row.met {
            _ if row.target.is_empty() => "",
            true => "Yes",
            false => "**No**",
        };
        println!(
            "| {} | {} | {} | {met} |",
            row.work, row.measured, row.target
        );
    }
}
