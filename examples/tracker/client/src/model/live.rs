//! Loads the list, and then keeps it up to date for as long as the page lives.

use std::{pin::pin, rc::Rc, sync::Arc, time::Duration};

use futures::{
    StreamExt,
    future::{Either, select},
};
use seltzer::{CellSink, Clock};
use tracker_api::Revision;

use super::{Key, Row, TIMEOUT, replica::Replica};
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
    Live,
    /// The list is there, but news is not coming in.
    Offline,
    /// The server now has another file, or an older copy. Only loading the page again helps.
    Replaced,
}

impl Connection {
    pub fn has_list(&self) -> bool {
        !matches!(self, Connection::Loading { .. } | Connection::CannotLoad(_))
    }
}

pub(super) async fn follow(clock: Clock, server: Rc<Server>, replica: Rc<Replica>, state: CellSink<Connection>) {
    let (database, mut revision) = loop {
        match load(&clock, &server, &replica, &state).await {
            Ok(loaded) => break loaded,
            Err(reason) => state.send(Connection::CannotLoad(reason)),
        }
        clock.sleep(RECONNECT_AFTER).await;
    };
    server.database.get_or_init(|| database.clone());
    state.send(Connection::Live);

    loop {
        let mut events = server.events(revision).enumerate();
        while let Some((number, changes)) = events.next().await {
            if changes.database != database || changes.revision < revision {
                return state.send(Connection::Replaced);
            }
            revision = changes.revision;
            replica.changed(changes);
            if number == 0 {
                replica.reconnected();
                state.send(Connection::Live);
            }
        }
        state.send(Connection::Offline);
        clock.sleep(RECONNECT_AFTER).await;
    }
}

/// Gives the database and the revision of the first page. Events from there on cover what changes during the rest.
async fn load(
    clock: &Clock,
    server: &Server,
    replica: &Replica,
    state: &CellSink<Connection>,
) -> Result<(String, Revision), String> {
    let (mut rows, mut first, mut after) = (Vec::new(), None, 0);
    loop {
        let page = match select(pin!(server.page(after)), pin!(clock.sleep(TIMEOUT))).await {
            Either::Left((page, _)) => page.map_err(|failure| failure.to_string())?,
            Either::Right(_) => return Err("the server takes too long".into()),
        };
        let first = first.get_or_insert((page.database, page.revision));
        rows.extend(page.issues.into_iter().map(|issue| (Key::Listed(issue.id), Arc::new(Row::from(issue)))));
        state.send(Connection::Loading { done: rows.len(), total: page.total });
        let Some(next) = page.next else {
            replica.load(rows);
            return Ok(first.clone());
        };
        after = next;
    }
}
