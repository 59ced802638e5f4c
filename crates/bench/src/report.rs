//! Tables in Markdown, and their places in `docs/performance.md`.

use std::fmt;
use std::fs;

use anyhow::{Context, Result};

use crate::meter::Cost;
use crate::tools::root;

pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: impl IntoIterator<Item: Into<String>>) -> Table {
        Table { rows: vec![headings.into_iter().map(Into::into).collect()] }
    }

    pub fn row(&mut self, label: impl Into<String>, cells: impl IntoIterator<Item = String>) {
        self.rows.push([label.into()].into_iter().chain(cells).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.rows[0].len()).map(width).collect();
        for (index, row) in self.rows.iter().enumerate() {
            write!(f, "| {:1$} |", row[0], widths[0])?;
            row.iter().zip(&widths).skip(1).try_for_each(|(cell, &width)| write!(f, " {cell:>width$} |"))?;
            if index == 0 {
                write!(f, "\n|-{}-|", "-".repeat(widths[0]))?;
                widths[1..].iter().try_for_each(|&width| write!(f, "-{}:|", "-".repeat(width)))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

pub struct Report {
    /// Whether the manual is changed too.
    pub writes: bool,
    /// Whether each kernel's cycles and bytes are printed.
    pub is_detailed: bool,
}

impl Report {
    /// Prints a table. In the manual it replaces the lines between `<!-- name -->` and `<!-- end -->`.
    pub fn show(&self, name: &str, table: impl fmt::Display) -> Result<()> {
        println!("## {name}\n\n{table}");
        if self.writes {
            let path = root().join("docs/performance.md");
            let (page, opening) = (fs::read_to_string(&path)?, format!("<!-- {name} -->\n"));
            let parts = page.split_once(&opening).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
            let (before, after) = parts.with_context(|| format!("{} has no place for `{name}`", path.display()))?;
            fs::write(&path, format!("{before}{opening}\n{table}\n{END}{after}"))?;
        }
        Ok(())
    }

    pub fn show_detail(&self, table: Table) {
        if self.is_detailed {
            println!("{table}");
        }
    }

    /// Writes a file of the manual.
    pub fn save(&self, name: &str, contents: impl fmt::Display) -> Result<()> {
        if self.writes {
            fs::write(root().join("docs").join(name), contents.to_string())?;
        }
        Ok(())
    }
}

const END: &str = "<!-- end -->";

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value.ln(), count + 1.0));
    f64::exp(sum / count)
}

pub fn mean_cost(costs: &[Cost]) -> Cost {
    let peak_bytes = geometric_mean(costs.iter().map(|cost| cost.peak_bytes as f64)) as usize;
    Cost { seconds: geometric_mean(costs.iter().map(|cost| cost.seconds)), peak_bytes }
}

/// A figure with at least three significant digits, and no exponent.
pub fn figure(value: f64) -> String {
    format!("{value:.*}", if value < 9.995 { 2 } else { usize::from(value < 99.95) })
}
