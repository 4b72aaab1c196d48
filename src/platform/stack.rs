//! Room on the stack, for functions of a graph that run inside each other.

/// How deep such calls may go where the stack cannot grow. A page has 1 MiB by default.
pub(crate) const MOST_NESTED_CALLS: Option<usize> =
    if cfg!(all(target_family = "wasm", target_os = "unknown")) { Some(200) } else { None };

/// Runs `work` on a new piece of stack, if little is left of this one.
#[cfg(not(any(all(target_family = "wasm", target_os = "unknown"), seltzer_shuttle)))]
#[inline]
pub(crate) fn with_room<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(128 << 10, 2 << 20, work)
}

/// A browser's stack cannot grow, and the schedule explorer runs on stacks of its own.
#[cfg(any(all(target_family = "wasm", target_os = "unknown"), seltzer_shuttle))]
#[inline]
pub(crate) fn with_room<R>(work: impl FnOnce() -> R) -> R {
    work()
}
