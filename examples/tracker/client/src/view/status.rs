//! The status of the connection and of unsaved changes, and the message that replaces an empty list.

use tracker_client::model::{Connection, Content, Saving, Tracker};

use super::{
    detail,
    dom::{ElementExt, find, focus, on, on_click, watch, window},
    facets,
    words::{counted, number},
};

/// `no_storage` is why the browser's storage could not be opened.
pub fn show(tracker: &'static Tracker, no_storage: Option<String>) {
    let keeps_nothing = no_storage.is_some();
    on(&window(), "beforeunload", move |event| {
        let Saving { unsaved, is_unstored, .. } = tracker.saving.sample();
        if is_unstored || keeps_nothing && unsaved > 0 || tracker.editor.is_dirty().sample() {
            event.prevent_default();
        }
    });
    let standing = tracker.connection.lift(&tracker.saving, |connection, saving| (connection.clone(), saving.clone()));
    watch(&standing, move |(connection, saving)| {
        show_standing(connection, saving);
        let failure = saving.failure.as_ref().filter(|_| *connection != Connection::Offline);
        banner("#failing", failure.map(|reason| format!("Changes are not saved yet: {reason}. Trying again.")));
        let unstored = no_storage.as_ref().or(saving.storage_error.as_ref());
        find("#offline").set_hidden(*connection != Connection::Offline || unstored.is_some());
        let advice = "Keep this tab open until all is saved";
        banner(
            "#unstored",
            unstored.map(|reason| format!("This browser cannot keep your changes: {reason}. {advice}.")),
        );
    });
    watch(&tracker.not_found, |id| banner("#not-found", id.map(|id| format!("There is no issue #{id}."))));
    watch(&tracker.was_replaced.cell(), |was_replaced| find("#replaced").set_hidden(!was_replaced));
    on_click("#replaced button", || {
        tracker.was_replaced.send(false);
        detail::focus_pane_or_results(tracker);
    });

    watch(&tracker.content, show_content);
    on_click("#blank-action", move || {
        match tracker.content.sample() {
            Content::NoIssues => return detail::create(tracker),
            Content::SearchFailed(_) => tracker.search.reload(),
            _ => facets::refilter(tracker, |filter| *filter = Default::default()),
        }
        focus("#filter");
    });
}

fn banner(selector: &str, text: Option<String>) {
    find(selector).set_hidden(text.is_none());
    // Set the text only if it differs, or a screen reader would read it out again.
    if let Some(text) = text.filter(|text| find(selector).text_content().as_ref() != Some(text)) {
        find(selector).text(&text);
    }
}

fn show_standing(connection: &Connection, saving: &Saving) {
    let to_save = format!("{} to save", counted(saving.unsaved, "issue"));
    let (state, text) = match (connection, saving.unsaved) {
        (Connection::Loading { .. } | Connection::CannotLoad(_), 0) => ("saved", String::new()),
        _ if saving.refused > 0 => ("refused", format!("{} not saved", counted(saving.refused, "issue"))),
        (Connection::Connecting, 0) => ("saving", "Connecting…".into()),
        (Connection::Offline, 0) => ("waiting", "Offline".into()),
        (Connection::Offline, _) => ("waiting", format!("Offline, {to_save}")),
        (_, 0) => ("saved", "All saved".into()),
        _ => (if saving.failure.is_some() { "waiting" } else { "saving" }, to_save),
    };
    find("#sync").text(&text).attribute("data-state", state);
    find("#create").maybe("disabled", (!connection.has_list()).then_some(""));
    find("#facets").maybe("data-loading", (!connection.has_list()).then_some(""));
}

fn show_content(content: &Content) {
    let blank = |kind, title: &str, text: &str, action: &str| {
        find("#blank-title").text(title);
        find("#blank-text").text(text);
        find("#blank-action").text(action);
        find("#blank-action").set_hidden(action.is_empty());
        (kind, String::new())
    };
    let (kind, footer) = match content {
        Content::Rows { shown, total } if shown == total => ("rows", counted(*total, "issue")),
        Content::Rows { shown, total } => ("rows", format!("{} of {}", number(*shown), counted(*total, "issue"))),
        Content::Hits(count) => ("hits", format!("{}, best first", counted(*count, "result"))),
        Content::Loading { total: 0, .. } => blank("loading", "Loading issues…", "", ""),
        Content::Loading { done, total } => {
            find("#progress").attribute("max", total).attribute("value", done);
            blank("loading", "Loading issues…", &format!("{} of {}", number(*done), number(*total)), "")
        }
        Content::CannotLoad(reason) => {
            blank("failed", "The issues cannot be loaded", &format!("Trying again, since {reason}."), "")
        }
        Content::NoIssues => {
            blank("empty", "No issues yet", "Whatever you write is saved as you type.", "Create the first issue")
        }
        Content::NoMatches => {
            let text = "The filter looks at titles, assignees and numbers. Full text looks at descriptions too.";
            blank("empty", "No issues match", text, "Clear the filter")
        }
        Content::NothingToSearch => {
            blank("empty", "Search every issue", "Type words, or their beginnings, from a title or a description.", "")
        }
        Content::Searching => blank("searching", "Searching…", "", ""),
        Content::NoHits => {
            blank("empty", "Nothing found", "No issue has all of these words and passes the filters.", "")
        }
        Content::SearchFailed(reason) => {
            blank("failed", "The search failed", &format!("The reason: {reason}."), "Try again")
        }
    };
    find("body").attribute("data-list", kind);
    find("#shown").text(&footer);
}
