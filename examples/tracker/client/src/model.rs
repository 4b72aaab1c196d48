//! The view model. Its methods take what the user does, and its cells and tables are what the page shows.
//!
//! What the server has said, and what the user has changed since, are two tables. The page shows one laid over the
//! other. So an edit shows at once, news from the server never replaces it, and taking it back is removing it.

mod attempt;
mod content;
mod filter;
mod list;
mod live;
mod replica;
mod row;
mod saver;

use std::{rc::Rc, sync::Arc, time::Duration};

use seltzer::{Cell, CellSink, EventLoop, Graph, Load, Resource, Table, Task};
use tracker_api::{Hit, Id, Patch, Status};

use crate::server::{Failure, Network, Server};
pub use content::Content;
pub use filter::Filter;
pub use list::{Column, List, Sort};
pub use live::Connection;
use replica::Replica;
pub use row::{Key, Row};
use saver::Saver;
pub use saver::{Notice, SaveState};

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

/// What the detail pane knows of the selected issue's description.
#[derive(Clone, Debug, PartialEq)]
pub enum Description {
    Loading,
    Failed(String),
    Ready(String),
}

pub struct Tracker {
    pub connection: Cell<Connection>,
    pub content: Cell<Content>,
    pub filter: CellSink<Filter>,
    pub list: List,
    /// The rows of the list that are on screen.
    pub lines: Table<Key, Line>,
    /// These counts are of all issues, whatever the filter.
    pub total: Cell<usize>,
    pub by_status: Cell<[usize; Status::ALL.len()]>,
    /// Those with the most issues, by name.
    pub by_assignee: Table<String, usize>,

    /// The full-text search. While it is `None`, the page shows the list.
    pub search_text: CellSink<Option<String>>,
    pub search: Resource<Vec<Hit>, Failure>,
    /// The search's answer, with the present titles and statuses, and without issues that have since been deleted.
    pub hits: Table<Id, Hit>,

    pub selected: Cell<Option<Line>>,
    pub description: Cell<Description>,

    /// How many issues have edits that the server has not confirmed.
    pub unsaved: Cell<usize>,
    pub notices: Table<u32, Notice>,

    graph: Graph,
    selection: CellSink<Option<Key>>,
    replica: Rc<Replica>,
    saver: Saver,
    _following: Task<()>,
}

impl Tracker {
    /// `session` makes this page's creation keys differ from those of every other.
    pub fn new(graph: &Graph, event_loop: &EventLoop, network: impl Network, session: String) -> Self {
        let server = Rc::new(Server::new(network));
        let (selection, selected_key) = graph.cell_sink(None);
        let replica = Rc::new(Replica::new(event_loop, server.clone(), selected_key.clone(), session));
        let saver = Saver::new(graph, event_loop, server.clone(), replica.clone());
        let (set_connection, connection) = graph.cell_sink(Connection::Loading { done: 0, total: 0 });
        let following =
            event_loop.spawn_local(live::follow(graph.clock(), server.clone(), replica.clone(), set_connection));

        let edits = saver.edits();
        let issues = replica.rows().join(
            &edits,
            |key, _| Some(*key),
            |_, row, edit| match edit {
                None => Some(row.clone()),
                Some(edit) => (!edit.deletes).then(|| Arc::new(row.patched(&edit.patch))),
            },
        );
        let issues = issues.filter_map(|_, row| row.clone());

        let (filter, filter_value) = graph.cell_sink(Filter::default());
        let list = List::new(&issues, &filter_value, &selected_key);

        let chosen = selected_key.to_table(|key| Vec::from_iter(key.map(|key| (key, ()))));
        let lines = saver.with_states(&list.window);
        let lines = lines.join(
            &chosen,
            |key, _| Some(*key),
            |_, (row, state), chosen| Line { row: row.clone(), save_state: *state, is_selected: chosen.is_some() },
        );

        let selected_row = issues.follow(&selected_key);
        let selected = saver.with_states(&chosen).follow(&selected_key).lift(&selected_row, |state, row| {
            Some(Line { row: row.clone()?, save_state: state.as_ref()?.1, is_selected: true })
        });
        let fetched = replica.details.follow(&selected_row.map(|row| row.as_ref()?.id));
        let description = fetched.lift(&edits.follow(&selected_key), |fetched, edit| {
            description(edit.as_ref().and_then(|edit| edit.patch.description.as_ref()), fetched)
        });

        let by_status = issues.fold(
            [0; Status::ALL.len()],
            |counts, _, row| counts[row.status as usize] += 1,
            |counts, _, row| counts[row.status as usize] -= 1,
        );
        let by_assignee = (issues.group_by(|_, row| row.assignee.clone()).count())
            .sort_by_key(|_, count| std::cmp::Reverse(*count))
            .window(&graph.constant(0..MOST_ASSIGNEES_LISTED))
            .sort_by_key(|name, _| (name.is_empty(), name.to_lowercase()));

        let (search_text, text) = graph.cell_sink(None::<String>);
        let search = (text.map(|text| text.as_deref().unwrap_or_default().trim().to_owned()).resource_with())
            .when(|text| !text.is_empty())
            .debounce(Duration::from_millis(150))
            .keep_previous()
            .timeout(TIMEOUT)
            .run_local(event_loop, move |text, _| {
                let server = server.clone();
                async move { server.search(&text).await }
            });

        let hits = search
            .state()
            .to_table(|search| Vec::from_iter(search.value().into_iter().flatten().map(|hit| (hit.id, hit.clone()))));
        let hits = hits.join(
            &replica.new_keys(),
            |id, _| Some(*id),
            |id, hit, key| (key.copied().unwrap_or(Key::Listed(*id)), hit.clone()),
        );
        let hits = hits.join(
            &issues,
            |_, (key, _)| Some(*key),
            |_, (_, hit), row| row.map(|row| Hit { title: row.title.clone(), status: row.status, ..hit.clone() }),
        );
        let hits = hits.filter_map(|_, hit| hit.clone());

        let of_search = search.state().lift(&hits.count(), |search, hits| Content::of_search(search, *hits));
        let of_list = Content::of_list(&connection, &list.count, &issues.count());
        let content =
            text.lift3(&of_search, &of_list, |text, search, list| if text.is_some() { search } else { list }.clone());

        Tracker {
            content: content.dedup(),
            hits,
            connection: connection.dedup(),
            filter,
            list,
            lines: lines.dedup(),
            total: issues.count(),
            by_status: by_status.dedup(),
            by_assignee,
            search_text,
            search,
            selected: selected.dedup(),
            description: description.dedup(),
            unsaved: edits.count(),
            notices: saver.notices(),
            graph: graph.clone(),
            selection,
            replica,
            saver,
            _following: following,
        }
    }

