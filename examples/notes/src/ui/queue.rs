//! The live save queue.

use eframe::egui::{Align, Label, Layout, RichText, ScrollArea, Ui, vec2};
use seltzer::{pipeline::ItemState, toolkit::Snapshot};

use super::theme;
use crate::{
    model::{Badge, Notes, WRITES_AT_ONCE},
    note::title_of,
};

const ROW_HEIGHT: f32 = 24.0;

pub(super) fn show(ui: &mut Ui, now: &Snapshot, notes: &Notes) {
    let (queue, offline) = (now.with(&notes.queue, Clone::clone), now.get(&notes.offline));
    ui.add_space(4.0);
    ui.strong("Save queue");
    let rule = format!("One write per note and {WRITES_AT_ONCE} in all. Only a note's newest text waits.");
    ui.label(RichText::new(rule).small().weak());
    ui.separator();
    if queue.is_empty() {
        ui.weak("Nothing to write");
    }
    ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW_HEIGHT, queue.len(), |ui, in_sight| {
        for item in queue.iter().take(in_sight.end).skip(in_sight.start) {
            let change = item.input();
            let badge = now.rows(&notes.unsaved, |rows| rows.get(&change.note).map(|row| row.badge));
            let (word, color) = match item.state() {
                ItemState::Running => ("writing", theme::BLUE),
                ItemState::Starting if offline => ("paused", theme::AMBER),
                ItemState::Starting if badge == Some(Badge::Edited) => ("typing", theme::GRAY),
                ItemState::Starting => ("no free slot", theme::AMBER),
                _ => ("next", theme::GRAY),
            };
            let what = change.text.as_deref().map_or("(deletion)".to_owned(), title_of);
            let size = vec2(ui.available_width(), ROW_HEIGHT);
            ui.allocate_ui_with_layout(size, Layout::right_to_left(Align::Center), |ui| {
                theme::pill(ui, word, color);
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| ui.add(Label::new(what).truncate()));
            });
        }
    });
}
