//! Changes, as server-sent events.
//!
//! Nothing is queued for a client. The server keeps only the revision that the client has reached. When the client is
//! ready for more, the server reads the newer changes from the file. So a stalled client costs no memory, a slow one
//! skips the states that it missed, and catching up after a lost connection needs no special code.

use axum::{
    BoxError,
    extract::{Query, State, rejection::QueryRejection},
    http::HeaderMap,
    response::{
        IntoResponse,
        sse::{Event, KeepAlive, Sse},
    },
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use tracker_api::{Changes, Revision};

use super::{Refusal, Shared};

const MOST_ISSUES_IN_AN_EVENT: u32 = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    since: Option<Revision>,
    /// The run of a server that gave the client that revision.
    run: Option<String>,
}

/// The first event comes at once, even if nothing has changed.
pub(super) async fn follow(
    State(server): Shared,
    headers: HeaderMap,
    query: Result<Query<Start>, QueryRejection>,
) -> Result<impl IntoResponse, Refusal> {
    // A browser that reconnects by itself repeats the address, and adds this header.
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let Query(Start { since, run }) = query?;
    let diverged = match run.zip(since) {
        Some((run, since)) => !server.readers.read(move |reader| reader.has_been_at(&run, since)).await?,
        None => false,
    };
    let since = resumed.or(since).filter(|_| !diverged).unwrap_or(Revision::MAX);

    let stopped = server.stopped();
    let progress = server.queue.progress().watch();
    let events =
        stream::try_unfold((server, progress, since, true), move |(server, mut progress, since, at_once)| async move {
            while !at_once && progress.load().revision <= since {
                if progress.changed().await.is_none() {
                    return Ok::<_, BoxError>(None);
                }
            }
            let changes = server.readers.read(move |reader| reader.changes(since, MOST_ISSUES_IN_AN_EVENT)).await?;
            let changes = Changes { diverged, ..changes };
            let was_full = changes.issues.len() + changes.deleted.len() == MOST_ISSUES_IN_AN_EVENT as usize;
            let event = Event::default().id(changes.revision.to_string()).json_data(&changes)?;
            Ok(Some((event, (server, progress, changes.revision, was_full))))
        });
    Ok(Sse::new(events.take_until(stopped)).keep_alive(KeepAlive::default()))
}
