//! The list and its headings. It is as tall as all of its rows, but holds only those on screen.

use tracker_client::model::{Column, Key, Line, Tracker};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{Element, ResizeObserver};

use super::{
    dom::{ElementExt, bind, children, find, on, watch},
    words,
};

/// In CSS pixels, as in `layout.css`.
const ROW_HEIGHT: usize = 38;

/// Rows beyond each edge, so that a quick scroll does not show a gap.
const SPARE_ROWS: usize = 6;

pub fn show(tracker: &'static Tracker) {
    let list = &tracker.list;
    children("#rows", "#row", &tracker.lines, fill).on_click(".row", |key| tracker.select(Some(key)));
    let set_style = |selector, name, value: String| drop(find(selector).style().set_property(name, &value));
    watch(&list.count, move |count| set_style("#extent", "height", format!("{}px", count * ROW_HEIGHT)));
    watch(&list.first, move |first| set_style("#rows", "translate", format!("0 {}px", first * ROW_HEIGHT)));
    let active = tracker
        .lines
        .filter(|_, line| line.is_selected)
        .to_cell()
        .map(|rows| rows.first().map(|(key, _)| element_id(*key)));
    watch(&active.dedup(), |id| _ = find("#list").maybe("aria-activedescendant", id.as_ref()));

    on(&find("#list"), "scroll", |_| report_viewport(tracker));
    let resized = Closure::<dyn Fn()>::new(|| report_viewport(tracker)).into_js_value();
    ResizeObserver::new(resized.unchecked_ref()).expect("the callback is a function").observe(&find("#list"));

    let text = tracker.filter.field(|filter| &filter.text, |filter| &mut filter.text);
    bind("#filter", &text.cell(), move |typed| from_the_top(tracker, || text.send(typed)));

    for column in Column::ALL {
        let heading = find("#headings").children().item(column as u32).expect("each column has a heading");
        on(&heading, "click", move |_| from_the_top(tracker, || list.sort_by(column)));
        let name = heading.text_content().unwrap_or_default();
        watch(&list.sort, move |sort| {
            let order = (sort.column == column).then_some(if sort.descending { "descending" } else { "ascending" });
            heading.maybe("data-order", order).maybe("aria-label", order.map(|order| format!("{name}, {order}")));
        });
    }
}

fn element_id(key: Key) -> String {
    match key {
        Key::Listed(id) => format!("issue-{id}"),
        Key::New(number) => format!("new-{number}"),
    }
}

fn fill(element: &Element, key: &Key, Line { row, save_state, is_selected }: &Line) {
    element.attribute("id", element_id(*key)).attribute("aria-selected", is_selected);
    element.part(".id").text(&words::id(row.id));
    element.part(".text").text(&row.title);
    words::show_save_state(&element.part(".state"), *save_state);
    words::show_status(&element.part(".status"), row.status);
    element
        .part(".priority")
        .text(&words::capitalized(row.priority.name()))
        .attribute("data-priority", row.priority.name());
    element.part(".assignee").text(&row.assignee);
    element.part(".updated").text(&row.id.map(|_| words::date(row.updated)).unwrap_or_default());
}

pub fn rows_on_screen() -> usize {
    find("#list").client_height() as usize / ROW_HEIGHT
}

/// By the window's height, which is known also while the list is hidden.
fn report_viewport(tracker: &Tracker) {
    let first = (find("#list").scroll_top().max(0) as usize / ROW_HEIGHT).saturating_sub(SPARE_ROWS);
    tracker.list.scroll_to(first..first + find("body").client_height() as usize / ROW_HEIGHT + 2 * SPARE_ROWS);
}

/// Makes a change after which the old place in the list would mean nothing.
pub fn from_the_top(tracker: &Tracker, change: impl FnOnce()) {
    find("#list").set_scroll_top(0);
    report_viewport(tracker);
    change();
}

/// Scrolls as little as it takes to show the selected row.
pub fn reveal_selection(tracker: &Tracker) {
    let Some(position) = tracker.list.selected_position.sample() else { return };
    let (list, top) = (find("#list"), (position * ROW_HEIGHT) as i32);
    list.set_scroll_top(list.scroll_top().max(top + ROW_HEIGHT as i32 - list.client_height()).min(top));
    report_viewport(tracker);
}
