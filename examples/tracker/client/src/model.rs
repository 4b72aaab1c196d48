//! The view model. The page calls its methods when the user acts, and shows its cells and tables.

mod address;
mod change;
mod content;
mod editor;
mod filter;
mod issues;
mod list;
mod live;
mod notices;
mod row;
mod saving;
mod search;

use std::{cmp::Reverse, io, rc::Rc, sync::Arc, time::Duration};

use seltzer::{Cell, CellSink, EventLoop, Graph, Listener, Table, Task, outbox::Storage};
use tracker_api::{Id, Status, text::fold};

use crate::server::{Network, Server};
pub use address::{Address, IssueName};
pub use content::Content;
pub use editor::{Description, Editor};
pub use filter::Filter;
use issues::Issues;
pub use list::{Column, List, Sort};
pub use live::Connection;
use live::Feed;
pub use notices::{Choice, Notice};
pub use row::{Key, Row};
pub use saving::{SaveState, Saving};
pub use search::Search;

/// A request that takes longer counts as unanswered.
const TIMEOUT: Duration = Duration::from_secs(20);

const MOST_ASSIGNEES_LISTED: usize = 30;

/// A row on screen.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub row: Arc<Row>,
    pub save_state: SaveState,
    pub is_selected: bool,
}

pub struct Tracker {
    /// The filter, the sort and the open issue. Everything that changes those sends here.
    pub address: CellSink<Address>,
    /// The same, with the open issue named by its id once it has one.
    pub link: Cell<Address>,
    pub connection: Cell<Connection>,
    pub was_replaced: CellSink<bool>,
    pub content: Cell<Content>,

    pub list: List,
    /// The rows of the list that are on screen.
    pub lines: Table<Key, Line>,
    pub search: Search,
    /// These counts are of all issues, whatever the filter.
    pub total: Cell<usize>,
    pub by_status: Cell<[usize; Status::ALL.len()]>,
    /// The assignees with the most issues, and the one that the filter has selected, sorted by name.
    pub by_assignee: Table<String, usize>,

    /// The open issue. It stays open if someone deletes it.
    pub selected: Cell<Option<Line>>,
    /// The id that the address has, if the list has no such issue.
    pub not_found: Cell<Option<Id>>,
    pub editor: Editor,
    pub saving: Cell<Saving>,
    pub notices: Table<Key, Notice>,

    graph: Graph,
    issues: Issues,
    selected_key: Cell<Option<Key>>,
    new_key: Box<dyn Fn() -> String>,
    _retrying: Listener,
    _following: Task<()>,
}

impl Tracker {
    /// `new_key` must never give the same text twice, in any browser.
    pub fn new(
        event_loop: &EventLoop,
        network: impl Network,
        storage: impl Storage,
        address: Address,
        new_key: impl Fn() -> String + 'static,
    ) -> io::Result<Self> {
        let (graph, server) = (Graph::on(event_loop), Rc::new(Server(Box::new(network))));
        let issues = Issues::open(&graph, event_loop, storage, server.clone())?;
        let has_list = issues.rows.cursor().with(Option::is_some);
        let (set_connection, connection) =
            graph.cell_sink(if has_list { Connection::Connecting } else { Connection::Loading { done: 0, total: 0 } });
        let (connection, was_replaced) = (connection.dedup(), graph.cell_sink(false).0);
        let feed = Feed {
            clock: graph.clock(),
            server: server.clone(),
            issues: issues.clone(),
            connection: set_connection,
            was_replaced: was_replaced.clone(),
        };

        let (set_address, address) = graph.cell_sink(address);
        let (all_rows, named) = (issues.rows.rows(), address.project(|address| &address.issue));
        let selected_key = key_of_named(&all_rows, &named);
        let listed = all_rows.filter(|_, row| !row.is_deleted);
        let filter =
            address.map(|address| if address.is_full_text { Filter::default() } else { address.filter.clone() });
        let list = List::new(&listed, &filter.dedup(), &address.project(|address| &address.sort), &selected_key);

        let lines = list.window.join(
            &issues.unsent,
            |key, _| Some(key.clone()),
            |_, row, unsent| (row.clone(), SaveState::of(unsent)),
        );
        let lines = lines.filter_map_with(&selected_key, |selected, key, (row, save_state)| {
            Some(Line { row: row.clone(), save_state: *save_state, is_selected: selected.as_ref() == Some(key) })
        });
        let selected = all_rows.follow(&selected_key).lift(&issues.unsent.follow(&selected_key), |row, unsent| {
            Some(Line { row: row.clone()?, save_state: SaveState::of(unsent.as_ref()), is_selected: true })
        });
        let link = address.lift(&selected, |address, line| {
            let id = line.as_ref().and_then(|line| line.row.id).map(IssueName::Id);
            Address { issue: id.or(address.issue.clone()), ..address.clone() }
        });
        let not_found =
            named.lift3(&selected_key, &connection, |named, key, connection| match (named, key, connection) {
                (Some(IssueName::Id(id)), None, Connection::Live | Connection::Offline) => Some(*id),
                _ => None,
            });

        let notices = issues.unsent.join(
            &all_rows,
            |key, _| Some(key.clone()),
            |_, unsent, row| Notice::of(unsent, row.map(|row| &**row)),
        );
        let notices = notices.filter_map_with(&selected_key, |selected, key, notice| {
            notice.clone().filter(|notice| !notice.is_over_limit || selected.as_ref() != Some(key))
        });

        let by_status = listed.fold(
            [0; Status::ALL.len()],
            |counts, _, row| counts[row.status as usize] += 1,
            |counts, _, row| counts[row.status as usize] -= 1,
        );
        let reconnected = connection.updates().filter(|connection| *connection == Connection::Live).map(|_| ());
        let search = Search::new(event_loop, server.clone(), &issues, &address);
        let total = listed.count();

        Ok(Tracker {
            content: Content::of(&address, &connection, &list.count, &total, &search.content),
            editor: Editor::new(event_loop, server, &issues, &set_address, &selected_key, &reconnected),
            by_assignee: assignees(&listed, &address.project(|address| &address.filter.assignee)),
            saving: Saving::of(&issues),
            _retrying: notices::retry_edited_texts(&issues),
            _following: event_loop.spawn_local(feed.follow()),
            address: set_address,
            link: link.dedup(),
            connection,
            was_replaced,
            list,
            lines: lines.dedup(),
            search,
            total,
            by_status: by_status.dedup(),
            selected: selected.dedup(),
            not_found: not_found.dedup(),
            notices: notices.dedup(),
            graph,
            issues,
            selected_key,
            new_key: Box::new(new_key),
        })
    }

