//! The window, driven through its accessibility tree.

use std::{sync::Arc, time::Duration};

use eframe::egui::{Event, Key, Modifiers, ViewportCommand, ViewportEvent, ViewportId};
use egui_kittest::{Harness, kittest::Queryable};
use notes::{store::Store, ui::App};
use seltzer::EventLoop;
use tempfile::TempDir;

use crate::bench::{A_WHILE, BROKEN, Bench, MENDED};

struct Window {
    harness: Harness<'static, Option<App>>,
    time: EventLoop,
    store: Arc<Store>,
    _folder: Option<TempDir>,
}

impl Window {
    fn new() -> Self {
        let Bench { notes, time, graph, store, folder } = Bench::new();
        let mut notes = Some(notes);
        let harness = Harness::builder().with_size([1000.0, 600.0]).with_max_steps(20).build_ui_state(
            move |ui, app: &mut Option<App>| {
                app.get_or_insert_with(|| App::new(ui.ctx(), graph.clone(), notes.take().unwrap())).show(ui)
            },
            None,
        );
        Window { harness, time, store, _folder: folder }
    }

    fn wait(&mut self, time: Duration) {
        self.harness.run();
        self.time.advance(time);
        self.harness.run();
    }

    fn click(&mut self, label: &str) {
        self.harness.get_by_label(label).click();
        self.wait(Duration::ZERO);
    }

    /// Types into whatever has the keyboard.
    fn type_in(&mut self, text: &str) {
        self.harness.event(Event::Text(text.into()));
        self.wait(Duration::ZERO);
    }

    fn write_note(&mut self, text: &str) {
        self.click("New note");
        self.type_in(text);
    }

    fn send(&self, command: notes::model::Command) {
        self.harness.state().as_ref().unwrap().notes().send(command);
    }

    fn shows(&self, label: &str) -> bool {
        self.harness.query_all_by_label(label).next().is_some()
    }

    fn stored(&self) -> Vec<String> {
        self.store.titles().unwrap().into_iter().map(|(_, title)| title).collect()
    }

    fn ask_to_close(&mut self) {
        self.harness.input_mut().viewports.entry(ViewportId::ROOT).or_default().events.push(ViewportEvent::Close);
        self.harness.step();
        assert!(self.told_window_to(&ViewportCommand::CancelClose));
    }

    fn told_window_to(&self, command: &ViewportCommand) -> bool {
        self.harness.output().viewport_output[&ViewportId::ROOT].commands.contains(command)
    }

    /// Draws frames for as long as the last saves take, and returns whether the window then closes.
    fn closes(&mut self) -> bool {
        self.harness.run_steps(2);
        self.time.advance(A_WHILE);
        self.harness.run_steps(2);
        self.told_window_to(&ViewportCommand::Close)
    }
}

/// The app's adapter waits for saves in real time when it is dropped, so they are ended in virtual time first.
impl Drop for Window {
    fn drop(&mut self) {
        if let Some(app) = self.harness.state() {
            let _ = self.time.block_on(app.notes().shut_down(Duration::ZERO));
        }
    }
}

#[test]
fn a_new_note_takes_the_keyboard_and_saves_itself() {
    let mut window = Window::new();
    assert!(window.shows("No notes yet"));
    window.write_note("Figs and plums");
    assert!(window.shows("edited") && window.shows("3 words") && window.shows("1 note not saved yet"));
    window.wait(A_WHILE);
    assert!(window.shows("saved") && window.shows("Everything is saved"));
    assert_eq!(window.stored(), ["Figs and plums"]);
}

#[test]
fn the_window_repaints_only_when_something_changes() {
    let mut window = Window::new();
    window.write_note("Figs");
    window.harness.run_steps(10);
    assert!(!window.harness.ctx.has_requested_repaint());
    window.time.advance(A_WHILE);
    assert!(window.harness.ctx.has_requested_repaint(), "the note has been saved");
    window.harness.run();
    window.time.advance(A_WHILE);
    assert!(!window.harness.ctx.has_requested_repaint());
}

#[test]
fn search_narrows_the_list_and_a_click_opens_the_note() {
    let mut window = Window::new();
    window.write_note("Figs");
    window.click("Close Figs");
    window.write_note("Plums");
    window.harness.key_press_modifiers(Modifiers::COMMAND, Key::F);
    window.type_in("FIG");
    window.wait(A_WHILE);
    assert!(!window.shows("Plums"));
    window.click("Figs");
    assert_eq!(window.harness.get_by_label("Text of the note").value().as_deref(), Some("Figs"));
}

