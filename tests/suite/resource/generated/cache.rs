//! A cache against its model.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use fastrand::Rng;
use seltzer::{
    Cache, Cell, CellSink, Deferred, Error, EventLoop, Graph, Listener, Pipeline, Promise, StreamSink,
    strategy::SwitchLatest,
};

use super::{
    Reached,
    cache_model::{Model, patch, update},
    for_each_seed, note, random_reply, rolled_back, seconds, strict_graph,
};
use crate::{
    resource::server::{Reply, Server, State, Text, is_for, refuse_poison, show},
    support::Log,
};

const KEYS: u8 = 3;

/// Each reader's key and state.
type Views = Arc<Mutex<Vec<Cell<(Option<u8>, State)>>>>;

/// A write's key, what ends it, and the cache's answer to it.
type Write = (u8, Promise<(), ()>, Deferred<(), ()>);

struct World {
    main: EventLoop,
    graph: Graph,
    server: Server,
    cache: Cache<u8, Text, u8>,
    model: Model,
    views: Views,
    readers: Vec<(CellSink<Option<u8>>, Listener)>,
    calls: BTreeMap<usize, Deferred<()>>,
    answers: Log<(usize, Result<String, &'static str>)>,
    writes: BTreeMap<usize, Write>,
    /// A pipeline in which each write replaces the last, whatever its key, and the server that ends those.
    piped: (Pipeline<u8, Text, u8>, Server),
    pause: CellSink<bool>,
    focus: StreamSink<()>,
}

/// Checks, in an instant in which one reader steps, that each shows its own key and agrees with the others.
fn check_views(views: &Views) {
    let views: Vec<_> = views.lock().unwrap().iter().map(Cell::sample).collect();
    for (key, state) in &views {
        assert!(is_for(state, *key), "{state:?} is shown for {key:?}");
        let own = |state: &State| if state.is_previous() { "loading".into() } else { show(state) };
        assert!(views.iter().all(|(other, shown)| other != key || own(shown) == own(state)), "{views:?} differ");
    }
}

impl World {
    fn add_reader(&mut self, key: Option<u8>, keeps_previous: bool) {
        let ((select, selected), views) = (self.graph.cell_sink(key), self.views.clone());
        let listener = self.graph.transaction(|| {
            let follow = if keeps_previous { Cache::follow_keeping_previous } else { Cache::follow };
            let view = selected.lift(&follow(&self.cache, &selected), |key, state| (*key, state.clone()));
            views.lock().unwrap().push(view.clone());
            view.listen(move |_| check_views(&views))
        });
        self.readers.push((select, listener));
        self.model.add_reader(key, keeps_previous);
    }

    fn call(&mut self, number: usize, key: u8) {
        let answers = self.answers.clone();
        let call = self.cache.fetch(key).then(move |end| {
            match end {
                Ok((_, text)) => answers.push((number, Ok(text))),
                Err(Error::Failed(_)) => answers.push((number, Err("failed"))),
                Err(Error::Panicked(_)) => answers.push((number, Err("panicked"))),
                Err(_) => {}
            }
            Ok(())
        });
        self.calls.insert(number, call);
        self.model.call(number, key, false);
    }

    fn end_write(&mut self, number: usize, how: u8) {
        let (key, promise, answer) = self.writes.remove(&number).unwrap();
        match how {
            0 => promise.reject(()),
            1 => drop(promise),
            2 => answer.cancel(),
            _ => promise.resolve(()),
        }
        self.model.end_write(number, key, how > 2);
    }

