//! A panel of bars for each shape of a graph of cells.

use super::show;
use crate::{
    catalog::{Case, Section, TRANSACTIONAL},
    results::Results,
};

const MARGIN: usize = 16;
const HEADING: usize = 44;
const LINE: usize = 17;
const LABEL: usize = 118;
const LONGEST_BAR: usize = 200;
const PANEL_WIDTH: usize = 400;
const PANEL_HEIGHT: usize = (TRANSACTIONAL.len() + 3) * LINE;

pub fn draw(cells: &Section, results: &Results) -> String {
    let cases: Vec<_> = cells.cases.iter().filter(|case| !["few-triples", "strings"].contains(&case.name)).collect();
    let (width, height) = (2 * MARGIN + 2 * PANEL_WIDTH, HEADING + cases.len().div_ceil(2) * PANEL_HEIGHT);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"
 font-family="sans-serif" font-size="12" fill="#1f2933">
<rect width="{width}" height="{height}" fill="#fff"/>
<text x="{MARGIN}" y="26" font-size="14">Libraries with transactions or batches. A longer bar is faster; its label is the time taken.</text>
"##
    );
    for (index, case) in cases.into_iter().enumerate() {
        let (x, y) = (MARGIN + index % 2 * PANEL_WIDTH, HEADING + index / 2 * PANEL_HEIGHT);
        svg += &format!("<g transform=\"translate({x} {y})\">\n{}</g>\n", panel(cells, case, results));
    }
    svg + "</svg>\n"
}

fn panel(section: &Section, case: &Case, results: &Results) -> String {
    let libraries = ["seltzer"].into_iter().chain(TRANSACTIONAL);
    let figures: Vec<_> =
        libraries.filter_map(|library| Some((library, results.get(section.name, case.name, library)?))).collect();
    let best = figures.iter().filter_map(|(_, figure)| figure.ok()).fold(f64::INFINITY, f64::min);

    let mut panel = format!("<text y=\"12\" font-weight=\"bold\">{}</text>\n", case.title);
    for (index, (library, figure)) in figures.into_iter().enumerate() {
        let top = (index + 1) * LINE + 2;
        let baseline = top + 11;
        let bar = figure.map_or(0, |time| (LONGEST_BAR as f64 * best / time).ceil() as usize);
        let label = figure.map_or_else(|fault| fault.to_string(), |time| show(time, section.unit));
        let color = if library == "seltzer" { "#0b7fc2" } else { "#a9b4bf" };
        let after = LABEL + bar + 5;
        panel += &format!(
            r#"<text y="{baseline}">{library}</text>
<rect x="{LABEL}" y="{top}" width="{bar}" height="13" fill="{color}"/>
<text x="{after}" y="{baseline}">{label}</text>
"#
        );
    }
    panel
}
