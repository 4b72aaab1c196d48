//! Turns results into Markdown and a chart.

mod chart;
mod page;
mod tables;

pub use page::write_page;

use crate::{
    catalog::{Section, Unit},
    results::Results,
};

/// Each part of the report, under the name that marks its place in the guide's page.
pub fn parts(sections: &[Section], results: &Results) -> Vec<(&'static str, String)> {
    let mut parts: Vec<_> = sections.iter().map(|section| (section.name, tables::figures(section, results))).collect();
    parts.push(("faster", tables::faster_peers(sections, results)));
    parts
}

/// A figure with its unit, to about three digits.
pub fn show(figure: f64, unit: Unit) -> String {
    match unit {
        Unit::Nanoseconds if figure >= 999_500.0 => format!("{} ms", digits(figure / 1e6)),
        Unit::Nanoseconds if figure >= 999.5 => format!("{} µs", digits(figure / 1e3)),
        Unit::Nanoseconds => format!("{} ns", digits(figure)),
        Unit::Allocations if figure.fract() == 0.0 => figure.to_string(),
        Unit::Allocations => digits(figure),
        Unit::Bytes => format!("{} B", show(figure, Unit::Allocations)),
    }
}

fn digits(figure: f64) -> String {
    let decimals = usize::from(figure < 99.95) + usize::from(figure < 9.995);
    format!("{figure:.decimals$}")
}

fn times(ratio: f64) -> String {
    format!("{}×", digits(ratio))
}

/// A Markdown table whose columns line up as plain text too. With no rows, nothing.
fn markdown(header: Vec<String>, rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let width = |column: usize| rows.iter().chain([&header]).map(|row| row[column].chars().count()).fold(3, usize::max);
    let widths: Vec<_> = (0..header.len()).map(width).collect();
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    [&header, &rule].into_iter().chain(&rows).map(line).collect()
}
