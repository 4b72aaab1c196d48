//! Ties the elements of `page/index.html` to the view model. All of it lasts as long as the page.

mod detail;
mod dom;
mod facets;
mod issues;
mod keyboard;
mod network;
mod search;
mod status;
mod words;

use seltzer::{EventLoop, Graph};
use tracker_client::model::Tracker;

pub fn start() {
    let session = format!("{:x}{:x}", js_sys::Date::now() as u64, js_sys::Math::random().to_bits());
    let tracker = Tracker::new(&Graph::new(), &EventLoop::browser(), network::Browser, session);
    let tracker: &'static Tracker = Box::leak(Box::new(tracker));
    for show in [issues::show, facets::show, search::show, detail::show, status::show, keyboard::listen] {
        show(tracker);
    }
}
