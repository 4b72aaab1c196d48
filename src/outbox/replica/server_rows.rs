//! What the server has said of each row, and the rules for which news wins and which waits. It knows no graph.

use std::{
    collections::{HashMap, HashSet},
    mem,
};

use indexmap::IndexMap;

use super::news::{News, Versioned};
use crate::{Key, Value, capacity::Shrink};

/// How many refreshes had begun when something happened. So news came after the beginning of refresh number `n` exactly
/// if its stamp is at least `n`.
pub(super) type Stamp = u64;

#[derive(Clone)]
pub(super) struct Row<V> {
    pub(super) confirmed: Versioned<V>,
    /// The best news that has come while the row was held. Its version is at least that of `confirmed`.
    pub(super) waiting: Option<Box<Waiting<V>>>,
    /// When the feed or an answer last told of it.
    pub(super) heard_at: Stamp,
}

#[derive(Clone)]
pub(super) struct Waiting<V> {
    pub(super) news: Versioned<V>,
    pub(super) is_from_feed: bool,
}

impl<V> Row<V> {
    fn newest(&self) -> &Versioned<V> {
        self.waiting.as_ref().map_or(&self.confirmed, |waiting| &waiting.news)
    }
}

#[derive(Clone, Copy)]
enum Source {
    Feed(Stamp),
    /// `is_own` says whether the answered change edits the row, so that any news of it has waited for this answer.
    Answer {
        at: Stamp,
        is_own: bool,
    },
    Refresh {
        number: Stamp,
    },
}

/// The state that is not by row.
#[derive(Clone, Default)]
struct Position {
    cursor: Option<String>,
    cursor_heard_at: Stamp,
    /// Refreshes up to this number are out of date.
    last_refresh: Stamp,
}

pub(super) struct ServerRows<K, V> {
    /// It includes the rows that are gone, for their versions.
    rows: IndexMap<K, Row<V>>,
    /// For each row that is held, how many steps of changes that may have reached the server edit it.
    holds: HashMap<K, usize>,
    position: Position,
    /// What a rollback restores, oldest first.
    row_log: Vec<(K, Option<Row<V>>)>,
    hold_log: Vec<(K, usize)>,
    position_before: Option<Position>,
}

impl<K: Key, V: Value> ServerRows<K, V> {
    pub(super) fn new(rows: IndexMap<K, Row<V>>, cursor: Option<String>) -> Self {
        let position = Position { cursor, ..Position::default() };
        Self { rows, holds: HashMap::new(), position, row_log: Vec::new(), hold_log: Vec::new(), position_before: None }
    }

    pub(super) fn get(&self, key: &K) -> Option<&Row<V>> {
        self.rows.get(key)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&K, &Row<V>)> {
        self.rows.iter()
    }

    pub(super) fn cursor(&self) -> &Option<String> {
        &self.position.cursor
    }

    pub(super) fn receive(&mut self, news: News<K, V>, at: Stamp) {
        for (key, row) in news.rows {
            self.take(key, row, Source::Feed(at));
        }
        self.hear_cursor(news.cursor, at);
    }

    pub(super) fn refresh(&mut self, news: News<K, V>, number: Stamp) {
        if number <= self.position.last_refresh {
            return;
        }
        let position = self.position_mut();
        position.last_refresh = number;
        if news.cursor.is_some() && position.cursor_heard_at < number {
            position.cursor = news.cursor;
        }
        let fetched: HashSet<&K> = news.rows.iter().map(|(key, _)| key).collect();
        let lacking = self.rows.iter().filter(|(key, row)| row.newest().value.is_some() && !fetched.contains(key));
        let gone = lacking.map(|(key, row)| (key.clone(), Versioned { version: row.newest().version, value: None }));
        let gone: Vec<_> = gone.collect();
        for (key, row) in news.rows.into_iter().chain(gone) {
            self.take(key, row, Source::Refresh { number });
        }
    }

    pub(super) fn clear(&mut self, at: Stamp) {
        let position = self.position_mut();
        *position = Position { last_refresh: position.last_refresh.max(at), ..Position::default() };
        self.row_log.extend(mem::take(&mut self.rows).into_iter().map(|(key, row)| (key, Some(row))));
    }

    /// Takes the answer of a change that has succeeded, and whose holds have been taken off.
    ///
    /// `edited` has each row of the change's edit. Its value is what that edit makes of the confirmed row, with the
    /// same version, or `None` if the edit does nothing to it.
    pub(super) fn answer(&mut self, news: News<K, V>, edited: IndexMap<K, Option<Versioned<V>>>, at: Stamp) {
        let answered: HashSet<&K> = news.rows.iter().map(|(key, _)| key).collect();
        for (key, confirmed) in &edited {
            if let Some(confirmed) = confirmed
                && (self.is_held(key) || !answered.contains(key))
            {
                // The edit counts as news at the row's version, so it is later than an earlier answer or refresh.
                let waiting = self.rows.get(key).and_then(|row| row.waiting.clone());
                let waiting =
                    waiting.filter(|waiting| waiting.is_from_feed || waiting.news.version > confirmed.version);
                self.set(key.clone(), Row { confirmed: confirmed.clone(), waiting, heard_at: at });
            }
        }
        for (key, row) in news.rows {
            let is_own = edited.contains_key(&key);
            self.take(key, row, Source::Answer { at, is_own });
        }
        self.hear_cursor(news.cursor, at);
        for key in edited.keys() {
            self.release(key);
        }
    }

