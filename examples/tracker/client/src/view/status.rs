//! How things stand: the connection, unsaved edits, refusals, and what takes the place of a list that has no rows.

use tracker_client::model::{Connection, Content, Tracker};

use super::{
    detail,
    dom::{ElementExt, children, find, on, on_click, watch, window},
    facets,
    words::{counted, number},
};

pub fn show(tracker: &'static Tracker) {
    let standing = tracker.connection.lift(&tracker.unsaved, |connection, unsaved| (connection.clone(), *unsaved));
    watch(&standing, |(connection, unsaved)| show_standing(connection, *unsaved));
    on(&window(), "beforeunload", |event| {
        if tracker.unsaved.sample() > 0 {
            event.prevent_default();
        }
    });

    watch(&tracker.content, show_content);
    on_click("#blank-action", move || match tracker.content.sample() {
        Content::NoIssues => detail::create(tracker),
        Content::SearchFailed(_) => tracker.search.reload(),
        _ => facets::refilter(tracker, |filter| *filter = Default::default()),
    });

    let notices = children("#notices", "#notice", &tracker.notices, |element, _, notice| {
        element.part("p").text(&notice.message);
        element.part("textarea").enter(&notice.text);
        element.part("textarea").set_hidden(notice.text.is_empty());
    });
    notices.on_click("button", |notice| tracker.dismiss(notice));
}

fn show_standing(connection: &Connection, unsaved: usize) {
    let (name, state, text) = match (connection, unsaved) {
        (Connection::Loading { .. } | Connection::CannotLoad(_), _) => ("loading", "saved", String::new()),
        (Connection::Live, 0) => ("live", "saved", "All saved".into()),
        (Connection::Live, _) => ("live", "saving", format!("{} to save", counted(unsaved, "issue"))),
        (Connection::Offline, 0) => ("offline", "waiting", "Offline".into()),
        (Connection::Offline, _) => ("offline", "waiting", format!("Offline, {} to save", counted(unsaved, "issue"))),
        (Connection::Replaced, _) => ("replaced", "waiting", "Out of date".into()),
    };
    find("body").attribute("data-connection", name);
    find("#sync").text(&text).attribute("data-state", state);
    find("#create").maybe("disabled", (!connection.has_list()).then_some(""));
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
        Content::NoHits => blank("empty", "Nothing found", "No issue has all of these words.", ""),
        Content::SearchFailed(reason) => {
            blank("failed", "The search failed", &format!("The reason: {reason}."), "Try again")
        }
    };
    find("body").attribute("data-list", kind);
    find("#shown").text(&footer);
}
