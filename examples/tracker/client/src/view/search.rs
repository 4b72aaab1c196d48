//! The full-text search: its box, which takes the filter's place, and its hits.

use tracker_api::{Hit, Id};
use tracker_client::model::Tracker;
use web_sys::Element;

use super::{
    dom::{ElementExt, bind, children, document, find, focus, on_click, watch},
    words,
};

pub fn show(tracker: &'static Tracker) {
    let text = tracker.search_text.cell();
    bind("#search", &text.map(|text| text.clone().unwrap_or_default()), |typed| tracker.search_text.send(Some(typed)));
    watch(&text.map(Option::is_some).dedup(), |&is_on| show_box(is_on));
    on_click("#full-text", move || {
        let turns_on = text.sample().is_none();
        tracker.search_text.send(turns_on.then(|| tracker.filter.cell().sample().text));
        // Now, since a hidden box cannot take the focus.
        show_box(turns_on);
        focus(if turns_on { "#search" } else { "#filter" });
    });

    let search = tracker.search.state();
    watch(&search.map(|search| search.is_loading()).dedup(), |busy| _ = find("#hits").attribute("aria-busy", busy));
    let selected = tracker.selected.map(|line| line.as_ref()?.row.id).dedup();
    let hits = tracker.hits.filter_map_with(&selected, |selected, id, hit| Some((hit.clone(), *selected == Some(*id))));
    children("#hits", "#hit", &hits.dedup(), fill).on_click(".hit", |id| tracker.select_id(id));
    let active = hits
        .filter(|_, (_, is_selected)| *is_selected)
        .to_cell()
        .map(|hits| hits.first().map(|(id, _)| format!("hit-{id}")));
    watch(&active.dedup(), |id| _ = find("#hits").maybe("aria-activedescendant", id.as_ref()));
}

fn show_box(is_on: bool) {
    find("#full-text").attribute("aria-pressed", is_on);
    find("#search").set_hidden(!is_on);
    find("#filter").set_hidden(is_on);
}

fn fill(element: &Element, id: &Id, (hit, is_selected): &(Hit, bool)) {
    element.attribute("id", format!("hit-{id}")).attribute("aria-selected", is_selected);
    element.part(".id").text(&words::id(Some(*id)));
    element.part(".text").text(&hit.title);
    words::show_status(&element.part(".status"), hit.status);
    let excerpt = element.part(".excerpt");
    excerpt.text("");
    for (piece, tag) in hit.excerpt.iter().zip(["span", "mark"].iter().cycle()) {
        let part = document().create_element(tag).expect("the tag is valid");
        excerpt.append_child(part.text(piece)).expect("a paragraph takes children");
    }
}

/// Scrolls as little as it takes to show the selected hit.
pub fn reveal_selection(tracker: &Tracker) {
    let id = tracker.selected.sample().and_then(|line| line.row.id);
    if let Some(hit) = id.and_then(|id| document().get_element_by_id(&format!("hit-{id}"))) {
        let (hits, hit) = (find("#hits"), hit.get_bounding_client_rect());
        let frame = hits.get_bounding_client_rect();
        hits.set_scroll_top(
            hits.scroll_top() + (hit.bottom() - frame.bottom()).max(0.0).min(hit.top() - frame.top()) as i32,
        );
    }
}
