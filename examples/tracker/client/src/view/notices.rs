//! Refused changes, each with the user's text and what can be done about it.

use tracker_client::model::{Choice, Notice, Tracker};
use web_sys::Element;

use super::{
    control::enter,
    detail,
    dom::{ElementExt, children},
};

/// The class of each button in the page's template.
const BUTTONS: [(Choice, &str); 9] = [
    (Choice::KeepMine, ".keep-mine"),
    (Choice::UseTheirs, ".use-theirs"),
    (Choice::KeepBoth, ".keep-both"),
    (Choice::DeleteAnyway, ".delete-anyway"),
    (Choice::KeepIssue, ".keep-issue"),
    (Choice::Restore, ".restore"),
    (Choice::SaveAsNew, ".save-as-new"),
    (Choice::Open, ".open"),
    (Choice::Discard, ".discard"),
];

pub fn show(tracker: &'static Tracker) {
    let notices = children("#notices", "#notice", &tracker.notices, |element, _, notice| fill(element, notice));
    for (choice, button) in BUTTONS {
        notices.on_click(button, move |key| {
            tracker.choose(&key, choice);
            detail::focus_pane_or_results(tracker);
        });
    }
}

fn fill(element: &Element, notice: &Notice) {
    element.part("p").text(&notice.message);
    let mine = Some(&notice.mine).filter(|mine| !mine.is_empty());
    for (part, text) in [(".mine", mine), (".theirs", notice.theirs.as_ref())] {
        element.part(part).set_hidden(text.is_none());
        enter(&element.part(part).part("textarea"), text.map_or("", String::as_str));
    }
    for (choice, button) in BUTTONS {
        element.part(button).set_hidden(!notice.choices.contains(&choice));
    }
}
