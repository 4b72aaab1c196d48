//! Shortcuts. Every control can also be reached with Tab.

use tracker_client::model::Tracker;
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent};

use super::{
    detail,
    dom::{document, find, focus, on},
    issues, search,
};

pub fn listen(tracker: &'static Tracker) {
    on(&document(), "keydown", move |event| {
        // Choosing from a `datalist` sends a `keydown` that is no keyboard's.
        let Some(event) = event.dyn_ref::<KeyboardEvent>() else { return };
        let has_modifier = event.ctrl_key() || event.meta_key() || event.alt_key();
        let Some(target) = event.target().and_then(|target| target.dyn_into::<Element>().ok()) else { return };
        if !has_modifier && !event.is_composing() && pressed(tracker, &event.key(), &target) {
            event.prevent_default();
        }
    });
}

/// Whether the key was a shortcut.
fn pressed(tracker: &'static Tracker, key: &str, target: &Element) -> bool {
    let within = |selector| target.closest(selector).is_ok_and(|found| found.is_some());
    let (is_typing, in_finder) = (within("input, textarea, select"), within("#finder input"));
    let in_list = target.matches("body, #list, #hits").unwrap_or_default();
    let go = |by| {
        tracker.move_selection(by);
        issues::reveal_selection(tracker);
        search::reveal_selection(tracker);
    };
    match key {
        _ if within("dialog") => return false,
        "ArrowDown" if in_list || in_finder => go(1),
        "ArrowUp" if in_list || in_finder => go(-1),
        "PageDown" if in_list => go(issues::rows_on_screen().max(1) as isize),
        "PageUp" if in_list => go(-(issues::rows_on_screen().max(1) as isize)),
        "Home" if in_list => go(isize::MIN),
        "End" if in_list => go(isize::MAX),
        "Enter" if in_list || in_finder => focus("#title"),
        "Enter" if within("#title") => focus("#description"),
        "Escape" if is_typing && within("#detail") => focus(detail::results(tracker)),
        "Escape" if !is_typing => detail::close(tracker),
        "Delete" if in_list => find("#delete").click(),
        "/" if !is_typing => focus("#finder input:not([hidden])"),
        "n" | "N" if !is_typing => detail::create(tracker),
        _ => return false,
    }
    true
}
