//! A list of changes to a table, as a value that can be sent or stored.

use std::{fmt, sync::Arc};

use smallvec::SmallVec;

use super::{Key, store::Store};
use crate::{Value, engine::misuse};

/// A list of steps that are applied to a table in order, in one transaction. A step that updates, moves or removes a
/// missing key does nothing.
///
/// ```
/// use seltzer::{Graph, table::Edit};
///
/// let (edit, drinks) = Graph::new().table_sink([("tea", 2), ("cola", 3)]);
/// edit.send(Edit::new().insert("soda", 1).remove("cola").move_to("soda", 0));
/// assert_eq!(drinks.sample(), [("soda", 1), ("tea", 2)]);
/// ```
#[derive(Clone)]
#[must_use = "an edit does nothing until it is sent"]
pub struct Edit<K, V>(SmallVec<[Step<K, V>; 1]>);

pub(super) type Keep<K, V> = dyn Fn(&K, &V) -> bool + Send + Sync;

#[derive(Clone)]
pub(super) enum Step<K, V> {
    Insert(K, V),
    Update(K, Arc<dyn Fn(&mut V) + Send + Sync>),
    Remove(K),
    Retain(Arc<Keep<K, V>>),
    MoveBefore(K, Option<K>),
    MoveTo(K, usize),
    Clear,
    /// The rows, and how to tell that two values are equal.
    Replace(Vec<(K, V)>, fn(&V, &V) -> bool),
}

/// What a step that names one key does to that row.
pub(crate) enum RowStep<'a, V> {
    Insert(&'a V),
    Update(&'a (dyn Fn(&mut V) + Send + Sync)),
    Remove,
}

impl<K: Key, V: Value> Edit<K, V> {
    /// An edit with no steps.
    pub fn new() -> Self {
        Self::default()
    }

    fn and(mut self, step: Step<K, V>) -> Self {
        self.0.push(step);
        self
    }

    /// Sets the value of a key. A new key is added at the end, and an existing key keeps its position.
    #[doc(alias = "push", alias = "upsert")]
    pub fn insert(self, key: K, value: V) -> Self {
        self.and(Step::Insert(key, value))
    }

    /// [Inserts](Self::insert) each of the rows.
    pub fn extend(mut self, rows: impl IntoIterator<Item = (K, V)>) -> Self {
        self.0.extend(rows.into_iter().map(|(key, value)| Step::Insert(key, value)));
        self
    }

    /// Calls `change` on a clone of a row's value, and stores the result. So keep a large value in an `Arc`.
    pub fn update(self, key: K, change: impl Fn(&mut V) + Send + Sync + 'static) -> Self {
        self.and(Step::Update(key, Arc::new(change)))
    }

    /// Removes a row.
    pub fn remove(self, key: K) -> Self {
        self.and(Step::Remove(key))
    }

    /// Removes the rows for which `keep` returns false. This is O(n).
    pub fn retain(self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        self.and(Step::Retain(Arc::new(keep)))
    }

    /// Moves a row to just before `other`, or to the end if `other` is `None`.
    pub fn move_before(self, key: K, other: Option<K>) -> Self {
        self.and(Step::MoveBefore(key, other))
    }

    /// Moves a row so that it ends up at `position`, or at the end if the table is too short for that.
    pub fn move_to(self, key: K, position: usize) -> Self {
        self.and(Step::MoveTo(key, position))
    }

    /// Removes every row.
    pub fn clear(self) -> Self {
        self.and(Step::Clear)
    }

    /// Replaces all rows with these, as if they were inserted into an empty table. A row whose value stays equal is not
    /// touched. This is O(n).
    pub fn replace(self, rows: impl IntoIterator<Item = (K, V)>) -> Self
    where
        V: PartialEq,
    {
        self.and(Step::Replace(rows.into_iter().collect(), V::eq))
    }

    /// Appends the steps of `later`. Use it to [`merge`](crate::Stream::merge) two streams of edits.
    pub fn then(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        self
    }

    /// The steps in order, each with the key that it names. Overlays and replicas use this.
    ///
    /// It panics at a step that depends on other rows, such as `retain` or a move.
    pub(crate) fn row_steps(&self) -> impl Iterator<Item = (&K, RowStep<'_, V>)> {
        (0..self.0.len()).map(|index| self.row_step(index))
    }

    pub(super) fn row_step(&self, index: usize) -> (&K, RowStep<'_, V>) {
        match &self.0[index] {
            Step::Insert(key, value) => (key, RowStep::Insert(value)),
            Step::Update(key, change) => (key, RowStep::Update(&**change)),
            Step::Remove(key) => (key, RowStep::Remove),
            _ => misuse(
                "an edit that is laid over a table may only `insert`, `extend`, `update` and `remove`, because its \
                 other steps depend on rows that they do not name",
            ),
        }
    }

    pub(super) fn into_steps(self) -> impl Iterator<Item = Step<K, V>> {
        self.0.into_iter()
    }

    pub(super) fn apply(self, store: &Store<'_, K, V>) {
        self.0.into_iter().for_each(|step| step.apply(store));
    }

    pub(super) fn apply_cloned(&self, store: &Store<'_, K, V>) {
        self.0.iter().for_each(|step| step.clone().apply(store));
    }
}

impl<K: Key, V: Value> Step<K, V> {
    pub(super) fn apply(self, store: &Store<'_, K, V>) {
        let move_to = |key, position| store.find(key).map(|slot| store.place(slot, |order| order.spot_at(position)));
        match self {
            Step::Insert(key, value) => store.insert(key, value, usize::MAX),
            Step::Update(key, change) => store.update(&key, &*change),
            Step::Remove(key) => _ = store.find(&key).map(|slot| store.remove(slot)),
            Step::Retain(keep) => store.retain(&*keep),
            Step::MoveBefore(ref key, None) => _ = move_to(key, usize::MAX),
            Step::MoveBefore(key, Some(other)) => {
                if let Some((slot, other)) = store.find(&key).zip(store.find(&other)).filter(|(a, b)| a != b) {
                    store.place(slot, |order| order.spot_before(other));
                }
            }
            Step::MoveTo(ref key, position) => _ = move_to(key, position),
            Step::Clear => store.clear(),
            Step::Replace(rows, equal) => store.replace(rows, |_, old, new| equal(old, new)),
        }
    }
}

impl<K, V> Default for Edit<K, V> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for Edit<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Edit")?;
        f.debug_list().entries(&self.0).finish()
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for Step<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::Insert(key, value) => f.debug_tuple("insert").field(key).field(value).finish(),
            Step::Update(key, _) => f.debug_tuple("update").field(key).finish_non_exhaustive(),
            Step::Remove(key) => f.debug_tuple("remove").field(key).finish(),
            Step::Retain(_) => f.debug_tuple("retain").finish_non_exhaustive(),
            Step::MoveBefore(key, other) => f.debug_tuple("move_before").field(key).field(other).finish(),
            Step::MoveTo(key, position) => f.debug_tuple("move_to").field(key).field(position).finish(),
            Step::Clear => f.write_str("clear"),
            Step::Replace(rows, _) => f.debug_tuple("replace").field(rows).finish(),
        }
    }
}
