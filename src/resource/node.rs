//! The node of a resource or of pages. Its cell changes in the same transaction as the key. Once that transaction has
//! committed, the node starts or cancels a fetch.

use std::{cell::RefCell, mem, sync::Arc};

use super::{
    driver::{self, Driver, Fetcher, Runner},
    load::Load,
    machine::{Event, FetchResult, FetchState},
};
use crate::{
    Cell, Panic, Value,
    clock::Moment,
    engine::{Action, Core, Cx, Fire, Guarded, Input, Operator, Origin, Role, Staged, WeakNode, When, Wire, Wiring},
    graph::Context,
};

/// The options that only a resource and pages have.
pub(super) struct Rules<K> {
    pub(super) key: Cell<K>,
    pub(super) keeps_previous: bool,
    pub(super) wanted: Box<dyn Fn(&K) -> bool + Send>,
    pub(super) load_until: Option<Cell<usize>>,
}

/// How the results of fetches combine into a value: one fetch for a resource, and many for pages. A plan turns inputs
/// into events for the state machine, and is rolled back together with it.
pub(super) trait Plan<K>: Clone + Default + Send + 'static {
    /// The argument of one fetch, its result, and the value that the cell shows.
    type Query: Value;
    type Answer: Value;
    type Value: Value;

    fn query<E>(&self, key: &Arc<K>, fetch: &FetchState<Self::Value, E>) -> Arc<Self::Query>;
    fn receive<E>(&mut self, answer: Arc<Self::Answer>, fetch: &FetchState<Self::Value, E>) -> Event<Self::Value, E>;
    fn on_load_more(&mut self) {}
    fn on_refresh<E>(&mut self, _fetch: &FetchState<Self::Value, E>) {}

    /// Returns the event that starts the next fetch, if any. It is called when a transaction leaves no fetch under way.
    fn follow_up<E>(
        &mut self,
        _fetch: &FetchState<Self::Value, E>,
        _load_until: usize,
    ) -> Option<Event<Self::Value, E>> {
        None
    }
}

pub(super) enum Command {
    Reload,
    LoadMore,
    Tick,
    Panicked(Panic),
    Close,
}

/// How commands reach the node from outside the graph.
#[derive(Clone)]
pub(super) struct Inbox {
    node: WeakNode,
    commands: Arc<Guarded<RefCell<Vec<Command>>>>,
}

impl Inbox {
    /// Queues a command for the node. Call it in the body of a transaction.
    pub(super) fn put(&self, core: &Core, command: Command) {
        core.edit(&self.node, || self.commands.get(core).borrow_mut().push(command));
    }

    fn tick(&self, core: &Core) {
        core.deliver(1, |failure| {
            self.put(core, failure.map_or(Command::Tick, |it| Command::Panicked(it.first.clone())))
        });
    }
}

pub(super) fn add<K: Value + PartialEq, P: Plan<K>, E: Send + Sync + 'static>(
    origin: Origin,
    rules: Rules<K>,
    fetcher: Fetcher<P::Query, P::Answer, E>,
) -> (Cell<Load<P::Value, E>>, Inbox) {
    let Rules { key, keeps_previous, wanted, load_until } = rules;
    let Fetcher { graph, timing, runner, sources } = fetcher;
    let state =
        NodeState { key: None, fetch: FetchState::new(timing), plan: P::default(), previous: None, query: None };
    let make = |node| {
        let inbox = Inbox { node, commands: Arc::new(Guarded::new(&graph.0, RefCell::default())) };
        let node = Node {
            keeps_previous,
            wanted,
            inbox: inbox.clone(),
            runner,
            driver: Driver::new(),
            state,
            next: Staged::default(),
            must_keep_error: false,
            is_closed: false,
        };
        (node, inbox)
    };
    let load_until = load_until.as_ref().map_or(Wire::open(Wiring::Read), |rows| rows.0.trigger());
    let (role, wires) = (Role::CELL | Role::RUNS_WHEN_BUILT, (key.0.trigger(), load_until, sources.wires()));
    let (cell, inbox) = graph.0.transaction(|core| core.add_stateful(origin, role, wires, make));
    (Cell(cell), inbox)
}

struct Node<K, P: Plan<K>, E> {
    keeps_previous: bool,
    wanted: Box<dyn Fn(&K) -> bool + Send>,
    inbox: Inbox,
    runner: Runner<P::Query, P::Answer, E>,
    driver: Driver<P::Query, P::Answer, E>,
    state: NodeState<K, P, E>,
    next: Staged<NodeState<K, P, E>>,
    /// Whether the open transaction brings an error that must be kept even if the transaction is rolled back.
    must_keep_error: bool,
    is_closed: bool,
}

type Keyed<K, T, E> = (Arc<K>, Load<T, E>);

struct NodeState<K, P: Plan<K>, E> {
    /// `None` until the node first runs.
    key: Option<Arc<K>>,
    fetch: FetchState<P::Value, E>,
    plan: P,
    /// An earlier key and its value, which is shown while the current key waits for its first value.
    previous: Option<Keyed<K, P::Value, E>>,
    /// The argument of the latest fetch.
    query: Option<Arc<P::Query>>,
}

impl<K: Value + PartialEq, P: Plan<K>, E> NodeState<K, P, E> {
    fn apply(&mut self, event: Event<P::Value, E>, now: Moment) {
        self.fetch = self.fetch.next(event, now);
    }

