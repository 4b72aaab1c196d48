//! Waiting for several chains at once.

use std::convert::Infallible;

use super::{
    Deferred,
    awaited::Awaited,
    chain::{Chain, Members},
    outcome::{Outcome, restore},
};
use crate::{Error, Executor};

/// The first to settle wins, with its index, whatever its end. The others are canceled before the race's callbacks
/// run. A race of none is [`Error::Abandoned`].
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
    winner.map(|(index, end)| (index, restore(end)))
}

/// Every value, in the order given. The first error cancels the rest and becomes the outcome.
#[doc(alias = "try_join_all")]
pub fn all<T: Send + 'static, E: Send + 'static>(
    scheduler: &Executor,
    all: impl IntoIterator<Item = Deferred<T, E>>,
) -> Deferred<Vec<T>, E> {
    gather::<T, E, E>(scheduler, all, true).then(|ends| ends?.into_iter().flatten().map(restore).collect())
}

/// Waits for every one, whatever its end, and gives the ends in the order given.
#[doc(alias = "join_all")]
pub fn all_settled<T: Send + 'static, E: Send + 'static>(
    scheduler: &Executor,
    all: impl IntoIterator<Item = Deferred<T, E>>,
) -> Deferred<Vec<Result<T, Error<E>>>> {
    gather::<T, E, Infallible>(scheduler, all, false).map(|ends| ends.into_iter().flatten().map(restore).collect())
}

/// `F` must be `E` if a member's error can become the outcome.
fn gather<T, E, F: Send + 'static>(
    scheduler: &Executor,
    all: impl IntoIterator<Item = Deferred<T, E>>,
    stop_at_error: bool,
) -> Deferred<Vec<Option<Outcome>>, F> {
    let awaited = |missing| Awaited::All { ends: (0..missing).map(|_| None).collect(), missing, stop_at_error };
    combine(scheduler, all, awaited, Ok(Vec::new()))
}

/// `U` and `F` must be the types of what `awaited` gives.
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
