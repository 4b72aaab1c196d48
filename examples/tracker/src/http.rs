//! The HTTP server: its routes, and what their handlers share.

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

/// How long it then waits for clients to take their answers.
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

    /// Serves until `stop` ends. Then it drains the queue, and gives what it could not write.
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
