//! Edits that the server has not confirmed, and the queue that saves them.
//!
//! An item of the queue only names an issue. Each attempt sends whatever is unsaved at that moment, so a newer item can
//! replace an older one and nothing is lost.

use std::{rc::Rc, time::Duration};

use seltzer::{
    EventLoop, Graph, Pipeline, StreamSink, Table, Value,
    pipeline::{Retry, Stage},
    strategy::{Debounce, FairLimit, KeepLatest, PerGroup},
};
use tracker_api::Patch;

use super::{Key, TIMEOUT, attempt::Work, replica::Replica};
use crate::server::{Failure, Server};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Unsaved {
    pub patch: Patch,
    pub deletes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SaveState {
    Saved,
    /// It waits for a pause in the typing, or for its turn.
    Edited,
    Saving,
    /// An attempt has failed, and more will follow.
    Waiting,
    /// An edit was taken back, and its notice has not been dismissed.
    Refused,
}

/// Explains an edit that was taken back.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub key: Key,
    pub message: String,
    /// What had been typed, so that it can be copied.
    pub text: String,
}

#[derive(Clone)]
struct Save {
    key: Key,
    is_typing: bool,
}

pub(super) struct Saver {
    graph: Graph,
    work: Rc<Work>,
    requests: StreamSink<Save>,
    queue: Pipeline<Save, (), Failure>,
}

impl Saver {
    pub fn new(graph: &Graph, event_loop: &EventLoop, server: Rc<Server>, replica: Rc<Replica>) -> Self {
        let work = Rc::new(Work::new(graph, server, replica));

        let each_issue = Debounce::new(Duration::from_millis(400), KeepLatest::new().supersede_retries())
            .longest(Duration::from_secs(2))
            .unless(|save: &Save| !save.is_typing);
        let (requests, saves) = graph.stream_sink();
        let worker = work.clone();
        let queue = saves
            .map_async_with(FairLimit::new(4, PerGroup::new(|save: &Save| save.key, each_issue)))
            .timeout(TIMEOUT)
            .retry(Retry::exponential(u32::MAX, Duration::from_secs(1)).max_wait(Duration::from_secs(4)).jitter())
            .run_local(event_loop, move |save, _| worker.clone().save(save.key));
        Saver { graph: graph.clone(), work, requests, queue }
    }

    pub fn edits(&self) -> Table<Key, Unsaved> {
        self.work.edits.table()
    }

    pub fn notices(&self) -> Table<u32, Notice> {
        self.work.notices.table()
    }

    /// `rows`, each with the state of its saving.
    pub fn with_states<V: Value>(&self, rows: &Table<Key, V>) -> Table<Key, (V, SaveState)> {
        let queued = self.queue.table().map(|_, item| {
            let state = match item.stage() {
                Stage::Waiting => SaveState::Edited,
                Stage::Running if item.attempt() <= 1 => SaveState::Saving,
                _ => SaveState::Waiting,
            };
            (item.input().key, state)
        });
        // An issue has at most two items: one under way, and one behind it.
        let queued = queued.group_by(|_, (key, _)| *key).fold(
            Vec::new(),
            |states, _, (_, state)| states.push(*state),
            |states, _, (_, state)| {
                _ = states.remove(states.iter().position(|other| other == state).expect("it was added"))
            },
        );
        let refused = self.notices().group_by(|_, notice| notice.key).count();
        let rows = rows.join(
            &queued,
            |key, _| Some(*key),
            |_, row, states| (row.clone(), states.into_iter().flatten().max().copied()),
        );
        rows.join(
            &refused,
            |key, _| Some(*key),
            |_, (row, state), notices| {
                (row.clone(), state.or(notices.map(|_| SaveState::Refused)).unwrap_or(SaveState::Saved))
            },
        )
    }

    pub fn edit(&self, key: Key, patch: Patch) {
        let is_typing = patch.status.is_none() && patch.priority.is_none();
        self.change(Save { key, is_typing }, |old| Unsaved { patch: old.patch.then(patch), ..old });
    }

    pub fn delete(&self, key: Key) {
        self.change(Save { key, is_typing: false }, |_| Unsaved { patch: Patch::default(), deletes: true });
    }

    pub fn dismiss(&self, notice: u32) {
        self.work.notices.remove(notice);
    }

    fn change(&self, save: Save, change: impl FnOnce(Unsaved) -> Unsaved) {
        self.graph.transaction(|| {
            self.work.edits.insert(save.key, change(self.work.unsaved(save.key).unwrap_or_default()));
            self.requests.send(save);
        });
    }
}
