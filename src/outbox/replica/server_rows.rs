//! The server's version of each row, and the rules for which news wins and which waits.
//!
//! A row is *blocked* while a change that may have reached the server edits it. News of a blocked row waits.

use std::{
    collections::{HashMap, HashSet},
    mem,
};

use indexmap::IndexMap;

use super::news::{News, Versioned};
use crate::{Key, Value, capacity::Shrink};

/// A logical time: the number of refreshes that had started when something happened. News arrived after refresh number
/// `n` started if and only if its stamp is at least `n`.
pub(super) type Stamp = u64;

#[derive(Clone)]
pub(super) struct Row<V> {
    pub(super) confirmed: Versioned<V>,
    /// The newest news that has arrived while the row was blocked. Its version is at least that of `confirmed`.
    pub(super) waiting: Option<Box<Waiting<V>>>,
    /// When news of the row last arrived from the feed or in an answer.
    pub(super) received_at: Stamp,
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

/// The source of a piece of news.
#[derive(Clone, Copy)]
enum Source {
    Feed(Stamp),
    /// `is_own` is true if the answered change edits the row, so that other news of the row has waited for this answer.
    Answer {
        at: Stamp,
        is_own: bool,
    },
    Refresh {
        number: Stamp,
    },
}

/// The cursor, and what is needed to order it against refreshes.
#[derive(Clone, Default)]
struct Position {
    cursor: Option<String>,
    cursor_received_at: Stamp,
    /// Refreshes up to this number are out of date.
    last_refresh: Stamp,
}

pub(super) struct ServerRows<K, V> {
    /// This includes deleted rows, so that their versions are remembered.
    rows: IndexMap<K, Row<V>>,
    /// The number of blocks on each blocked row. A change that may have reached the server adds one block for each step
    /// of its `Edit` that names the row.
    blocks: HashMap<K, usize>,
    position: Position,
    /// The undo logs, oldest first.
    row_log: Vec<(K, Option<Row<V>>)>,
    block_log: Vec<(K, usize)>,
    position_before: Option<Position>,
}

impl<K: Key, V: Value> ServerRows<K, V> {
    pub(super) fn new(rows: IndexMap<K, Row<V>>, cursor: Option<String>) -> Self {
        let position = Position { cursor, ..Position::default() };
        Self {
            rows,
            blocks: HashMap::new(),
            position,
            row_log: Vec::new(),
            block_log: Vec::new(),
            position_before: None,
        }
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
            self.apply(key, row, Source::Feed(at));
        }
        self.receive_cursor(news.cursor, at);
    }

    pub(super) fn refresh(&mut self, news: News<K, V>, number: Stamp) {
        if number <= self.position.last_refresh {
            return;
        }
        let position = self.position_mut();
        position.last_refresh = number;
        if news.cursor.is_some() && position.cursor_received_at < number {
            position.cursor = news.cursor;
        }
        let fetched: HashSet<&K> = news.rows.iter().map(|(key, _)| key).collect();
        let lacking = self.rows.iter().filter(|(key, row)| row.newest().value.is_some() && !fetched.contains(key));
        let gone = lacking.map(|(key, row)| (key.clone(), Versioned { version: row.newest().version, value: None }));
        let gone: Vec<_> = gone.collect();
        for (key, row) in news.rows.into_iter().chain(gone) {
            self.apply(key, row, Source::Refresh { number });
        }
    }

    pub(super) fn clear(&mut self, at: Stamp) {
        let position = self.position_mut();
        *position = Position { last_refresh: position.last_refresh.max(at), ..Position::default() };
        self.row_log.extend(mem::take(&mut self.rows).into_iter().map(|(key, row)| (key, Some(row))));
    }

    /// Applies the answer to a change that has succeeded. The caller has already removed that change's blocks.
    ///
    /// `edited` has each key that the change edits. Its value is the confirmed row after the edit, with the same
    /// version, or `None` if the edit does nothing to the row.
    pub(super) fn answer(&mut self, news: News<K, V>, edited: IndexMap<K, Option<Versioned<V>>>, at: Stamp) {
        let answered: HashSet<&K> = news.rows.iter().map(|(key, _)| key).collect();
        for (key, confirmed) in &edited {
            if let Some(confirmed) = confirmed
                && (self.is_blocked(key) || !answered.contains(key))
            {
                // The edit counts as news at the row's version, so it wins over a waiting answer or refresh of that
                // version.
                let waiting = self.rows.get(key).and_then(|row| row.waiting.clone());
                let waiting =
                    waiting.filter(|waiting| waiting.is_from_feed || waiting.news.version > confirmed.version);
                self.set(key.clone(), Row { confirmed: confirmed.clone(), waiting, received_at: at });
            }
        }
        for (key, row) in news.rows {
            let is_own = edited.contains_key(&key);
            self.apply(key, row, Source::Answer { at, is_own });
        }
        self.receive_cursor(news.cursor, at);
        for key in edited.keys() {
            self.apply_deferred(key);
        }
    }

