//! The list and its headings. It scrolls like all of its rows, but holds only those on screen.

use tracker_client::model::{Column, Content, Key, Line, Sort, Tracker};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{Element, ResizeObserver};

use super::{
    control::bind,
    dom::{ElementExt, children, find, on, on_click, watch, window},
    words,
};

/// In CSS pixels. Browsers cap an element's height, Firefox at about 17,900,000, so a longer list scrolls to scale.
const TALLEST: f64 = 8_000_000.0;

pub fn show(tracker: &'static Tracker) {
    let list = &tracker.list;
    children("#rows", "#row", &tracker.lines, fill).on_click(".row", |key| tracker.select(Some(key)));
    let mut drifted = 0;
    watch(
        &list.count.lift3(&list.first, &list.drift, |count, first, drift| (*count, *first, *drift)),
        move |&(.., drift)| {
            let scale = Scale::of(tracker);
            if drift != drifted {
                scale.scroll_to(scale.top() + (drift - drifted) as f64 * scale.row);
                drifted = drift;
            }
            scale.place_rows(tracker);
        },
    );
    let selected = tracker.lines.filter(|_, line| line.is_selected).to_cell();
    let active = selected.map(|rows| rows.first().map(|(key, line)| element_id(key, line)));
    watch(&active.dedup(), |id| _ = find("#list").maybe("aria-activedescendant", id.as_ref()));
    // One digit more than the count has, since deleted issues have used up ids too.
    let digits = tracker.total.map(|total| total.to_string().len().max(3) + 1);
    watch(&digits.dedup(), |digits| set_style("main", "--digits", &digits.to_string()));

    on(&find("#list"), "scroll", |_| report_viewport(tracker));
    let mut row = Scale::of(tracker).row;
    let resized = move || {
        // Rows are taller in a narrow list, which it becomes when an issue is opened beside it.
        let scale = Scale::of(tracker);
        if std::mem::replace(&mut row, scale.row) != scale.row {
            scale.scroll_to(list.on_screen().start as f64 * scale.row);
            reveal_selection(tracker);
        }
        report_viewport(tracker);
        scale.place_rows(tracker);
    };
    let resized = Closure::<dyn FnMut()>::new(resized).into_js_value();
    ResizeObserver::new(resized.unchecked_ref()).expect("the callback is a function").observe(&find("#list"));
    report_viewport(tracker);
    watch(&tracker.content.map(|content| matches!(content, Content::Rows { .. })).dedup(), |_| {
        reveal_selection(tracker)
    });

    show_sorting(tracker);
}

fn show_sorting(tracker: &'static Tracker) {
    let list = &tracker.list;
    let sort_by =
        move |column| from_the_top(tracker, || tracker.address.update(move |at| at.sort = at.sort.by(column)));
    for column in Column::ALL {
        let heading = find(&format!("#headings .{}", column.name()));
        on(&heading, "click", move |_| sort_by(column));
        on(&heading, "pointerdown", move |_| list.prepare(column));
        let name = heading.text_content().unwrap_or_default();
        watch(&list.sort, move |sort| {
            let order = (sort.column == column).then(|| order(sort));
            heading.maybe("data-order", order).maybe("aria-label", order.map(|order| format!("{name}, {order}")));
        });
    }

    // For a list that is too narrow for all of its headings.
    let chosen = move |name: String| Column::ALL.into_iter().filter(|column| column.name() == name).for_each(sort_by);
    bind("#sort", &list.sort.map(|sort| sort.column.name().to_owned()), chosen, || ());
    watch(&list.sort, |sort| {
        _ = find("#order").text(&words::capitalized(order(sort))).attribute("data-order", order(sort))
    });
    on_click("#order", move || sort_by(list.sort.sample().column));
}

fn order(sort: &Sort) -> &'static str {
    if sort.descending { "descending" } else { "ascending" }
}

fn element_id(key: &Key, line: &Line) -> String {
    line.row.id.map_or_else(|| format!("new-{key}"), |id| format!("issue-{id}"))
}

fn fill(element: &Element, key: &Key, line @ Line { row, save_state, is_selected }: &Line) {
    element.attribute("id", element_id(key, line)).attribute("aria-selected", is_selected);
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

fn set_style(selector: &str, name: &str, value: &str) {
    find(selector).style().set_property(name, value).expect("an element's own style can be set");
}

/// How the scroll bar relates to the rows. Lengths are in pixels of the whole list, as if every row were laid out.
struct Scale {
    row: f64,
    screen: f64,
    /// How far the list moves for one pixel of scrolling.
    ratio: f64,
}

impl Scale {
    /// Measures the list, and also sets its height for the current number of rows.
    fn of(tracker: &Tracker) -> Self {
        let style = window().get_computed_style(&find("#list")).ok().flatten();
        let row = style.and_then(|style| style.get_property_value("--row").ok()?.trim_end_matches("px").parse().ok());
        let row: f64 = row.expect("the style sheet gives a row's height");
        let whole = tracker.list.count.sample() as f64 * row;
        set_style("#extent", "height", &format!("{}px", whole.min(TALLEST)));
        // While the list is hidden, the window's height will do.
        let screen = Some(find("#list").client_height()).filter(|height| *height > 0);
        let screen = f64::from(screen.unwrap_or_else(|| find("body").client_height()));
        Scale { row, screen, ratio: if whole > TALLEST { (whole - screen) / (TALLEST - screen) } else { 1.0 } }
    }

    fn top(&self) -> f64 {
        f64::from(find("#list").scroll_top().max(0)) * self.ratio
    }

    fn scroll_to(&self, top: f64) {
        find("#list").set_scroll_top((top / self.ratio).round() as i32);
    }

    fn place_rows(&self, tracker: &Tracker) {
        let offset = tracker.list.first.sample() as f64 * self.row - self.top() * (1.0 - 1.0 / self.ratio);
        set_style("#rows", "translate", &format!("0 {}px", offset.round()));
    }
}

pub fn rows_on_screen(tracker: &Tracker) -> usize {
    let scale = Scale::of(tracker);
    ((scale.screen / scale.row) as usize).max(1)
}

fn report_viewport(tracker: &Tracker) {
    let scale = Scale::of(tracker);
    let first = (scale.top() / scale.row).round() as usize;
    tracker.list.scroll_to(first..first + (scale.screen / scale.row).round() as usize);
    if scale.ratio > 1.0 {
        scale.place_rows(tracker);
    }
}

/// Scrolls to the top and calls `change`. Use it for changes that make the old scroll position meaningless.
pub fn from_the_top(tracker: &Tracker, change: impl FnOnce()) {
    find("#hits").set_scroll_top(0);
    find("#list").set_scroll_top(0);
    report_viewport(tracker);
    change();
}

/// Scrolls as little as it takes to show the selected row.
pub fn reveal_selection(tracker: &Tracker) {
    let Some(position) = tracker.list.selected_position.sample() else { return };
    let scale = Scale::of(tracker);
    let row_top = position as f64 * scale.row;
    scale.scroll_to(scale.top().max(row_top + scale.row - scale.screen).min(row_top));
    report_viewport(tracker);
}
