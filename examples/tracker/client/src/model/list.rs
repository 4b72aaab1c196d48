//! The list: sorted, filtered, and cut down to the rows on screen.
//!
//! Sorting 200,000 titles is too slow to repeat at every click. So a column is sorted when it is first needed, and its
//! order is kept from then on, which adds a few microseconds to each edit. Only the column in use receives a new
//! filter. A descending list is the ascending one, read from its end.

use std::{
    cmp::Ordering,
    ops::Range,
    sync::{Arc, OnceLock},
};

use seltzer::{Cell, CellSink, Listener, Table};
use tracker_api::text::fold;

use super::{Filter, Key, Row, filter::Matcher};

type Rows = Table<Key, Arc<Row>>;

/// Rows beyond each edge of the screen, so that a quick scroll does not show a gap.
const SPARE_ROWS: usize = 6;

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

    pub fn name(self) -> &'static str {
        ["id", "title", "status", "priority", "assignee", "updated"][self as usize]
    }

    /// An issue that the server has not seen yet counts as the newest. Ties go by id, so every browser agrees.
    fn sort(self, issues: &Rows) -> Rows {
        let id = |row: &Row| row.id.unwrap_or(i64::MAX);
        match self {
            Column::Id => issues.sort_by_key(move |_, row| id(row)),
            Column::Title => issues.sort_by(|(_, a), (_, b)| compare_text(&a.folded, &b.folded)),
            Column::Status => issues.sort_by_key(move |_, row| (row.status, id(row))),
            Column::Priority => issues.sort_by_key(move |_, row| (row.priority, id(row))),
            Column::Assignee => {
                issues.sort_by_key(move |_, row| (row.assignee.is_empty(), fold(&row.assignee), id(row)))
            }
            Column::Updated => issues.sort_by_key(|_, row| row.id.map_or(i64::MAX, |_| row.revision)),
        }
    }
}

/// The same order as `a.cmp(b)`. In WebAssembly that compares one byte at a time, and titles often begin alike, so this
/// first skips their common start eight bytes at a time.
fn compare_text(a: &str, b: &str) -> Ordering {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let words = a.as_chunks().0.iter().zip(b.as_chunks().0);
    let common = 8 * words.take_while(|(a, b)| u64::from_ne_bytes(**a) == u64::from_ne_bytes(**b)).count();
    a[common..].cmp(&b[common..])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    pub column: Column,
    pub descending: bool,
}

impl Default for Sort {
    fn default() -> Self {
        Sort { column: Column::Id, descending: true }
    }
}

impl Sort {
    /// The sort after a click on a column's heading. A second click on the same heading reverses the order.
    pub fn by(self, column: Column) -> Sort {
        let highest_first = matches!(column, Column::Id | Column::Priority | Column::Updated);
        Sort { column, descending: if self.column == column { !self.descending } else { highest_first } }
    }
}

pub struct List {
    pub sort: Cell<Sort>,
    /// How many rows pass the filter.
    pub count: Cell<usize>,
    /// The position of the first row of `window`.
    pub first: Cell<usize>,
    pub selected_position: Cell<Option<usize>>,
    /// The total number of rows by which the list has scrolled itself, to keep the same issues on screen while others
    /// are added or removed above them.
    pub drift: Cell<isize>,
    pub(super) window: Rows,
    on_screen: CellSink<Range<usize>>,
    columns: Arc<Columns>,
    _steadying: Listener,
}

impl List {
    pub(super) fn new(issues: &Rows, filter: &Cell<Filter>, sort: &Cell<Sort>, selected: &Cell<Option<Key>>) -> Self {
        let (on_screen, positions) = issues.graph().cell_sink(0..0_usize);
        let columns = Arc::new(Columns {
            issues: issues.clone(),
            filter: filter.clone(),
            sort: sort.clone(),
            wanted: positions.map(|rows| rows.start.saturating_sub(SPARE_ROWS)..rows.end + SPARE_ROWS),
            selected: selected.clone(),
            views: Default::default(),
        });
        let all_columns = columns.clone();
        let view = sort.map(move |sort| all_columns.view(*sort).clone());
        let (first, window) =
            (view.map(|view| view.first.clone()).switch(), view.map(|view| view.window.clone()).switch());
        let (set_drift, drift) = issues.graph().cell_sink(0);

        List {
            count: view.map(|view| view.count.clone()).switch().dedup(),
            selected_position: view.map(|view| view.selected_position.clone()).switch().dedup(),
            _steadying: keep_steady(&window, &first, columns.clone(), on_screen.clone(), set_drift),
            sort: sort.clone(),
            first: first.dedup(),
            drift,
            window,
            on_screen,
            columns,
        }
    }

