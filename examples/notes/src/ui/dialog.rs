//! The questions that the app has to ask.

use eframe::egui::{Frame, Id, Modal, RichText, Ui};
use seltzer::toolkit::Snapshot;

use super::{bars::count, theme};
use crate::{
    model::{Command, Notes, Phase},
    note::{NoteId, title_of},
};

/// Shows a dialog, and returns whether the user dismissed it with Esc or a click beside it.
fn dialog(ui: &Ui, heading: &str, text: &str, buttons: impl FnOnce(&mut Ui)) -> bool {
    let modal = Modal::new(Id::unique("dialog")).frame(Frame::popup(ui.style()).inner_margin(20));
    let shown = modal.show(ui.ctx(), |ui| {
        ui.set_width(420.0);
        ui.heading(heading);
        ui.label(text);
        ui.add_space(10.0);
        ui.horizontal(buttons);
    });
    shown.should_close()
}

pub(super) fn delete(ui: &Ui, now: &Snapshot, notes: &Notes, doomed: &mut Option<NoteId>, out: &mut Vec<Command>) {
    let tab = doomed.and_then(|note| now.rows(&notes.tabs, |tabs| Some((note, title_of(tabs.get(&note)?)))));
    let Some((note, title)) = tab.filter(|_| now.get(&notes.phase) == Phase::Working) else {
        *doomed = None;
        return;
    };
    let mut answered = false;
    let text = format!("“{title}” will be gone for good.");
    let dismissed = dialog(ui, "Delete this note?", &text, |ui| {
        answered = ui.add(theme::primary("Keep it")).clicked();
        if ui.button(RichText::new("Delete").color(theme::RED)).clicked() {
            out.push(Command::Delete(note));
            answered = true;
        }
    });
    if answered || dismissed {
        *doomed = None;
    }
}

pub(super) fn quit(ui: &Ui, now: &Snapshot, notes: &Notes, out: &mut Vec<Command>) {
    let unsaved = now.rows(&notes.unsaved, |rows| rows.len());
    let at_stake = format!("Changes to {} are not saved.", count(unsaved, "note"));
    let (heading, text, remedy) = match now.get(&notes.phase) {
        Phase::Failed(error) => {
            ("Could not save", format!("{at_stake} The reason: {error}."), Some(("Try again", Command::Quit)))
        }
        Phase::Saving if now.get(&notes.offline) => {
            ("You are offline", at_stake, Some(("Go online and save", Command::SetOffline(false))))
        }
        Phase::Saving => ("Saving before quitting", format!("{} to go.", count(unsaved, "note")), None),
        Phase::Working | Phase::Closed => return,
    };
    let dismissed = dialog(ui, heading, &text, |ui| {
        if let Some((label, command)) = remedy
            && ui.add(theme::primary(label)).clicked()
        {
            out.push(command);
        }
        if ui.button("Keep working").clicked() {
            out.push(Command::Stay);
        }
        if ui.button(RichText::new("Quit without saving").color(theme::RED)).clicked() {
            out.push(Command::QuitWithoutSaving);
        }
    });
    if dismissed {
        out.push(Command::Stay);
    }
}
