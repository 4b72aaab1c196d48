//! The issues as this browser has them: the server's rows, with the user's unsent changes applied on top.

use std::{collections::BTreeMap, io, rc::Rc, sync::Arc, time::Duration};

use seltzer::{
    EventLoop, Graph, Table,
    outbox::{ChangeId, News, Outbox, Pending, Rejected, Replica, Storage},
};
use tracker_api::{Field, Issue};

use super::{
    TIMEOUT,
    change::{Action, Change},
    row::{Key, Row, Text},
};
use crate::server::Server;

/// One issue's changes that the server has not accepted yet, oldest first.
pub(super) type Unsent = BTreeMap<ChangeId, Pending<Change>>;

#[derive(Clone)]
pub(super) struct Issues {
    pub outbox: Outbox<Change>,
    pub rows: Replica<Key, Arc<Row>>,
    pub descriptions: Replica<Key, Text>,
    pub unsent: Table<Key, Unsent>,
}

impl Issues {
    pub fn open(graph: &Graph, event_loop: &EventLoop, storage: impl Storage, server: Rc<Server>) -> io::Result<Self> {
        let outbox = graph.outbox::<Change>(storage)?.debounce(Duration::from_millis(400)).at_once(4).timeout(TIMEOUT);
        let mut outbox = outbox.backoff(Duration::from_secs(1), Duration::from_secs(4));
        let rows = outbox.replica(Change::edit_of_rows).stored("issues").answered(|change, issue| {
            News::new().row(
                change.issue.clone(),
                issue.revision as u64,
                Arc::new(Row::new(issue.summary(), issue.deleted)),
            )
        });
        let rows = rows.build();
        let descriptions = outbox.replica(Change::edit_of_descriptions).stored("descriptions");
        let descriptions = descriptions.answered(|change, issue| description_of(&change.issue, issue)).build();
        let outbox = outbox.run_local(event_loop, move |change, delivery| {
            let server = server.clone();
            async move { change.send(&server, delivery.idempotency_key()).await }
        });

        let unsent = outbox.pending().group_by(|_, pending| pending.change().issue.clone()).fold(
            Unsent::new(),
            |all, id, pending| drop(all.insert(*id, pending.clone())),
            |all, id, _| drop(all.remove(id)),
        );
        let issues = Issues { outbox, rows, descriptions, unsent };
        issues.forget_deleted();
        Ok(issues)
    }

    pub fn row(&self, key: &Key) -> Option<Arc<Row>> {
        self.rows.rows().with(|rows| rows.get(key).cloned())
    }

    /// It fails only for a text of many megabytes.
    pub fn push(&self, issue: &Key, action: Action) -> Result<(), Rejected<Change>> {
        let revision = self.row(issue).map_or(0, |row| row.revision);
        self.outbox.push(Change { issue: issue.clone(), revision, action }).map(drop)
    }

    /// The deletion of an issue as it is shown now. The server refuses it if someone has changed that meanwhile.
    pub fn deletion(&self, key: &Key) -> Action {
        let row = self.row(key).unwrap_or_default();
        let description = self.descriptions.rows().with(|all| all.get(key).map(|known| known.text.clone()));
        let value = |field| Some((field, row.get(field).map(String::from).or(description.clone())?));
        Action::Delete { was: Field::ALL.into_iter().filter_map(value).collect() }
    }

    /// Drops the rows that were deleted in an earlier visit, since those deletions can no longer be undone.
    fn forget_deleted(&self) {
        let deleted: Vec<(Key, u64)> = self.rows.confirmed().with(|rows| {
            rows.iter().filter(|(_, row)| row.is_deleted).map(|(key, row)| (key.clone(), row.revision as u64)).collect()
        });
        let (mut rows, mut descriptions) = (News::new(), News::new());
        for (key, revision) in deleted.into_iter().filter(|(key, _)| self.unsent.with(|all| all.get(key).is_none())) {
            (rows, descriptions) = (rows.gone(key.clone(), revision), descriptions.gone(key, revision));
        }
        self.rows.receive(rows);
        self.descriptions.receive(descriptions);
    }
}

pub(super) fn description_of(key: &Key, issue: &Issue) -> News<Key, Text> {
    News::new().row(
        key.clone(),
        issue.revision as u64,
        Text { revision: issue.revision, text: issue.description.clone() },
    )
}
