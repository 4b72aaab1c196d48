//! Shortcuts. Every control can also be reached with Tab.

use tracker_client::model::Tracker;
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, InputEvent, KeyboardEvent};

use super::{
    address, detail,
    dom::{document, find, focus, on},
    issues, search,
};

/// The key code of a key that an input method has taken. Safari sends the Enter that ends a composition this way, after
/// the composition is over.
const TAKEN_BY_INPUT_METHOD: u32 = 229;

pub fn listen(tracker: &'static Tracker) {
    on(&document(), "keydown", move |event| {
        // Choosing from a `datalist` sends a `keydown` that is not a `KeyboardEvent`.
        let (Some(target), Some(event)) = (target(&event), event.dyn_ref::<KeyboardEvent>()) else { return };
        if event.is_composing()
            || event.key_code() == TAKEN_BY_INPUT_METHOD
            || event.alt_key()
            || within(&target, "dialog")
        {
            return;
        }
        let is_shortcut = match event.ctrl_key() || event.meta_key() {
            true => !within(&target, "#filter") && undo_or_redo(&event.key().to_lowercase(), event.shift_key()),
            false => pressed(tracker, &event.key(), &target),
        };
        if is_shortcut {
            event.prevent_default();
        }
    });

    // The browser's own undo, as from a menu, knows nothing of issues, and would put one's text into another.
    on(&find("#detail"), "beforeinput", |event| {
        let button = match event.dyn_ref::<InputEvent>().map(InputEvent::input_type).as_deref() {
            Some("historyUndo") => "#undo",
            Some("historyRedo") => "#redo",
            _ => return,
        };
        event.prevent_default();
        if target(&event) == document().active_element() {
            find(button).click();
        }
    });
}

fn target(event: &Event) -> Option<Element> {
    event.target()?.dyn_into().ok()
}

fn within(target: &Element, selector: &str) -> bool {
    target.closest(selector).is_ok_and(|found| found.is_some())
}

/// Whether the key, with Ctrl or Command, was a shortcut.
fn undo_or_redo(key: &str, has_shift: bool) -> bool {
    match (key, has_shift) {
        ("z", false) => find("#undo").click(),
        ("z", true) | ("y", false) => find("#redo").click(),
        _ => return false,
    }
    true
}

/// Whether the key was a shortcut.
fn pressed(tracker: &'static Tracker, key: &str, target: &Element) -> bool {
    let (is_typing, in_filter) = (within(target, "input, textarea, select"), within(target, "#filter"));
    let in_list = target.matches("body, #list, #hits").unwrap_or_default();
    let is_open = tracker.selected.with(Option::is_some);
    let go = |by| {
        if is_open {
            address::replace_next();
        }
        tracker.move_selection(by);
        issues::reveal_selection(tracker);
        search::reveal_selection(tracker);
    };
    match key {
        "ArrowDown" if in_list || in_filter => go(1),
        "ArrowUp" if in_list || in_filter => go(-1),
        "PageDown" if in_list => go(issues::rows_on_screen(tracker) as isize),
        "PageUp" if in_list => go(-(issues::rows_on_screen(tracker) as isize)),
        "Home" if in_list => go(isize::MIN),
        "End" if in_list => go(isize::MAX),
        "Enter" if (in_list || in_filter) && !is_open => go(1),
        "Enter" if in_list || in_filter => detail::focus_pane_or_results(tracker),
        "Enter" if within(target, "#title") => focus("#description"),
        "Escape" if is_typing && within(target, "#detail") && !detail::covers_the_list() => {
            detail::focus_results(tracker)
        }
        "Escape" if !in_filter => detail::close(tracker),
        "Delete" if in_list => find("#delete").click(),
        "/" if !is_typing => focus("#filter"),
        "n" | "N" if !is_typing => detail::create(tracker),
        _ => return false,
    }
    true
}
