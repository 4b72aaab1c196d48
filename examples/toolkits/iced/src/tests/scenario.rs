//! The common scenario on iced's headless renderer. As in a window, a batch of events goes to one view, and the view is
//! built again only after a message.

use contacts::{Contact, Directory};
use contacts_scenario::{Key, Window, wait_until_freed};
use iced::{
    Event, Font, Point, Renderer, Size,
    futures::executor::block_on,
    keyboard::key::Named,
    mouse::{self, Cursor, ScrollDelta},
};
use iced_test::{
    Selector,
    core::{
        clipboard,
        renderer::Headless,
        widget::{Operation, operation},
    },
    runtime::{UserInterface, user_interface::Cache},
    selector::{Candidate, Target},
    simulator,
};

use super::Messages;
use crate::{App, Message};

struct Iced {
    app: Option<App>,
    messages: Messages<Message>,
    renderer: Renderer,
    cache: Cache,
    cursor: Cursor,
    /// The widgets of the last view.
    shown: Vec<Target>,
    directory: Directory,
}

impl Iced {
    /// Gives the events to the view, applies the messages, and builds the next view.
    fn step(&mut self, events: &[Event], mut messages: Vec<Message>) {
        let (app, size) = (self.app.as_mut().unwrap(), Size::new(720.0, 450.0));
        if !events.is_empty() {
            let mut ui = UserInterface::build(app.view(), size, std::mem::take(&mut self.cache), &mut self.renderer);
            let _ = ui.update(events, self.cursor, &mut self.renderer, &mut clipboard::Null, &mut messages);
            self.cache = ui.into_cache();
        }
        messages.into_iter().for_each(|message| app.update(message));
        self.messages.track(app.subscription());

        let mut ui = UserInterface::build(app.view(), size, std::mem::take(&mut self.cache), &mut self.renderer);
        let mut all = (|candidate: Candidate<'_>| Some(Target::from(candidate))).find_all();
        ui.operate(&self.renderer, &mut operation::black_box(&mut all));
        let operation::Outcome::Some(shown) = all.finish() else { panic!("the view has widgets") };
        (self.shown, self.cache) = (shown, ui.into_cache());
    }

    fn point_at(&mut self, position: Point) {
        self.cursor = Cursor::Available(position);
        self.step(&[Event::Mouse(mouse::Event::CursorMoved { position })], Vec::new());
    }

    fn click_at(&mut self, position: Point) {
        self.point_at(position);
        self.step(&Vec::from_iter(simulator::click()), Vec::new());
    }

    fn text_boxes(&self) -> Vec<(&String, iced::Rectangle)> {
        let boxes = self.shown.iter().filter_map(|widget| match widget {
            Target::TextInput { content, bounds, .. } => Some((content, *bounds)),
            _ => None,
        });
        boxes.collect()
    }

    fn texts(&self) -> impl Iterator<Item = (&String, Point)> {
        self.shown.iter().filter_map(|widget| match widget {
            Target::Text { content, bounds, .. } => Some((content, bounds.center())),
            _ => None,
        })
    }
}

impl Window for Iced {
    fn entries(&mut self) -> Vec<String> {
        self.text_boxes().into_iter().map(|(text, _)| text.clone()).collect()
    }

    fn labels(&mut self) -> Vec<String> {
        self.texts().map(|(text, _)| text.clone()).collect()
    }

    fn click_entry(&mut self, index: usize) {
        let bounds = self.text_boxes()[index].1;
        self.click_at(Point::new(bounds.x + bounds.width - 3.0, bounds.center_y()));
    }

    fn click(&mut self, label: &str) {
        let position = self.texts().find(|(text, _)| *text == label).unwrap().1;
        self.click_at(position);
    }

    fn press(&mut self, keys: &[Key]) {
        let events = keys.iter().flat_map(|key| match key {
            Key::Char(text) => Vec::from_iter(simulator::typewrite(&text.to_string())),
            Key::Home => simulator::tap_key(Named::Home, None).collect(),
            Key::Backspace => simulator::tap_key(Named::Backspace, None).collect(),
            Key::Enter => simulator::tap_key(Named::Enter, None).collect(),
        });
        self.step(&Vec::from_iter(events), Vec::new());
    }

    fn scroll_down(&mut self) {
        self.point_at(self.text_boxes()[3].1.center());
        let delta = ScrollDelta::Lines { x: 0.0, y: -3.0 };
        self.step(&[Event::Mouse(mouse::Event::WheelScrolled { delta })], Vec::new());
    }

    fn wait(&mut self) {
        self.step(&[], vec![self.messages.next()]);
    }

    fn saved(&mut self) -> Vec<Contact> {
        self.directory.edited()
    }

    fn close(&mut self) {
        let graph = self.app.take().unwrap().adapter.graph().clone();
        assert!(!self.saved().is_empty(), "dropping the adapter waits for the last save");
        wait_until_freed(&graph);
    }
}

#[test]
fn the_common_scenario() {
    let directory = Directory::default();
    let mut window = Iced {
        app: Some(App::new(&directory)),
        messages: Messages::new(),
        renderer: block_on(<Renderer as Headless>::new(Font::DEFAULT, 14.into(), None)).unwrap(),
        cache: Cache::new(),
        cursor: Cursor::Unavailable,
        shown: Vec::new(),
        directory,
    };
    window.step(&[], Vec::new());
    contacts_scenario::run(&mut window);
}
