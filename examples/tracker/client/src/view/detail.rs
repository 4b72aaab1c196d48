//! The pane in which the selected issue is edited, and the buttons that create and delete one.

use seltzer::EventLoop;
use tracker_api::{Patch, Priority, Status};
use tracker_client::model::{Description, Row, Tracker};
use wasm_bindgen::JsCast;
use web_sys::HtmlDialogElement;

use super::{
    dom::{ElementExt, bind, children, find, focus, on_click, watch},
    issues, words,
};

pub fn show(tracker: &'static Tracker) {
    watch(&tracker.selected, |line| {
        find("#detail").set_hidden(line.is_none());
        if let Some(line) = line {
            find("#detail-id").text(&words::id(line.row.id));
            words::show_save_state(&find("#detail-state"), line.save_state);
        }
    });

    let field = |selector, read: fn(&Row) -> &str, write: fn(&mut Patch, String)| {
        let value = tracker.selected.map(move |line| line.as_ref().map_or("", |line| read(&line.row)).to_owned());
        bind(selector, &value, move |entered| {
            let mut patch = Patch::default();
            write(&mut patch, entered);
            tracker.edit(patch);
        });
    };
    // The title's box wraps, so text with several lines can be pasted into it.
    field("#title", |row| &row.title, |patch, text| patch.title = Some(text.replace('\n', " ")));
    field("#assignee", |row| &row.assignee, |patch, text| patch.assignee = Some(text));
    field("#status", |row| row.status.name(), |patch, name| patch.status = Status::named(&name));
    field("#priority", |row| row.priority.name(), |patch, name| patch.priority = Priority::named(&name));
    let names = tracker.by_assignee.filter(|name, _| !name.is_empty());
    children("#names", "#name", &names, |option, name, _| _ = option.attribute("value", name));

    show_description(tracker);
    confirm_deletion(tracker);
    on_click("#create", move || create(tracker));
    on_click("#close", || close(tracker));
}

fn show_description(tracker: &'static Tracker) {
    let text = tracker.description.map(|description| match description {
        Description::Ready(text) => text.clone(),
        _ => String::new(),
    });
    bind("#description", &text, |text| tracker.edit(Patch { description: Some(text), ..Patch::default() }));
    watch(&tracker.description, |description| {
        let (placeholder, error) = match description {
            Description::Ready(_) => ("What happens, and what should happen?", None),
            Description::Loading => ("Loading…", None),
            Description::Failed(reason) => ("", Some(format!("Not loaded: {reason}."))),
        };
        // Typing into a description that has not come would replace it unseen.
        let disabled = (!matches!(description, Description::Ready(_))).then_some("");
        find("#description").attribute("placeholder", placeholder).maybe("disabled", disabled);
        find("#description-failed").set_hidden(error.is_none());
        find("#description-failed span").text(&error.unwrap_or_default());
    });
    on_click("#reload", || tracker.reload_description());
}

fn confirm_deletion(tracker: &'static Tracker) {
    on_click("#delete", || {
        let Some(line) = tracker.selected.sample() else { return };
        find("#confirm-text").text(&format!("{} {}", words::id(line.row.id), line.row.title));
        let _ = find("#confirm").unchecked_into::<HtmlDialogElement>().show_modal();
    });
    on_click("#confirm-delete", || tracker.delete());
}

pub fn create(tracker: &'static Tracker) {
    if !tracker.connection.sample().has_list() {
        return;
    }
    tracker.create();
    // Now, so that the very next key goes into the title.
    find("#detail").set_hidden(false);
    focus("#title");
    // The list has to grow first.
    EventLoop::browser().spawn_local(async { issues::reveal_selection(tracker) }).detach();
}

pub fn close(tracker: &Tracker) {
    tracker.select(None);
    // Now, since on a phone the list cannot take the focus while the pane covers it.
    find("#detail").set_hidden(true);
    focus(results(tracker));
}

/// The element that has the list, or the search's hits.
pub fn results(tracker: &Tracker) -> &'static str {
    if tracker.search_text.cell().with(Option::is_some) { "#hits" } else { "#list" }
}
