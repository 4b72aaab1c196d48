//! The number in a limit, which is fixed or follows a cell.

use std::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;

use super::{ItemId, Plan, Starts};
use crate::{Cell, engine::AnyHandle, platform::usage};

pub(super) enum Bound {
    Fixed(usize),
    Following {
        follower: Arc<Follower>,
        /// Whether the pipeline has been asked to listen to the cell.
        is_registered: bool,
    },
}

// A panic cannot leave a bound half changed: the cell's graph rolls back, and the other fields are replaced whole.
impl UnwindSafe for Bound {}
impl RefUnwindSafe for Bound {}

/// What a limit that follows a cell shares with its pipeline, which calls the strategy when the cell changes.
pub(crate) struct Follower {
    pub(crate) cell: Cell<usize>,
    /// The value that the limit last read, and one of its items. `PerGroup` uses that item to route the event to this
    /// limit. It is `None` while the limit has no items, and so has nothing to decide.
    last_read: Mutex<Option<(usize, ItemId)>>,
    /// The pipeline's listener on the cell, which lasts as long as the limit.
    pub(crate) listener: OnceLock<AnyHandle>,
}

impl Follower {
    /// If the limit has not acted on this value yet, returns the item to put in `Event::LimitChanged`.
    pub(crate) fn item_to_notify(&self, value: usize) -> Option<ItemId> {
        self.last_read.lock().filter(|(read, _)| *read != value).map(|(_, item)| item)
    }
}

impl Bound {
    pub(super) fn following(cell: &Cell<usize>) -> Self {
        let follower = Follower { cell: cell.clone(), last_read: Mutex::new(None), listener: OnceLock::new() };
        Self::Following { follower: Arc::new(follower), is_registered: false }
    }

    /// Call this for each new item. If the cell cannot be read, because it is of another graph, this fails the item and
    /// returns `false`.
    pub(super) fn admit(&mut self, plan: &mut Plan) -> bool {
        if let Self::Following { follower, is_registered: is_registered @ false } = self {
            if plan.reject_on_panic(|| follower.cell.sample()).is_none() {
                return false;
            }
            usage::CHANGING_LIMITS.mark();
            plan.followers.push(Arc::downgrade(follower));
            *is_registered = true;
        }
        true
    }

    /// The current number. Call this in every call of the strategy.
    pub(super) fn read(&self, starts: &Starts) -> usize {
        match self {
            Self::Fixed(most) => *most,
            Self::Following { follower, .. } => {
                let read = starts.oldest_item().map(|item| (follower.cell.sample(), item));
                *follower.last_read.lock() = read;
                read.map_or(0, |(most, _)| most)
            }
        }
    }
}

impl Clone for Bound {
    fn clone(&self) -> Self {
        match self {
            Self::Fixed(most) => Self::Fixed(*most),
            Self::Following { follower, .. } => Self::following(&follower.cell),
        }
    }
}

impl fmt::Debug for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(most) => most.fmt(f),
            Self::Following { follower, .. } => follower.cell.fmt(f),
        }
    }
}
