//! The pane in which the open issue is edited, and the buttons that create, delete and undo.

use tracker_api::Field;
use tracker_client::model::{Description, Tracker};
use wasm_bindgen::JsCast;
use web_sys::HtmlDialogElement;

use super::{
    control::bind,
    dom::{ElementExt, children, find, focus, on_click, watch},
    issues, words,
};

pub fn show(tracker: &'static Tracker) {
    watch(&tracker.selected, |line| {
        find("#detail").set_hidden(line.is_none());
        if let Some(line) = line {
            find("#detail-id").text(&words::id(line.row.id));
            words::show_save_state(&find("#detail-state"), line.save_state);
            find("#deleted").set_hidden(!line.row.is_deleted);
            find("#delete").set_hidden(line.row.is_deleted);
        }
    });
    // The pane changes the list's size, and so what is on screen.
    watch(&tracker.selected.map(Option::is_some).dedup(), |_| issues::reveal_selection(tracker));
    for field in Field::ALL {
        show_field(tracker, field);
    }
    let names = tracker.by_assignee.filter(|name, _| !name.is_empty());
    children("#names", "#name", &names, |option, name, _| _ = option.attribute("value", name));

    show_description(tracker);
    confirm_deletion(tracker);
    show_history(tracker);
    on_click("#create", move || create(tracker));
    on_click("#close", || close(tracker));
    on_click("#restore", || {
        tracker.restore();
        focus("#title");
    });
}

fn show_field(tracker: &'static Tracker, field: Field) {
    let (selector, text) = (format!("#{}", field.name()), tracker.editor.field(field));
    if let Some(most) = field.limit() {
        let (control, note) = (find(&selector), find(&format!("{selector}-limit")));
        watch(&text.cell().map(|text| text.chars().count()).dedup(), move |&length| {
            let counted = format!("{} of {} characters", words::number(length), words::number(most));
            note.text(&if length > most { format!("Too long to save: {counted}") } else { counted });
            note.attribute("data-over", length > most).maybe("hidden", (length * 10 < most * 9).then_some(""));
            control.attribute("aria-invalid", length > most);
        });
    }
    // The title's box wraps, so text with several lines can be pasted into it.
    let shown = text.cell();
    let send = move |typed: String| text.send(if field == Field::Title { typed.replace('\n', " ") } else { typed });
    bind(&selector, &shown, send, || tracker.editor.commit());
}

fn show_description(tracker: &'static Tracker) {
    watch(&tracker.editor.description, |description| {
        let (placeholder, error) = match description {
            Description::Ready => ("What happens, and what should happen?", None),
            Description::Loading => ("Loading…", None),
            Description::Failed(reason) => ("", Some(format!("Not loaded: {reason}."))),
        };
        // A disabled box would drop the focus, and the next keys would then be shortcuts.
        let read_only = (*description != Description::Ready).then_some("");
        find("#description").attribute("placeholder", placeholder).maybe("readonly", read_only);
        find("#description-failed").set_hidden(error.is_none());
        find("#description-failed span").text(&error.unwrap_or_default());
    });
    on_click("#reload", || {
        tracker.editor.reload_description();
        focus("#description");
    });
}

fn confirm_deletion(tracker: &'static Tracker) {
    on_click("#delete", || {
        let Some(line) = tracker.selected.sample().filter(|line| !line.row.is_deleted) else { return };
        find("#confirm-text").text(&format!("{} {}", words::id(line.row.id), line.row.title));
        let _ = find("#confirm").unchecked_into::<HtmlDialogElement>().show_modal();
    });
    on_click("#confirm-delete", || tracker.delete());
}

fn show_history(tracker: &'static Tracker) {
    let history = &tracker.editor.history;
    for (button, verb, next) in [("#undo", "Undo", history.next_undo()), ("#redo", "Redo", history.next_redo())] {
        watch(&next, move |label| {
            let hint = label.as_ref().map_or(verb.into(), |label| format!("{verb} {label}"));
            find(button)
                .attribute("title", &hint)
                .attribute("aria-label", hint)
                .attribute("aria-disabled", label.is_none());
        });
        on_click(button, move || {
            if verb == "Undo" {
                history.undo()
            } else {
                history.redo()
            }
            issues::reveal_selection(tracker);
        });
    }
}

pub fn create(tracker: &'static Tracker) {
    if tracker.connection.sample().has_list() {
        tracker.create();
        focus_pane_or_results(tracker);
        issues::reveal_selection(tracker);
    }
}

pub fn close(tracker: &Tracker) {
    tracker.select(None);
    focus_pane_or_results(tracker);
}

/// Moves the focus to the open issue or the results. Otherwise it would fall to the page, where letters are shortcuts.
pub fn focus_pane_or_results(tracker: &Tracker) {
    let is_open = tracker.selected.with(Option::is_some);
    // Show or hide the pane at once, because an element that is hidden or covered cannot take the focus.
    find("#detail").set_hidden(!is_open);
    if is_open { focus("#title") } else { focus_results(tracker) }
}

/// Focuses the list or the search's hits, or the filter if neither shows.
pub fn focus_results(tracker: &Tracker) {
    let results = if tracker.address.cell().with(|address| address.is_full_text) { "#hits" } else { "#list" };
    focus(if find(results).offset_parent().is_some() { results } else { "#filter" });
}

/// Whether the pane covers the list, as it does on a phone.
pub fn covers_the_list() -> bool {
    find("#detail").offset_width() >= find("main").offset_width() && find("#detail").offset_left() == 0
}
