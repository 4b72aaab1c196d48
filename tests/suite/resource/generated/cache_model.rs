//! What a cache does, with no graph: slow, and meant to be obvious.

use std::collections::BTreeMap;

use crate::resource::server::describe;

#[derive(Default)]
pub struct Model {
    pub stale_after: u64,
    pub evict_after: u64,
    pub now: u64,
    pub entries: BTreeMap<u8, Entry>,
    pub readers: Vec<Reader>,
    /// The calls of `fetch` that wait, by number, with their keys.
    pub calls: BTreeMap<usize, u8>,
    pub answers: BTreeMap<usize, Result<String, &'static str>>,
    /// The writes under way, by number, with their keys.
    pub writes: BTreeMap<usize, u8>,
}

#[derive(Default)]
pub struct Entry {
    value: Option<String>,
    error: Option<&'static str>,
    arrived: Option<u64>,
    is_loading: bool,
    is_fetching: bool,
    /// The writes whose patches show.
    patches: Vec<usize>,
    idle_since: Option<u64>,
}

#[derive(Default)]
pub struct Reader {
    key: Option<u8>,
    keeps_previous: bool,
    previous: Option<String>,
}

pub fn patch(text: &mut String, write: usize) {
    *text += &format!("+{write}");
}

/// It commutes with `patch`.
pub fn update(text: &mut String) {
    text.insert(1, '!');
}

impl Entry {
    fn shown(&self) -> Option<String> {
        let mut text = self.value.clone()?;
        self.patches.iter().for_each(|write| patch(&mut text, *write));
        Some(text)
    }

    pub fn describe(&self) -> String {
        describe(self.shown().as_deref(), self.error, self.is_loading, false)
    }
}

impl Model {
    fn is_read(&self, key: u8) -> bool {
        self.readers.iter().any(|reader| reader.key == Some(key)) || self.calls.values().any(|of| *of == key)
    }

    fn is_due(&self, key: u8) -> bool {
        let is_stale = |entry: &Entry| entry.arrived.is_none_or(|at| self.now - at >= self.stale_after);
        self.entries.get(&key).is_none_or(|entry| !entry.is_loading && (entry.error.is_some() || is_stale(entry)))
    }

    fn come(&mut self, key: u8) {
        if self.is_due(key) {
            let entry = self.entries.entry(key).or_default();
            (entry.is_loading, entry.error, entry.arrived) = (true, None, None);
        }
    }

    pub fn add_reader(&mut self, key: Option<u8>, keeps_previous: bool) {
        self.readers.push(Reader { key, keeps_previous, previous: None });
        key.inspect(|key| self.come(*key));
    }

    pub fn move_reader(&mut self, index: usize, key: Option<u8>) {
        let reader = &self.readers[index];
        if reader.key != key {
            let own = reader.key.and_then(|key| self.entries[&key].shown());
            let previous = own.or(reader.previous.clone()).filter(|_| reader.keeps_previous);
            // It shows what the key's other readers do before it shows loading, and that ends the previous value.
            let joins_idle = key.is_some_and(|key| {
                self.readers.iter().any(|other| other.key == Some(key)) && !self.entries[&key].is_loading
            });
            (self.readers[index].key, self.readers[index].previous) = (key, previous.filter(|_| !joins_idle));
            key.inspect(|key| self.come(*key));
        }
    }

    pub fn describe(&self, reader: &Reader) -> String {
        match &reader.previous {
            Some(value) => describe(Some(value), None, true, true),
            None => reader.key.map_or(String::new(), |key| self.entries[&key].describe()),
        }
    }

    pub fn call(&mut self, number: usize, key: u8) {
        self.calls.insert(number, key);
        self.come(key);
    }

    pub fn set(&mut self, key: u8, value: String) {
        let entry = self.entries.entry(key).or_default();
        (entry.value, entry.error, entry.arrived, entry.is_loading) = (Some(value), None, Some(self.now), false);
        entry.patches.retain(|write| self.writes.contains_key(write));
    }

    pub fn fail(&mut self, key: u8, error: &'static str) {
        let entry = self.entries.get_mut(&key).unwrap();
        (entry.error, entry.is_loading) = (Some(error), false);
    }

    pub fn update(&mut self, key: u8) {
        if let Some(Entry { value: Some(value), is_fetching, .. }) = self.entries.get_mut(&key) {
            update(value);
            *is_fetching = false;
        }
    }

    pub fn invalidate(&mut self, key: u8) {
        let is_read = self.is_read(key);
        if let Some(entry) = self.entries.get_mut(&key) {
            (entry.arrived, entry.is_fetching, entry.is_loading) = (None, false, is_read);
            entry.error = entry.error.filter(|_| !is_read);
        }
    }

    pub fn reset(&mut self, key: u8) {
        self.readers.iter_mut().for_each(|reader| reader.previous = None);
        if let Some(entry) = self.entries.get_mut(&key) {
            *entry = Entry { idle_since: entry.idle_since, ..Entry::default() };
        }
        self.invalidate(key);
    }

    pub fn begin_write(&mut self, number: usize, key: u8) {
        self.writes.insert(number, key);
        self.entries.entry(key).or_default().patches.push(number);
    }

    /// `was_made` is `None` if nobody knows.
    pub fn end_write(&mut self, number: usize, was_made: Option<bool>) {
        let key = self.writes.remove(&number).unwrap();
        self.entries.get_mut(&key).unwrap().patches.retain(|write| *write != number || was_made == Some(true));
        if was_made != Some(false) {
            self.invalidate(key);
        }
    }

    /// Does all that follows from the last change. Gives the keys whose fetches begin.
    pub fn settle(&mut self) -> Vec<u8> {
        let mut begun = Vec::new();
        for key in self.entries.keys().copied().collect::<Vec<_>>() {
            let entry = &self.entries[&key];
            for (number, _) in self.calls.extract_if(.., |_, of| *of == key && !entry.is_loading) {
                self.answers.insert(number, entry.error.map_or_else(|| Ok(entry.shown().unwrap()), Err));
            }
            let (is_read, is_written) = (self.is_read(key), self.writes.values().any(|of| *of == key));
            let entry = self.entries.get_mut(&key).unwrap();
            entry.is_loading &= is_read;
            let fetches = entry.is_loading && !(is_written && entry.value.is_some());
            begun.extend((fetches && !entry.is_fetching).then_some(key));
            entry.is_fetching = fetches;
            entry.idle_since = (!is_read && !is_written).then(|| entry.idle_since.unwrap_or(self.now));
        }
        self.entries.retain(|_, entry| entry.idle_since.is_none_or(|since| self.now - since < self.evict_after));
        for reader in &mut self.readers {
            let waits = |key| self.entries[&key].is_loading && self.entries[&key].value.is_none();
            reader.previous = reader.previous.take().filter(|_| reader.key.is_some_and(waits));
        }
        begun
    }

    pub fn open(&self) -> Vec<u8> {
        self.entries.iter().filter(|(_, entry)| entry.is_fetching).map(|(key, _)| *key).collect()
    }
}