    /// Sorts by a column ahead of time, as when the pointer reaches its heading.
    pub fn prepare(&self, column: Column) {
        self.columns.view(Sort { column, descending: false });
    }

    /// Says which positions are on screen.
    pub fn scroll_to(&self, positions: Range<usize>) {
        self.on_screen.send(positions);
    }

    pub fn on_screen(&self) -> Range<usize> {
        self.on_screen.cell().sample()
    }

    pub(super) fn key_at(&self, position: usize) -> Option<Key> {
        let sort = self.sort.sample();
        self.columns.view(sort).ascending.with(|rows| {
            let index = if sort.descending { rows.len().checked_sub(position + 1)? } else { position };
            rows.get_index(index).map(|(key, _)| key.clone())
        })
    }
}

/// Keeps the same rows on screen when edits shift them in a list that is scrolled down. It scrolls by the median of
/// their shifts.
fn keep_steady(
    window: &Rows,
    first: &Cell<usize>,
    columns: Arc<Columns>,
    on_screen: CellSink<Range<usize>>,
    drift: CellSink<isize>,
) -> Listener {
    let settings = columns
        .sort
        .lift3(&columns.filter, &on_screen.cell(), |sort, filter, rows| (*sort, filter.clone(), rows.clone()));
    let shown =
        window.to_cell().lift3(first, &settings, |rows, first, settings| (rows.clone(), *first, settings.clone()));
    let mut before = shown.sample();
    shown.listen(move |now| {
        let (rows, first, settings) = std::mem::replace(&mut before, now.clone());
        let (sort, _, positions) = &settings;
        if settings != now.2 || positions.start == 0 {
            return;
        }
        let moved = |(old, (key, _)): (usize, &(Key, _))| Some(columns.position(*sort, key)? as isize - old as isize);
        let mut moves = Vec::from_iter((first..).zip(rows.iter()).filter_map(moved));
        moves.sort_unstable();
        let by = moves.get(moves.len() / 2).map_or(0, |by| (*by).max(-(positions.start as isize)));
        if by != 0 {
            on_screen.send(positions.start.saturating_add_signed(by)..positions.end.saturating_add_signed(by));
            drift.update(move |drift| *drift += by);
        }
    })
}

struct Columns {
    issues: Rows,
    filter: Cell<Filter>,
    sort: Cell<Sort>,
    wanted: Cell<Range<usize>>,
    selected: Cell<Option<Key>>,
    /// For each column, ascending and descending.
    views: [OnceLock<[View; 2]>; Column::ALL.len()],
}

/// One column's order, in one direction.
#[derive(Clone)]
struct View {
    ascending: Rows,
    count: Cell<usize>,
    first: Cell<usize>,
    selected_position: Cell<Option<usize>>,
    window: Rows,
}

impl Columns {
    fn view(&self, sort: Sort) -> &View {
        &self.views[sort.column as usize].get_or_init(|| self.build(sort.column))[usize::from(sort.descending)]
    }

    fn position(&self, sort: Sort, key: &Key) -> Option<usize> {
        let turned = |at, count: usize| if sort.descending { count - 1 - at } else { at };
        self.view(sort).ascending.with(|rows| Some(turned(rows.position(key)?, rows.len())))
    }

    fn build(&self, column: Column) -> [View; 2] {
        let in_use = self.sort.lift(&self.filter, move |sort, filter| (sort.column == column).then(|| filter.clone()));
        let matcher = in_use.updates().filter_map(Option::clone).hold(self.filter.sample()).dedup().map(Matcher::new);
        let sorted = column.sort(&self.issues);
        let hits = sorted.filter_narrowing(&matcher, Matcher::narrows, |matcher, _, row| matcher.accepts(row));
        let count = hits.count();
        // If the list has just shrunk, the scroll position may be past its end. Show the last rows then, and not empty
        // space.
        let shown = self.wanted.lift(&count, |wanted, &count| {
            let end = wanted.end.min(count);
            end.saturating_sub(wanted.len())..end
        });
        let (first, position) = (shown.map(|shown| shown.start), hits.position(&self.selected));
        let descending = View {
            ascending: hits.clone(),
            count: count.clone(),
            first: first.clone(),
            selected_position: position.lift(&count, |position, count| position.map(|at| count - 1 - at)),
            window: hits.window(&shown.lift(&count, |shown, count| count - shown.end..count - shown.start)).reverse(),
        };
        [View { count, first, selected_position: position, window: hits.window(&shown), ascending: hits }, descending]
    }
}
