//! The search box of the first page and the `fetch` recipe of the browser's page, against an unreliable server.

use std::{
    io,
    sync::{Arc, Mutex},
};

use seltzer::{Cell, CellSink, Clock, EventLoop, Load};

use crate::support::{ms, virtual_time};

/// Takes a second for each letter of the query, and fails if it is down when the answer is due.
#[derive(Clone)]
struct Server {
    clock: Clock,
    is_up: Arc<Mutex<bool>>,
}

impl Server {
    fn new(main: &EventLoop) -> Self {
        Self { clock: main.clock(), is_up: Arc::new(Mutex::new(true)) }
    }

    async fn search(self, query: String) -> io::Result<String> {
        self.clock.sleep(ms(1000 * query.len() as u64)).await;
        if *self.is_up.lock().unwrap() { Ok(format!("hits for {query}")) } else { Err(io::Error::other("down")) }
    }

    /// Checks what `hits` shows while this server is slow, then down, and then up again.
    fn check(&self, main: &EventLoop, set_query: &CellSink<String>, hits: &Cell<Load<String, io::Error>>) {
        let shown = hits.map(|hits| match (hits.value(), hits.error()) {
            (Some(hits), _) => hits.clone(),
            (_, Some(error)) => format!("failed: {error}"),
            _ if hits.is_loading() => "searching".into(),
            _ => "type to search".into(),
        });
        let search_for = |query: &str, wait| {
            set_query.send(query.into());
            main.advance(ms(wait));
            shown.sample()
        };

        assert_eq!(search_for("grapefruit", 500), "searching");
        assert_eq!(search_for("fig", 60_000), "hits for fig", "the slower, older search must not win");
        *self.is_up.lock().unwrap() = false;
        assert_eq!(search_for("lime", 5000), "failed: down");
        *self.is_up.lock().unwrap() = true;
        assert_eq!(search_for("lemon", 6000), "hits for lemon");
    }
}

#[test]
fn the_search_box_follows_a_slow_a_failing_and_a_restarted_server() {
    let (main, graph) = virtual_time();
    let (set_query, query) = graph.cell_sink(String::new());
    let server = Server::new(&main);
    let client = server.clone();
    let search = query.resource_with().when(|query| !query.is_empty()).debounce(ms(100));
    let hits = search.run(move |query, _| client.clone().search(query)).state();

    server.check(&main, &set_query, &hits);
    drop((set_query, query, hits));
    main.run_until_stalled();
}

#[test]
fn a_local_fetch_follows_a_slow_a_failing_and_a_restarted_server() {
    let (main, graph) = virtual_time();
    let (set_query, query) = graph.cell_sink(String::new());
    let server = Server::new(&main);
    let client = server.clone();
    let hits = query.resource_with().run_local(&main, move |query, _| client.clone().search(query)).state();

    server.check(&main, &set_query, &hits);
    drop((set_query, query, hits));
    main.run_until_stalled();
}
