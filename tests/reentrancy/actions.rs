//! The calls that a run can make.

mod computed;
mod fetched;
mod forms;
mod outbox;
mod tables;
mod widgets;

use std::{any::Any, rc::Rc, time::Duration};

use seltzer::{
    Cell, Scope, Stream,
    fiber::yield_now,
    strategy::{Debounce, FairLimit, KeepLatest, Limit, Parallel, PerGroup, QueuePerGroup, SwitchLatest},
};

use self::computed::compute;
use self::fetched::{make_cache, make_resource, use_cache};
use self::forms::{make_history, use_draft, use_history};
pub use self::outbox::Offline;
use self::outbox::{make_outbox, use_outbox};
use self::tables::{build_for_each_row, derive_table, edit_table, read_table};
use self::widgets::{bind, derive_for_widgets, feed};
use crate::{
    token::{Token, opportunity},
    world::{Place, Side, attempt, below, chance, spend_fuel, world},
};

pub struct Action {
    pub name: &'static str,
    weight: usize,
    /// `None` if a pool had nothing to work on.
    run: fn(Side) -> Option<()>,
}

macro_rules! actions {
    ($($weight:literal $name:ident,)+) => {
        pub const ACTIONS: &[Action] = &[$(Action { name: stringify!($name), weight: $weight, run: $name }),+];
    };
}

actions! {
    3 make_sink,
    5 derive_stream,
    4 derive_cell,
    2 derive_later,
    3 switch,
    4 compute,
    3 make_loop,
    2 close_loop,
    2 route,
    3 listen,
    2 bridge,
    2 derive_for_widgets,
    2 bind,
    3 use_draft,
    2 make_history,
    6 use_history,
    2 feed,
    2 make_pipeline,
    2 use_pipeline,
    4 edit_table,
    2 derive_table,
    2 build_for_each_row,
    2 read_table,
    1 make_resource,
    1 make_cache,
    5 use_cache,
    2 make_outbox,
    8 use_outbox,
    12 send,
    3 transaction,
    2 read,
    2 post,
    2 build_in_scope,
    2 end_scope,
    4 drop_handle,
    2 inspect,
}

/// Makes one random call, usually in the graph of the call that is under way.
pub fn act(place: Place) {
    let mut lot = below(ACTIONS.iter().map(|action| action.weight).sum());
    let is_drawn = |action: &&Action| lot.checked_sub(action.weight).map(|rest| lot = rest).is_none();
    let action = ACTIONS.iter().find(is_drawn).expect("the lot is below the sum");
    let side = world(|world| {
        world.reached.insert((place, action.name));
        world.current ^= usize::from(world.below(8) == 0);
        Side(world.current)
    });
    (action.run)(side);
}

fn act_a_few_times(place: Place) {
    for _ in 0..below(4) {
        if spend_fuel() {
            if chance(4) { attempt(|| act(place)) } else { act(place) }
        }
    }
}

pub fn short_time() -> Duration {
    Duration::from_millis(below(4) as u64)
}

fn token() -> Token {
    Token::new(below(3) as u8)
}

/// Now and then it is of the wrong graph.
fn stream(side: Side) -> Option<Stream<Token>> {
    Side(side.0 ^ usize::from(chance(50))).pick(|pools| &mut pools.streams)
}

fn cell(side: Side) -> Option<Cell<Token>> {
    Side(side.0 ^ usize::from(chance(50))).pick(|pools| &mut pools.cells)
}

fn keep_stream(side: Side, stream: Stream<Token>) -> Option<()> {
    side.keep(|pools| &mut pools.streams, stream);
    Some(())
}

fn keep_cell(side: Side, cell: Cell<Token>) -> Option<()> {
    side.keep(|pools| &mut pools.cells, cell);
    Some(())
}

fn keep_other(side: Side, other: impl Sized + 'static) -> Option<()> {
    side.keep(|pools| &mut pools.others, Box::new(other) as Box<dyn Any>);
    Some(())
}

/// The receiver of a call, which decides the graph of its result.
fn own_stream(side: Side) -> Option<Stream<Token>> {
    side.pick(|pools| &mut pools.streams)
}

