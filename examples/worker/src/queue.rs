//! The save queue of one partition in one worker.

use std::{fmt::Display, time::Duration};

use seltzer::{
    Graph, Pipeline,
    pipeline::Retry,
    strategy::{Batch, FairLimit, PerGroup},
};

use crate::patch::Patch;

/// How many entities are written at a time.
pub const WRITERS: usize = 8;

/// What became of a patch. Each of these is on disk, so the broker need not keep it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It has had its effect, now or at an earlier delivery.
    Applied,
    /// It has come before the patch that it follows, and waits for that one in the database.
    Early,
    /// It has had no effect, for this reason.
    Refused(String),
}

/// Entities are written side by side, and take turns. Each one's patches go in order, and those that wait together
/// share a call of `write`. A call that fails is repeated without end, since to give up would let later patches overtake.
///
/// The queue needs no bound of its own, since the broker limits how many patches are unacknowledged. It needs no
/// timeout either, since the store has one.
pub fn save_queue<E, Fut>(
    graph: &Graph,
    write: impl Fn(Vec<Patch>) -> Fut + Send + Sync + 'static,
) -> Pipeline<Patch, Verdict, E>
where
    E: Display + Send + Sync + 'static,
    Fut: Future<Output = Result<Vec<Verdict>, E>> + Send + 'static,
{
    let each_entity = PerGroup::new(|patch: &Patch| patch.entity.clone(), Batch::new(100));
    let retry = Retry::exponential(u32::MAX, Duration::from_millis(100)).max_wait(Duration::from_secs(5)).jitter();
    graph
        .never()
        .map_async_with(FairLimit::new(WRITERS, each_entity))
        .retry(retry.when(|error| {
            eprintln!("a write will be tried again: {error:#}");
            true
        }))
        .run_batched(move |patches, _| {
            let written = write(patches);
            async { Ok(written.await?.into_iter().map(Ok).collect()) }
        })
}
