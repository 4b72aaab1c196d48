//! Draws a [`View`]. It has only the lines that fit, so a frame costs the same for any number of hits.

use std::ffi::OsStr;

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Block, Paragraph},
};

use crate::{
    hit::Hit,
    list::{Place, Row, TreeLine},
    printable::printable,
    view_model::{CutShort, View},
};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

fn areas(screen: Rect) -> [Rect; 3] {
    Layout::vertical([Constraint::Length(3), Constraint::Length(1), Constraint::Fill(1)]).areas(screen)
}

/// The part of the screen that shows the tree.
pub fn list_area(screen: Rect) -> Rect {
    areas(screen)[2]
}

/// Draws the box, the status line and the tree.
pub fn draw(frame: &mut Frame, view: &View) {
    let [input, status, list] = areas(frame.area());
    draw_input(frame, input, view);
    frame.render_widget(status_line(view), status);

    let page = &view.page;
    for ((position, (place, line)), row) in (page.first..).zip(page.rows.iter()).zip(list.rows()) {
        frame.render_widget(tree_line(place, line, position == page.selected, row.width.into()), row);
    }
}

fn draw_input(frame: &mut Frame, area: Rect, view: &View) {
    let keys = Line::from(" ↑↓ select · Tab fold · Enter choose · Esc cancel ").right_aligned();
    let mut border = Block::bordered().title(" Search ".bold()).title_bottom(keys).border_style(Style::new().blue());
    // The lines of its file and folders may have scrolled out of sight.
    if let Some((place, _)) = view.page.selected_row() {
        let path = tail(&shown_name(place.path.as_os_str()), usize::from(area.width).saturating_sub(14));
        border = border.title(Line::from(format!(" {path} ")).right_aligned());
    }
    let input = &view.input;
    let inner = border.inner(area);
    let before = Span::raw(tail(&untabbed(&printable(&input.before)), usize::from(inner.width).saturating_sub(1)));
    frame.set_cursor_position((inner.x + before.width() as u16, inner.y));
    let text = Line::from(vec![before, untabbed(&printable(&input.after)).into()]);
    frame.render_widget(Paragraph::new(text).block(border), area);
}

fn status_line(view: &View) -> Line<'static> {
    let found = &view.found;
    if view.input.text().is_empty() {
        return "  Type to search. Case matters once there is a capital.".dim().into();
    }
    let spinner = if view.busy { SPINNER[found.batches / 3 % SPINNER.len()] } else { " " };
    let mut line = Line::from(format!("{spinner} ").yellow());
    line.push_span(count(found.hits, "hit").bold());
    line.push_span(format!(" · {} searched", count(found.files, "file")));
    if found.unreadable > 0 {
        line.push_span(format!(" · {} unreadable", found.unreadable).red());
    }
    if found.binary > 0 {
        line.push_span(format!(" · {} skipped", count(found.binary, "binary file")).dim());
    }
    line.push_span(match &found.cut_short {
        Some(CutShort::Capped) => " · cap reached: narrow the query".yellow(),
        Some(CutShort::Canceled) => " · canceled".yellow(),
        Some(CutShort::Failed(message)) => format!(" · {}", printable(message)).red(),
        None if view.busy => " · searching".yellow(),
        None => " · done".green(),
    });
    line
}

fn tree_line(place: &Place, TreeLine { branch, hits }: &TreeLine, selected: bool, width: usize) -> Line<'static> {
    let mut line = Line::from(if selected { "> " } else { "  " });
    line.push_span(" ".repeat((2 * branch.depth).min(width / 3)));
    if let Row::Hit(hit) = &branch.value {
        push_hit(&mut line, hit, width);
    } else {
        line.push_span(if branch.is_expanded { "▾ " } else { "▸ " });
        let hits = format!(" ({hits})").dim();
        let name = shown_name(place.path.file_name().unwrap_or(place.path.as_os_str()));
        let name = tail(&name, width.saturating_sub(line.width() + hits.width() + 1));
        line.push_span(if matches!(branch.value, Row::Folder) {
            format!("{name}/").blue().bold()
        } else {
            name.magenta()
        });
        line.push_span(hits);
    }
    if selected { line.reversed() } else { line }
}

fn push_hit(line: &mut Line<'static>, hit: &Hit, width: usize) {
    line.push_span(format!("{:>4} ", hit.line).green());
    let before = untabbed(hit.text[..hit.matched.start].trim_start());
    let matched = untabbed(&hit.text[hit.matched.clone()]).red().bold();
    let after = Span::raw(untabbed(&hit.text[hit.matched.end..]));
    // Cut off the start of the line if necessary, so that the match is always visible.
    let room = width.saturating_sub(line.width() + matched.width());
    line.extend([tail(&before, room - after.width().min(room / 2)).into(), matched, after]);
}

fn shown_name(name: &OsStr) -> String {
    untabbed(&printable(&name.to_string_lossy()))
}

/// The end of `text`, in at most `columns` columns.
fn tail(text: &str, columns: usize) -> String {
    let fits = |text: &str, columns| Span::raw(text).width() <= columns;
    if fits(text, columns) {
        return text.to_owned();
    }
    let starts: Vec<usize> = text.char_indices().map(|(start, _)| start).collect();
    let first = starts.partition_point(|start| !fits(&text[*start..], columns.saturating_sub(1)));
    starts.get(first).map_or_else(String::new, |start| format!("…{}", &text[*start..]))
}

fn untabbed(text: &str) -> String {
    text.replace('\t', " ")
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
