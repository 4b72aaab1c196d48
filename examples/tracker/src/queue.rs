//! The save queue between a request and the disk: two pipelines, of which the first feeds the second.
//!
//! The first keeps each issue's writes in order, and merges the patches that wait. The second gathers the writes of
//! many issues into one database transaction.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use seltzer::{
    Attempt, Cell, Deferred, Error, Graph, Pipeline,
    pipeline::{Stats, Unfinished},
    strategy::{Batch, Debounce, FairLimit, PerGroup},
};
use tracker_api::Revision;

use crate::{
    store::{Commit, StoreError},
    write::{Name, Write, Written},
};

/// A transaction gathers writes until none has come for this long, so a lone client hardly waits.
const LULL: Duration = Duration::from_millis(2);

/// Under a steady load, it gathers for this long.
const LONGEST_GATHERING: Duration = Duration::from_millis(25);

/// The most patches that are merged into one.
const MOST_MERGED: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most issues that are being written, which is also the size of a full transaction.
    pub writing: usize,
    /// The most writes that wait behind those.
    pub waiting: usize,
    /// How long a further write waits for room.
    pub patience: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { writing: 512, waiting: 1024, patience: Duration::from_secs(2) }
    }
}

/// The error of a database transaction, which every write in it shares.
pub type CommitError = Error<Arc<StoreError>>;

#[derive(Debug)]
pub enum NotWritten {
    /// There was no room in time. Nothing was changed.
    Overloaded,
    /// The queue was shut down.
    Stopping,
    Failed(String),
}

/// The group of a write. Writes that name an issue in the same way are applied in order.
fn lane(write: &Write) -> Name {
    match write {
        Write::Create { key, .. } => Name::Key(key.clone()),
        Write::Patch { issue, .. } => issue.clone(),
    }
}

/// A write with a key or a base succeeds or fails by itself, so it is never merged with another.
fn can_merge(write: &Write) -> bool {
    matches!(write, Write::Patch { key: None, patch, .. } if patch.only_overwrites())
}

pub struct Queue {
    graph: Graph,
    patience: Duration,
    writes: Pipeline<Write, Written, CommitError>,
    progress: Cell<Progress>,
}

/// What has been committed since the queue was made.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    pub commits: u64,
    pub revision: Revision,
}

impl Queue {
    /// `commit` writes a batch in one transaction, and returns once that is durable.
    pub fn new<F>(
        graph: &Graph,
        limits: Limits,
        commit: impl Fn(Vec<Write>, Attempt) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Commit, StoreError>> + Send + 'static,
    {
        let (committed, revisions) = graph.stream_sink::<Revision>();
        let progress =
            revisions.fold(Progress::default(), |so_far, &revision| Progress { commits: so_far.commits + 1, revision });

        let gathered = Debounce::new(LULL, Batch::new(limits.writing)).longest(LONGEST_GATHERING);
        let transactions = graph.pipeline(gathered).run_batched(move |writes, attempt| {
            let (commit, committed) = (commit(writes, attempt), committed.clone());
            async move {
                let Commit { revision, written } = commit.await?;
                committed.send(revision);
                Ok(written.into_iter().map(Ok).collect())
            }
        });

        let patches = Batch::new(MOST_MERGED).together(|a, b| can_merge(a) && can_merge(b));
        let writes = graph
            .pipeline(FairLimit::new(limits.writing, PerGroup::new(lane, patches)))
            .merge(|older, newer| match (older, newer) {
                (Write::Patch { issue, patch: older, .. }, Write::Patch { patch: newer, .. }) => {
                    Write::Patch { key: None, issue, patch: older.then(newer) }
                }
                _ => unreachable!("only patches share a batch"),
            })
            .max_queued(limits.waiting)
            .run(move |write, _| transactions.execute(write));

        Queue { graph: graph.clone(), patience: limits.patience, writes, progress }
    }

    /// Returns when the write is durable. Once the queue has accepted a write, dropping this future does not cancel it.
    pub async fn write(&self, write: Write) -> Result<Written, NotWritten> {
        let too_long = self.graph.clock().sleep(self.patience);
        let written = match select(pin!(self.writes.submit(write)), pin!(too_long)).await {
            Either::Left((written, _)) => written,
            Either::Right(_) => return Err(NotWritten::Overloaded),
        };
        written.await.map_err(|error| match error {
            Error::Canceled(_) => NotWritten::Stopping,
            error => NotWritten::Failed(error.to_string()),
        })
    }

    pub fn progress(&self) -> &Cell<Progress> {
        &self.progress
    }

    pub fn stats(&self) -> Stats {
        self.writes.stats().sample()
    }

    /// Accepts no more writes, and waits at most `patience` for those that are queued.
    pub fn shutdown(&self, patience: Duration) -> Deferred<Unfinished<Write, CommitError>> {
        self.writes.shutdown(patience)
    }
}
