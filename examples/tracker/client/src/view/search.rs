//! The box that filters the list, and the full-text search that can take the list's place.

use tracker_api::{Hit, Id};
use tracker_client::model::{Content, Tracker};
use web_sys::Element;

use super::{
    control::bind,
    dom::{ElementExt, children, document, find, focus, on, on_click, watch},
    issues::from_the_top,
    words,
};

/// How near the end of the hits, in pixels, the next ones are fetched.
const FETCH_AHEAD: i32 = 600;

pub fn show(tracker: &'static Tracker) {
    let address = tracker.address.cell();
    let typed = move |text| from_the_top(tracker, || tracker.find(text));
    bind("#filter", &address.project(|address| &address.filter.text), typed, || ());
    watch(&address.project(|address| &address.is_full_text), |&is_on| {
        let hint = if is_on { "Search all text" } else { "Filter issues" };
        find("#filter").attribute("placeholder", hint).attribute("aria-label", hint);
        find("#full-text").attribute("aria-pressed", is_on);
    });
    on_click("#full-text", || {
        from_the_top(tracker, || tracker.address.update(|address| address.is_full_text ^= true));
        focus("#filter");
    });

    let selected = tracker.selected.map(|line| line.as_ref()?.row.id).dedup();
    let hits = tracker
        .search
        .hits
        .filter_map_with(&selected, |selected, _, hit| Some((hit.clone(), *selected == Some(hit.id))));
    children("#hits", "#hit", &hits.dedup(), |element, _, hit| fill(element, hit))
        .on_click(".hit", |key| tracker.select(Some(key)));
    let active = hits.filter(|_, (_, is_selected)| *is_selected).to_cell();
    let active = active.map(|hits| hits.first().map(|(_, (hit, _))| element_id(hit.id)));
    watch(&active.dedup(), |id| _ = find("#hits").maybe("aria-activedescendant", id.as_ref()));

    let fetch_more = move || {
        let hits = find("#hits");
        let is_near_the_end = hits.scroll_height() - hits.scroll_top() - hits.client_height() < FETCH_AHEAD;
        if is_near_the_end && matches!(tracker.content.sample(), Content::Hits(_)) {
            tracker.search.load_more();
        }
    };
    on(&find("#hits"), "scroll", move |_| fetch_more());
    watch(&tracker.search.hits.count(), move |_| fetch_more());
}

fn element_id(id: Id) -> String {
    format!("hit-{id}")
}

fn fill(element: &Element, (hit, is_selected): &(Hit, bool)) {
    element.attribute("id", element_id(hit.id)).attribute("aria-selected", is_selected);
    element.part(".id").text(&words::id(Some(hit.id)));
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
    if let Some(hit) = id.and_then(|id| document().get_element_by_id(&element_id(id))) {
        let (hits, hit) = (find("#hits"), hit.get_bounding_client_rect());
        let frame = hits.get_bounding_client_rect();
        hits.set_scroll_top(
            hits.scroll_top() + (hit.bottom() - frame.bottom()).max(0.0).min(hit.top() - frame.top()) as i32,
        );
    }
}
