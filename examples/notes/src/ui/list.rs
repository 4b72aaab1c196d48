//! The search box and the list of notes.

use eframe::egui::{Align, Atom, Button, Id, Layout, Margin, RichText, ScrollArea, TextEdit, Ui, vec2};
use seltzer::toolkit::Snapshot;

use super::theme;
use crate::{
    model::{Badge, Command, Notes, Row},
    note::NoteId,
};

const ROW_HEIGHT: f32 = 30.0;

pub(super) fn search_box() -> Id {
    Id::unique("search box")
}

pub(super) fn show(ui: &mut Ui, now: &Snapshot, notes: &Notes, out: &mut Vec<Command>) {
    let mut query = now.get(&notes.query);
    let search = TextEdit::singleline(&mut query).id(search_box()).hint_text("Search").margin(Margin::symmetric(8, 5));
    if ui.add(search.desired_width(f32::INFINITY)).accessible_name("Search notes").changed() {
        out.push(Command::Search(query.clone()));
    }
    ui.add_space(2.0);

    let count = now.rows(&notes.rows, |rows| rows.len());
    if count == 0 {
        ui.weak(if query.trim().is_empty() { "No notes yet" } else { "No note matches" });
    }
    ui.spacing_mut().item_spacing.y = 2.0;
    ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW_HEIGHT, count, |ui, in_sight| {
        let rows =
            now.rows(&notes.rows, |rows| Vec::from_iter(rows.range(in_sight).map(|(note, row)| (*note, row.clone()))));
        for (note, row) in rows {
            let size = vec2(ui.available_width(), ROW_HEIGHT);
            ui.push_id(note, |ui| {
                ui.allocate_ui_with_layout(size, Layout::right_to_left(Align::Center), |ui| {
                    show_row(ui, now, notes, note, &row, out)
                })
            });
        }
    });
}

fn show_row(ui: &mut Ui, now: &Snapshot, notes: &Notes, note: NoteId, row: &Row, out: &mut Vec<Command>) {
    let (word, color) = match row.badge {
        Badge::Edited => ("edited", theme::AMBER),
        Badge::Waiting => ("waiting", theme::GRAY),
        Badge::Saving => ("saving", theme::BLUE),
        Badge::Retrying => ("retrying", theme::AMBER),
        Badge::Saved => ("saved", theme::GREEN),
        Badge::Failed => ("failed", theme::RED),
    };
    theme::pill(ui, word, color);
    if row.badge == Badge::Failed && ui.small_button(RichText::new("Retry").small()).clicked() {
        out.push(Command::Retry(note));
    }

    let deleted = row.change.as_ref().is_some_and(|change| change.text.is_none());
    let title = RichText::new(&row.title);
    let title = if deleted { title.strikethrough() } else { title };
    let in_front = now.get(&notes.front).is_some_and(|(front, _)| front == note);
    let button = Button::selectable(in_front, (title, Atom::grow())).truncate();
    if ui.add_enabled(!deleted, button.min_size(vec2(ui.available_width(), ROW_HEIGHT))).clicked() {
        out.push(Command::Open(note));
    }
}
