//! The HTTP server: its routes, and what their handlers share.
//!
//! # Requests
//!
//! - `GET /api/issues?after=ID&limit=N` returns a [`Page`](tracker_api::Page) of up to 20,000 issues. Each issue is an
//!   array: `[id, revision, title, status, assignee, priority, updated]`.
//! - `GET /api/issues/ID` returns the [`Issue`](tracker_api::Issue), with its description.
//! - `POST /api/issues` creates an issue, and returns it with status 201.
//! - `PATCH /api/issues/ID` returns the patched issue, which may also include other clients' patches.
//! - `DELETE /api/issues/ID` returns status 204.
//! - `GET /api/hits?q=WORDS` returns the best 50 [`Hits`](tracker_api::Hits) that have, for each word, a word that
//!   begins with it. It also takes `skip`, `status` and `assignee`. It ignores case and accents, and a number finds the
//!   issue with that id first. `GET /api/search?q=WORDS` returns only the list of hits.
//! - `GET /api/events?since=REVISION&run=RUN` returns server-sent events. Each is a [`Changes`](tracker_api::Changes)
//!   with up to 1,000 issues. The first comes at once, and has `diverged` set if this file never had that revision in
//!   that run. A `Last-Event-ID` header overrides `since`. With neither, the events start from now.
//! - `GET /api/stats` returns the numbers of writes that are `waiting`, `writing`, `written` and `failed`, and the
//!   number of `commits`.
//!
//! In place of `ID`, `~KEY` names an issue by the idempotency key that created it, or else by `DATABASE-ID`. Unlike an
//! id, such a key never names another issue after a backup is restored.
//!
//! # The body of a `POST` or `PATCH`
//!
//! Every field is optional.
//!
//! | field | values |
//! | --- | --- |
//! | `title` | one line of up to 200 characters |
//! | `assignee` | one line of up to 60 characters, or empty for nobody |
//! | `description` | up to 20,000 characters |
//! | `status` | `open` (the default), `started`, `blocked`, `done` |
//! | `priority` | `low`, `normal` (the default), `high`, `urgent` |
//! | `deleted`, only in a patch | `true` deletes the issue, and `false` restores it |
//! | `based_on`, only in a patch | the `revision` and the old `values` that the author saw |
//!
//! A patch without `based_on` overwrites what others have written. A patch with old values is merged into a later
//! revision, and a description is merged word by word. If someone has changed the same thing, the status is 409.
//!
//! A write with an `Idempotency-Key` header is applied only once. A repeated request returns the current issue. A
//! repeated creation returns 410 if the issue has been deleted since.
//!
//! # Errors
//!
//! The body of an error is a [`Problem`](tracker_api::Problem). A request that gets a 4xx has changed nothing. The
//! server also returns a 4xx for a body over 512 KiB, a search over 200 characters, a `Tracker-Database` header that
//! names another file, and a `Host` or `Origin` header of another site.
//!
//! A 503 has a `Retry-After` header. The write has not happened, unless the server is stopping, in which case it may have.

mod events;
mod guard;
mod issues;
mod page;
mod readers;
mod refusal;

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    middleware,
    routing::get,
    serve::ListenerExt,
};
use parking_lot::Mutex;
use seltzer::{Graph, pipeline::Unfinished};
use tokio::{net::TcpListener, sync::watch};

use crate::{
    queue::{CommitError, Limits, Queue},
    store::{StoreError, Writer},
    write::Write,
};
use readers::Readers;
use refusal::Refusal;

/// In bytes. The longest patch that is allowed fits, with the values that it is based on, however its JSON is escaped.
const LARGEST_BODY: usize = 512 * 1024;

/// How long a server that is told to stop goes on writing.
const DRAIN: Duration = Duration::from_secs(5);

/// How long it then waits for clients to read their last responses.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

pub struct Server {
    /// The folder that has the web client's WebAssembly.
    client: Option<PathBuf>,
    database: String,
    queue: Queue,
    writer: Arc<Mutex<Writer>>,
    readers: Readers,
    stopping: watch::Sender<bool>,
}

type Shared = State<Arc<Server>>;

impl Server {
    /// Call it inside a tokio runtime.
    pub fn new(writer: Writer, limits: Limits) -> Result<Self, StoreError> {
        let (database, readers) = (writer.reader()?.database().into(), Readers::open(&writer)?);
        let writer = Arc::new(Mutex::new(writer));
        let queues_writer = writer.clone();
        let queue = Queue::new(&Graph::new(), limits, move |writes, attempt| {
            let writer = queues_writer.clone();
            async move { attempt.blocking(move || writer.lock().commit(&writes)).await }
        });
        Ok(Server { client: None, database, queue, writer, readers, stopping: watch::Sender::new(false) })
    }

    /// Also serves the web client that has been built into this folder.
    pub fn with_client(self, folder: PathBuf) -> Self {
        Server { client: Some(folder), ..self }
    }

    /// Serves until `stop` ends. Then it drains the queue, and returns the writes that it could not make.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> io::Result<Unfinished<Write, CommitError>> {
        let server = Arc::new(self);
        // Without this, an event can sit in the kernel until the client has acknowledged the one before it.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let serving = axum::serve(listener, routes(server.clone())).with_graceful_shutdown(server.stopped());
        let serving = tokio::spawn(serving.into_future());

        stop.await;
        server.stopping.send_replace(true);
        let unfinished = server.queue.shutdown(DRAIN).await.map_err(io::Error::other)?;
        // A client that does not read must not keep the server running.
        let _ = tokio::time::timeout(LAST_ANSWERS, serving).await;
        if unfinished.is_empty() {
            let checkpoint = tokio::task::spawn_blocking(move || server.writer.lock().checkpoint());
            checkpoint.await?.map_err(io::Error::other)?;
        }
        Ok(unfinished)
    }

    fn stopped(&self) -> impl Future<Output = ()> + use<> {
        let mut stopping = self.stopping.subscribe();
        async move { drop(stopping.wait_for(|&stopping| stopping).await) }
    }
}

fn routes(server: Arc<Server>) -> Router {
    page::routes()
        .route("/api/issues", get(issues::list).post(issues::create))
        .route("/api/issues/{id}", get(issues::read).patch(issues::patch).delete(issues::delete))
        .route("/api/search", get(issues::search))
        .route("/api/hits", get(issues::hits))
        .route("/api/events", get(events::follow))
        .route("/api/stats", get(stats))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is nothing at this path"))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this path has no such method")
        })
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(middleware::map_request_with_state(server.clone(), guard::same_database_only))
        .layer(middleware::map_request(guard::same_site_only))
        .with_state(server)
}

async fn stats(State(server): Shared) -> Json<serde_json::Value> {
    let (writes, commits) = (server.queue.stats(), server.queue.progress().sample().commits);
    Json(serde_json::json!({
        "waiting": writes.waiting,
        "writing": writes.running,
        "written": writes.succeeded,
        "failed": writes.failed,
        "commits": commits,
    }))
}
