//! The server's API, over any means of sending a request.

use std::{fmt, time::Duration};

use futures::{Stream, StreamExt, future::LocalBoxFuture, stream::LocalBoxStream};
use seltzer::Cell;
use serde::de::DeserializeOwned;
use tracker_api::{Changes, Hits, Id, Issue, Page, Patch, Problem};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: &'static str,
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    pub json: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: String,
}

/// `fetch` and `EventSource` in a browser, and a stand-in in tests.
pub trait Network: 'static {
    /// It gives `None` if no answer came. Dropping the future abandons the request.
    fn send(&self, request: Request) -> LocalBoxFuture<'static, Option<Answer>>;

    /// Yields the data of each event after `cursor`, which holds the request's query. It ends when the connection is
    /// lost.
    fn events(&self, cursor: Cell<Option<String>>) -> LocalBoxStream<'static, String>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// Trying again may help.
    Away(String),
    /// The server, or a proxy, asks for this wait.
    Busy(Duration),
    /// The request has changed nothing, and would not if it were repeated.
    Refused(Problem),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Away(reason) => f.write_str(reason),
            Failure::Busy(_) => f.write_str("the server is busy"),
            Failure::Refused(problem) => f.write_str(&problem.error),
        }
    }
}

pub(crate) struct Server(pub Box<dyn Network>);

impl Server {
    pub async fn page(&self, after: Id) -> Result<Page, Failure> {
        self.get(format!("/api/issues?after={after}")).await
    }

    pub async fn issue(&self, key: &str) -> Result<Issue, Failure> {
        self.get(path_of(key)).await
    }

    pub async fn hits(&self, query: &str, skip: u32) -> Result<Hits, Failure> {
        self.get(format!("/api/hits?{query}&skip={skip}")).await
    }

    /// Makes an empty issue that has this key.
    pub async fn create(&self, key: &str) -> Result<Issue, Failure> {
        self.write("POST", "/api/issues".into(), &Patch::default(), key).await
    }

    pub async fn patch(&self, key: &str, patch: &Patch, idempotency_key: &str) -> Result<Issue, Failure> {
        self.write("PATCH", path_of(key), patch, idempotency_key).await
    }

    /// An event that cannot be read counts as a lost connection, since going on would skip its changes.
    pub fn events(&self, cursor: Cell<Option<String>>) -> impl Stream<Item = Changes> + Unpin + use<> {
        self.0.events(cursor).scan((), |(), data| std::future::ready(serde_json::from_str(&data).ok()))
    }

    async fn get<T: DeserializeOwned>(&self, path: String) -> Result<T, Failure> {
        self.call(Request { method: "GET", path, headers: Vec::new(), json: None }).await
    }

    async fn write(&self, method: &'static str, path: String, patch: &Patch, key: &str) -> Result<Issue, Failure> {
        let json = Some(serde_json::to_string(patch).expect("a patch is plain data"));
        self.call(Request { method, path, headers: vec![("idempotency-key", key.into())], json }).await
    }

    async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, Failure> {
        let answer = self.0.send(request).await;
        let Answer { status, retry_after, body } = answer.ok_or(Failure::Away("the server does not answer".into()))?;
        if (200..300).contains(&status) {
            let garbled = |error| Failure::Away(format!("the server's answer is garbled: {error}"));
            return serde_json::from_str(&body).map_err(garbled);
        }
        // Only the tracker itself can refuse a write. A proxy's error does not say whether the write was applied.
        match (status, serde_json::from_str::<Problem>(&body), retry_after) {
            (400 | 404 | 409 | 410 | 413 | 422, Ok(problem), _) => Err(Failure::Refused(problem)),
            (_, Ok(problem), _) => Err(Failure::Away(problem.error)),
            (429 | 503, _, Some(wait)) => Err(Failure::Busy(wait)),
            _ => Err(Failure::Away(format!("the server answers with status {status}"))),
        }
    }
}

fn path_of(key: &str) -> String {
    // `byte_serialize` encodes for a query, where a space is a plus. A path needs `%20`.
    format!("/api/issues/~{}", form_urlencoded::byte_serialize(key.as_bytes()).collect::<String>().replace('+', "%20"))
}
