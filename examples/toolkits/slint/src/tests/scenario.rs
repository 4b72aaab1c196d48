//! The common scenario on Slint's testing backend, in its event loop and in real time.

use std::time::Duration;

use contacts::{Contact, Contacts, Directory};
use contacts_scenario::{Key, Window};
use i_slint_backend_testing::{AccessibleRole, ElementHandle, ElementQuery};
use seltzer::toolkit::slint::{Adapter, Connection};
use slint::{
    ComponentHandle, LogicalPosition, LogicalSize, SharedString, Timer,
    platform::{self, PointerEventButton, WindowEvent},
};

use super::run_queued_jobs;
use crate::{ContactsWindow, connect};

struct Slint {
    /// `None` once the window is closed.
    open: Option<(ContactsWindow, Connection<ContactsWindow>, Adapter)>,
    directory: Directory,
}

impl Slint {
    fn window(&self) -> &ContactsWindow {
        &self.open.as_ref().unwrap().0
    }

    fn with_role(&self, role: AccessibleRole) -> Vec<ElementHandle> {
        ElementQuery::from_root(self.window()).match_descendants().match_accessible_role(role).find_all()
    }

    fn send(&self, events: impl IntoIterator<Item = WindowEvent>) {
        events.into_iter().for_each(|event| self.window().window().dispatch_event(event));
        run_queued_jobs();
    }

    /// `across` is the fraction of the element's width.
    fn point(element: &ElementHandle, across: f32) -> LogicalPosition {
        let (corner, size) = (element.absolute_position(), element.size());
        LogicalPosition::new(corner.x + size.width * across, corner.y + size.height / 2.0)
    }

    fn click_at(&self, position: LogicalPosition) {
        let button = PointerEventButton::Left;
        self.send([
            WindowEvent::PointerMoved { position },
            WindowEvent::PointerPressed { position, button },
            WindowEvent::PointerReleased { position, button },
        ]);
    }
}

impl Window for Slint {
    fn entries(&mut self) -> Vec<String> {
        self.with_role(AccessibleRole::TextInput).iter().map(|entry| entry.accessible_value().unwrap().into()).collect()
    }

    fn labels(&mut self) -> Vec<String> {
        let elements = [AccessibleRole::Text, AccessibleRole::Button].into_iter().flat_map(|role| self.with_role(role));
        elements.filter_map(|element| element.accessible_label()).map(String::from).collect()
    }

    /// The very end of a `LineEdit` has a button that clears it, so this clicks on the text and presses End.
    fn click_entry(&mut self, index: usize) {
        self.click_at(Slint::point(&self.with_role(AccessibleRole::TextInput)[index], 0.7));
        self.send(stroke(platform::Key::End.into()));
    }

    fn click(&mut self, label: &str) {
        let element = ElementHandle::find_by_accessible_label(self.window(), label).next().unwrap();
        self.click_at(Slint::point(&element, 0.5));
    }

    fn press(&mut self, keys: &[Key]) {
        self.send(keys.iter().flat_map(|key| {
            stroke(match key {
                Key::Char(text) => (*text).into(),
                Key::Home => platform::Key::Home.into(),
                Key::Backspace => platform::Key::Backspace.into(),
                Key::Enter => platform::Key::Return.into(),
            })
        }));
    }

    fn scroll_down(&mut self) {
        let position = Slint::point(&self.with_role(AccessibleRole::TextInput)[3], 0.5);
        self.send([WindowEvent::PointerScrolled { position, delta_x: 0.0, delta_y: -110.0 }]);
    }

    fn wait(&mut self) {
        Timer::single_shot(Duration::from_millis(50), || slint::quit_event_loop().unwrap());
        slint::run_event_loop().unwrap();
    }

    fn saved(&mut self) -> Vec<Contact> {
        self.directory.edited()
    }

    fn close(&mut self) {
        let (window, connection, adapter) = self.open.take().unwrap();
        let graph = adapter.graph().clone();
        window.hide().unwrap();
        drop((window, connection, adapter));
        assert_eq!(graph.node_count(), 0, "{}", graph.to_dot());
    }
}

fn stroke(text: SharedString) -> [WindowEvent; 2] {
    [WindowEvent::KeyPressed { text: text.clone() }, WindowEvent::KeyReleased { text }]
}

pub(super) fn run() {
    let (window, adapter, directory) = (ContactsWindow::new().unwrap(), Adapter::new().unwrap(), Directory::default());
    let connection = connect(&window, &adapter, &Contacts::new(adapter.graph(), &directory));
    window.window().set_size(LogicalSize::new(720.0, 450.0));
    window.show().unwrap();
    contacts_scenario::run(&mut Slint { open: Some((window, connection, adapter)), directory });
}