fn own_cell(side: Side) -> Option<Cell<Token>> {
    side.pick(|pools| &mut pools.cells)
}

fn scope(side: Side) -> Scope {
    side.pick(|pools| &mut pools.scopes).filter(|_| !chance(3)).unwrap_or_else(|| {
        let scope = side.graph().scope();
        side.keep(|pools| &mut pools.scopes, scope.clone());
        scope
    })
}

/// A closure with a value of its own, which is dropped with it.
fn function() -> impl Fn(&Token) -> Token + Send + Sync + use<> {
    let captured = token();
    move |value| value.plus(&captured)
}

fn listener() -> impl Fn(&Token) + Send + use<> {
    let captured = token();
    move |value| {
        opportunity(Place::Listener);
        value.assert_alive();
        captured.assert_alive();
    }
}

/// A stream that runs dry, so that it can feed itself.
fn fueled(side: Side) -> Option<Stream<Token>> {
    Some(own_stream(side)?.filter(|_| spend_fuel()))
}

fn make_sink(side: Side) -> Option<()> {
    let combine = |earlier: Token, later: Token| {
        let sum = earlier.plus(&later);
        // Rust leaks a return value if an argument's drop panics after it.
        drop((earlier, later));
        sum
    };
    if chance(2) {
        let (sink, cell) = side.graph().cell_sink(token());
        side.keep(|pools| &mut pools.cell_sinks, sink);
        return keep_cell(side, cell);
    }
    let (sink, stream) = if chance(2) { side.graph().stream_sink() } else { side.graph().stream_sink_with(combine) };
    side.keep(|pools| &mut pools.stream_sinks, sink);
    keep_stream(side, stream)
}

fn derive_stream(side: Side) -> Option<()> {
    let from = own_stream(side)?;
    let derived = match below(11) {
        0 => from.map(function()),
        1 => from.filter(|value| value.plus(value).number > 0),
        2 => from.merge(&stream(side)?, Token::plus),
        3 => from.or_else(&stream(side)?),
        4 => from.snapshot(&cell(side)?, Token::plus),
        5 => from.scan(token(), |state, value| (state.plus(value), token())),
        6 => from.dedup(),
        7 => from.once(),
        8 => own_cell(side)?.updates(),
        9 => own_cell(side)?.values(),
        _ => side.graph().merge_all([from, stream(side)?, stream(side)?], Token::plus),
    };
    keep_stream(side, derived)
}

fn derive_cell(side: Side) -> Option<()> {
    let derived = match below(7) {
        0 => own_stream(side)?.hold(token()),
        1 => own_stream(side)?.fold(token(), Token::plus),
        2 => own_cell(side)?.map(function()),
        3 => own_cell(side)?.lift(&cell(side)?, Token::plus),
        4 => own_cell(side)?.dedup(),
        5 => side.graph().constant(token()),
        _ => side.graph().lift_all([cell(side)?, cell(side)?], |all| all[0].plus(&all[1])),
    };
    keep_cell(side, derived)
}

fn derive_later(side: Side) -> Option<()> {
    let from = fueled(side)?;
    let derived = match below(7) {
        0 => from.defer(),
        1 => from.map(|_| vec![token(), token()]).split(),
        2 => from.delay(short_time()),
        3 => from.throttle(short_time()),
        4 => from.debounce(short_time()),
        5 => from.chunks(2, short_time()).split(),
        _ => from.debounce_with(short_time(), &fueled(side)?, &stream(side)?),
    };
    keep_stream(side, derived)
}

/// In a scope, since the selector's value may hold a handle to something that reads the switch.
fn switch(side: Side) -> Option<()> {
    let (selector, graph) = (own_cell(side)?, side.graph());
    let build_some = move || {
        opportunity(Place::Function);
        if chance(3) && spend_fuel() {
            derive_cell(side);
        }
    };
    scope(side).build(|| {
        if chance(2) {
            let choose = move |_: &Token| (build_some(), stream(side).unwrap_or_else(|| graph.never())).1;
            keep_stream(side, selector.map(choose).switch())
        } else {
            let choose = move |_: &Token| (build_some(), cell(side).unwrap_or_else(|| graph.constant(token()))).1;
            keep_cell(side, selector.map(choose).switch())
        }
    })
}

