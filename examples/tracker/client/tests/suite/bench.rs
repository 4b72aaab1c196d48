//! The view model under virtual time.

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
    time::Duration,
};

use seltzer::{EventLoop, outbox::Memory};
use tracker_api::{Field, Id, Patch};
use tracker_client::model::{Address, Choice, IssueName, Line, Notice, Tracker};

use crate::fake_server::{FakeServer, State};

pub struct Bench {
    pub tracker: Tracker,
    pub time: EventLoop,
    server: Rc<RefCell<State>>,
    storage: Memory,
}

impl Bench {
    /// No time has passed yet. Each issue's description is "about" and its title.
    pub fn unloaded(titles: &[&str]) -> Self {
        let server = Rc::new(RefCell::new(State::default()));
        for text in titles {
            server.borrow_mut().create(title(text).then(description(&format!("about {text}"))));
        }
        Bench::open(server, Memory::default(), Address::default())
    }

    /// Loaded, with the first issue open.
    pub fn new(titles: &[&str]) -> Self {
        let bench = Bench::unloaded(titles);
        bench.select(1);
        bench.settle();
        bench.server().log.clear();
        bench
    }

    fn open(server: Rc<RefCell<State>>, storage: Memory, address: Address) -> Self {
        let time = EventLoop::with_virtual_time();
        let (network, made) = (FakeServer(server.clone(), time.clock()), std::cell::Cell::new(0));
        let new_key = move || format!("page-{}", made.replace(made.get() + 1));
        let tracker = Tracker::new(&time, network, storage.clone(), address, new_key).unwrap();
        tracker.list.scroll_to(0..100);
        Bench { tracker, time, server, storage }
    }

    /// Opens the page again at the same address, as after a crash: the old one gets no chance to do anything.
    pub fn reload(self) -> Self {
        self.time.run_until_stalled();
        let reloaded =
            Bench::open(self.server.clone(), self.storage.clone(), Address::parse(&self.tracker.link.sample().query()));
        std::mem::forget(self);
        reloaded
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

    pub fn go(&self, change: impl FnOnce(&mut Address) + Send + 'static) {
        self.tracker.address.update(change);
    }

    pub fn select(&self, id: Id) {
        self.go(move |address| address.issue = Some(IssueName::Id(id)));
    }

    pub fn enter(&self, field: Field, text: &str) {
        self.tracker.editor.field(field).send(text.into());
        self.tracker.editor.commit();
    }

    pub fn shown(&self, field: Field) -> String {
        self.tracker.editor.field(field).cell().sample()
    }

    pub fn titles(&self) -> Vec<String> {
        self.tracker.lines.sample().into_iter().map(|(_, line)| line.row.title.clone()).collect()
    }

    pub fn selected(&self) -> Line {
        self.tracker.selected.sample().unwrap()
    }

    pub fn writes(&self) -> usize {
        self.server().log.iter().filter(|request| !request.starts_with("GET")).count()
    }

    pub fn unsaved(&self) -> usize {
        self.tracker.saving.sample().unsaved
    }

    #[track_caller]
    pub fn notice(&self) -> Notice {
        let [(_, notice)] = &self.tracker.notices.sample()[..] else { panic!("one notice is expected") };
        notice.clone()
    }

    /// Chooses on the one notice, and waits until all is saved.
    #[track_caller]
    pub fn choose(&self, choice: Choice) {
        assert!(self.notice().choices.contains(&choice));
        self.tracker.choose(&self.tracker.notices.sample()[0].0, choice);
        self.settle();
        assert_eq!((self.unsaved(), self.tracker.notices.sample()), (0, vec![]));
    }
}

pub fn title(text: &str) -> Patch {
    Patch::of(Field::Title, text)
}

pub fn description(text: &str) -> Patch {
    Patch::of(Field::Description, text)
}
