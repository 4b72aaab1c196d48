//! One attempt to save an issue: the requests, and what becomes of its edits after each answer.

use std::{cell::Cell, rc::Rc};

use seltzer::{Graph, TableSink};
use tracker_api::{Issue, Patch, Problem};

use super::{Key, Notice, replica::Replica, saver::Unsaved};
use crate::server::{Failure, Server};

pub(super) struct Work {
    pub edits: TableSink<Key, Unsaved>,
    pub notices: TableSink<u32, Notice>,
    notices_made: Cell<u32>,
    server: Rc<Server>,
    replica: Rc<Replica>,
}

impl Work {
    pub fn new(graph: &Graph, server: Rc<Server>, replica: Rc<Replica>) -> Self {
        Work {
            edits: graph.table_sink([]).0,
            notices: graph.table_sink([]).0,
            notices_made: Cell::new(0),
            server,
            replica,
        }
    }

    pub fn unsaved(&self, key: Key) -> Option<Unsaved> {
        self.edits.table().with(|edits| edits.get(&key).cloned())
    }

    /// It fails only if trying again may help. Edits that are made meanwhile have an item of their own in the queue.
    pub async fn save(self: Rc<Self>, key: Key) -> Result<(), Failure> {
        while let Some(sent) = self.unsaved(key) {
            match self.send(key, &sent).await {
                Ok(Sent::All) => break,
                Ok(Sent::Part) => {}
                Err(Failure::Refused(problem)) => self.refused(key, sent, problem),
                Err(Failure::Gone) => self.gone(key),
                Err(away) => return Err(away),
            }
        }
        Ok(())
    }

    async fn send(&self, key: Key, unsaved: &Unsaved) -> Result<Sent, Failure> {
        match (self.replica.id_of(key), key) {
            // Also for a deletion, since an earlier attempt may have created the issue and lost its answer.
            (None, Key::New(number)) => {
                let issue = self.server.create(self.replica.creation_key(number), &unsaved.patch).await?;
                self.replica.created(number, issue.id);
                self.replica.answered(&issue);
                // The answer may be to that earlier attempt, so it alone says what the server has.
                self.settle(key, &as_patch(issue));
                Ok(Sent::Part)
            }
            (None, Key::Listed(_)) => unreachable!("such a key is an id"),
            (Some(id), _) if unsaved.deletes => {
                self.server.delete(id).await?;
                self.gone(key);
                Ok(Sent::All)
            }
            (Some(id), _) => {
                self.replica.answered(&self.server.patch(id, &unsaved.patch).await?);
                self.settle(key, &unsaved.patch);
                Ok(Sent::All)
            }
        }
    }

    /// Forgets the edits that equal `settled`. A field that has been edited again stays.
    fn settle(&self, key: Key, settled: &Patch) {
        fn newer<T: PartialEq>(now: Option<T>, settled: &Option<T>) -> Option<T> {
            if now == *settled { None } else { now }
        }
        let Some(Unsaved { patch: now, deletes }) = self.unsaved(key) else { return };
        let patch = Patch {
            title: newer(now.title, &settled.title),
            description: newer(now.description, &settled.description),
            status: newer(now.status, &settled.status),
            assignee: newer(now.assignee, &settled.assignee),
            priority: newer(now.priority, &settled.priority),
        };
        if patch.is_empty() && !deletes {
            self.edits.remove(key)
        } else {
            self.edits.insert(key, Unsaved { patch, deletes })
        }
    }

    /// Takes back the field that is to blame, or else every edit of the issue.
    fn refused(&self, key: Key, sent: Unsaved, problem: Problem) {
        // The server cannot name a field of a body that is too large to read.
        let problem = sent.patch.check().err().filter(|_| problem.field.is_none()).unwrap_or(problem);
        let blamed = problem.field.map(|field| sent.patch.only(field)).filter(|blamed| !blamed.is_empty());
        let (before, is_created) = (self.unsaved(key), self.replica.id_of(key).is_some());
        match blamed {
            Some(blamed) => {
                self.settle(key, &blamed);
                if self.unsaved(key) != before {
                    self.explain(key, &problem.error, blamed);
                }
            }
            None => {
                self.explain(key, &problem.error, before.unwrap_or_default().patch);
                if !is_created {
                    self.replica.remove(key);
                }
                self.edits.remove(key);
            }
        }
    }

    fn gone(&self, key: Key) {
        if let Some(lost) = self.unsaved(key).filter(|unsaved| !unsaved.deletes) {
            self.explain(key, "someone has deleted the issue", lost.patch);
        }
        self.replica.remove(key);
        self.edits.remove(key);
    }

    fn explain(&self, key: Key, reason: &str, lost: Patch) {
        let issue = self.replica.id_of(key).map_or("the new issue".into(), |id| format!("#{id}"));
        let texts = [lost.title, lost.assignee, lost.description].into_iter().flatten().filter(|text| !text.is_empty());
        let message = format!("Your change to {issue} was taken back: {reason}.");
        let number = self.notices_made.replace(self.notices_made.get() + 1);
        self.notices.insert(number, Notice { key, message, text: Vec::from_iter(texts).join("\n\n") });
    }
}

/// How much of an issue's unsaved edits a request has dealt with.
enum Sent {
    All,
    Part,
}

fn as_patch(Issue { title, description, status, assignee, priority, .. }: Issue) -> Patch {
    Patch {
        title: Some(title),
        description: Some(description),
        status: Some(status),
        assignee: Some(assignee),
        priority: Some(priority),
    }
}
