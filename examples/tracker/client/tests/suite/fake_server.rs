//! A server in memory and in virtual time, which can be taken away, and can lose its answers.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use futures::{
    FutureExt, StreamExt,
    channel::mpsc::{self, UnboundedSender},
    future::LocalBoxFuture,
    stream::LocalBoxStream,
};
use seltzer::Clock;
use serde_json::{Value, json};
use tracker_api::{Changes, Hit, Id, Issue, Page, Patch, Revision};
use tracker_client::server::{Network, Request};

/// A request takes effect after this long, and is answered after as long again. Events take no time.
pub const ONE_WAY: Duration = Duration::from_millis(50);

const PAGE: usize = 4;

#[derive(Default)]
pub struct State {
    pub database: String,
    pub issues: BTreeMap<Id, Issue>,
    pub is_away: bool,
    pub loses_answers: bool,
    refuses_listeners: bool,
    /// Each request that arrived, as its method, path and body.
    pub log: Vec<String>,
    deleted: BTreeMap<Id, Revision>,
    keys: BTreeMap<String, Id>,
    revision: Revision,
    listeners: Vec<UnboundedSender<String>>,
}

impl State {
    pub fn create(&mut self, fields: Patch, key: Option<String>) -> Issue {
        let id = (self.issues.len() + self.deleted.len()) as Id + 1;
        self.keys.extend(key.map(|key| (key, id)));
        self.issues.insert(id, Issue { id, ..Issue::default() });
        self.patch(id, fields)
    }

    pub fn patch(&mut self, id: Id, patch: Patch) -> Issue {
        let issue = Issue { revision: self.revision + 1, ..patch.apply(self.issues[&id].clone()) };
        self.issues.insert(id, issue.clone());
        self.commit();
        issue
    }

    pub fn delete(&mut self, id: Id) {
        self.issues.remove(&id);
        self.deleted.insert(id, self.revision + 1);
        self.commit();
    }

    pub fn set_away(&mut self, is_away: bool) {
        self.is_away = is_away;
        self.listeners.clear();
    }

    /// For good, while requests are still answered.
    pub fn cut_off_events(&mut self) {
        self.refuses_listeners = true;
        self.listeners.clear();
    }

    fn commit(&mut self) {
        self.revision += 1;
        let event = self.event(self.revision - 1);
        self.listeners.retain(|listener| listener.unbounded_send(event.clone()).is_ok());
    }

    fn event(&self, since: Revision) -> String {
        let changes = Changes {
            database: self.database.clone(),
            revision: self.revision,
            issues: self.issues.values().filter(|issue| issue.revision > since).map(Issue::summary).collect(),
            deleted: self.deleted.iter().filter(|(_, revision)| **revision > since).map(|(id, _)| *id).collect(),
            creation_keys: self.keys.iter().map(|(key, id)| (*id, key.clone())).collect(),
        };
        json!(changes).to_string()
    }

    fn answer(&mut self, request: Request) -> (u16, Value) {
        let Request { method, path, headers, json } = request;
        self.log.push(format!("{method} {path} {}", json.as_deref().unwrap_or_default()).trim().into());
        let header = |name| headers.iter().find(|header| header.0 == name).map(|header| header.1.clone());
        if header("tracker-database").is_some_and(|name| name != self.database) {
            return (412, json!({"error": "another database"}));
        }
        let patch: Patch = json.map(|json| serde_json::from_str(&json).unwrap()).unwrap_or_default();
        if let Err(problem) = patch.check() {
            return (422, json!(problem));
        }
        if let Some(after) = path.strip_prefix("/api/issues?after=") {
            let issues = Vec::from_iter(
                self.issues.range(after.parse::<Id>().unwrap() + 1..).take(PAGE).map(|(_, issue)| issue.summary()),
            );
            let (next, total) = (issues.get(PAGE - 1).map(|issue| issue.id), self.issues.len());
            return (
                200,
                json!(Page { database: self.database.clone(), revision: self.revision, total, issues, next }),
            );
        }
        if let Some(word) = path.strip_prefix("/api/search?q=") {
            let found = self.issues.values().filter(|issue| issue.description.contains(word));
            let hit =
                |issue: &Issue| Hit { id: issue.id, title: issue.title.clone(), status: issue.status, excerpt: vec![] };
            return (200, json!(Vec::from_iter(found.map(hit))));
        }
        let id = match header("idempotency-key") {
            Some(key) if !self.keys.contains_key(&key) => return (201, json!(self.create(patch, Some(key)))),
            Some(key) => self.keys[&key],
            None => path["/api/issues/".len()..].parse().unwrap(),
        };
        match (method, self.issues.get(&id)) {
            (_, None) => (404, Value::Null),
            ("PATCH", _) => (200, json!(self.patch(id, patch))),
            ("DELETE", _) => {
                self.delete(id);
                (204, Value::Null)
            }
            (_, issue) => (200, json!(issue)),
        }
    }
}

pub struct FakeServer(pub Rc<RefCell<State>>, pub Clock);

impl Network for FakeServer {
    fn send(&self, request: Request) -> LocalBoxFuture<'static, Option<(u16, String)>> {
        let (state, clock) = (self.0.clone(), self.1.clone());
        let exchange = async move {
            clock.sleep(ONE_WAY).await;
            let is_away = state.borrow().is_away;
            let (status, body) = (!is_away).then(|| state.borrow_mut().answer(request))?;
            clock.sleep(ONE_WAY).await;
            (!state.borrow().loses_answers).then(|| (status, body.to_string()))
        };
        exchange.boxed_local()
    }

    fn events(&self, since: Revision) -> LocalBoxStream<'static, String> {
        let ((listener, events), mut state) = (mpsc::unbounded(), self.0.borrow_mut());
        if !state.is_away && !state.refuses_listeners {
            listener.unbounded_send(state.event(since)).unwrap();
            state.listeners.push(listener);
        }
        events.boxed_local()
    }
}
