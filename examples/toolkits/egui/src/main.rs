//! The contact list in egui.

#[cfg(test)]
mod tests;

use contacts::{Contacts, Directory, Id, Row};
use eframe::egui::{self, Button, CentralPanel, Key, Panel, Slider, TextEdit, Ui, vec2};
use seltzer::toolkit::{Snapshot, egui::Adapter};

const ROW_HEIGHT: f32 = 28.0;

fn main() -> eframe::Result {
    let viewport = egui::ViewportBuilder::default().with_inner_size([720.0, 450.0]);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    let directory = Directory::default();
    eframe::run_native("Contacts", options, Box::new(|cc| Ok(Box::new(App::new(&cc.egui_ctx, &directory)))))
}

struct App {
    contacts: Contacts,
    adapter: Adapter,
}

impl App {
    fn new(context: &egui::Context, directory: &Directory) -> Self {
        let adapter = Adapter::new(context);
        App { contacts: Contacts::new(adapter.graph(), directory), adapter }
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.adapter.frame(|now| {
            Panel::top("tools").show(ui, |ui| ui.horizontal(|ui| tools(ui, now, &self.contacts)));
            Panel::right("form").exact_size(250.0).resizable(false).show(ui, |ui| form(ui, now, &self.contacts));
            CentralPanel::default().show(ui, |ui| list(ui, now, &self.contacts));
        });
    }
}

fn tools(ui: &mut Ui, now: &Snapshot, contacts: &Contacts) {
    ui.set_height(ROW_HEIGHT + 8.0);
    now.edit(&contacts.query, |query| ui.add(TextEdit::singleline(query).hint_text("Search").margin(5)));
    now.edit(&contacts.by_email, |by_email| ui.checkbox(by_email, "Sort by address"));
    if ui.add_enabled(now.get(&contacts.can_undo), Button::new("Undo")).clicked() {
        contacts.undo();
    }
    ui.weak(now.get(&contacts.status));
}

fn list(ui: &mut Ui, now: &Snapshot, contacts: &Contacts) {
    let wheel = ui.input(|input| input.smooth_scroll_delta.y);
    if wheel != 0.0 && ui.rect_contains_pointer(ui.max_rect()) {
        contacts.scroll_by(-wheel / ROW_HEIGHT);
    }
    now.rows(&contacts.page, |rows| {
        for (id, row) in rows.iter() {
            ui.horizontal(|ui| line(ui, contacts, *id, row));
        }
    });
    ui.separator();
    ui.horizontal(|ui| {
        ui.spacing_mut().slider_width = 280.0;
        now.edit(&contacts.scroll, |scroll| ui.add(Slider::new(scroll, 0.0..=1.0).show_value(false)))
            .accessible_name("Scroll");
        ui.label(now.get(&contacts.summary));
    });
}

fn line(ui: &mut Ui, contacts: &Contacts, id: Id, row: &Row) {
    // The id comes from the contact and not from the line, so the focus follows a row that moves.
    let mut name = row.contact.name.clone();
    let entry = TextEdit::singleline(&mut name).id(egui::Id::unique(("name", id))).margin(5).desired_width(200.0);
    if ui.add(entry).accessible_name("Name").changed() {
        contacts.rename(id, name);
    }
    if ui.add(Button::selectable(row.is_open, &row.contact.email).min_size(vec2(0.0, ROW_HEIGHT))).clicked() {
        contacts.open(id);
    }
}

fn form(ui: &mut Ui, now: &Snapshot, contacts: &Contacts) {
    ui.add_space(8.0);
    ui.heading(now.get(&contacts.title));
    let entry =
        now.edit(&contacts.email, |email| ui.add(TextEdit::singleline(email).margin(5))).accessible_name("Address");
    if entry.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)) {
        contacts.open_next();
        entry.request_focus();
    }
    ui.label(now.get(&contacts.verdict));
    ui.weak("Enter opens the next contact.");
}
