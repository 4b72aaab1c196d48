//! A map from the ids of changes, in which adding the newest change only appends to a vector.

use super::ChangeId;
use crate::capacity::Shrink;

/// Removing a value leaves a gap, so that a rollback can put it back without moving the others.
pub(super) struct IdMap<T> {
    /// The ids, in ascending order.
    ids: Vec<ChangeId>,
    /// The value of each id, or `None` for a gap.
    values: Vec<Option<T>>,
    gaps: usize,
}

impl<T> IdMap<T> {
    pub(super) fn new() -> Self {
        Self { ids: Vec::new(), values: Vec::new(), gaps: 0 }
    }

    /// Like `binary_search`. The newest ids are usually consecutive, so it first tries counting back from the end.
    fn position(&self, id: ChangeId) -> Result<usize, usize> {
        let Some(distance) = self.ids.last().and_then(|last| last.0.checked_sub(id.0)) else {
            return Err(self.ids.len());
        };
        let guess = (self.ids.len() as u64 - 1).saturating_sub(distance) as usize;
        if self.ids[guess] == id { Ok(guess) } else { self.ids.binary_search(&id) }
    }

    pub(super) fn get(&self, id: ChangeId) -> Option<&T> {
        self.values[self.position(id).ok()?].as_ref()
    }

    /// Sets or removes the value of an id, and returns its previous value.
    pub(super) fn set(&mut self, id: ChangeId, value: Option<T>) -> Option<T> {
        match self.position(id) {
            Ok(index) => {
                self.gaps += usize::from(value.is_none());
                let previous = std::mem::replace(&mut self.values[index], value);
                self.gaps -= usize::from(previous.is_none());
                previous
            }
            Err(index) => {
                if value.is_some() {
                    self.ids.insert(index, id);
                    self.values.insert(index, value);
                }
                None
            }
        }
    }

    /// Closes the gaps if they outnumber the values, which takes constant time for each removal. Call it at a commit.
    pub(super) fn compact_if_sparse(&mut self) {
        if 2 * self.gaps > self.ids.len() {
            let mut values = self.values.iter();
            self.ids.retain(|_| values.next().is_some_and(Option::is_some));
            self.values.retain(Option::is_some);
            self.gaps = 0;
            self.ids.shrink_if_sparse();
            self.values.shrink_if_sparse();
        }
    }

    /// The values in ascending order of their ids.
    pub(super) fn iter(&self) -> impl Iterator<Item = (ChangeId, &T)> {
        self.ids.iter().zip(&self.values).filter_map(|(id, value)| Some((*id, value.as_ref()?)))
    }
}
