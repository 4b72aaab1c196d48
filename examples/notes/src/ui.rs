//! The window. A frame reads one snapshot of the view model, and yields the commands that the user gave in it.

mod bars;
mod dialog;
mod editor;
mod list;
mod queue;
mod theme;

use std::{mem, time::Duration};

use eframe::egui::{self, CentralPanel, Context, Key, Modifiers, Panel, Ui, ViewportCommand};
use seltzer::{
    EventLoop, Graph,
    toolkit::{Snapshot, egui::Adapter},
};

use crate::{
    model::{Command, Notes, Phase},
    note::NoteId,
};

/// The view model, and the little state that only the window has.
pub struct App {
    notes: Notes,
    /// The note whose editor was last given the keyboard.
    focused: Option<NoteId>,
    /// The note that the user is being asked about deleting.
    doomed: Option<NoteId>,
    /// The window was asked to close, and no frame has acted on that yet.
    asked_to_close: bool,
    adapter: Adapter,
}

impl App {
    /// Styles `ctx`, and connects it to `graph`, which `notes` was built in.
    pub fn new(ctx: &Context, graph: Graph, notes: Notes) -> Self {
        theme::install(ctx);
        App { notes, focused: None, doomed: None, asked_to_close: false, adapter: Adapter::with_graph(ctx, graph) }
    }

    /// The view model.
    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// Draws one frame.
    pub fn show(&mut self, ui: &mut Ui) {
        let (notes, mut commands) = (&self.notes, Vec::new());
        self.adapter.frame(|now| {
            let out = &mut commands;
            if now.get(&notes.phase) == Phase::Working && self.doomed.is_none() {
                shortcuts(ui, now, notes, out);
            }
            let (side, page) = (theme::side(ui), theme::page(ui));
            Panel::top("tools").frame(side).show(ui, |ui| bars::tools(ui, now, notes, out));
            Panel::bottom("status").frame(side).show(ui, |ui| bars::status(ui, now, notes));
            Panel::left("list")
                .frame(side)
                .default_size(280.0)
                .min_size(220.0)
                .show(ui, |ui| list::show(ui, now, notes, out));
            Panel::right("queue")
                .frame(side)
                .default_size(220.0)
                .min_size(180.0)
                .show(ui, |ui| queue::show(ui, now, notes));
            CentralPanel::default()
                .frame(page)
                .show(ui, |ui| editor::show(ui, now, notes, &mut self.focused, &mut self.doomed, out));
            dialog::delete(ui, now, notes, &mut self.doomed, out);
            dialog::quit(ui, now, notes, out);
        });
        // What was typed in this frame goes first, ahead of a click that closes the note or the window.
        commands.sort_by_key(|command| !matches!(command, Command::Edit(..)));
        commands.into_iter().for_each(|command| notes.send(command));
        self.note_close_request(ui.ctx());
        self.close_when_saved(ui.ctx());
    }

    fn note_close_request(&mut self, ctx: &Context) {
        if ctx.input(|input| input.viewport().close_requested()) && self.notes.phase.sample() != Phase::Closed {
            ctx.send_viewport_cmd(ViewportCommand::CancelClose);
            ctx.request_repaint();
            self.asked_to_close = true;
        }
    }

    fn close_when_saved(&mut self, ctx: &Context) {
        match (self.notes.phase.sample(), mem::take(&mut self.asked_to_close)) {
            (Phase::Closed, _) => ctx.send_viewport_cmd(ViewportCommand::Close),
            (Phase::Working, true) => self.notes.send(Command::Quit),
            _ => {}
        }
    }
}

fn shortcuts(ui: &Ui, now: &Snapshot, notes: &Notes, out: &mut Vec<Command>) {
    let pressed = |key| ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, key));
    if pressed(Key::N) {
        out.extend(bars::new_note());
    }
    if pressed(Key::S) {
        out.push(Command::SaveAll);
    }
    if pressed(Key::W) {
        out.extend(now.get(&notes.front).map(|(note, _)| Command::Close(note)));
    }
    if pressed(Key::F) {
        ui.memory_mut(|memory| memory.request_focus(list::search_box()));
    }
    if pressed(Key::Q) {
        out.push(Command::Quit);
    }
}

impl eframe::App for App {
    /// This runs before each frame, and alone for a window that is hidden or whose frame is overdue. There is no telling
    /// which. So a request to close is only noted here, and left to the frame, whose keystrokes must go first. If none
    /// has come by the next call, that acts on it.
    fn logic(&mut self, ctx: &egui::Context, _: &mut eframe::Frame) {
        self.close_when_saved(ctx);
        self.note_close_request(ctx);
    }

    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.show(ui);
    }

    /// Some systems end a program without asking its window. There is nobody to consult then, so save what can be.
    fn on_exit(&mut self, _: Option<&eframe::glow::Context>) {
        if let Err(reason) = EventLoop::new().block_on(self.notes.shut_down(Duration::from_secs(10))) {
            eprintln!("notes: the last changes could not be saved: {reason}");
        }
    }
}
