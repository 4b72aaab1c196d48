//! The tabs, and the text of the note in front.

use eframe::egui::{Align, Button, FontId, Frame, Layout, Panel, RichText, ScrollArea, TextEdit, Ui};
use seltzer::toolkit::Snapshot;

use super::{bars::count, theme};
use crate::{
    model::{Command, Notes, Phase},
    note::{NoteId, title_of},
};

pub(super) fn show(
    ui: &mut Ui,
    now: &Snapshot,
    notes: &Notes,
    focused: &mut Option<NoteId>,
    doomed: &mut Option<NoteId>,
    out: &mut Vec<Command>,
) {
    let Some((note, text)) = now.get(&notes.front) else {
        *focused = None;
        ui.centered_and_justified(|ui| ui.weak("Pick a note from the list, or start a new one."));
        return;
    };
    let newly_in_front = *focused != Some(note);
    ScrollArea::horizontal().id_salt("tabs").show(ui, |ui| ui.horizontal(|ui| show_tabs(ui, now, notes, note, out)));
    ui.separator();

    Panel::bottom("about the note").frame(Frame::new()).show_separator_line(false).show(ui, |ui| {
        ui.horizontal(|ui| {
            ui.label(RichText::new(count(text.split_whitespace().count(), "word")).small().weak());
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if ui.add(Button::new(RichText::new("Delete note").small().color(theme::RED)).frame(false)).clicked() {
                    *doomed = Some(note);
                }
            });
        });
    });

    // Each note has an id of its own, and with it a cursor and an undo history of its own.
    ScrollArea::vertical().id_salt(note).auto_shrink(false).show(ui, |ui| {
        let writable = now.get(&notes.phase) == Phase::Working && doomed.is_none();
        let mut text = text.to_string();
        let field = TextEdit::multiline(&mut text)
            .id_salt(note)
            .font(FontId::proportional(16.0))
            .frame(Frame::new())
            .hint_text("The first line is the title")
            .lock_focus(true)
            .interactive(writable)
            .desired_width(f32::INFINITY)
            .min_size(ui.available_size());
        let field = ui.add(field).accessible_name("Text of the note");
        if field.changed() {
            out.push(Command::Edit(note, text.into()));
        }
        if newly_in_front && writable {
            field.request_focus();
        }
        *focused = writable.then_some(note);
    });
}

fn show_tabs(ui: &mut Ui, now: &Snapshot, notes: &Notes, front: NoteId, out: &mut Vec<Command>) {
    ui.spacing_mut().item_spacing.x = 0.0;
    for (note, text) in
        now.rows(&notes.tabs, |tabs| Vec::from_iter(tabs.iter().map(|(note, text)| (*note, text.clone()))))
    {
        let title = title_of(&text);
        let short: String = title.chars().take(18).chain(title.chars().nth(18).map(|_| '…')).collect();
        let in_front = front == note;
        let tab = ui.add(Button::selectable(in_front, short)).accessible_name(format!("Tab {title}"));
        let close = ui.add(Button::new(RichText::new("×").weak()).frame_when_inactive(false));
        let close = close.accessible_name(format!("Close {title}"));
        // When a tab comes to the front or grows with its title. At other times the user may scroll it away.
        let front = (note, title);
        if in_front && ui.data(|data| data.get_temp(ui.scope_id())).as_ref() != Some(&front) {
            ui.scroll_to_rect(tab.rect | close.rect, None);
            ui.data_mut(|data| data.insert_temp(ui.scope_id(), front));
        }
        if tab.clicked() {
            out.push(Command::Open(note));
        }
        if close.clicked() {
            out.push(Command::Close(note));
        }
    }
}
