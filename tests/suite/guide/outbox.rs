//! The recipes of "Offline edits", against a server that is slow, fails and restarts.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use seltzer::{
    Graph,
    outbox::{Change, Failure, Memory, News, Outbox, Replica},
    table::Edit,
};

use crate::support::virtual_time;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
struct Rename {
    based_on: u64,
    title: String,
}

impl Change for Rename {
    type Key = u32;
    type Answer = u64;

    fn keys(&self) -> Vec<u32> {
        vec![7]
    }

    fn rebase(&self, _: &Rename, version: &u64) -> Option<Rename> {
        Some(Rename { based_on: *version, ..self.clone() })
    }
}

/// It has one row, whose version is the number of titles that it has had.
#[derive(Default)]
struct Server {
    titles: Vec<String>,
    answers: HashMap<String, u64>,
    is_down: bool,
    /// How long a response takes after the request has been applied.
    delay: Duration,
}

impl Server {
    fn put(&mut self, rename: Rename, key: &str) -> Result<u64, Failure> {
        if self.is_down {
            return Err(Failure::retry("connection refused"));
        }
        if !self.answers.contains_key(key) {
            if rename.based_on != self.titles.len() as u64 {
                return Err(Failure::refused("conflict"));
            }
            self.titles.push(rename.title);
            self.answers.insert(key.into(), self.titles.len() as u64);
        }
        Ok(self.answers[key])
    }
}

fn start(graph: &Graph, disk: &Memory, server: &Arc<Mutex<Server>>) -> (Outbox<Rename>, Replica<u32, String>) {
    let (mut outbox, server, clock) = (graph.outbox(disk.clone()).unwrap(), server.clone(), graph.clock());
    let titles = outbox
        .replica(|rename: &Rename| Edit::new().insert(7, rename.title.clone()))
        .answered(|rename, version| News::new().row(7, *version, rename.title.clone()))
        .stored("titles")
        .build();
    let outbox = outbox.run(move |rename, delivery| {
        let mut server = server.lock().unwrap();
        let (answer, response) = (server.put(rename, delivery.idempotency_key()), clock.sleep(server.delay));
        async move {
            response.await;
            answer
        }
    });
    (outbox, titles)
}

#[test]
fn two_renames_are_applied_once_and_in_order_whatever_happens_to_the_server_and_the_client() {
    let slower_than_the_timeout = Server { delay: MINUTE, ..Server::default() };
    for server in [slower_than_the_timeout, Server { is_down: true, ..Server::default() }] {
        let ((main, graph), disk, server) = (virtual_time(), Memory::new(), Arc::new(Mutex::new(server)));
        let (outbox, titles) = start(&graph, &disk, &server);
        for title in ["first", "second"] {
            outbox.push(Rename { based_on: 0, title: title.into() }).unwrap();
        }
        main.advance(5 * MINUTE);
        assert_eq!((outbox.status().sample().pending, titles.rows().sample()), (2, vec![(7, "second".into())]));

        // Both restart. The server keeps only what is in its database.
        assert!(main.block_on(outbox.close(Duration::ZERO)).unwrap().is_empty());
        let Server { titles, answers, .. } = std::mem::take(&mut *server.lock().unwrap());
        let server = Arc::new(Mutex::new(Server { titles, answers, is_down: true, ..Server::default() }));
        let (outbox, titles) = start(&graph, &disk, &server);
        main.advance(MINUTE);
        assert_eq!(titles.rows().sample(), [(7, "second".into())]);

        server.lock().unwrap().is_down = false;
        main.advance(2 * MINUTE);
        assert_eq!(server.lock().unwrap().titles, ["first", "second"]);
        assert_eq!((outbox.status().sample().pending, titles.confirmed().sample()), (0, vec![(7, "second".into())]));
        main.block_on(outbox.close(MINUTE)).unwrap();
    }
}