/// Its forward references are in the pools meanwhile, so any user code may close them, or drop them.
fn make_loop(side: Side) -> Option<()> {
    let graph = side.graph();
    graph.transaction(|| {
        let count = 1 + below(2);
        for _ in 0..count {
            if chance(2) {
                let (close, forward) = graph.forward_stream();
                side.keep(|pools| &mut pools.stream_loops, close);
                keep_stream(side, forward);
            } else {
                let (close, forward) = graph.forward_cell();
                side.keep(|pools| &mut pools.cell_loops, close);
                keep_cell(side, forward);
            }
        }
        for _ in 0..below(6) {
            let derive = [derive_stream, derive_cell, derive_later, compute][below(4)];
            if chance(2) {
                scope(side).build(|| derive(side))
            } else {
                derive(side)
            };
        }
        if chance(3) {
            act_a_few_times(Place::Body);
        }
        while world(|world| world.pools[side.0].stream_loops.len() + world.pools[side.0].cell_loops.len()) > 0 {
            close_loop(side);
        }
    });
    Some(())
}

fn close_loop(side: Side) -> Option<()> {
    let delayed = || Some(own_stream(side)?.snapshot(&own_cell(side)?, Token::plus));
    if let Some(close) = side.take(|pools| &mut pools.stream_loops) {
        close.close(&if chance(4) { stream(side)? } else { fueled(side)?.defer() });
    } else {
        side.take(|pools| &mut pools.cell_loops)?.close(&if chance(4) {
            cell(side)?
        } else {
            delayed()?.hold(token())
        });
    }
    Some(())
}

fn route(side: Side) -> Option<()> {
    if chance(2) {
        side.keep(|pools| &mut pools.routers, own_stream(side)?.route(function()));
    }
    keep_stream(side, side.pick(|pools| &mut pools.routers)?.select(token()))
}

fn listen(side: Side) -> Option<()> {
    let main = world(|world| world.main.clone());
    match below(6) {
        0 | 1 => keep_other(side, own_stream(side)?.listen(listener())),
        2 => keep_other(side, own_cell(side)?.listen(listener())),
        3 => keep_other(side, own_stream(side)?.listen_on(&main, listener())),
        4 => keep_other(side, own_cell(side)?.listen_latest_on(&main, listener())),
        _ => scope(side).build(|| Some(own_cell(side)?.listen(listener()))).map(|listener| listener.detach()),
    }
}

fn bridge(side: Side) -> Option<()> {
    match below(3) {
        0 => keep_other(side, own_stream(side)?.next().cancel_on_drop()),
        1 => keep_other(side, own_stream(side)?.to_async()),
        _ => {
            let watch = own_cell(side)?.watch();
            keep_other(side, watch.clone());
            watch.load().assert_alive();
            Some(())
        }
    }
}

async fn operate(input: Token) -> Result<Token, Token> {
    opportunity(Place::Operation);
    yield_now().await;
    opportunity(Place::Operation);
    if chance(3) { Err(input) } else { Ok(input) }
}