#[test]
fn undo_never_brings_in_the_text_of_another_note() {
    let mut window = Window::new();
    window.write_note("Figs");
    window.harness.run_steps(10);
    window.write_note("Plums");
    window.click("Tab Figs");
    window.click("Tab Plums");
    for _ in 0..3 {
        window.harness.key_press_modifiers(Modifiers::COMMAND, Key::Z);
        window.wait(A_WHILE);
        assert_ne!(window.stored()[1], "Figs");
    }
    assert_eq!(window.stored(), ["Figs", "Untitled"]);
}

#[test]
fn the_tab_in_front_stays_in_sight_as_its_title_grows() {
    let mut window = Window::new();
    for number in 1..=4 {
        window.write_note(&format!("{number} with a long title"));
    }
    let right_edge = |label| window.harness.get_by_label(label).rect().right();
    assert!(right_edge("Close 4 with a long title") <= right_edge("Text of the note") + 1.0);
}

#[test]
fn the_switches_show_in_the_queue() {
    let mut window = Window::new();
    window.click("Offline");
    window.write_note("Figs");
    window.click("Save all");
    assert!(window.shows("paused") && window.shows("waiting"));
    window.click("Slow and flaky storage");
    window.click("Offline");
    assert!(window.shows("writing") && window.shows("saving"));
    window.click("Slow and flaky storage");
    window.wait(A_WHILE);
    assert!(window.shows("Nothing to write") && window.shows("Saved 1 note"));
}

#[test]
fn a_failed_note_has_a_retry_button() {
    let mut window = Window::new();
    window.send(BROKEN);
    window.write_note("Figs");
    window.wait(A_WHILE);
    assert!(window.shows("failed") && window.shows("Could not save: the storage is flaky"));
    window.send(MENDED);
    window.click("Retry");
    assert!(window.shows("saved") && !window.shows("Retry"));
    assert_eq!(window.stored(), ["Figs"]);
}

#[test]
fn deleting_asks_first() {
    let mut window = Window::new();
    window.write_note("Figs");
    window.click("Delete note");
    window.click("Keep it");
    window.wait(A_WHILE);
    assert_eq!(window.stored(), ["Figs"]);
    window.click("Delete note");
    window.click("Delete");
    assert!(window.shows("No notes yet") && window.stored().is_empty());
}

#[test]
fn a_keystroke_in_the_very_frame_that_closes_the_window_is_saved() {
    let mut window = Window::new();
    window.write_note("Fig");
    window.harness.input_mut().events.push(Event::Text("s".into()));
    window.ask_to_close();
    assert!(window.closes());
    assert_eq!(window.stored(), ["Figs"]);
}

#[test]
fn closing_while_offline_says_so_and_offers_to_go_online() {
    let mut window = Window::new();
    window.click("Offline");
    window.write_note("Figs");
    window.ask_to_close();
    assert!(!window.closes() && window.shows("You are offline"));
    window.harness.get_by_label("Go online and save").click();
    assert!(window.closes());
    assert_eq!(window.stored(), ["Figs"]);
}

#[test]
fn a_failed_last_save_keeps_the_window_open_until_the_user_decides() {
    let mut window = Window::new();
    window.send(BROKEN);
    window.write_note("Fig");
    window.ask_to_close();
    assert!(!window.closes() && window.shows("Could not save"));

    window.click("Keep working");
    window.type_in("s");
    assert!(window.shows("Tab Figs"));

    window.ask_to_close();
    assert!(!window.closes());
    window.harness.get_by_label("Quit without saving").click();
    assert!(window.closes() && window.stored().is_empty());
}

#[test]
fn a_request_to_close_between_frames_still_leads_to_the_dialog() {
    let mut window = Window::new();
    window.click("Offline");
    window.write_note("Figs");
    let mut input = eframe::egui::RawInput::default();
    input.viewports.entry(ViewportId::ROOT).or_default().events.push(ViewportEvent::Close);
    let (ctx, app) = (window.harness.ctx.clone(), window.harness.state_mut().as_mut().unwrap());
    let output = ctx.run_logic(&input, |ctx| eframe::App::logic(app, ctx, &mut eframe::Frame::_new_kittest()));
    assert!(output.viewport_commands[&ViewportId::ROOT].contains(&ViewportCommand::CancelClose));
    assert!(!window.closes() && window.shows("You are offline"));
}