    /// Applies news of one row, unless the replica already has newer news of it.
    fn apply(&mut self, key: K, news: Versioned<V>, source: Source) {
        let known = self.rows.get(&key);
        let known_wins = known.is_some_and(|known| {
            let wins_a_tie = match source {
                Source::Feed(_) => false,
                Source::Answer { is_own, .. } => is_own && known.waiting.as_ref().is_some_and(|news| news.is_from_feed),
                Source::Refresh { number } => known.received_at >= number,
            };
            let version = known.newest().version;
            version > news.version || version == news.version && wins_a_tie
        });
        if known_wins {
            return;
        }
        let received_before = known.map_or(0, |known| known.received_at);
        let received_at = match source {
            Source::Feed(at) | Source::Answer { at, .. } => at.max(received_before),
            Source::Refresh { .. } => received_before,
        };
        let row = if self.is_blocked(&key) {
            // If the replica has never had the row, show it at once as well, since it would otherwise be hidden.
            let confirmed = known.map_or(&news, |known| &known.confirmed).clone();
            let waiting = Waiting { news, is_from_feed: matches!(source, Source::Feed(_)) };
            Row { confirmed, waiting: Some(Box::new(waiting)), received_at }
        } else {
            Row { confirmed: news, waiting: None, received_at }
        };
        self.set(key, row);
    }

    fn receive_cursor(&mut self, cursor: Option<String>, at: Stamp) {
        if cursor.is_some() {
            let position = self.position_mut();
            position.cursor = cursor;
            position.cursor_received_at = position.cursor_received_at.max(at);
        }
    }

    fn is_blocked(&self, key: &K) -> bool {
        self.blocks.contains_key(key)
    }

    /// Adds a block on a row. News of the row is deferred until the row has no blocks.
    pub(super) fn block(&mut self, key: &K) {
        self.change_blocks(key, |count| count + 1);
    }

    /// Removes one [`block`](Self::block). News that is waiting stays waiting until
    /// [`apply_deferred`](Self::apply_deferred) is called.
    pub(super) fn unblock(&mut self, key: &K) {
        self.change_blocks(key, |count| count - 1);
    }

    fn change_blocks(&mut self, key: &K, change: fn(usize) -> usize) {
        let before = self.blocks.get(key).copied().unwrap_or(0);
        self.block_log.push((key.clone(), before));
        self.set_blocks(key.clone(), change(before));
    }

    fn set_blocks(&mut self, key: K, count: usize) {
        if count == 0 {
            self.blocks.remove(&key);
            self.blocks.shrink_if_sparse();
        } else {
            self.blocks.insert(key, count);
        }
    }

    /// Confirms the waiting news of a row, unless the row is still blocked.
    pub(super) fn apply_deferred(&mut self, key: &K) {
        if let Some(Row { waiting: Some(waiting), received_at, .. }) = self.rows.get(key)
            && !self.is_blocked(key)
        {
            self.set(key.clone(), Row { confirmed: waiting.news.clone(), waiting: None, received_at: *received_at });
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

    /// The undo log: the rows that were set since the last commit, with their previous values. A key can appear many
    /// times.
    pub(super) fn log(&self) -> &[(K, Option<Row<V>>)] {
        &self.row_log
    }

    pub(super) fn has_cursor_changed(&self) -> bool {
        self.position_before.as_ref().is_some_and(|before| before.cursor != self.position.cursor)
    }

    /// Commits the changes since the last commit, and returns their undo log.
    pub(super) fn commit(&mut self) -> Vec<(K, Option<Row<V>>)> {
        self.position_before = None;
        self.block_log = Vec::new();
        mem::take(&mut self.row_log)
    }

    /// Undoes the log. Returns the rows that this removes, so that the caller chooses when user values are dropped.
    pub(super) fn roll_back(&mut self) -> Vec<Row<V>> {
        if let Some(before) = self.position_before.take() {
            self.position = before;
        }
        for (key, count) in mem::take(&mut self.block_log).into_iter().rev() {
            self.set_blocks(key, count);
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