    /// Returns how many seconds are to pass.
    fn act(&mut self, rng: &mut Rng, step: usize) -> u64 {
        let (key, maybe_key) = (rng.u8(..KEYS), Some(rng.u8(..=KEYS)).filter(|key| *key < KEYS));
        let (reader, write) = (rng.choice(0..self.readers.len()), rng.choice(self.writes.keys()).copied());
        let Self { cache, model, .. } = self;
        match (rng.u8(..38), reader, write) {
            (0 | 1, ..) => self.add_reader(maybe_key, rng.bool()),
            (2..=4, Some(index), _) => {
                self.readers[index].0.send(maybe_key);
                model.move_reader(index, maybe_key);
            }
            (5 | 6, Some(index), _) => {
                let view = self.views.lock().unwrap().remove(index);
                drop((view, self.readers.remove(index), model.readers.remove(index)));
            }
            (7, ..) => {
                cache.set(key, (key, format!("v{step}")));
                model.set(key, format!("v{step}"));
            }
            (8, ..) => {
                cache.update(key, |(_, text)| update(text));
                model.update(key);
            }
            (9 | 20..=22, ..) => {
                if rng.bool() {
                    cache.invalidate(key)
                } else {
                    cache.invalidate_where(move |other| *other == key)
                };
                model.invalidate(key);
            }
            (10, ..) => {
                cache.reset_where(move |other| *other == key);
                model.reset(key);
            }
            (11, ..) => self.call(step, key),
            (12, ..) => {
                if let Some(number) = model.calls.iter().find(|(_, call)| !call.is_dropped).map(|(number, _)| *number) {
                    model.calls.remove(&number);
                    self.calls.remove(&number).unwrap().cancel();
                }
            }
            (13, ..) => {
                let (promise, write) = Promise::new(&self.main.executor());
                let answer = cache.optimistic(key, move |(_, text)| patch(text, step), || write);
                self.writes.insert(step, (key, promise, answer));
                model.begin_write(step, key, false);
            }
            (14, ..) => {
                drop(cache.optimistic(key, move |(_, text)| patch(text, step), || self.piped.0.execute(key)));
                model.begin_write(step, key, true);
            }
            (23 | 24, ..) => {
                if let Some((number, key, _)) = model.piped.take_if(|(.., has_begun)| *has_begun) {
                    let succeeds = rng.bool();
                    assert!(self.piped.1.reply(key, if succeeds { Reply::Value(String::new()) } else { Reply::Error }));
                    model.end_write(number, key, succeeds);
                }
            }
            (25, ..) => {
                let age = rng.u64(..6);
                cache.seed(key, (key, format!("v{step}")), seconds(age));
                model.seed(key, format!("v{step}"), age);
            }
            (26, ..) => {
                drop(cache.fetch(key));
                model.call(step, key, true);
            }
            (27, ..) => {
                model.is_paused = rng.u8(..3) == 0;
                self.pause.send(model.is_paused);
            }
            (28, ..) => {
                self.focus.send(());
                model.refresh();
            }
            (15..=17, _, Some(number)) => self.end_write(number, rng.u8(..6)),
            (18 | 29 | 30, ..) => return if rng.u8(..10) == 0 { 31 } else { rng.u64(1..4) },
            (19, ..) => rolled_back(&self.graph, || {
                reader.inspect(|index| self.readers[*index].0.send(maybe_key));
                drop(cache.get(rng.u8(..KEYS)));
                if rng.bool() { cache.set(key, (key, "undone".into())) } else { cache.reset_where(|_| true) }
            }),
            _ => match random_reply(rng, step) {
                (reply, _) if !self.server.reply(key, reply.clone()) => {}
                (_, end) => model.end_fetch(key, end),
            },
        }
        0
    }

    fn compare(&mut self, place: &str, reached: &mut Reached) {
        self.main.run_until_stalled();
        let (begun, model) = (self.model.settle(), &mut self.model);
        let mut found = self.server.take_begun();
        found.sort();
        assert_eq!((found, self.server.open()), (begun, model.open()), "fetches, {place}");
        let answers: BTreeMap<_, _> = self.answers.take().into_iter().collect();
        assert_eq!(answers, std::mem::take(&mut model.answers), "answers, {place}");
        let entries: BTreeMap<_, _> =
            self.cache.entries().sample().iter().map(|(key, row)| (*key, show(row))).collect();
        assert_eq!(entries, model.entries.iter().map(|(key, entry)| (*key, entry.describe())).collect(), "{place}");
        for (view, reader) in self.views.lock().unwrap().iter().zip(&model.readers) {
            assert_eq!(show(&view.sample().1), model.describe(reader), "a reader, {place}");
            note(reached, &model.describe(reader));
        }
    }
}

fn history(seed: u64, reached: &mut Reached) {
    let (mut rng, main, server) = (Rng::with_seed(seed), EventLoop::with_virtual_time(), Server::default());
    let (graph, reports) = strict_graph(&main);
    let mut model = Model::default();
    (model.stale_after, model.evict_after) = (rng.u64(..3) * 3, 1 + rng.u64(..3) * 5);
    (model.refresh_every, model.max_unread) = ((rng.u8(..3) == 0).then_some(4), rng.usize(..5));
    let ((pause, paused), (focus, focused)) = (graph.cell_sink(false), graph.stream_sink());
    let mut options = graph.cache().stale_after(seconds(model.stale_after)).evict_after(seconds(model.evict_after));
    if let Some(period) = model.refresh_every {
        options = options.refresh_every(seconds(period));
    }
    let cache = options.max_unread(model.max_unread).paused(&paused).refresh_on(&focused).run(server.fetcher());
    let strict = cache.entries().map(|_, state| refuse_poison(state));
    let saves = Server::default();
    let piped = (graph.pipeline(SwitchLatest::new()).paused(&paused).run(saves.fetcher()), saves);
    let ((views, readers, calls, writes), answers) = (Default::default(), Log::new());
    let mut world =
        World { main, graph, server, cache, model, views, readers, calls, answers, writes, piped, pause, focus };
    for step in 0..100 {
        let (wait, place) = (world.act(&mut rng, step), format!("seed {seed}, step {step}"));
        world.compare(&place, reached);
        for _ in 0..wait {
            world.main.advance(seconds(1));
            world.model.now += 1;
            world.compare(&place, reached);
        }
        assert_eq!(reports.take(), [""; 0], "{place}");
    }
    let World { main, graph, server, cache, views, readers, calls, writes, model, piped, pause, focus, .. } = world;
    reached.extend(model.cases);
    calls.into_values().for_each(Deferred::cancel);
    piped.0.dispose();
    drop((strict, cache, readers, writes, views, piped, pause, paused, focus, focused));
    main.run_until_stalled();
    assert_eq!((server.open(), graph.node_count()), (vec![], 0), "seed {seed}");
}

#[test]
fn it_agrees_with_a_model() {
    let cases = [
        "a dropped call was evicted",
        "a first value hid a patch",
        "a reader came just after a fetch",
        "a replacement was replaced",
        "a write replaced another",
        "an overtaken error",
        "an overtaken value",
        "too many unread",
    ];
    for_each_seed(history, &cases);
}