    pub fn select(&self, key: Option<Key>) {
        self.address.update(|address| address.issue = key.map(IssueName::Key));
    }

    /// Changes the filter's text. That closes the open issue, which is not what the user is looking for.
    pub fn find(&self, text: String) {
        self.address.update(|address| (address.filter.text, address.issue) = (text, None));
    }

    /// Moves down the list or the search's hits, or up if `by` is negative, as far as they go. With no row selected, it
    /// starts from the edge of the screen.
    pub fn move_selection(&self, by: isize) {
        let step = |from: Option<usize>, screen: std::ops::Range<usize>, count: usize| {
            let edge = if by > 0 { screen.start as isize - 1 } else { screen.end.min(count) as isize };
            Some(
                (from.map_or(edge, |from| from as isize).saturating_add(by).max(0) as usize).min(count.checked_sub(1)?),
            )
        };
        let next = if self.address.cell().with(|address| address.is_full_text) {
            let key = self.selected_key.sample();
            self.search.hits.with(|hits| {
                let to = step(key.and_then(|key| hits.position(&key)), 0..1, hits.len())?;
                Some(hits.get_index(to)?.0.clone())
            })
        } else {
            let list = &self.list;
            step(list.selected_position.sample(), list.on_screen(), list.count.sample()).and_then(|to| list.key_at(to))
        };
        if next.is_some() {
            self.select(next);
        }
    }

    /// Makes an empty issue, and opens it. The filter is cleared, since it would hide the issue.
    pub fn create(&self) -> Key {
        let key = Key::from((self.new_key)());
        let issue = Some(IssueName::Key(key.clone()));
        self.graph.transaction(|| {
            self.editor.create(&key);
            self.address.update(|address| *address = Address { sort: address.sort, issue, ..Address::default() });
        });
        key
    }

    /// Deletes the open issue, and opens its neighbour in the list.
    pub fn delete(&self) {
        let Some(key) = self.selected_key.sample() else { return };
        let position = self.list.selected_position.sample().filter(|_| !self.address.cell().sample().is_full_text);
        let neighbour =
            position.and_then(|at| self.list.key_at(at + 1).or_else(|| self.list.key_at(at.checked_sub(1)?)));
        self.graph.transaction(|| {
            self.editor.delete(&key);
            self.select(neighbour);
        });
    }
}

/// The key of the issue that the address names. Finding an issue by its id scans the rows, but only a link has an id.
fn key_of_named(rows: &Table<Key, Arc<Row>>, named: &Cell<Option<IssueName>>) -> Cell<Option<Key>> {
    let id = named.map(|name| if let Some(IssueName::Id(id)) = name { Some(*id) } else { None });
    let with_id = rows.filter_with(&id.dedup(), |id, _, row| id.is_some() && row.id == *id);
    let named = named.clone();
    rows.graph().compute(move |read| match read.get(&named)? {
        IssueName::Key(key) => Some(key),
        IssueName::Id(_) => read.rows(&with_id, |rows| Some(rows.get_index(0)?.0.clone())),
    })
}

fn assignees(issues: &Table<Key, Arc<Row>>, chosen: &Cell<Option<String>>) -> Table<String, usize> {
    let counts = issues.group_by(|_, row| row.assignee.clone()).count();
    let most =
        counts.sort_by_key(|_, count| Reverse(*count)).window(&issues.graph().constant(0..MOST_ASSIGNEES_LISTED));
    let chosen = chosen.lift(&counts.follow(chosen), |name, count| Some((name.clone()?, count.unwrap_or(0))));
    let listed = most.union(&chosen.to_table(|row| Vec::from_iter(row.clone())), |_, count, _| *count);
    listed.sort_by_key(|name, _| (name.is_empty(), fold(name)))
}