    pub fn select(&self, key: Option<Key>) {
        self.selection.send(key);
    }

    pub fn select_id(&self, id: Id) {
        self.select(Some(self.replica.key_of(id)));
    }

    /// Moves down the list or the search's hits, or up if `by` is negative, as far as they go.
    pub fn move_selection(&self, by: isize) {
        let step = |from: Option<usize>, count: usize| {
            Some(
                from.map_or(if by == isize::MAX { usize::MAX } else { 0 }, |from| from.saturating_add_signed(by))
                    .min(count.checked_sub(1)?),
            )
        };
        if self.search_text.cell().sample().is_some() {
            let id = self.selected.sample().and_then(|line| line.row.id);
            let next = self
                .hits
                .with(|hits| Some(*hits.get_index(step(id.and_then(|id| hits.position(&id)), hits.len())?)?.0));
            next.into_iter().for_each(|id| self.select_id(id));
        } else if let Some(to) = step(self.list.selected_position.sample(), self.list.count.sample()) {
            self.select(self.list.key_at(to));
        }
    }

    /// Makes an empty issue, and selects it. The filter is cleared, since it would hide the issue.
    pub fn create(&self) {
        self.graph.transaction(|| {
            let key = self.replica.add_new();
            self.saver.edit(key, Patch { description: Some(String::new()), ..Patch::default() });
            self.filter.send(Filter::default());
            self.search_text.send(None);
            self.select(Some(key));
        });
    }

    /// Changes the selected issue.
    pub fn edit(&self, patch: Patch) {
        if let Some(key) = self.selected_key() {
            self.saver.edit(key, patch);
        }
    }

    /// Deletes the selected issue, and selects its neighbour in the list.
    pub fn delete(&self) {
        let Some(key) = self.selected_key() else { return };
        let position = self.list.selected_position.sample().filter(|_| self.search_text.cell().sample().is_none());
        let neighbour =
            position.and_then(|at| self.list.key_at(at + 1).or_else(|| self.list.key_at(at.checked_sub(1)?)));
        self.graph.transaction(|| {
            self.saver.delete(key);
            self.select(neighbour);
        });
    }

    pub fn dismiss(&self, notice: u32) {
        self.saver.dismiss(notice);
    }

    pub fn reload_description(&self) {
        if let Some(id) = self.selected_key().and_then(|key| self.replica.id_of(key)) {
            self.replica.details.invalidate(id);
        }
    }

    fn selected_key(&self) -> Option<Key> {
        self.selected.with(Option::is_some).then(|| self.selection.cell().sample())?
    }
}

fn description(edited: Option<&String>, fetched: &Load<tracker_api::Issue, Failure>) -> Description {
    match (edited.or(fetched.value().map(|issue| &issue.description)), fetched.error()) {
        (Some(text), _) => Description::Ready(text.clone()),
        (None, Some(error)) => Description::Failed(error.to_string()),
        (None, None) => Description::Loading,
    }
}
