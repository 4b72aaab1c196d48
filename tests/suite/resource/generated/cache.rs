//! A cache against its model.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use fastrand::Rng;
use seltzer::{Cache, Cell, CellSink, Deferred, Error, EventLoop, Graph, Listener, Promise};

use super::{
    Reached,
    cache_model::{Model, patch, update},
    for_each_seed, note, random_reply, rolled_back, strict_graph,
};
use crate::{
    resource::server::{Server, State, Text, is_for, refuse_poison, show},
    support::{Log, ms},
};

const KEYS: u8 = 3;

/// Each reader's key and state.
type Views = Arc<Mutex<Vec<Cell<(Option<u8>, State)>>>>;

/// What ends a write, and the cache's answer to it.
type Write = (Promise<(), ()>, Deferred<(), ()>);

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
        self.model.call(number, key);
    }

    fn end_write(&mut self, number: usize, how: u8) {
        let (promise, answer) = self.writes.remove(&number).unwrap();
        match how {
            0 => promise.reject(()),
            1 => drop(promise),
            2 => answer.cancel(),
            _ => promise.resolve(()),
        }
        self.model.end_write(number, (how != 1 && how != 2).then_some(how != 0));
    }

    fn act(&mut self, rng: &mut Rng, step: usize) {
        let (key, maybe_key) = (rng.u8(..KEYS), Some(rng.u8(..=KEYS)).filter(|key| *key < KEYS));
        let (reader, write) = (rng.choice(0..self.readers.len()), rng.choice(self.writes.keys()).copied());
        let Self { cache, model, .. } = self;
        match (rng.u8(..24), reader, write) {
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
            (9, ..) => {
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
                if let Some((number, _)) = model.calls.pop_first() {
                    self.calls.remove(&number).unwrap().cancel();
                }
            }
            (13 | 14, ..) => {
                let (promise, write) = Promise::new(&self.main.executor());
                self.writes.insert(step, (promise, cache.optimistic(key, move |(_, text)| patch(text, step), write)));
                model.begin_write(step, key);
            }
            (15..=17, _, Some(number)) => self.end_write(number, rng.u8(..6)),
            (18, ..) => {
                let time = rng.u64(..60);
                self.main.advance(ms(time));
                model.now += time;
            }
            (19, ..) => rolled_back(&self.graph, || {
                reader.inspect(|index| self.readers[*index].0.send(maybe_key));
                drop(cache.get(rng.u8(..KEYS)));
                if rng.bool() { cache.set(key, (key, "undone".into())) } else { cache.reset_where(|_| true) }
            }),
            _ => match random_reply(rng, step) {
                (reply, _) if !self.server.reply(key, reply.clone()) => {}
                (_, Ok(value)) => model.set(key, value),
                (_, Err(error)) => model.fail(key, error),
            },
        }
    }

    fn compare(&mut self, place: &str, reached: &mut Reached) {
        self.main.run_until_stalled();
        let (begun, model) = (self.model.settle(), &mut self.model);
        assert_eq!((self.server.take_begun(), self.server.open()), (begun, model.open()), "fetches, {place}");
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
    let model = Model { stale_after: rng.u64(..3) * 25, evict_after: 1 + rng.u64(..3) * 40, ..Model::default() };
    let cache =
        graph.cache().stale_after(ms(model.stale_after)).evict_after(ms(model.evict_after)).run(server.fetcher());
    let strict = cache.entries().map(|_, state| refuse_poison(state));
    let ((views, readers, calls, writes), answers) = (Default::default(), Log::new());
    let mut world = World { main, graph, server, cache, model, views, readers, calls, answers, writes };
    for step in 0..100 {
        world.act(&mut rng, step);
        world.compare(&format!("seed {seed}, step {step}"), reached);
        assert_eq!(reports.take(), [""; 0], "seed {seed}, step {step}");
    }
    let World { main, graph, server, cache, views, readers, calls, writes, .. } = world;
    calls.into_values().for_each(Deferred::cancel);
    drop((strict, cache, readers, writes, views));
    main.run_until_stalled();
    assert_eq!((server.open(), graph.node_count()), (vec![], 0), "seed {seed}");
}

#[test]
fn it_agrees_with_a_model() {
    for_each_seed(history);
}
