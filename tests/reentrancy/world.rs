//! All that a run has made, where any code on its thread can get at it.

use std::{
    any::Any,
    cell::{Cell as Flag, RefCell},
    collections::BTreeSet,
    mem::ManuallyDrop,
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
};

use seltzer::{
    Cache, Cell, CellLoop, CellSink, Draft, EventLoop, Graph, History, Pipeline, Router, Scope, Stream, StreamLoop,
    StreamSink, Table, TableSink,
};

use crate::{
    actions::Offline,
    token::{Token, opportunity},
};

/// Where a call is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Outside,
    Body,
    Function,
    Listener,
    Read,
    Posted,
    Operation,
    Clone,
    Drop,
    Eq,
    Hash,
    Payload,
    OnPanic,
}

impl Place {
    pub const ALL: [Place; 13] = {
        use Place::*;
        [Outside, Body, Function, Listener, Read, Posted, Operation, Clone, Drop, Eq, Hash, Payload, OnPanic]
    };
}

/// The handles of one graph.
#[derive(Default)]
pub struct Pools {
    pub streams: Vec<Stream<Token>>,
    pub cells: Vec<Cell<Token>>,
    pub stream_sinks: Vec<StreamSink<Token>>,
    pub cell_sinks: Vec<CellSink<Token>>,
    pub stream_loops: Vec<StreamLoop<Token>>,
    pub cell_loops: Vec<CellLoop<Token>>,
    pub routers: Vec<Router<Token, Token>>,
    pub tables: Vec<Table<Token, Token>>,
    pub table_sinks: Vec<TableSink<Token, Token>>,
    pub drafts: Vec<Draft<Token>>,
    pub histories: Vec<History>,
    pub scopes: Vec<Scope>,
    pub pipelines: Vec<Rc<Pipeline<Token, Token, Token>>>,
    pub outboxes: Vec<Offline>,
    pub caches: Vec<Cache<Token, Token, Token>>,
    /// What is only kept for a while, such as listeners.
    pub others: Vec<Box<dyn Any>>,
}

pub struct World {
    random: u64,
    /// A third of the runs have none, which leaves more of their calls to the rest.
    pub has_tables: bool,
    /// How many more things user code may do in this step, which is what ends every feedback.
    pub fuel: usize,
    pub main: EventLoop,
    pub graphs: [Graph; 2],
    /// The graph of the action that is under way.
    pub current: usize,
    pub pools: [Pools; 2],
    pub tokens_made: u64,
    pub live_tokens: BTreeSet<u64>,
    /// Those that have been hashed.
    pub keys: BTreeSet<u64>,
    pub reached: BTreeSet<(Place, &'static str)>,
}

thread_local! {
    /// A failed run leaks it, since dropping its values needs it.
    static WORLD: RefCell<ManuallyDrop<Option<World>>> = const { RefCell::new(ManuallyDrop::new(None)) };
    static HAS_FAILED: Flag<bool> = const { Flag::new(false) };
}

impl World {
    pub fn begin(seed: u64, main: &EventLoop) -> [Graph; 2] {
        let builder = || Graph::builder().executor(main.executor()).clock(main.clock());
        let graphs = [(); 2].map(|()| {
            builder().on_panic(|_| opportunity(Place::OnPanic)).on_unhandled(|_| opportunity(Place::OnPanic)).build()
        });
        let (pools, live_tokens, keys, reached) = Default::default();
        let (main, kept) = (main.clone(), graphs.clone());
        let world = World {
            random: seed,
            has_tables: !seed.is_multiple_of(3),
            fuel: 0,
            main,
            graphs: kept,
            current: 0,
            pools,
            tokens_made: 0,
            live_tokens,
            keys,
            reached,
        };
        WORLD.set(ManuallyDrop::new(Some(world)));
        graphs
    }

    pub fn end() -> World {
        WORLD.with_borrow_mut(|world| world.take()).expect("a run is under way")
    }

    /// A linear congruential generator, of whose state only the high bits are any good.
    pub fn below(&mut self, bound: usize) -> usize {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) as usize % bound
    }
}

/// `access` must not call the library, or drop anything of it.
pub fn world<R>(access: impl FnOnce(&mut World) -> R) -> R {
    WORLD.with_borrow_mut(|world| access(world.as_mut().expect("a run is under way")))
}

pub fn below(bound: usize) -> usize {
    world(|world| world.below(bound))
}

/// True once in `times`.
pub fn chance(times: usize) -> bool {
    below(times) == 0
}

pub fn spend_fuel() -> bool {
    world(|world| world.fuel.checked_sub(1).map(|left| world.fuel = left).is_some())
}

pub fn note_failure() {
    HAS_FAILED.set(true);
}

pub fn has_failed() -> bool {
    HAS_FAILED.get()
}

/// Runs `work`, and forgets its panic.
pub fn attempt(work: impl FnOnce()) {
    let mut outcome = catch_unwind(AssertUnwindSafe(work));
    while let Err(payload) = outcome {
        outcome = catch_unwind(AssertUnwindSafe(|| drop(payload)));
    }
}

/// Drops every handle in the pools, one at a time.
pub fn drop_everything() {
    fn drop_each<T>(pool: Vec<T>) {
        pool.into_iter().for_each(|handle| attempt(|| drop(handle)));
    }
    for pools in world(|world| std::mem::take(&mut world.pools)) {
        drop_each(pools.streams);
        drop_each(pools.others);
        drop_each(pools.cells);
        drop_each(pools.stream_sinks);
        drop_each(pools.cell_sinks);
        drop_each(pools.stream_loops);
        drop_each(pools.cell_loops);
        drop_each(pools.routers);
        drop_each(pools.tables);
        drop_each(pools.table_sinks);
        drop_each(pools.drafts);
        drop_each(pools.histories);
        drop_each(pools.pipelines);
        drop_each(pools.caches);
        drop_each(pools.outboxes);
        drop_each(pools.scopes);
    }
}

/// One of the two graphs, with its pools.
#[derive(Clone, Copy)]
pub struct Side(pub usize);

type Pool<T> = fn(&mut Pools) -> &mut Vec<T>;

impl Side {
    pub fn graph(self) -> Graph {
        world(|world| world.graphs[self.0].clone())
    }

    /// It leans towards the newest, so that graphs grow deep.
    fn with_one<T, R>(self, pool: Pool<T>, access: impl FnOnce(&mut Vec<T>, usize) -> R) -> Option<R> {
        world(|world| {
            let count = pool(&mut world.pools[self.0]).len();
            let index = (count > 0).then(|| world.below(count).max(world.below(count)))?;
            Some(access(pool(&mut world.pools[self.0]), index))
        })
    }

    pub fn pick<T: Clone>(self, pool: Pool<T>) -> Option<T> {
        self.with_one(pool, |pool, index| pool[index].clone())
    }

    pub fn take<T>(self, pool: Pool<T>) -> Option<T> {
        self.with_one(pool, Vec::remove)
    }

    pub fn keep<T>(self, pool: Pool<T>, handle: T) {
        world(|world| pool(&mut world.pools[self.0]).push(handle));
    }
}
