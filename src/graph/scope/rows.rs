//! Keeping a row's writes in order when its key leaves a `per_row` and comes back.
//!
//! Each time that a key comes, `per_row` builds a new *generation* of its row. A pipeline of an old generation may
//! still be finishing its writes, and those must land before any of a newer generation.

use std::{
    collections::{BTreeMap, HashMap},
    iter,
    sync::Arc,
};

use crate::{capacity::Shrink, engine::Core, platform::usage, sync::Mutex};

/// A writer is ordered by its own row, and by at most this many of the outermost rows around it.
const MOST_OUTER_ROWS: u8 = 16;

/// Tells a writer that the result of [`Writer::must_wait`] may have changed. It is called from a queued job of its own.
type Notify = Arc<dyn Fn(&Core) + Send + Sync>;

/// The writers in the rows of one `per_row`.
#[derive(Default)]
pub(crate) struct RowWriters(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    /// The generations of each key, by the key's hash so that no user code runs here. If two hashes collide, the only
    /// harm is that those rows wait for each other.
    keys: HashMap<u32, BTreeMap<u64, Generation>>,
    last_number: u64,
}

#[derive(Default)]
struct Generation {
    writers: BTreeMap<u64, Notify>,
    /// How many of the writers have closed and are still finishing their items.
    finishing: usize,
}

/// One generation of one row. It is the label of the row's scope, and of the scopes that are made in it.
struct Row {
    writers: Arc<RowWriters>,
    hash: u32,
    generation: u64,
    /// The row in which this row's `per_row` was built.
    outer: Option<Arc<Row>>,
    outer_count: u8,
}

impl Registry {
    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

impl RowWriters {
    /// Marks the scope that is being built as a new generation of the key with this hash.
    pub(crate) fn begin_row(self: &Arc<Self>, core: &Core, hash: u32) {
        usage::ROWS.mark();
        // A pipeline that waits for an older row counts as paused.
        usage::PAUSES.mark();
        let outer = Row::current(core)
            .and_then(|outer| if outer.outer_count < MOST_OUTER_ROWS { Some(outer) } else { outer.outer.clone() });
        let outer_count = outer.as_ref().map_or(0, |outer| outer.outer_count + 1);
        let generation = self.0.lock().next_number();
        core.set_region_label(Arc::new(Row { writers: self.clone(), hash, generation, outer, outer_count }));
    }
}

impl Row {
    fn current(core: &Core) -> Option<Arc<Self>> {
        core.region_label()?.downcast().ok()
    }

    /// Changes this generation. If that starts or ends its finishing, the newer generations are notified.
    fn edit<R>(&self, core: &Core, edit: impl FnOnce(&mut Generation) -> R) -> R {
        usage::ROWS.assert_used();
        let keys = &mut self.writers.0.lock().keys;
        let generations = keys.entry(self.hash).or_default();
        let own = generations.entry(self.generation).or_default();
        let was_finishing = own.finishing > 0;
        let edited = edit(own);
        let (is_finishing, is_empty) = (own.finishing > 0, own.writers.is_empty());
        if is_finishing != was_finishing {
            for notify in generations.range(self.generation + 1..).flat_map(|(_, newer)| newer.writers.values()) {
                let notify = notify.clone();
                core.schedule_first(move |core| notify(core));
            }
        }
        if is_empty {
            generations.remove(&self.generation);
        }
        if generations.is_empty() {
            keys.remove(&self.hash);
            keys.shrink_if_sparse();
        }
        edited
    }
}

/// A write pipeline's entries in its row and in the rows around that. It must end with [`Writer::leave`].
pub(crate) struct Writer {
    /// Each row comes with the writer's number in it.
    rows: Vec<(Arc<Row>, u64)>,
    is_finishing: bool,
}

impl Writer {
    /// Registers a writer in the row that is being built and in the rows around it. Returns `None` outside any row.
    pub(crate) fn join(core: &Core, notify: impl Fn(&Core) + Send + Sync + 'static) -> Option<Self> {
        if !usage::ROWS.is_used() {
            return None;
        }
        let (row, notify) = (Row::current(core)?, Arc::new(notify) as Notify);
        let rows = iter::successors(Some(row), |row| row.outer.clone()).map(|row| {
            let number = row.writers.0.lock().next_number();
            row.edit(core, |generation| generation.writers.insert(number, notify.clone()));
            (row, number)
        });
        Some(Self { rows: rows.collect(), is_finishing: false })
    }

    /// Whether a writer of an older generation of one of its rows is still finishing.
    pub(crate) fn must_wait(&self) -> bool {
        usage::ROWS.assert_used();
        self.rows.iter().any(|(row, _)| {
            let registry = row.writers.0.lock();
            registry.keys[&row.hash].range(..row.generation).any(|(_, older)| older.finishing > 0)
        })
    }

    /// Records that the pipeline has closed with unfinished items. Newer generations wait until it calls `leave`.
    pub(crate) fn start_finishing(&mut self, core: &Core) {
        if !self.is_finishing {
            self.is_finishing = true;
            self.rows.iter().for_each(|(row, _)| row.edit(core, |generation| generation.finishing += 1));
        }
    }

    pub(crate) fn leave(self, core: &Core) {
        for (row, number) in self.rows {
            let _notify = row.edit(core, |generation| {
                generation.finishing -= usize::from(self.is_finishing);
                generation.writers.remove(&number)
            });
        }
    }
}
