//! The view model under virtual time.

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
    time::Duration,
};

use seltzer::{EventLoop, Graph};
use tracker_api::Patch;
use tracker_client::model::{Description, Line, Tracker};

use crate::fake_server::{FakeServer, State};

pub struct Bench {
    pub tracker: Tracker,
    pub time: EventLoop,
    pub graph: Graph,
    server: Rc<RefCell<State>>,
}

impl Bench {
    /// No time has passed yet. Each issue's description is "about" and its title.
    pub fn unloaded(titles: &[&str]) -> Self {
        let (time, server) = (EventLoop::with_virtual_time(), Rc::new(RefCell::new(State::default())));
        for text in titles {
            server.borrow_mut().create(title(text).then(description(&format!("about {text}"))), None);
        }
        let graph = Graph::on(&time);
        let tracker = Tracker::new(&graph, &time, FakeServer(server.clone(), time.clock()), "page".into());
        tracker.list.scroll_to(0..100);
        Bench { tracker, time, graph, server }
    }

    /// Loaded, with the first issue open.
    pub fn new(titles: &[&str]) -> Self {
        let bench = Bench::unloaded(titles);
        bench.tracker.select_id(1);
        bench.settle();
        bench.server().log.clear();
        bench
    }

    pub fn server(&self) -> RefMut<'_, State> {
        self.server.borrow_mut()
    }

    pub fn wait(&self, milliseconds: u64) {
        self.time.advance(Duration::from_millis(milliseconds));
    }

    /// Long enough for every debounce, request and retry.
    pub fn settle(&self) {
        self.wait(30_000);
    }

    pub fn titles(&self) -> Vec<String> {
        self.tracker.lines.sample().into_iter().map(|(_, line)| line.row.title.clone()).collect()
    }

    pub fn selected(&self) -> Line {
        self.tracker.selected.sample().unwrap()
    }

    pub fn writes(&self) -> Vec<String> {
        self.server().log.iter().filter(|request| !request.starts_with("GET")).cloned().collect()
    }

    #[track_caller]
    pub fn assert_description(&self, text: &str) {
        assert_eq!(self.tracker.description.sample(), Description::Ready(text.into()));
    }
}

pub fn title(text: &str) -> Patch {
    Patch { title: Some(text.into()), ..Patch::default() }
}

pub fn description(text: &str) -> Patch {
    Patch { description: Some(text.into()), ..Patch::default() }
}
