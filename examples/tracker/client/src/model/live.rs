//! Loads the list unless it is stored, and then keeps it up to date for as long as the page lives.

use std::{collections::HashMap, pin::pin, rc::Rc, sync::Arc, time::Duration};

use futures::{
    StreamExt,
    future::{Either, select},
};
use seltzer::{CellSink, Clock, outbox::News};
use tracker_api::{Changes, Id, Revision, key_of};

use super::{Key, Row, TIMEOUT, issues::Issues};
use crate::server::Server;

const RECONNECT_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub enum Connection {
    Loading {
        done: usize,
        total: usize,
    },
    /// The list could not be loaded, for this reason. It will be tried again.
    CannotLoad(String),
    /// The list is from an earlier visit, and the server has not answered yet.
    Connecting,
    Live,
    /// The list is there, but news is not coming in.
    Offline,
}

impl Connection {
    pub fn has_list(&self) -> bool {
        !matches!(self, Connection::Loading { .. } | Connection::CannotLoad(_))
    }
}

pub(super) struct Feed {
    pub clock: Clock,
    pub server: Rc<Server>,
    pub issues: Issues,
    pub connection: CellSink<Connection>,
    /// Set when the server turns out to have another database, or a backup of this one.
    pub was_replaced: CellSink<bool>,
}

impl Feed {
    pub async fn follow(self) {
        let rows = &self.issues.rows;
        loop {
            if rows.cursor().with(Option::is_some) {
                self.take_events().await;
            } else {
                match rows.refresh(|| self.load()).await {
                    Ok(()) => {
                        self.connection.send(Connection::Connecting);
                        continue;
                    }
                    Err(reason) => self.connection.send(Connection::CannotLoad(reason)),
                }
            }
            self.clock.sleep(RECONNECT_AFTER).await;
        }
    }

    async fn take_events(&self) {
        let Issues { rows, descriptions, outbox, .. } = &self.issues;
        let mut events = self.server.events(rows.cursor());
        while let Some(changes) = events.next().await {
            if changes.diverged {
                // Unsent changes name their issues by keys that hold in any database, so they stay.
                return rows.rows().graph().transaction(|| {
                    rows.clear();
                    descriptions.clear();
                    self.was_replaced.send(true);
                    self.connection.send(Connection::Loading { done: 0, total: 0 });
                });
            }
            rows.receive(self.news(changes));
            if self.connection.cell().sample() != Connection::Live {
                self.connection.send(Connection::Live);
                outbox.flush();
            }
        }
        self.connection.send(Connection::Offline);
    }

    fn news(&self, changes: Changes) -> News<Key, Arc<Row>> {
        let mut key = keys(&changes.database, changes.creation_keys);
        let mut news = News::new().cursor(cursor(&changes.run, changes.revision));
        for issue in changes.issues {
            news = news.row(key(issue.id), issue.revision as u64, Arc::new(Row::new(issue, false)));
        }
        for key in changes.deleted.into_iter().map(key) {
            let revision = changes.revision;
            news = match self.issues.rows.confirmed().with(|rows| rows.get(&key).cloned()) {
                Some(row) => {
                    news.row(key, revision as u64, Arc::new(Row { revision, is_deleted: true, ..Row::clone(&row) }))
                }
                None => news.gone(key, revision as u64),
            };
        }
        news
    }

    /// Loads all pages. The cursor is that of the first page, so that the events cover what changed during the other
    /// pages.
    async fn load(&self) -> Result<News<Key, Arc<Row>>, String> {
        let (mut rows, mut first, mut after) = (Vec::new(), None, 0);
        loop {
            let page = match select(pin!(self.server.page(after)), pin!(self.clock.sleep(TIMEOUT))).await {
                Either::Left((page, _)) => page.map_err(|failure| failure.to_string())?,
                Either::Right(_) => return Err("the server takes too long".into()),
            };
            let (run, revision) = first.get_or_insert((page.run.clone(), page.revision));
            if *run != page.run {
                return Err("the server was restarted".into());
            }
            let mut key = keys(&page.database, page.creation_keys);
            let issues = page.issues.into_iter();
            rows.extend(issues.map(|issue| (key(issue.id), issue.revision as u64, Arc::new(Row::new(issue, false)))));
            self.connection.send(Connection::Loading { done: rows.len(), total: page.total });
            let Some(next) = page.next else { return Ok(News::from_iter(rows).cursor(cursor(run, *revision))) };
            after = next;
        }
    }
}

fn keys(database: &str, creation_keys: Vec<(Id, String)>) -> impl FnMut(Id) -> Key {
    let mut creation_keys: HashMap<Id, String> = creation_keys.into_iter().collect();
    move |id| key_of(database, id, creation_keys.remove(&id)).into()
}

fn cursor(run: &str, revision: Revision) -> String {
    format!("since={revision}&run={run}")
}
