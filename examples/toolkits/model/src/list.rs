//! Which contacts are in sight: the sort, the filter and the scroll position.

use seltzer::{Cell, CellSink, Field, Table};

use crate::{Contact, Id};

/// How many rows are in sight.
pub const PAGE: usize = 10;

/// Where the list is scrolled to.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Place {
    /// The position of the first row in sight. It has a fraction, so that small turns of a wheel add up.
    top: f32,
    /// A contact that stays on this line of the page wherever it sorts to, because the user is editing it.
    pinned: Option<(Id, usize)>,
}

#[derive(Clone)]
pub(crate) struct List {
    pub(crate) query: Field<String>,
    pub(crate) by_email: Field<bool>,
    pub(crate) scroll: Field<f32>,
    pub(crate) page: Table<Id, Contact>,
    pub(crate) summary: Cell<String>,
    pub(crate) place: CellSink<Place>,
    found: Table<Id, Contact>,
    top: Cell<f32>,
}

impl List {
    pub(crate) fn new(all: &Table<Id, Contact>) -> Self {
        let graph = all.graph();
        let (set_query, query) = graph.cell_sink(String::new());
        let (set_by_email, by_email) = graph.cell_sink(false);
        let (set_place, place) = graph.cell_sink(Place::default());

        let sorted = all.sort_with(&by_email, |by_email, (_, a), (_, b)| match by_email {
            true => a.email.cmp(&b.email),
            false => a.name.cmp(&b.name),
        });
        let found = sorted.filter_narrowing(
            &query.map(|query| query.trim().to_lowercase()),
            |narrow, wide| narrow.contains(wide.as_str()),
            |query, _, contact| contact.email.contains(query) || contact.name.to_lowercase().contains(query),
        );

        let count = found.count();
        let last_top = count.map(|count| count.saturating_sub(PAGE) as f32);
        let position = found.position(&place.map(|place| place.pinned.map(|(id, _)| id)));
        let wanted = place.lift(&position, |place, position| match (place.pinned, position) {
            (Some((_, line)), Some(position)) => position.saturating_sub(line) as f32,
            _ => place.top,
        });
        let top = wanted.lift(&last_top, |wanted, last| wanted.clamp(0.0, *last));
        let in_sight = top.map(|top| *top as usize..*top as usize + PAGE).dedup();

        let fraction = top.lift(&last_top, |top, last| top / last.max(1.0));
        let scroll_to = set_place.clone();
        List {
            query: resetting_scroll(set_query, set_place.clone()),
            by_email: resetting_scroll(set_by_email, set_place.clone()),
            scroll: Field::new(&fraction, move |to| {
                scroll_to.send(Place { top: to * last_top.sample(), pinned: None })
            }),
            page: found.window(&in_sight),
            summary: in_sight.lift(&count, |rows, count| match count {
                0 => "No contact matches".into(),
                _ => format!("{} to {} of {count}", rows.start + 1, rows.end.min(*count)),
            }),
            place: set_place,
            found,
            top,
        }
    }

    pub(crate) fn scroll_by(&self, rows: f32) {
        self.place.send(Place { top: self.top.sample() + rows, pinned: None });
    }

    /// Keeps a contact on its line of the page. One that is out of sight is brought to the nearest line.
    pub(crate) fn pin(&self, id: Id) {
        let top = self.top.sample();
        let line = self.position(id).map(|position| position.saturating_sub(top as usize).min(PAGE - 1));
        self.place.send(Place { top, pinned: line.map(|line| (id, line)) });
    }

    /// The contact that follows this one in the list.
    pub(crate) fn after(&self, id: Id) -> Option<Id> {
        self.found.with(|rows| rows.get_index(rows.position(&id)? + 1).map(|(id, _)| *id))
    }

    fn position(&self, id: Id) -> Option<usize> {
        self.found.with(|rows| rows.position(&id))
    }
}

/// A field whose writes also take the list back to its first row.
fn resetting_scroll<T: seltzer::Value + PartialEq>(sink: CellSink<T>, place: CellSink<Place>) -> Field<T> {
    Field::new(&sink.cell(), move |value| {
        sink.send(value);
        place.send(Place::default());
    })
}
