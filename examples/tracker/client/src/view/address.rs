//! Keeps the browser's address in step with the page, so that a link, a reload and Back work.

use std::{cell::RefCell, rc::Rc};

use tracker_client::model::{Address, Filter, Tracker};
use wasm_bindgen::JsValue;

use super::{
    dom::{document, on, watch, window},
    issues, words,
};

thread_local! {
    /// Whether the next change of the address replaces the current history entry, instead of adding one.
    static REPLACES: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

pub fn current() -> Address {
    Address::parse(&window().location().search().unwrap_or_default())
}

/// Makes the next change of the address replace the last, so that Back does not retrace keyboard moves row by row.
pub fn replace_next() {
    REPLACES.set(true);
}

pub fn follow(tracker: &'static Tracker) {
    let last = Rc::new(RefCell::new(tracker.address.cell().sample()));
    let visited = last.clone();
    on(&window(), "popstate", move |_| {
        let (from, to) = (visited.replace(current()), current());
        let is_same_list = Address { issue: to.issue.clone(), ..from } == to;
        if is_same_list {
            tracker.address.send(to)
        } else {
            issues::from_the_top(tracker, || tracker.address.send(to))
        }
        issues::reveal_selection(tracker);
    });

    let both = tracker.address.cell().lift(&tracker.link, |address, link| (address.clone(), link.query()));
    watch(&both.dedup(), move |(address, query)| {
        let before = last.replace(address.clone());
        let replaces = REPLACES.take() || before == *address || is_still_typing(&before, address);
        if current().query() != *query {
            let (history, url) = (window().history().expect("a page has a history"), format!("/?{query}"));
            let url = Some(url.trim_end_matches('?'));
            // A browser may refuse many changes in a short time. The next one then catches up.
            let _ = match replaces {
                true => history.replace_state_with_url(&JsValue::NULL, "", url),
                false => history.push_state_with_url(&JsValue::NULL, "", url),
            };
        }
    });

    let title = tracker.selected.map(|line| match line {
        Some(line) => format!("{} {} – Tracker", words::id(line.row.id), line.row.title),
        None => "Tracker".into(),
    });
    watch(&title.dedup(), |title| document().set_title(title));
}

fn is_still_typing(before: &Address, after: &Address) -> bool {
    let filter = Filter { text: after.filter.text.clone(), ..before.filter.clone() };
    !before.filter.text.is_empty() && !after.filter.text.is_empty() && Address { filter, ..before.clone() } == *after
}
