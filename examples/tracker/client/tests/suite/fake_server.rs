//! A server in memory and in virtual time, which can be taken away, can lose its answers, and can be behind a proxy.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use futures::{
    FutureExt, StreamExt,
    channel::mpsc::{self, UnboundedSender},
    future::LocalBoxFuture,
    stream::LocalBoxStream,
};
use seltzer::{Cell, Clock};
use serde_json::{Value, json};
use tracker_api::{Cause, Changes, Hit, Hits, Id, Issue, Page, Patch, Problem, Revision};
use tracker_client::server::{Answer, Network, Request};

/// A request takes effect after this long, and is answered after as long again. Events take no time.
pub const ONE_WAY: Duration = Duration::from_millis(50);

/// How many issues, or hits, an answer has.
const PAGE: usize = 4;

#[derive(Clone, Default)]
pub struct Data {
    issues: BTreeMap<Id, Issue>,
    keys: BTreeMap<Id, String>,
    applied: BTreeSet<String>,
    revision: Revision,
}

#[derive(Default)]
pub struct State {
    pub data: Data,
    pub is_away: bool,
    pub loses_answers: bool,
    /// A proxy answers every write with this status.
    pub proxy_status: Option<u16>,
    /// Each request that arrived, as its method and path.
    pub log: Vec<String>,
    run: u32,
    keys_made: u32,
    listeners: Vec<UnboundedSender<String>>,
}

impl State {
    pub fn issue(&self, id: Id) -> Issue {
        self.data.issues[&id].clone()
    }

    pub fn titles(&self) -> Vec<String> {
        self.listed().map(|issue| issue.title.clone()).collect()
    }

    pub fn create(&mut self, fields: Patch) -> Issue {
        self.keys_made += 1;
        self.create_with_key(fields, format!("server-{}", self.keys_made))
    }

    pub fn patch(&mut self, id: Id, patch: Patch) -> Issue {
        self.try_patch(id, &patch).unwrap()
    }

    pub fn delete(&mut self, id: Id) {
        self.patch(id, Patch::deletion());
    }

    pub fn set_away(&mut self, is_away: bool) {
        self.is_away = is_away;
        self.listeners.clear();
    }

    /// Starts again on a backup, or on another file.
    pub fn restore(&mut self, data: Data) {
        (self.data, self.run) = (data, self.run + 1);
        self.set_away(false);
    }

    fn listed(&self) -> impl Iterator<Item = &Issue> {
        self.data.issues.values().filter(|issue| !issue.deleted)
    }

    fn create_with_key(&mut self, fields: Patch, key: String) -> Issue {
        let id = self.data.issues.len() as Id + 1;
        self.data.keys.insert(id, key);
        self.data.issues.insert(id, Issue { id, ..Issue::default() });
        self.patch(id, fields)
    }

    fn try_patch(&mut self, id: Id, patch: &Patch) -> Result<Issue, Problem> {
        let issue = Issue { revision: self.data.revision + 1, ..patch.apply(&self.issue(id))? };
        self.data.issues.insert(id, issue.clone());
        self.data.revision += 1;
        let event = json!(self.changes(self.data.revision - 1)).to_string();
        self.listeners.retain(|listener| listener.unbounded_send(event.clone()).is_ok());
        Ok(issue)
    }

    fn changes(&self, since: Revision) -> Changes {
        let newer = || self.data.issues.values().filter(|issue| issue.revision > since);
        Changes {
            run: self.run.to_string(),
            revision: self.data.revision,
            issues: newer().filter(|issue| !issue.deleted).map(Issue::summary).collect(),
            deleted: newer().filter(|issue| issue.deleted).map(|issue| issue.id).collect(),
            creation_keys: self.data.keys.clone().into_iter().collect(),
            ..Changes::default()
        }
    }

    fn page(&self, after: Id) -> Page {
        let issues = Vec::from_iter(self.listed().filter(|issue| issue.id > after).take(PAGE).map(Issue::summary));
        let Changes { database, run, revision, creation_keys, .. } = self.changes(0);
        let (next, total) = (issues.get(PAGE - 1).map(|issue| issue.id), self.listed().count());
        Page { database, run, revision, total, issues, creation_keys, next }
    }

