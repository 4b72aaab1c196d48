//! Ties the elements of `page/index.html` to the view model. All of it lasts as long as the page.

mod address;
mod control;
mod detail;
mod dom;
mod facets;
mod issues;
mod keyboard;
mod network;
mod notices;
mod search;
mod status;
mod words;

use std::io;

use seltzer::{
    EventLoop,
    outbox::{IndexedDb, Memory, Storage},
};
use tracker_client::model::Tracker;

pub async fn start() {
    // Without the browser's storage the page still works, and says that it keeps nothing.
    let (tracker, no_storage) = match IndexedDb::open("tracker").await.and_then(open) {
        Ok(tracker) => (tracker, None),
        Err(error) => (open(Memory::default()).expect("an empty storage opens"), Some(error.to_string())),
    };
    let tracker: &'static Tracker = Box::leak(Box::new(tracker));
    status::show(tracker, no_storage);
    for show in
        [issues::show, facets::show, search::show, detail::show, notices::show, address::follow, keyboard::listen]
    {
        show(tracker);
    }
}

fn open(storage: impl Storage) -> io::Result<Tracker> {
    Tracker::new(&EventLoop::browser(), network::Browser, storage, address::current(), || {
        dom::window().crypto().expect("a page has random numbers").random_uuid()
    })
}
