//! The tool bar and the status bar.

use eframe::egui::{Align, Label, Layout, RichText, Ui};
use seltzer::toolkit::Snapshot;

use super::theme;
use crate::model::{Command, Notes, Notice, Trouble};

/// A new note matches no query, so the search is cleared to keep it in the list.
pub(super) fn new_note() -> [Command; 2] {
    [Command::Search(String::new()), Command::Create]
}

pub(super) fn tools(ui: &mut Ui, now: &Snapshot, notes: &Notes, out: &mut Vec<Command>) {
    ui.horizontal(|ui| {
        if ui.add(theme::primary("New note")).clicked() {
            out.extend(new_note());
        }
        if ui.button("Save all").clicked() {
            out.push(Command::SaveAll);
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let (mut offline, mut flaky) = (now.get(&notes.offline), now.get(&notes.trouble).is_some());
            if ui.checkbox(&mut flaky, "Slow and flaky storage").changed() {
                out.push(Command::SetTrouble(flaky.then_some(Trouble::SLOW_AND_FLAKY)));
            }
            if ui.checkbox(&mut offline, "Offline").changed() {
                out.push(Command::SetOffline(offline));
            }
        });
    });
}

pub(super) fn status(ui: &mut Ui, now: &Snapshot, notes: &Notes) {
    ui.spacing_mut().interact_size.y = 14.0;
    ui.horizontal(|ui| {
        let summary = match now.rows(&notes.unsaved, |rows| rows.len()) {
            0 => "Everything is saved".to_owned(),
            unsaved => format!("{} not saved yet", count(unsaved, "note")),
        };
        ui.label(RichText::new(summary).small().weak());
        let (text, color) = match now.get(&notes.notice) {
            Some(Notice::Done(text)) => (text, theme::GREEN),
            Some(Notice::Problem(text)) => (text, theme::RED),
            None => return,
        };
        ui.separator();
        ui.add(Label::new(RichText::new(text).small().color(color)).truncate());
    });
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
