//! `fetch` and `EventSource`.

use std::time::Duration;

use futures::{
    FutureExt, StreamExt,
    channel::mpsc,
    future::LocalBoxFuture,
    stream::{self, LocalBoxStream},
};
use seltzer::Cell;
use tracker_client::server::{Answer, Network, Request};
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortController, Event, EventSource, MessageEvent, RequestInit, Response};

use super::dom::{document, window};

pub struct Browser;

impl Network for Browser {
    fn send(&self, request: Request) -> LocalBoxFuture<'static, Option<Answer>> {
        fetch(request).map(Result::ok).boxed_local()
    }

    fn events(&self, cursor: Cell<Option<String>>) -> LocalBoxStream<'static, String> {
        let next = async |mut events: Events| Some((events.next().await?, events));
        stream::unfold(Events::new(cursor), next).boxed_local()
    }
}

struct AbortOnDrop(AbortController);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn fetch(Request { method, path, mut headers, json }: Request) -> Result<Answer, JsValue> {
    let (options, abort) = (RequestInit::new(), AbortOnDrop(AbortController::new()?));
    options.set_method(method);
    options.set_signal(Some(&abort.0.signal()));
    if let Some(json) = json {
        options.set_body(&json.into());
        headers.push(("content-type", "application/json".into()));
    }
    let request = web_sys::Request::new_with_str_and_init(&path, &options)?;
    headers.iter().try_for_each(|(name, value)| request.headers().set(name, value))?;
    let response: Response = JsFuture::from(window().fetch_with_request(&request)).await?.unchecked_into();
    let retry_after = response.headers().get("retry-after")?.and_then(|seconds| seconds.parse().ok());
    let body = JsFuture::from(response.text()?).await?.as_string().unwrap_or_default();
    Ok(Answer { status: response.status(), retry_after: retry_after.map(Duration::from_secs), body })
}

/// A browser makes at most six connections to a server, for all of its tabs together. So a tab that is out of sight
/// gives up its own, and catches up when it is shown again.
struct Events {
    cursor: Cell<Option<String>>,
    source: Option<EventSource>,
    handler: Closure<dyn Fn(Event)>,
    heard: mpsc::UnboundedReceiver<Event>,
}

impl Events {
    fn new(cursor: Cell<Option<String>>) -> Self {
        let (hear, heard) = mpsc::unbounded();
        let handler = Closure::<dyn Fn(Event)>::new(move |event| drop(hear.unbounded_send(event)));
        document().set_onvisibilitychange(Some(handler.as_ref().unchecked_ref()));
        Events { cursor, source: None, handler, heard }
    }

    async fn next(&mut self) -> Option<String> {
        loop {
            if document().hidden() {
                self.disconnect();
            } else if self.source.is_none() {
                let source = EventSource::new(&format!("/api/events?{}", self.cursor.sample()?)).ok()?;
                source.set_onmessage(Some(self.handler.as_ref().unchecked_ref()));
                source.set_onerror(Some(self.handler.as_ref().unchecked_ref()));
                self.source = Some(source);
            }
            match self.heard.next().await?.dyn_into::<MessageEvent>() {
                Ok(message) => return message.data().as_string(),
                Err(event) if event.type_() == "error" => return None,
                Err(_visibility_change) => {}
            }
        }
    }

    fn disconnect(&mut self) {
        if let Some(source) = self.source.take() {
            source.close();
        }
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.disconnect();
        document().set_onvisibilitychange(None);
    }
}
