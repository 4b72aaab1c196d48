//! A change together with its keys and its encoding, which are computed once.

use std::{collections::HashSet, sync::Arc};

use smallvec::SmallVec;

use super::{Change, Rejected, change::Rejection, format::Json};
use crate::Key;

/// The most bytes that a change may take as JSON.
const SIZE_LIMIT: usize = 16 << 20;

/// The entities that a change writes, and those that it only needs. No key appears twice.
pub(super) struct Footprint<K> {
    pub(super) writes: SmallVec<[K; 1]>,
    pub(super) needs: Vec<K>,
}

impl<K: Key> Footprint<K> {
    pub(super) fn new(mut writes: Vec<K>, mut needs: Vec<K>) -> Self {
        if writes.len() + needs.len() > 1 {
            let mut seen = HashSet::new();
            writes.retain(|key| seen.insert(key.clone()));
            needs.retain(|key| seen.insert(key.clone()));
        }
        Self { writes: writes.into_iter().collect(), needs }
    }

    pub(super) fn of<C: Change<Key = K>>(change: &C) -> Self {
        Self::new(change.keys(), change.needs())
    }
}

/// The order of the keys is ignored.
impl<K: Key> PartialEq for Footprint<K> {
    fn eq(&self, other: &Self) -> bool {
        let same = |a: &[K], b: &[K]| a == b || a.iter().collect::<HashSet<_>>() == b.iter().collect();
        same(&self.writes, &other.writes) && same(&self.needs, &other.needs)
    }
}

/// A change that is known to be equal after encoding and decoding it.
pub(super) struct Content<C: Change> {
    pub(super) change: Arc<C>,
    pub(super) footprint: Arc<Footprint<C::Key>>,
    pub(super) json: Json,
}

impl<C: Change> Content<C> {
    pub(super) fn new(change: C) -> Result<Self, Rejected<C>> {
        let footprint = Footprint::of(&change);
        match encode(&change, &footprint) {
            Ok(json) => Ok(Self { change: Arc::new(change), footprint: Arc::new(footprint), json }),
            Err(reason) => Err(Rejected { change, reason }),
        }
    }

    /// Like `new`, but it also rejects a change whose footprint differs from that of the change that it replaces.
    pub(super) fn replacing(footprint: &Footprint<C::Key>, change: C) -> Result<Self, Rejected<C>> {
        let content = Self::new(change)?;
        if *content.footprint == *footprint {
            Ok(content)
        } else {
            Err(Rejected { change: Arc::unwrap_or_clone(content.change), reason: Rejection::OtherKeys })
        }
    }
}

fn encode<C: Change>(change: &C, footprint: &Footprint<C::Key>) -> Result<Json, Rejection> {
    let json = Json::encode(&footprint.writes[..], &footprint.needs, change).map_err(Rejection::Encoding)?;
    let text = json.change();
    if text.len() > SIZE_LIMIT {
        return Err(Rejection::TooLarge { bytes: text.len() });
    }
    // The decoded copy is dropped in this statement. If its drop panicked during the return, Rust would leak `json`.
    let is_equal = serde_json::from_slice::<C>(text).map_err(Rejection::Encoding)? == *change;
    if is_equal { Ok(json) } else { Err(Rejection::NotEqualWhenDecoded) }
}
