//! What a cache does, with no graph: slow, and meant to be obvious. Times are in seconds.

use std::collections::BTreeMap;

use super::Reached;
use crate::resource::server::describe;

pub type End = Result<String, &'static str>;

#[derive(Default)]
pub struct Model {
    pub stale_after: u64,
    pub evict_after: u64,
    pub refresh_every: Option<u64>,
    pub max_unread: usize,
    pub is_paused: bool,
    pub now: u64,
    pub entries: BTreeMap<u8, Entry>,
    pub readers: Vec<Reader>,
    /// The calls of `fetch` that wait, by number.
    pub calls: BTreeMap<usize, Call>,
    pub answers: BTreeMap<usize, End>,
    /// The write that a `SwitchLatest` pipeline has, its key, and whether its operation has been called.
    pub piped: Option<(usize, u8, bool)>,
    pub uses: u64,
    /// The rare rules that have come into play.
    pub cases: Reached,
}

#[derive(Default)]
pub struct Entry {
    value: Option<String>,
    error: Option<&'static str>,
    /// When the value stops being fresh. It is zero if that is known to be stale.
    stale_at: u64,
    last_end: Option<u64>,
    refresh_at: Option<u64>,
    /// How many invalidations and updates there have been.
    changes: u64,
    fetch: Option<Fetch>,
    /// When the fetch after an overtaken one's error begins, and its patience.
    after_error: Option<(u64, u64)>,
    patches: Vec<Patch>,
    /// The time, and a number that orders uses.
    unused_since: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Default)]
struct Fetch {
    patience: u64,
    /// When it was called, and how many changes there had been.
    called: Option<(u64, u64)>,
}

struct Patch {
    write: usize,
    /// The write whose fate it shares: its own, unless that was replaced.
    fate: usize,
    is_shown: bool,
    /// It is false only for a pipeline's write whose operation has not been called.
    may_have_landed: bool,
}

pub struct Call {
    key: u8,
    changes: u64,
    pub is_dropped: bool,
}

pub struct Reader {
    key: Option<u8>,
    keeps_previous: bool,
    previous: Option<String>,
}

pub fn patch(text: &mut String, write: usize) {
    *text += &format!("+{write}");
}

pub fn update(text: &mut String) {
    text.push('!');
}

impl Entry {
    fn shown(&self) -> Option<String> {
        let mut text = self.value.clone()?;
        self.patches.iter().filter(|it| it.is_shown).for_each(|it| patch(&mut text, it.write));
        Some(text)
    }

    pub fn describe(&self) -> String {
        describe(self.shown().as_deref(), self.error, self.fetch.is_some(), false)
    }

    fn is_idle(&self) -> bool {
        self.fetch.is_none() && self.after_error.is_none()
    }

    fn is_held(&self) -> bool {
        self.value.is_some() && !self.patches.is_empty()
    }

    fn begin(&mut self, patience: u64) {
        (self.fetch, self.error, self.after_error) = (Some(Fetch { patience, called: None }), None, None);
    }

    /// A fetch that has been overtaken is replaced once its patience is over.
    fn replace_if_due(&mut self, now: u64) -> bool {
        let Some(Fetch { patience, called: Some((at, changes)) }) = self.fetch else { return false };
        let is_due = changes < self.changes && now - at >= patience;
        if is_due {
            self.begin(30.max(2 * (now - at)));
        }
        is_due && patience > 0
    }
}

impl Model {
    fn has_reader(&self, key: u8) -> bool {
        self.readers.iter().any(|reader| reader.key == Some(key))
    }

    fn is_wanted(&self, key: u8) -> bool {
        self.has_reader(key) || self.calls.values().any(|call| call.key == key)
    }

    fn entry(&mut self, key: u8) -> &mut Entry {
        self.entries.entry(key).or_default()
    }

    fn note(&mut self, case: &str, has_happened: bool) {
        self.cases.extend(has_happened.then(|| case.to_owned()));
    }

    fn fetch_if_stale(&mut self, key: u8) {
        let (now, entry) = (self.now, self.entry(key));
        if entry.is_idle() && now >= entry.stale_at {
            entry.begin(0);
        }
    }

    /// Before the reader is counted.
    fn come(&mut self, key: u8) {
        let (now, is_wanted, entry) = (self.now, self.is_wanted(key), self.entry(key));
        entry.unused_since = None;
        let is_quiet = is_wanted && entry.last_end.is_some_and(|end| now - end < 2);
        self.note("a reader came just after a fetch", is_quiet);
        if !is_quiet {
            self.fetch_if_stale(key);
        }
    }

    pub fn add_reader(&mut self, key: Option<u8>, keeps_previous: bool) {
        key.inspect(|key| self.come(*key));
        self.readers.push(Reader { key, keeps_previous, previous: None });
    }

