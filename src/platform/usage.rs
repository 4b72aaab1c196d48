//! Lets the linker leave out of a web page the parts of the library that the page never uses.
//!
//! The engine and the pipeline check at run time whether a node is a switch, whether an item is in a batch, and so on.
//! That makes the code for all those cases reachable, so every page would download it. To prevent that, each such part
//! has a flag here, which only the part's public entry points set. If a program calls none of them, link-time
//! optimization sees that the flag is never written, and removes the code behind it.
//!
//! To put code behind a flag:
//!
//! - Call [`Usage::mark`] wherever a user starts to use the part, before the part has any state.
//! - Start the part's own functions with [`Usage::assert_used`], so that a missing `mark` panics.
//! - Use [`Usage::is_used`] to skip shared code that does nothing while the part has no state.
//!
//! A native release build has no flags, and counts every part as used. A native debug build has them, so that the tests
//! find a missing `mark`. The unit tests do not, because they build nodes without the public entry points.

// These atomics do not come from `sync`, because statics outlive a `shuttle` run.
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const HAS_FLAGS: bool = cfg!(any(target_family = "wasm", all(debug_assertions, not(test))));

/// Whether this process has used one part of the library.
///
/// Relaxed ordering is enough. A thread can only reach a part's state through a lock, which also orders the flag.
pub(crate) struct Usage(AtomicBool);

impl Usage {
    const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    #[inline(always)]
    pub(crate) fn mark(&self) {
        if HAS_FLAGS {
            self.0.store(true, Relaxed);
        }
    }

    #[inline(always)]
    pub(crate) fn is_used(&self) -> bool {
        !HAS_FLAGS || self.0.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn assert_used(&self) {
        if !self.is_used() {
            missing_mark();
        }
    }
}

#[cold]
fn missing_mark() -> ! {
    unreachable!("a part of seltzer is in use, but its entry point did not call `Usage::mark`")
}

/// Nodes whose inputs change, including those with a set of inputs.
pub(crate) static SWITCHES: Usage = Usage::new();
pub(crate) static COMPUTED_CELLS: Usage = Usage::new();
/// Forward references, and the cycles that they close.
pub(crate) static LOOPS: Usage = Usage::new();
pub(crate) static SCOPES: Usage = Usage::new();
/// The transactions of `split` and `defer`.
pub(crate) static CHILD_TRANSACTIONS: Usage = Usage::new();
/// The rows of `per_row`, which order the writes of their pipelines.
pub(crate) static ROWS: Usage = Usage::new();

pub(crate) static BATCHES: Usage = Usage::new();
pub(crate) static RETRIES: Usage = Usage::new();
/// The timers that strategies set with `Plan::wake_at`.
pub(crate) static WAKES: Usage = Usage::new();
/// Pipelines that are paused by a cell, or while they wait for an older row.
pub(crate) static PAUSES: Usage = Usage::new();
/// Items that fail because a function of their strategy, such as a key, has panicked.
pub(crate) static REJECTIONS: Usage = Usage::new();
/// Limits that follow a cell.
pub(crate) static CHANGING_LIMITS: Usage = Usage::new();
pub(crate) static TIMEOUTS: Usage = Usage::new();
pub(crate) static GRACE_PERIODS: Usage = Usage::new();
pub(crate) static BLOCKING_OPERATIONS: Usage = Usage::new();
pub(crate) static LOCAL_OPERATIONS: Usage = Usage::new();
