//! The counts by status and by assignee. A click on one filters by it, and another click undoes that.

use tracker_api::Status;
use tracker_client::model::{Filter, Tracker};
use web_sys::Element;

use super::{
    dom::{ElementExt, children, find, on_click, watch},
    issues::from_the_top,
    words,
};

pub fn show(tracker: &'static Tracker) {
    let filter = tracker.address.cell().project(|address| &address.filter);

    let everything =
        tracker.total.lift(&filter, |total, filter| (*total, filter.status.is_none() && filter.assignee.is_none()));
    watch(&everything.dedup(), |facet| fill(&find("#everything"), facet));
    on_click("#everything", || refilter(tracker, |filter| *filter = Filter::default()));

    let statuses = tracker.by_status.lift(&filter, |counts, filter| {
        Status::ALL.map(|status| (status, (counts[status as usize], filter.status == Some(status))))
    });
    let statuses =
        children("#statuses", "#facet", &statuses.to_table(|rows| rows.to_vec()), |element, status, facet| {
            words::show_status(&element.part(".name"), *status);
            fill(element, facet);
        });
    statuses.on_click(".facet", |status| refilter(tracker, |filter| toggle(&mut filter.status, status)));

    let assignees = (tracker.by_assignee)
        .filter_map_with(&filter.project(|filter| &filter.assignee), |chosen, name, count| {
            Some((*count, chosen.as_ref() == Some(name)))
        });
    let assignees = children("#assignees", "#facet", &assignees, |element, name, facet| {
        element.part(".name").text(if name.is_empty() { "Nobody" } else { name });
        fill(element, facet);
    });
    assignees.on_click(".facet", |name| refilter(tracker, |filter| toggle(&mut filter.assignee, name)));
}

fn fill(element: &Element, (count, is_chosen): &(usize, bool)) {
    element.attribute("aria-pressed", is_chosen).part(".count").text(&words::number(*count));
}

fn toggle<T: PartialEq>(choice: &mut Option<T>, clicked: T) {
    *choice = Some(clicked).filter(|clicked| choice.as_ref() != Some(clicked));
}

pub fn refilter(tracker: &Tracker, change: impl FnOnce(&mut Filter)) {
    let mut address = tracker.address.cell().sample();
    change(&mut address.filter);
    from_the_top(tracker, || tracker.address.send(address));
}