    fn change_key(&mut self, key: &K, is_wanted: bool, keeps_previous: bool, now: Moment) {
        let (old_key, old_load) = (self.key.replace(Arc::new(key.clone())), self.fetch.load());
        let is_debounced = old_key.is_some();
        if keeps_previous && old_load.value.is_some() {
            self.previous = old_key.zip(Some(old_load));
        }
        self.plan = P::default();
        for event in [Event::Wanted(is_wanted), Event::Reset, Event::Restarted { is_debounced }] {
            self.apply(event, now);
        }
        // The earlier key has come back before any other key had a value, so the shown value is no longer a previous
        // one.
        if let Some((_, Load { value: Some(value), fetched_at, .. })) =
            self.previous.take_if(|(earlier, _)| is_wanted && **earlier == *key)
        {
            self.apply(Event::Seeded { value, age: now.instant - fetched_at.unwrap_or(now.instant) }, now);
        }
    }

    fn end(&mut self, end: FetchResult<P::Answer, E>, now: Moment) {
        let event = match end {
            Ok(answer) => self.plan.receive(answer, &self.fetch),
            Err(error) => {
                self.plan = P::default();
                Event::Ended(Err(error))
            }
        };
        self.apply(event, now);
    }

    fn handle(&mut self, command: Command, now: Moment) {
        let event = match command {
            Command::Reload => Event::Restarted { is_debounced: false },
            Command::LoadMore => return self.plan.on_load_more(),
            Command::Tick => Event::Tick,
            Command::Panicked(panic) => Event::Panicked { panic, fetches_again: false },
            Command::Close => Event::Wanted(false),
        };
        self.apply(event, now);
    }

    fn load(&mut self) -> Load<P::Value, E> {
        let own = self.fetch.load();
        self.previous.take_if(|_| !own.is_loading || own.value.is_some());
        match &self.previous {
            Some((_, earlier)) => own.or_previous(earlier),
            None => own,
        }
    }
}

impl<K: Value + PartialEq, P: Plan<K>, E: Send + Sync + 'static> Operator for Node<K, P, E> {
    type Inputs = (Input<K>, Input<usize>, driver::Inputs<P::Query, P::Answer, E>);
    type Output = Load<P::Value, E>;
    const KIND: &'static str = "resource";

    fn first(&mut self, (key, ..): &Self::Inputs) -> Option<Self::Output> {
        key.value(When::Before).map(|key| if (self.wanted)(key) { Load::loading() } else { Load::default() })
    }

    fn run<'a>(&mut self, inputs: &'a Self::Inputs, cx: Cx<'a, Self::Output>) -> Fire<'a, Self::Output> {
        let (core, (key, load_until, (endings, refreshes))) = (cx.core(), inputs);
        let Some((newest, shown)) = key.value(When::After).zip(cx.current()) else { return Fire::Nothing };
        let (now, commands) = (Context::of(core.engine()).clock.moment(), self.inbox.commands.get(core).take());
        self.is_closed |= commands.iter().any(|command| matches!(command, Command::Close));
        self.must_keep_error = endings.fired().is_some_and(driver::is_last_fallback)
            || commands.iter().any(|command| matches!(command, Command::Panicked(_)));
        cx.watch_transaction();

        let NodeState { key: old_key, fetch, plan, previous, query } = &self.state;
        let (plan, previous, query) = (plan.clone(), previous.clone(), query.clone());
        let mut next = NodeState { key: old_key.clone(), fetch: fetch.clone(), plan, previous, query };
        if let Some(end) = endings.fired().and_then(|ending| self.driver.end(ending)) {
            next.end(end, now);
        }
        if old_key.as_deref().is_none_or(|old| key.fired().is_some_and(|new| new != old)) {
            next.change_key(newest, !self.is_closed && (self.wanted)(newest), self.keeps_previous, now);
        }
        commands.into_iter().for_each(|command| next.handle(command, now));
        if refreshes.iter().any(|refresh| refresh.fired().is_some()) {
            next.plan.on_refresh(&next.fetch);
            next.apply(Event::Asked, now);
        }
        if !next.fetch.is_loading()
            && let Some(event) = next.plan.follow_up(&next.fetch, *load_until.value(When::After).unwrap_or(&0))
        {
            next.apply(event, now);
        }
        if next.fetch.serial() != fetch.serial() {
            next.query = next.key.as_ref().map(|key| next.plan.query(key, &next.fetch));
        }
        let load = next.load();
        self.next.stage(next, &cx);
        Fire::value(Some(load).filter(|load| !load.is_same(shown)))
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        self.inbox.commands.get(core).take();
        let must_keep_error = mem::take(&mut self.must_keep_error);
        let Some(next) = self.next.finish(committed || must_keep_error) else { return };
        core.discard(mem::replace(&mut self.state, next));
        let NodeState { fetch, query: Some(query), .. } = &self.state else { return };
        let (inbox, now) = (self.inbox.clone(), Context::of(core.engine()).clock.moment());
        self.driver.follow(&self.runner, fetch, query, 0);
        self.driver.set_timer(&self.runner, fetch.deadline(now), move |core| inbox.tick(core));
    }

    fn before_close(&self) -> Option<Action> {
        let inbox = self.inbox.clone();
        Some(Box::new(move |core| core.transaction(|| inbox.put(core, Command::Close))))
    }
}
