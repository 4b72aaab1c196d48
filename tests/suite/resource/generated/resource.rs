//! A resource against a model.

use fastrand::Rng;
use seltzer::EventLoop;

use super::{Reached, for_each_seed, note, random_reply, rolled_back, strict_graph};
use crate::{
    resource::server::{Server, describe, is_for, refuse_poison, show},
    support::ms,
};

const UNWANTED: u8 = 0;

#[derive(Default)]
struct Model {
    keeps_previous: bool,
    now: u64,
    key: u8,
    value: Option<String>,
    error: Option<&'static str>,
    /// The key that the value was fetched for.
    value_key: u8,
    is_paused: bool,
    last_end: u64,
    /// When the fetch begins, while it is loading.
    begins: Option<u64>,
    has_begun: bool,
}

impl Model {
    fn is_previous(&self) -> bool {
        self.value.is_some() && self.value_key != self.key
    }

    fn ask(&mut self, wait: u64) {
        (self.error, self.has_begun) = (None, false);
        self.begins = (self.key != UNWANTED).then_some(self.now + wait);
    }

    fn select(&mut self, key: u8, wait: u64) {
        if key != self.key {
            self.key = key;
            self.value = self.value.take().filter(|_| self.keeps_previous && key != UNWANTED);
            self.ask(wait);
        }
    }

    fn end(&mut self, end: Result<String, &'static str>) {
        let own = self.value.take().filter(|_| self.value_key == self.key);
        (self.value, self.error) = (end.clone().ok().or(own), end.err());
        (self.begins, self.value_key, self.last_end) = (None, self.key, self.now);
    }

    fn open(&self) -> Vec<u8> {
        self.begins
            .filter(|at| *at <= self.now && (self.has_begun || !self.is_paused))
            .map(|_| self.key)
            .into_iter()
            .collect()
    }

    fn take_begun(&mut self) -> Vec<u8> {
        let begun = if self.has_begun { Vec::new() } else { self.open() };
        self.has_begun |= !begun.is_empty();
        begun
    }
}

fn history(seed: u64, reached: &mut Reached) {
    let (mut rng, main, server) = (Rng::with_seed(seed), EventLoop::with_virtual_time(), Server::default());
    let (graph, reports) = strict_graph(&main);
    let (mut model, quiet) =
        (Model { keeps_previous: rng.bool(), key: rng.u8(..4), ..Model::default() }, rng.u64(..2) * 30);
    let (select, key) = graph.cell_sink(model.key);
    let ((pause, paused), (focus, focused)) = (graph.cell_sink(false), graph.stream_sink());
    let mut options = key.resource_with().when(|key| *key != UNWANTED).paused(&paused).refresh_on(&focused);
    let period = rng.bool().then_some(50);
    if let Some(period) = period {
        options = options.refresh_every(ms(period));
    }
    if quiet > 0 {
        options = options.debounce(ms(quiet));
    }
    let resource = if model.keeps_previous { options.keep_previous() } else { options }.run(server.fetcher());
    let state = resource.state();
    let strict = state.map(refuse_poison);
    let listener = key.lift(&state, |key, state| is_for(state, Some(*key))).listen(|fits| assert!(fits));
    model.ask(0);

    for step in 0..60 {
        main.run_until_stalled();
        let shown = describe(model.value.as_deref(), model.error, model.begins.is_some(), model.is_previous());
        note(reached, &shown);
        let expected = (shown, model.open(), model.take_begun(), vec![]);
        let found = (show(&state.sample()), server.open(), server.take_begun(), reports.take());
        assert_eq!(found, expected, "seed {seed}, step {step}");

        let (other, (reply, end)) = (rng.u8(..4), random_reply(&mut rng, step));
        match rng.u8(..13) {
            0 | 1 => {
                select.send(other);
                model.select(other, quiet);
            }
            2 => {
                resource.reload();
                model.ask(0);
            }
            3 => rolled_back(&graph, || if rng.bool() { select.send(other) } else { resource.reload() }),
            4 | 5 => {
                let time = rng.u64(..40);
                main.advance(ms(time));
                model.now += time;
                if model.begins.is_none() && period.is_some_and(|period| model.now >= model.last_end + period) {
                    model.ask(0);
                }
            }
            7 => {
                model.is_paused = rng.u8(..3) == 0;
                pause.send(model.is_paused);
            }
            8 => {
                focus.send(());
                if model.begins.is_none() {
                    model.ask(0);
                }
            }
            // The key changes while the answer is on its way.
            6 if other != model.key => {
                server.reply(model.key, reply);
                select.send(other);
                model.select(other, quiet);
            }
            _ if server.reply(model.key, reply) => model.end(end),
            _ => {}
        }
    }
    drop((select, key, resource, state, strict, listener, pause, paused, focus, focused));
    main.run_until_stalled();
    assert_eq!((server.open(), graph.node_count()), (vec![], 0), "seed {seed}");
}

#[test]
fn it_agrees_with_a_model() {
    for_each_seed(history, &[]);
}
