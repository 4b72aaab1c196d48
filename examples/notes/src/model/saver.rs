//! The save queue.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    time::Duration,
};

use seltzer::{
    Attempt, Cell, Pipeline,
    pipeline::Retry,
    strategy::{Debounce, KeepLatest, Limit, PerGroup},
};

use super::{Badge, Change, Command, Shared};
use crate::store::StoreError;

/// How long a note must be left alone before it is saved.
pub const AUTOSAVE_AFTER: Duration = Duration::from_millis(500);
/// How long typing with no such pause can put off a save.
pub const AUTOSAVE_WITHIN: Duration = Duration::from_secs(5);
/// How many notes may be in the middle of a write at one time.
pub const WRITES_AT_ONCE: usize = 4;

pub(super) type Writes = Pipeline<Change, (), StoreError>;

/// Made-up trouble with the storage, to show the queue at work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trouble {
    /// How long each attempt takes.
    pub delay: Duration,
    /// The share of attempts that fail, from 0 to 1.
    pub failure_rate: f64,
}

impl Trouble {
    /// Slow enough to watch, and unreliable enough that the retries sometimes run out.
    pub const SLOW_AND_FLAKY: Self = Trouble { delay: Duration::from_millis(1200), failure_rate: 0.65 };

    /// A hash stands in for chance, so that a run can be repeated.
    fn fails(&self, attempt: &Attempt) -> bool {
        let roll = BuildHasherDefault::<DefaultHasher>::new().hash_one((attempt.id(), attempt.number())) % 1000;
        (roll as f64) < self.failure_rate * 1000.0
    }
}

pub(super) fn writes(shared: &Shared, offline: &Cell<bool>, trouble: &Cell<Option<Trouble>>) -> Writes {
    // Queuing a change again as urgent ends its wait for a pause, or tries it anew if it has failed.
    let again = shared.commands.snapshot_table(&shared.unsaved, |command, unsaved| {
        let rows = match command {
            Command::SaveAll | Command::Quit => unsaved.iter().map(|(_, row)| row).collect(),
            Command::Retry(note) => Vec::from_iter(unsaved.get(note)),
            Command::Close(note) => Vec::from_iter(unsaved.get(note).filter(|row| row.badge == Badge::Edited)),
            _ => Vec::new(),
        };
        Vec::from_iter(rows.into_iter().filter_map(|row| Some(Change { is_urgent: true, ..row.change.clone()? })))
    });

    // For each note: one write at a time, and only the newest change waits behind it. A deletion takes the same way, so
    // it replaces a waiting save and comes after a running one.
    let each = Debounce::new(AUTOSAVE_AFTER, KeepLatest::new()).longest(AUTOSAVE_WITHIN);
    let each = PerGroup::new(|change: &Change| change.note, each.unless(|change: &Change| change.is_urgent));
    let (store, clock, trouble) = (shared.store.clone(), offline.graph().clock(), trouble.watch());
    let writes = shared.changes.or_else(&again.split()).map_async_with(Limit::new(WRITES_AT_ONCE, each));
    writes.paused(offline).retry(Retry::exponential(3, Duration::from_millis(200))).run(
        move |change: Change, attempt| {
            let (store, clock, trouble) = (store.clone(), clock.clone(), *trouble.load());
            async move {
                if let Some(trouble) = trouble {
                    clock.sleep(trouble.delay).await;
                    if trouble.fails(&attempt) {
                        return Err(io::Error::other("the storage is flaky").into());
                    }
                }
                attempt.blocking(move || store.write(change.note, change.text.as_deref())).await
            }
        },
    )
}
