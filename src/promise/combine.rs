//! Waiting for several chains at once.

use std::convert::Infallible;

use super::{
    Deferred,
    awaited::Awaited,
    chain::{Chain, Members},
    outcome::{Outcome, restore},
};
use crate::{Error, Executor};

/// Settles with the index and the outcome of the first chain to settle, whether that chain succeeded or failed.
///
/// The other chains are canceled before the race's own callbacks run. If `all` is empty, the race ends with
/// [`Error::Abandoned`].
///
/// ```
/// use std::time::Duration;
/// use seltzer::{EventLoop, promise::race};
///
/// let main = EventLoop::with_virtual_time();
/// let after = |seconds| main.handle().timeout(Duration::from_secs(seconds));
/// let first = race(&main.executor(), [after(9), after(2), after(5)]);
/// assert_eq!(main.block_on(first), Ok((1, Ok(()))));
/// ```
#[doc(alias = "select")]
pub fn race<T: Send + 'static, E: Send + 'static>(
    scheduler: &Executor,
    all: impl IntoIterator<Item = Deferred<T, E>>,
) -> Deferred<(usize, Result<T, Error<E>>), E> {
    let winner: Deferred<(usize, Outcome), E> = combine(scheduler, all, |_| Awaited::Race, Err(Error::Abandoned));
    winner.map(|(index, outcome)| (index, restore(outcome)))
}

/// Waits for all the chains, and settles with their values in the order given. If a chain fails, the others are
/// canceled and its error becomes the outcome.
#[doc(alias = "try_join_all")]
pub fn all<T: Send + 'static, E: Send + 'static>(
    scheduler: &Executor,
    all: impl IntoIterator<Item = Deferred<T, E>>,
) -> Deferred<Vec<T>, E> {
    gather::<T, E, E>(scheduler, all, true).then(|outcomes| outcomes?.into_iter().flatten().map(restore).collect())
}

/// Waits for all the chains, even if some fail, and settles with their outcomes in the order given.
#[doc(alias = "join_all")]
pub fn all_settled<T: Send + 'static, E: Send + 'static>(
    scheduler: &Executor,
    all: impl IntoIterator<Item = Deferred<T, E>>,
) -> Deferred<Vec<Result<T, Error<E>>>> {
    gather::<T, E, Infallible>(scheduler, all, false)
        .map(|outcomes| outcomes.into_iter().flatten().map(restore).collect())
}

/// Collects the outcomes of `all`. With `stop_at_error`, `F` must be the same type as `E`, because a member's error can
/// become the outcome.
fn gather<T, E, F: Send + 'static>(
    scheduler: &Executor,
    all: impl IntoIterator<Item = Deferred<T, E>>,
    stop_at_error: bool,
) -> Deferred<Vec<Option<Outcome>>, F> {
    let awaited = |missing| Awaited::All { outcomes: (0..missing).map(|_| None).collect(), missing, stop_at_error };
    combine(scheduler, all, awaited, Ok(Vec::new()))
}

/// Creates a chain that waits for `all`. `U` and `F` must be the types of the outcome that `awaited` produces.
fn combine<T, E, U: Send + 'static, F: Send + 'static>(
    scheduler: &Executor,
    all: impl IntoIterator<Item = Deferred<T, E>>,
    awaited: impl FnOnce(usize) -> Awaited,
    if_empty: Result<U, Error<F>>,
) -> Deferred<U, F> {
    let (members, guards): (Members, Vec<bool>) = all.into_iter().map(Deferred::into_chain).unzip();
    if members.is_empty() {
        return Deferred::settled(scheduler, if_empty);
    }
    Deferred::from_chain(Chain::over(scheduler, awaited(members.len()), members), guards.contains(&true))
}
