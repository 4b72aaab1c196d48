//! The change that the simulated client makes, and a server that applies each idempotency key once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use seltzer::{
    outbox::{Change, News},
    table::Edit,
};
use serde::{Deserialize, Serialize};

/// Names one push, or one write of the second writer. A later push has a greater tag.
pub type Tag = u32;

/// A row is the list of the changes that it has taken, so it shows which it has, and how often.
pub type Row = Vec<Tag>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Create,
    Append,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Op {
    pub kind: Kind,
    /// Several if pushes have merged.
    pub tags: Vec<Tag>,
    pub keys: Vec<u8>,
    pub needs: Vec<u8>,
    /// A row that it appends to although that is none of its keys, as to a counter that all changes share.
    pub shared_row: Option<u8>,
    /// The changes that it has been rebased on.
    pub based_on: BTreeSet<Tag>,
}

impl Op {
    pub fn rows(&self) -> impl Iterator<Item = u8> {
        self.keys.iter().copied().chain(self.shared_row)
    }

    pub fn conflicts_with(&self, other: &Op) -> bool {
        let writes_for = |a: &Op, b: &Op| a.keys.iter().any(|key| b.keys.contains(key) || b.needs.contains(key));
        writes_for(self, other) || writes_for(other, self)
    }

    pub fn edit(&self) -> Edit<u8, Row> {
        self.rows().fold(Edit::new(), |edit, key| {
            let tags = self.tags.clone();
            match self.kind {
                Kind::Create => edit.insert(key, tags),
                Kind::Append => edit.update(key, move |row| row.extend(&tags)),
                Kind::Delete => edit.remove(key),
            }
        })
    }
}

impl Change for Op {
    type Key = u8;
    type Answer = Vec<Event>;

    fn keys(&self) -> Vec<u8> {
        self.keys.clone()
    }

    fn needs(&self) -> Vec<u8> {
        self.needs.clone()
    }

    fn merge(&self, later: &Op) -> Option<Op> {
        let can_merge = (self.kind, later.kind) == (Kind::Append, Kind::Append) && self.shared_row == later.shared_row;
        (can_merge && !later.tags[0].is_multiple_of(3))
            .then(|| Op { tags: [&self.tags[..], &later.tags].concat(), ..self.clone() })
    }

    fn rebase(&self, done: &Op, _: &Vec<Event>) -> Option<Op> {
        Some(Op { based_on: self.based_on.iter().chain(&done.tags).copied().collect(), ..self.clone() })
    }
}

/// One version of a row.
#[derive(Clone, Debug)]
pub struct Event {
    pub key: u8,
    pub version: u64,
    pub row: Option<Row>,
}

pub fn news<'a>(events: impl IntoIterator<Item = &'a Event>) -> News<u8, Row> {
    events.into_iter().fold(News::new(), |news, event| match &event.row {
        Some(row) => news.row(event.key, event.version, row.clone()),
        None => news.gone(event.key, event.version),
    })
}

/// The rows that exist from the start. The last is the shared one.
pub const FIRST_ROWS: u8 = 4;

pub struct Server {
    has_versions: bool,
    pub rows: BTreeMap<u8, Row>,
    /// Every version of every row, in order.
    pub feed: Vec<Event>,
    /// The client's changes, in the order in which they were applied.
    pub applied: Vec<Op>,
    /// What it has said to each idempotency key. `None` is a refusal.
    answers: HashMap<String, Option<Vec<Event>>>,
}

impl Server {
    pub fn new(has_versions: bool) -> Self {
        let mut server = Self {
            has_versions,
            rows: BTreeMap::new(),
            feed: Vec::new(),
            applied: Vec::new(),
            answers: HashMap::new(),
        };
        for key in 0..FIRST_ROWS {
            server.write(key, Kind::Create, &[]);
        }
        server
    }

    pub fn has_seen(&self, idempotency_key: &str) -> bool {
        self.answers.contains_key(idempotency_key)
    }

    /// Returns the answer, or `None` for a refusal. It always refuses a change to a row that is not there.
    pub fn request(&mut self, op: &Op, idempotency_key: &str, refuses: bool) -> Option<Vec<Event>> {
        if !self.has_seen(idempotency_key) {
            let has_rows = op.kind == Kind::Create || op.rows().all(|key| self.rows.contains_key(&key));
            let answer = (has_rows && !refuses).then(|| {
                self.applied.push(op.clone());
                op.rows().map(|key| self.write(key, op.kind, &op.tags)).collect()
            });
            self.answers.insert(idempotency_key.to_owned(), answer);
        }
        self.answers[idempotency_key].clone()
    }

    pub fn write(&mut self, key: u8, kind: Kind, tags: &[Tag]) -> Event {
        match kind {
            Kind::Create | Kind::Append => self.rows.entry(key).or_default().extend(tags),
            Kind::Delete => _ = self.rows.remove(&key),
        }
        let version = if self.has_versions { self.feed.len() as u64 + 1 } else { 0 };
        let event = Event { key, version, row: self.rows.get(&key).cloned() };
        self.feed.push(event.clone());
        event
    }

    /// The answer to a fetch. One with a cursor lets the client skip part of the feed, so it lists deleted rows too.
    pub fn snapshot(&self, has_cursor: bool) -> News<u8, Row> {
        let newest: BTreeMap<u8, &Event> = self.feed.iter().map(|event| (event.key, event)).collect();
        let rows = news(newest.into_values().filter(|event| has_cursor || event.row.is_some()));
        if has_cursor { rows.cursor(self.feed.len().to_string()) } else { rows }
    }
}
