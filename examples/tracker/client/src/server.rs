//! The server's API, over any means of sending a request.

use std::{cell::OnceCell, fmt};

use futures::{Stream, StreamExt, future::LocalBoxFuture, stream::LocalBoxStream};
use serde::de::DeserializeOwned;
use tracker_api::{Changes, Hit, Id, Issue, Page, Patch, Problem, Revision};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: &'static str,
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    pub json: Option<String>,
}

/// `fetch` and `EventSource` in a browser, and a stand-in in tests.
pub trait Network: 'static {
    /// The status and the body, or `None` if no answer came. Dropping the future abandons the request.
    fn send(&self, request: Request) -> LocalBoxFuture<'static, Option<(u16, String)>>;

    /// The data of each event after this revision. It ends when the connection is lost.
    fn events(&self, since: Revision) -> LocalBoxStream<'static, String>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// Trying again may help.
    Away(String),
    /// The issue does not exist.
    Gone,
    Refused(Problem),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Away(reason) => f.write_str(reason),
            Failure::Gone => f.write_str("the issue has been deleted"),
            Failure::Refused(problem) => f.write_str(&problem.error),
        }
    }
}

pub(crate) struct Server {
    network: Box<dyn Network>,
    /// The one that the list came from. Requests name it, so that no edit lands on another file's issue of that id.
    pub database: OnceCell<String>,
}

impl Server {
    pub fn new(network: impl Network) -> Self {
        Server { network: Box::new(network), database: OnceCell::new() }
    }

    pub async fn page(&self, after: Id) -> Result<Page, Failure> {
        self.call(request("GET", format!("/api/issues?after={after}"), None)).await
    }

    pub async fn issue(&self, id: Id) -> Result<Issue, Failure> {
        self.call(request("GET", format!("/api/issues/{id}"), None)).await
    }

    pub async fn search(&self, text: &str) -> Result<Vec<Hit>, Failure> {
        let query: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
        self.call(request("GET", format!("/api/search?q={query}"), None)).await
    }

    pub async fn create(&self, key: String, fields: &Patch) -> Result<Issue, Failure> {
        let headers = vec![("idempotency-key", key)];
        self.call(Request { headers, ..request("POST", "/api/issues".into(), Some(fields)) }).await
    }

    pub async fn patch(&self, id: Id, patch: &Patch) -> Result<Issue, Failure> {
        self.call(request("PATCH", format!("/api/issues/{id}"), Some(patch))).await
    }

    pub async fn delete(&self, id: Id) -> Result<(), Failure> {
        self.send(request("DELETE", format!("/api/issues/{id}"), None)).await.map(drop)
    }

    /// An event that cannot be read counts as a lost connection, since going on would skip its changes.
    pub fn events(&self, since: Revision) -> impl Stream<Item = Changes> + Unpin + use<> {
        self.network.events(since).scan((), |(), data| std::future::ready(serde_json::from_str(&data).ok()))
    }

    async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, Failure> {
        let body = self.send(request).await?;
        serde_json::from_str(&body).map_err(|error| Failure::Away(format!("the server's answer is garbled: {error}")))
    }

    async fn send(&self, mut request: Request) -> Result<String, Failure> {
        request.headers.extend(self.database.get().map(|name| ("tracker-database", name.clone())));
        let answer = self.network.send(request).await;
        let (status, body) = answer.ok_or_else(|| Failure::Away("the server does not answer".into()))?;
        let problem = || serde_json::from_str(&body).unwrap_or_else(|_| Problem::new(format!("HTTP status {status}")));
        match status {
            200..300 => Ok(body),
            404 | 410 => Err(Failure::Gone),
            400..500 => Err(Failure::Refused(problem())),
            _ => Err(Failure::Away(problem().error)),
        }
    }
}

fn request(method: &'static str, path: String, body: Option<&Patch>) -> Request {
    let json = body.map(|patch| serde_json::to_string(patch).expect("a patch is plain data"));
    Request { method, path, headers: Vec::new(), json }
}