    pub fn move_reader(&mut self, index: usize, key: Option<u8>) {
        let reader = &self.readers[index];
        if reader.key != key {
            let own = reader.key.and_then(|key| self.entries[&key].shown());
            let previous = own.or(reader.previous.clone()).filter(|_| reader.keeps_previous);
            // It shows what the key's other readers do before it shows loading, and that ends the previous value.
            let joins_idle = key.is_some_and(|key| self.has_reader(key) && self.entries[&key].fetch.is_none());
            key.inspect(|key| self.come(*key));
            (self.readers[index].key, self.readers[index].previous) = (key, previous.filter(|_| !joins_idle));
        }
    }

    pub fn describe(&self, reader: &Reader) -> String {
        match &reader.previous {
            Some(value) => describe(Some(value), None, true, true),
            None => reader.key.map_or(String::new(), |key| self.entries[&key].describe()),
        }
    }

    pub fn call(&mut self, number: usize, key: u8, is_dropped: bool) {
        self.fetch_if_stale(key);
        let (now, entry) = (self.now, self.entry(key));
        entry.unused_since = None;
        let (changes, fresh) = (entry.changes, entry.value.clone().filter(|_| now < entry.stale_at));
        match fresh {
            Some(value) => self.answers.extend((!is_dropped).then_some((number, Ok(value)))),
            None => _ = self.calls.insert(number, Call { key, changes, is_dropped }),
        }
    }

    /// Answers the calls that came before any later change.
    fn answer(&mut self, key: u8, changes: u64, end: &End) {
        for (number, call) in self.calls.extract_if(.., |_, call| call.key == key && call.changes <= changes) {
            self.answers.extend((!call.is_dropped).then(|| (number, end.clone())));
            self.entries.get_mut(&key).unwrap().unused_since = None;
        }
    }

    fn take_value(&mut self, key: u8, value: String, age: u64) {
        let (now, stale_after, period) = (self.now, self.stale_after, self.refresh_every);
        let entry = self.entry(key);
        let is_first = entry.value.replace(value).is_none();
        if entry.error.is_none() {
            entry.stale_at = (now + stale_after).saturating_sub(age);
            entry.refresh_at = period.map(|period| (now + period).saturating_sub(age));
        }
        if entry.is_held() && entry.fetch.is_some() && is_first {
            entry.begin(0);
        }
        let mut has_hidden = false;
        for patch in entry.patches.iter_mut().filter(|patch| is_first && patch.is_shown) {
            patch.is_shown = !patch.may_have_landed;
            has_hidden |= !patch.is_shown;
        }
        self.note("a first value hid a patch", has_hidden);
        if has_hidden {
            self.invalidate(key);
        }
    }

    fn end(&mut self, key: u8, end: End, changes: u64) {
        self.answer(key, changes, &end);
        let (now, period, entry) = (self.now, self.refresh_every, self.entry(key));
        let patience = entry.fetch.take().and_then(|fetch| fetch.called).map_or(30, |(at, _)| 30.max(2 * (now - at)));
        (entry.error, entry.after_error) = (end.clone().err(), None);
        (entry.last_end, entry.refresh_at) = (Some(now), period.map(|period| now + period));
        let is_overtaken = changes < entry.changes;
        match end {
            Ok(value) => {
                if is_overtaken {
                    entry.begin(patience);
                }
                self.note("an overtaken value", is_overtaken);
                self.take_value(key, value, if is_overtaken { u64::MAX } else { 0 });
                self.entry(key).refresh_at = period.map(|period| now + period);
            }
            Err(_) => {
                (entry.stale_at, entry.after_error) = (0, is_overtaken.then_some((now + 2, patience)));
                self.note("an overtaken error", is_overtaken);
            }
        }
    }

    pub fn end_fetch(&mut self, key: u8, end: End) {
        let (_, changes) = self.entries[&key].fetch.unwrap().called.unwrap();
        self.end(key, end, changes);
    }

    pub fn set(&mut self, key: u8, value: String) {
        self.entry(key).unused_since = None;
        self.end(key, Ok(value), u64::MAX);
    }

    pub fn seed(&mut self, key: u8, value: String, age: u64) {
        if self.entry(key).value.is_none() {
            self.take_value(key, value, age);
        }
    }

    pub fn update(&mut self, key: u8) {
        let entry = self.entry(key);
        entry.value.iter_mut().for_each(update);
        entry.changes += 1;
    }

    pub fn invalidate(&mut self, key: u8) {
        let (is_wanted, entry) = (self.is_wanted(key), self.entry(key));
        (entry.stale_at, entry.changes) = (0, entry.changes + 1);
        if is_wanted && entry.is_idle() {
            entry.begin(0);
        }
    }

