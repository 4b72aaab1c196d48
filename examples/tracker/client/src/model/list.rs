//! The list: sorted, filtered, and cut down to the rows on screen.
//!
//! Sorting 200,000 titles takes longer than a click may, so each column's order is kept all the time, which costs an
//! edit a few microseconds. Only the column in use hears of a new filter. A descending list is the ascending one,
//! read from its end.

use std::{ops::Range, sync::Arc};

use seltzer::{Cell, CellSink, Table};

use super::{Filter, Key, Row, filter::Matcher};

type Rows = Table<Key, Arc<Row>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Id,
    Title,
    Status,
    Priority,
    Assignee,
    Updated,
}

impl Column {
    pub const ALL: [Column; 6] =
        [Column::Id, Column::Title, Column::Status, Column::Priority, Column::Assignee, Column::Updated];

    /// An issue that the server has not seen yet counts as the newest.
    fn sort(self, issues: &Rows) -> Rows {
        match self {
            Column::Id => issues.sort_by_key(|_, row| row.id.unwrap_or(i64::MAX)),
            Column::Title => issues.sort_by(|(_, a), (_, b)| a.folded.cmp(&b.folded)),
            Column::Status => issues.sort_by_key(|_, row| row.status),
            Column::Priority => issues.sort_by_key(|_, row| row.priority),
            Column::Assignee => issues.sort_by_key(|_, row| (row.assignee.is_empty(), row.assignee.to_lowercase())),
            Column::Updated => issues.sort_by_key(|_, row| row.id.map_or(i64::MAX, |_| row.revision)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    pub column: Column,
    pub descending: bool,
}

pub struct List {
    pub sort: Cell<Sort>,
    /// How many rows pass the filter.
    pub count: Cell<usize>,
    /// The position of the first row on screen.
    pub first: Cell<usize>,
    pub selected_position: Cell<Option<usize>>,
    pub(super) window: Rows,
    hits: [Rows; Column::ALL.len()],
    set_sort: CellSink<Sort>,
    viewport: CellSink<Range<usize>>,
}

impl List {
    pub(super) fn new(issues: &Rows, filter: &Cell<Filter>, selected: &Cell<Option<Key>>) -> Self {
        let graph = issues.graph();
        let (set_sort, sort) = graph.cell_sink(Sort { column: Column::Id, descending: true });
        let (viewport, wanted) = graph.cell_sink(0..0);

        let hits = Column::ALL.map(|column| {
            let in_use = sort.lift(filter, move |sort, filter| (sort.column == column).then(|| filter.clone()));
            let last_used = in_use.updates().filter_map(Option::clone).hold(filter.sample());
            column
                .sort(issues)
                .filter_with(&last_used.dedup().map(Matcher::new), |matcher, _, row| matcher.accepts(row))
        });
        let views = hits.each_ref().map(|hits| View::new(hits, &wanted, selected));
        let view = sort.map(move |sort| views[sort.column as usize][usize::from(sort.descending)].clone());

        List {
            count: view.map(|view| view.count.clone()).switch().dedup(),
            first: view.map(|view| view.first.clone()).switch().dedup(),
            selected_position: view.map(|view| view.selected_position.clone()).switch().dedup(),
            window: view.map(|view| view.window.clone()).switch(),
            sort,
            hits,
            set_sort,
            viewport,
        }
    }

    /// As a click on a column's heading: the second one turns the order round.
    pub fn sort_by(&self, column: Column) {
        let highest_first = matches!(column, Column::Id | Column::Priority | Column::Updated);
        let now = self.sort.sample();
        self.set_sort
            .send(Sort { column, descending: if now.column == column { !now.descending } else { highest_first } });
    }

    /// Says which positions are on screen.
    pub fn scroll_to(&self, positions: Range<usize>) {
        self.viewport.send(positions);
    }

    pub(super) fn key_at(&self, position: usize) -> Option<Key> {
        let sort = self.sort.sample();
        self.hits[sort.column as usize].with(|rows| {
            let index = if sort.descending { rows.len().checked_sub(position + 1)? } else { position };
            rows.get_index(index).map(|(key, _)| *key)
        })
    }
}

/// One column's order, in one direction.
#[derive(Clone)]
struct View {
    count: Cell<usize>,
    first: Cell<usize>,
    selected_position: Cell<Option<usize>>,
    window: Rows,
}

impl View {
    /// Ascending, and descending.
    fn new(hits: &Rows, wanted: &Cell<Range<usize>>, selected: &Cell<Option<Key>>) -> [View; 2] {
        let count = hits.count();
        // A list that has just shrunk shows its end, not the empty space where the scroll bar still is.
        let shown = wanted.lift(&count, |wanted, &count| {
            let end = wanted.end.min(count);
            end.saturating_sub(wanted.len())..end
        });
        let (first, position) = (shown.map(|shown| shown.start), hits.position(selected));
        let descending = View {
            count: count.clone(),
            first: first.clone(),
            selected_position: position.lift(&count, |position, count| position.map(|at| count - 1 - at)),
            window: hits.window(&shown.lift(&count, |shown, count| count - shown.end..count - shown.start)).reverse(),
        };
        [View { count, first, selected_position: position, window: hits.window(&shown) }, descending]
    }
}
