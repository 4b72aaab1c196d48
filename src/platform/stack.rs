//! Grows the stack when a graph's functions call each other deeply, as computed cells and recursive views do.

/// The limit on the depth of such calls on a platform whose stack cannot grow. A page's stack is 1 MiB by default.
pub(crate) const MOST_NESTED_CALLS: Option<usize> =
    if cfg!(all(target_family = "wasm", target_os = "unknown")) { Some(200) } else { None };

/// Runs `work`, on a newly allocated stack segment if the current one is nearly full.
#[cfg(not(any(all(target_family = "wasm", target_os = "unknown"), seltzer_shuttle)))]
#[inline]
pub(crate) fn with_room<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(128 << 10, 2 << 20, work)
}

/// Runs `work` on the current stack. A browser's stack cannot grow, and `shuttle` manages its own stacks.
#[cfg(any(all(target_family = "wasm", target_os = "unknown"), seltzer_shuttle))]
#[inline]
pub(crate) fn with_room<R>(work: impl FnOnce() -> R) -> R {
    work()
}
