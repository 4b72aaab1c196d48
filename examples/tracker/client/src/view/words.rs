//! Formats numbers, dates and states for the page.

use js_sys::Date;
use tracker_api::{Id, Status};
use tracker_client::model::SaveState;
use web_sys::Element;

use super::dom::ElementExt;

/// With a comma between thousands.
pub fn number(n: usize) -> String {
    if n < 1000 { n.to_string() } else { format!("{},{:03}", number(n / 1000), n % 1000) }
}

pub fn counted(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(n), if n == 1 { "" } else { "s" })
}

pub fn id(id: Option<Id>) -> String {
    id.map_or("New".into(), |id| format!("#{id}"))
}

pub fn capitalized(name: &str) -> String {
    name[..1].to_uppercase() + &name[1..]
}

/// In the user's time zone.
pub fn date(seconds: i64) -> String {
    const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let date = Date::new(&(seconds as f64 * 1000.0).into());
    format!("{} {} {}", date.get_date(), MONTHS[date.get_month() as usize], date.get_full_year())
}

pub fn show_status(element: &Element, status: Status) {
    element.text(&capitalized(status.name())).attribute("data-status", status.name());
}

pub fn show_save_state(element: &Element, state: SaveState) {
    let (name, text) = match state {
        SaveState::Saved => ("saved", "Saved"),
        SaveState::Edited => ("edited", "Edited"),
        SaveState::Saving => ("saving", "Saving"),
        SaveState::Waiting => ("waiting", "Waiting"),
        SaveState::Refused => ("refused", "Not saved"),
    };
    element.text(text).attribute("data-state", name);
}