    fn hits(&self, query: &BTreeMap<String, String>) -> Hits {
        let has_status = |issue: &Issue| query.get("status").is_none_or(|status| status == issue.status.name());
        let found =
            Vec::from_iter(self.listed().filter(|issue| issue.description.contains(&query["q"]) && has_status(issue)));
        let hit = |issue: &&Issue| {
            let key = self.data.keys[&issue.id].clone();
            Hit { id: issue.id, key, title: issue.title.clone(), status: issue.status, excerpt: vec![] }
        };
        let (skip, total) = (query["skip"].parse().unwrap(), found.len() as u32);
        let next = Some((skip + PAGE) as u32).filter(|next| *next < total);
        Hits { hits: found.iter().skip(skip).take(PAGE).map(hit).collect(), total, next }
    }

    fn answer(&mut self, Request { method, path, headers, json }: Request) -> Result<Value, Problem> {
        self.log.push(format!("{method} {path}"));
        let (path, query) = path.split_once('?').unwrap_or((&path, ""));
        let (query, idempotency_key) = (parse(query), headers.first().map(|header| header.1.clone()));
        let patch: Patch = json.map(|json| serde_json::from_str(&json).unwrap()).unwrap_or_default();
        let key = path.strip_prefix("/api/issues/~").or(idempotency_key.as_deref()).unwrap_or_default();
        let id = self.data.keys.iter().find(|(_, other)| *other == key).map(|(id, _)| *id);
        Ok(match (method, path, id) {
            ("GET", "/api/issues", _) => json!(self.page(query["after"].parse().unwrap())),
            ("GET", "/api/hits", _) => json!(self.hits(&query)),
            ("POST", _, None) => json!(self.create_with_key(patch, key.into())),
            (_, _, None) => return Err(Problem::missing(key)),
            ("PATCH", _, Some(id)) if !self.data.applied.contains(idempotency_key.as_ref().unwrap()) => {
                let issue = self.try_patch(id, &patch)?;
                self.data.applied.extend(idempotency_key);
                json!(issue)
            }
            (_, _, Some(id)) => json!(self.issue(id)),
        })
    }
}

fn parse(query: &str) -> BTreeMap<String, String> {
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

pub struct FakeServer(pub Rc<RefCell<State>>, pub Clock);

impl Network for FakeServer {
    fn send(&self, request: Request) -> LocalBoxFuture<'static, Option<Answer>> {
        let (state, clock) = (self.0.clone(), self.1.clone());
        let exchange = async move {
            clock.sleep(ONE_WAY).await;
            if let Some(status) = state.borrow().proxy_status.filter(|_| request.method != "GET") {
                return Some(Answer { status, retry_after: Some(Duration::from_secs(10)), body: "<html>".into() });
            }
            let is_away = state.borrow().is_away;
            let (status, body) = match (!is_away).then(|| state.borrow_mut().answer(request))? {
                Ok(body) => (200, body),
                Err(problem) => (if problem.cause == Some(Cause::Conflict) { 409 } else { 404 }, json!(problem)),
            };
            clock.sleep(ONE_WAY).await;
            (!state.borrow().loses_answers).then(|| Answer { status, retry_after: None, body: body.to_string() })
        };
        exchange.boxed_local()
    }

    fn events(&self, cursor: Cell<Option<String>>) -> LocalBoxStream<'static, String> {
        let ((listener, events), mut state) = (mpsc::unbounded(), self.0.borrow_mut());
        if !state.is_away {
            let from = parse(&cursor.sample().unwrap());
            let changes = state.changes(from["since"].parse().unwrap());
            listener
                .unbounded_send(json!(Changes { diverged: from["run"] != changes.run, ..changes }).to_string())
                .unwrap();
            state.listeners.push(listener);
        }
        events.boxed_local()
    }
}
