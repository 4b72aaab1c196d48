//! The web client's files. The page is embedded in this program. Its WebAssembly is built separately, and read from a
//! folder.

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use super::{Refusal, Server, Shared};

const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const PAGE: [(&str, &str, &str); 6] = [
    ("/", "text/html; charset=utf-8", include_str!("../../client/page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("../../client/page/icon.svg")),
    ("/layout.css", CSS, include_str!("../../client/page/layout.css")),
    ("/offline.js", SCRIPT, include_str!("../../client/page/offline.js")),
    ("/start.js", SCRIPT, include_str!("../../client/page/start.js")),
    ("/theme.css", CSS, include_str!("../../client/page/theme.css")),
];

const BUILT: [(&str, &str); 2] = [("tracker-client.js", SCRIPT), ("tracker-client_bg.wasm", "application/wasm")];

/// No script but ours runs, and no other site can put the page in a frame.
const POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; frame-ancestors 'none'";

pub(super) fn routes() -> Router<Arc<Server>> {
    let mut routes = Router::new();
    for (path, kind, text) in PAGE {
        routes =
            routes.route(path, get(async move |server| ([(header::ETAG, release(server).await)], file(kind, text))));
    }
    for (name, kind) in BUILT {
        routes = routes.route(&format!("/client/{name}"), get(move |server| built(server, name, kind)));
    }
    routes
}

/// An ETag that changes when any file of the client changes, which tells the service worker to fetch them all again.
async fn release(State(server): Shared) -> String {
    let mut hasher = DefaultHasher::new();
    PAGE.hash(&mut hasher);
    for file in Vec::from_iter(server.client.iter().flat_map(|folder| BUILT.map(|(name, _)| folder.join(name)))) {
        tokio::fs::metadata(file).await.and_then(|file| file.modified()).ok().hash(&mut hasher);
    }
    format!("\"{:x}\"", hasher.finish())
}

async fn built(State(server): Shared, name: &str, kind: &'static str) -> Result<impl IntoResponse + use<>, Refusal> {
    let missing = |reason: String| Refusal::new(StatusCode::NOT_FOUND, format!("there is no web client: {reason}"));
    let folder = server.client.as_ref().ok_or_else(|| missing("the server was started without --client".into()))?;
    Ok(file(kind, tokio::fs::read(folder.join(name)).await.map_err(|error| missing(error.to_string()))?))
}

fn file<B: IntoResponse>(kind: &'static str, body: B) -> impl IntoResponse + use<B> {
    (
        [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "no-cache"), (header::CONTENT_SECURITY_POLICY, POLICY)],
        body,
    )
}