    /// Takes news of one row, unless the replica knows better.
    fn take(&mut self, key: K, news: Versioned<V>, source: Source) {
        let known = self.rows.get(&key);
        let known_wins = known.is_some_and(|known| {
            let wins_a_tie = match source {
                Source::Feed(_) => false,
                Source::Answer { is_own, .. } => is_own && known.waiting.as_ref().is_some_and(|news| news.is_from_feed),
                Source::Refresh { number } => known.heard_at >= number,
            };
            let version = known.newest().version;
            version > news.version || version == news.version && wins_a_tie
        });
        if known_wins {
            return;
        }
        let heard_before = known.map_or(0, |known| known.heard_at);
        let heard_at = match source {
            Source::Feed(at) | Source::Answer { at, .. } => at.max(heard_before),
            Source::Refresh { .. } => heard_before,
        };
        let row = if self.is_held(&key) {
            // A row that is new to the replica also shows at once, since it would otherwise be hidden.
            let confirmed = known.map_or(&news, |known| &known.confirmed).clone();
            let waiting = Waiting { news, is_from_feed: matches!(source, Source::Feed(_)) };
            Row { confirmed, waiting: Some(Box::new(waiting)), heard_at }
        } else {
            Row { confirmed: news, waiting: None, heard_at }
        };
        self.set(key, row);
    }

    fn hear_cursor(&mut self, cursor: Option<String>, at: Stamp) {
        if cursor.is_some() {
            let position = self.position_mut();
            position.cursor = cursor;
            position.cursor_heard_at = position.cursor_heard_at.max(at);
        }
    }

    fn is_held(&self, key: &K) -> bool {
        self.holds.contains_key(key)
    }

    /// Makes news of a row wait.
    pub(super) fn hold(&mut self, key: &K) {
        self.change_holds(key, |count| count + 1);
    }

    /// Undoes a [`hold`](Self::hold). The news that has waited goes on waiting until [`release`](Self::release).
    pub(super) fn unhold(&mut self, key: &K) {
        self.change_holds(key, |count| count - 1);
    }

    fn change_holds(&mut self, key: &K, change: fn(usize) -> usize) {
        let before = self.holds.get(key).copied().unwrap_or(0);
        self.hold_log.push((key.clone(), before));
        self.set_holds(key.clone(), change(before));
    }

    fn set_holds(&mut self, key: K, count: usize) {
        if count == 0 {
            self.holds.remove(&key);
            self.holds.shrink_if_sparse();
        } else {
            self.holds.insert(key, count);
        }
    }

    /// Confirms the news of a row that has waited, unless the row is still held.
    pub(super) fn release(&mut self, key: &K) {
        if let Some(Row { waiting: Some(waiting), heard_at, .. }) = self.rows.get(key)
            && !self.is_held(key)
        {
            self.set(key.clone(), Row { confirmed: waiting.news.clone(), waiting: None, heard_at: *heard_at });
        }
    }

    fn set(&mut self, key: K, row: Row<V>) {
        let before = self.rows.insert(key.clone(), row);
        self.row_log.push((key, before));
    }

    fn position_mut(&mut self) -> &mut Position {
        self.position_before.get_or_insert_with(|| self.position.clone());
        &mut self.position
    }

    /// The rows that have been written since the last commit, with repeats, and what each was before.
    pub(super) fn log(&self) -> &[(K, Option<Row<V>>)] {
        &self.row_log
    }

    pub(super) fn has_cursor_changed(&self) -> bool {
        self.position_before.as_ref().is_some_and(|before| before.cursor != self.position.cursor)
    }

    /// Returns the log.
    pub(super) fn commit(&mut self) -> Vec<(K, Option<Row<V>>)> {
        self.position_before = None;
        self.hold_log = Vec::new();
        mem::take(&mut self.row_log)
    }

    /// Returns the rows that are undone, so that the caller chooses when the user's values are dropped.
    pub(super) fn roll_back(&mut self) -> Vec<Row<V>> {
        if let Some(before) = self.position_before.take() {
            self.position = before;
        }
        for (key, count) in mem::take(&mut self.hold_log).into_iter().rev() {
            self.set_holds(key, count);
        }
        let undo = |(key, before)| match before {
            Some(row) => self.rows.insert(key, row),
            None => self.rows.swap_remove(&key),
        };
        let undone = mem::take(&mut self.row_log).into_iter().rev().filter_map(undo).collect();
        self.rows.shrink_if_sparse();
        undone
    }
}
