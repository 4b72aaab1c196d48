//! Many clients, each of which sends its next patch as soon as the last is answered.

use std::{
    sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use tracker_api::Id;

use super::Client;

pub const CLIENTS: usize = 256;

/// Two clients share an issue, so that patches get merged. Each has a field of its own, so that what it last wrote
/// can be checked.
pub fn target(client: usize) -> (Id, &'static str) {
    (client as Id / 2 + 1, ["title", "description"][client % 2])
}

pub struct Load {
    /// How many patches have been acknowledged so far.
    pub acknowledged: AtomicUsize,
    /// Each client writes the numbers from this one up.
    pub first: usize,
    pub patches_each: usize,
    pub target: fn(usize) -> (Id, &'static str),
}

impl Load {
    pub fn new(first: usize, patches_each: usize) -> Self {
        Load { acknowledged: AtomicUsize::new(0), first, patches_each, target }
    }

    /// Gives, for each client, how long each of its acknowledged patches took. A client stops at its first failure.
    pub fn run(&self, address: &str, meanwhile: impl FnOnce()) -> Vec<Vec<Duration>> {
        let connected = &Barrier::new(CLIENTS + 1);
        thread::scope(|scope| {
            let clients = Vec::from_iter((0..CLIENTS).map(|n| scope.spawn(move || self.client(address, n, connected))));
            connected.wait();
            meanwhile();
            clients.into_iter().map(|client| client.join().unwrap()).collect()
        })
    }

    fn client(&self, address: &str, client: usize, connected: &Barrier) -> Vec<Duration> {
        let (http, (id, field)) = (Client::new(address), (self.target)(client));
        let path = format!("/api/issues/{id}");
        let _ = http.try_send("GET", "/api/stats", &[], "");
        connected.wait();
        let patch = |number| {
            let start = Instant::now();
            let answer = http.try_send("PATCH", &path, &[], &format!(r#"{{"{field}": "{number}"}}"#));
            answer.ok().filter(|answer| answer.status == 200)?;
            self.acknowledged.fetch_add(1, Relaxed);
            Some(start.elapsed())
        };
        (self.first..self.first + self.patches_each).map_while(patch).collect()
    }
}
