//! The common scenario in egui's test harness. A frame is drawn only after input, or when the adapter asks for one.

use std::sync::mpsc::{self, Receiver};

use contacts::{Contact, Directory};
use contacts_scenario::{Key, PATIENCE, Window, wait_until_freed};
use eframe::egui::{self, Event, Modifiers, MouseWheelUnit, PointerButton, Pos2, TouchPhase, accesskit::Role, vec2};
use egui_kittest::{
    Harness, Node,
    kittest::{NodeT, Queryable},
};

use crate::App;

struct Egui {
    harness: Harness<'static, Option<App>>,
    repaints: Receiver<()>,
    directory: Directory,
}

impl Egui {
    fn text_boxes(&self) -> Vec<Node<'_>> {
        let mut boxes = Vec::from_iter(self.harness.query_all_by_role(Role::TextInput));
        boxes.sort_by_key(|node| (node.rect().left() > 400.0, node.rect().top() as i32));
        boxes
    }

    /// Hands the events to one frame.
    fn send(&mut self, events: impl IntoIterator<Item = Event>) {
        self.harness.input_mut().events.extend(events);
        self.harness.run();
    }

    fn click_at(&mut self, pos: Pos2) {
        let button =
            |pressed| Event::PointerButton { pos, button: PointerButton::Primary, pressed, modifiers: Modifiers::NONE };
        self.send([Event::PointerMoved(pos)]);
        self.send([button(true), button(false)]);
    }
}

impl Window for Egui {
    fn entries(&mut self) -> Vec<String> {
        self.text_boxes().iter().map(|node| node.value().unwrap_or_default()).collect()
    }

    fn labels(&mut self) -> Vec<String> {
        let nodes = self.harness.query_all_by(|node| node.role() != Role::TextInput);
        nodes.filter_map(|node| node.accesskit_node().label().or(node.value())).collect()
    }

    fn click_entry(&mut self, index: usize) {
        self.click_at(self.text_boxes()[index].rect().right_center() - vec2(8.0, 0.0));
    }

    fn click(&mut self, label: &str) {
        self.click_at(self.harness.get_by_label(label).rect().center());
    }

    fn press(&mut self, keys: &[Key]) {
        let stroke = |key| {
            let event =
                |pressed| Event::Key { key, physical_key: None, pressed, repeat: false, modifiers: Modifiers::NONE };
            vec![event(true), event(false)]
        };
        self.send(keys.iter().flat_map(|key| match key {
            Key::Char(text) => vec![Event::Text(text.to_string())],
            Key::Home => stroke(egui::Key::Home),
            Key::Backspace => stroke(egui::Key::Backspace),
            Key::Enter => stroke(egui::Key::Enter),
        }));
    }

    fn scroll_down(&mut self) {
        let (unit, delta, phase) = (MouseWheelUnit::Line, vec2(0.0, -3.0), TouchPhase::Move);
        self.send([Event::PointerMoved(self.text_boxes()[3].rect().center())]);
        self.send([Event::MouseWheel {
            unit,
            delta,
            phase,
            source: egui::MouseWheelSource::Wheel,
            modifiers: Modifiers::NONE,
        }]);
    }

    fn wait(&mut self) {
        self.repaints.recv_timeout(PATIENCE).expect("a repaint is requested");
        while self.repaints.try_recv().is_ok() {}
        self.harness.run();
    }

    fn saved(&mut self) -> Vec<Contact> {
        self.directory.edited()
    }

    fn close(&mut self) {
        let app = self.harness.state_mut().take().unwrap();
        let graph = app.adapter.graph().clone();
        drop(app);
        assert!(!self.saved().is_empty(), "dropping the adapter waits for the last save");
        wait_until_freed(&graph);
    }
}

#[test]
fn the_common_scenario() {
    let (directory, (repaint, repaints)) = (Directory::default(), mpsc::channel());
    let server = directory.clone();
    let draw = move |ui: &mut egui::Ui, app: &mut Option<App>| {
        let app = app.get_or_insert_with(|| App::new(ui.ctx(), &server));
        eframe::App::ui(app, ui, &mut eframe::Frame::_new_kittest());
    };
    let harness = Harness::builder().with_size([720.0, 450.0]).with_max_steps(100).build_ui_state(draw, None);
    // The blinking of a caret asks for later frames, which would hide a request that the adapter fails to make.
    harness.ctx.set_request_repaint_callback(move |request| {
        if request.delay.is_zero() {
            let _ = repaint.send(());
        }
    });
    harness.ctx.request_repaint();
    contacts_scenario::run(&mut Egui { harness, repaints, directory });
}