fn make_pipeline(side: Side) -> Option<()> {
    let inputs = fueled(side)?;
    let construct = |input: Token, _| async move {
        let input = operate(input).await?;
        Ok(move || (act_a_few_times(Place::Function), input).1)
    };
    let pipeline = match below(7) {
        0 => inputs.map_async(SwitchLatest::new(), |input, _| operate(input)),
        1 => inputs.map_async(QueuePerGroup::new(function()), |input, _| operate(input)),
        2 => inputs.map_async_with(KeepLatest::new()).cancel_matching(&stream(side)?).run(|input, _| operate(input)),
        // A limit that stayed at zero would keep its items, and so its nodes, for ever. These two are built in a scope,
        // since a limit holds a handle to its cell, and that cell may depend on the pipeline.
        3 => {
            let (most, priority) = (cell(side)?.map(|_| 1 + below(2)), function());
            let groups = PerGroup::new(function(), Debounce::new(short_time(), KeepLatest::new()));
            let strategy =
                FairLimit::following(&most, groups).priority(move |input| (priority(input), below(3) as i32).1);
            scope(side).build(|| inputs.map_async_with(strategy).run(|input, _| operate(input)))
        }
        4 => {
            let cell = cell(side)?;
            let each = move |_: &Token| Limit::following(&cell.map(|_| 1 + below(2)), Parallel::new());
            scope(side).build(|| inputs.map_async(PerGroup::with(function(), each), |input, _| operate(input)))
        }
        5 => {
            let paused = side.pick(|pools| &mut pools.cell_sinks)?.cell().map(|_| chance(2));
            let options = inputs.map_async_with(KeepLatest::new()).paused(&paused).cancel_all(&stream(side)?);
            // It is kept from `execute`, since a call that a pause holds for good keeps its pipeline alive.
            return keep_stream(side, options.run(|input, _| operate(input)).results());
        }
        _ => inputs.map_async_with(Parallel::new()).run_construct(construct),
    };
    keep_stream(side, pipeline.results());
    side.keep(|pools| &mut pools.pipelines, Rc::new(pipeline));
    Some(())
}

fn use_pipeline(side: Side) -> Option<()> {
    let pipeline = side.pick(|pools| &mut pools.pipelines)?;
    match below(7) {
        0 => pipeline.dispose(),
        1 => keep_other(side, pipeline.drain())?,
        2 => keep_other(side, pipeline.items().listen(|_| opportunity(Place::Listener)))?,
        3 => pipeline.flush(),
        4 => keep_other(side, pipeline.feed(futures::stream::iter([token(), token()]), 1))?,
        _ => keep_other(side, pipeline.execute(token()))?,
    }
    Some(())
}

fn send(side: Side) -> Option<()> {
    match below(5) {
        0 => side.pick(|pools| &mut pools.cell_sinks)?.update(|value| *value = value.plus(value)),
        1 => side.pick(|pools| &mut pools.cell_sinks)?.send(token()),
        _ => side.pick(|pools| &mut pools.stream_sinks)?.send(token()),
    }
    Some(())
}

fn transaction(side: Side) -> Option<()> {
    side.graph().transaction(|| {
        send(side);
        act_a_few_times(Place::Body);
        send(side)
    })
}

fn read(side: Side) -> Option<()> {
    match below(3) {
        0 => side.graph().read(|| act_a_few_times(Place::Read)),
        1 => own_cell(side)?.sample().assert_alive(),
        _ => own_cell(side)?.with(|value| (act_a_few_times(Place::Read), value.assert_alive()).1),
    }
    Some(())
}

fn post(side: Side) -> Option<()> {
    let captured = token();
    side.graph().post(move || (act_a_few_times(Place::Posted), captured.assert_alive()).1);
    Some(())
}

fn build_in_scope(side: Side) -> Option<()> {
    let scope = if chance(3) { scope(side).child() } else { scope(side) };
    side.keep(|pools| &mut pools.scopes, scope.clone());
    scope.on_close(|| opportunity(Place::Posted));
    scope.build(|| act_a_few_times(Place::Body));
    Some(())
}

fn end_scope(side: Side) -> Option<()> {
    if chance(2) {
        side.pick(|pools| &mut pools.scopes)?.close();
    } else {
        drop(side.take(|pools| &mut pools.scopes));
    }
    Some(())
}

fn drop_handle(side: Side) -> Option<()> {
    match below(9) {
        0..=2 => side.take(|pools| &mut pools.streams).map(drop),
        3 | 4 => side.take(|pools| &mut pools.cells).map(drop),
        5 => side.take(|pools| &mut pools.routers).map(drop),
        6 => side.take(|pools| &mut pools.pipelines).map(drop),
        _ => side.take(|pools| &mut pools.others).map(drop),
    }
}

fn inspect(side: Side) -> Option<()> {
    let graph = side.graph();
    match below(3) {
        0 => assert!(graph.to_dot().starts_with("digraph")),
        1 => _ = graph.node_count(),
        _ => assert!(format!("{graph:?} {:?}", own_stream(side)?.named("named")).contains("Stream")),
    }
    Some(())
}