    pub fn reset(&mut self, key: u8) {
        self.readers.iter_mut().for_each(|reader| reader.previous = None);
        let entry = self.entry(key);
        entry.patches.iter_mut().for_each(|patch| patch.is_shown = false);
        (entry.value, entry.stale_at) = (None, 0);
        entry.begin(0);
    }

    pub fn refresh(&mut self) {
        for key in self.readers.iter().filter_map(|reader| reader.key).collect::<Vec<_>>() {
            self.fetch_if_stale(key);
        }
    }

    pub fn begin_write(&mut self, write: usize, key: u8, is_piped: bool) {
        let entry = self.entry(key);
        let was_held = entry.is_held();
        entry.patches.push(Patch { write, fate: write, is_shown: true, may_have_landed: !is_piped });
        if !was_held && entry.is_held() && entry.fetch.is_some() {
            entry.begin(0);
        }
        match is_piped.then(|| self.piped.replace((write, key, false))).flatten() {
            Some((old, old_key, _)) if old_key == key => {
                self.entry(key).patches.iter_mut().filter(|it| it.fate == old).for_each(|it| it.fate = write);
                self.note("a write replaced another", true);
            }
            Some((old, old_key, _)) => self.end_write(old, old_key, false),
            None => {}
        }
    }

    pub fn end_write(&mut self, write: usize, key: u8, has_succeeded: bool) {
        let entry = self.entry(key);
        for ended in entry.patches.extract_if(.., |patch| patch.fate == write) {
            if let Some(value) = entry.value.as_mut().filter(|_| has_succeeded && ended.is_shown) {
                patch(value, ended.write);
            }
        }
        self.invalidate(key);
    }

    /// Does all that follows from the last change, or from the time. Gives the keys whose fetches begin.
    pub fn settle(&mut self) -> Vec<u8> {
        for key in self.entries.keys().copied().collect::<Vec<_>>() {
            self.settle_entry(key);
        }
        let mut unused: Vec<_> = self.entries.iter().filter_map(|(key, it)| Some((it.unused_since?, *key))).collect();
        unused.sort();
        for (place, ((since, _), key)) in unused.into_iter().rev().enumerate() {
            if place >= self.max_unread || self.now - since >= self.evict_after {
                self.note("too many unread", place >= self.max_unread);
                self.note("a dropped call was evicted", self.is_wanted(key));
                self.entries.remove(&key);
                self.calls.retain(|_, call| call.key != key);
            }
        }
        for reader in &mut self.readers {
            let waits = |key| self.entries[&key].fetch.is_some() && self.entries[&key].value.is_none();
            reader.previous = reader.previous.take().filter(|_| reader.key.is_some_and(waits));
        }
        if self.is_paused {
            return Vec::new();
        }
        if let Some((write, key, has_begun)) = &mut self.piped {
            *has_begun = true;
            let patches = &mut self.entries.get_mut(key).unwrap().patches;
            patches.iter_mut().for_each(|patch| patch.may_have_landed |= patch.write == *write);
        }
        let mut begun = Vec::new();
        for (key, entry) in self.entries.iter_mut().filter(|(_, entry)| !entry.is_held()) {
            if let Some(Fetch { called: called @ None, .. }) = &mut entry.fetch {
                *called = Some((self.now, entry.changes));
                begun.push(*key);
            }
        }
        begun
    }

    fn settle_entry(&mut self, key: u8) {
        let is_read = self.has_reader(key) || self.calls.values().any(|call| call.key == key && !call.is_dropped);
        self.uses += 1;
        let (now, uses, is_wanted, entry) = (self.now, self.uses, self.is_wanted(key), self.entry(key));
        if !is_wanted {
            (entry.fetch, entry.after_error) = (None, None);
        } else if let Some((_, patience)) = entry.after_error.filter(|(at, _)| now >= *at) {
            entry.begin(patience);
        } else if entry.is_idle() && entry.refresh_at.is_some_and(|at| now >= at) {
            entry.begin(0);
        }
        let has_lost_patience = entry.replace_if_due(now);
        let is_unused = !is_read && entry.patches.is_empty();
        entry.unused_since = is_unused.then(|| entry.unused_since.unwrap_or((now, uses)));
        if is_unused && entry.describe().is_empty() {
            self.entries.remove(&key);
        }
        self.note("a replacement was replaced", has_lost_patience);
    }

    pub fn open(&self) -> Vec<u8> {
        let is_open = |entry: &Entry| entry.fetch.is_some_and(|fetch| fetch.called.is_some());
        self.entries.iter().filter(|(_, entry)| is_open(entry)).map(|(key, _)| *key).collect()
    }
}
