//! The order of things: body, propagation, commit, notify, children, posted work.

use std::{
    any::Any,
    collections::{BTreeMap, VecDeque},
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    rc::Rc,
};

use super::world::{Erased, Id, ask, disconnect, fired_erased, free, reach, reach_if, within, world};

type Action = Box<dyn FnOnce()>;
type Payload = Box<dyn Any + Send>;
/// What the splits fire in one child, with a hold on each.
type Child = BTreeMap<Id, (Erased, Rc<()>)>;

pub enum Work {
    Post(Action),
    /// Closing a scope takes its turn with posts, but is never discarded.
    Close(Action),
    /// With a hold on each node that its body built.
    Transaction(Open, Vec<Rc<()>>),
}

/// A transaction that has not yet committed.
pub struct Open {
    instant: usize,
    /// The sends of a transaction that has to wait its turn.
    sends: Vec<Action>,
    posted: Vec<Work>,
}

#[derive(Default)]
pub struct Schedule {
    instants: usize,
    open: Option<Open>,
    /// In a listener or a `read`, where transactions wait their turn.
    reading: bool,
    /// Somebody further up the stack will run the queue.
    busy: bool,
    queue: VecDeque<Work>,
    /// Which listener to call next, when the semantics allow several. Each is an index into `World::listeners`.
    pub ties: VecDeque<usize>,
}

impl Schedule {
    pub fn instant(&self) -> Option<usize> {
        self.open.as_ref().map(|open| open.instant)
    }
}

fn schedule<R>(access: impl FnOnce(&mut Schedule) -> R) -> R {
    world(|world| access(&mut world.schedule))
}

fn catch<R>(work: impl FnOnce() -> R) -> Result<R, Payload> {
    catch_unwind(AssertUnwindSafe(work))
}

fn begin() {
    schedule(|schedule| {
        schedule.instants += 1;
        schedule.open = Some(Open { instant: schedule.instants, sends: Vec::new(), posted: Vec::new() });
    });
}

fn end() -> Open {
    world(|world| {
        world.given.clear();
        world.fired.clear();
        world.next_states.clear();
        world.next_inputs.clear();
        world.schedule.open.take().expect("a transaction is open")
    })
}

/// Runs `work`, then the queue unless a caller will, and then resumes the first panic.
fn outermost<R>(work: impl FnOnce() -> Result<R, Payload>) -> R {
    let nested = schedule(|schedule| mem::replace(&mut schedule.busy, true));
    if !nested {
        free();
    }
    let (result, mut later) = (work(), Ok(()));
    if !nested {
        while let Some(next) = schedule(|schedule| schedule.queue.pop_front()) {
            free();
            let outcome = within(None, || match next {
                Work::Post(action) | Work::Close(action) => catch(action),
                Work::Transaction(open, holds) => {
                    drop(holds);
                    resume(open)
                }
            });
            later = later.and(outcome);
        }
        schedule(|schedule| schedule.busy = false);
    }
    result.and_then(|value| later.map(|()| value)).unwrap_or_else(|payload| resume_unwind(payload))
}

pub fn transaction<R>(body: impl FnOnce() -> R) -> R {
    if schedule(|schedule| schedule.open.is_some()) {
        return body();
    }
    outermost(|| {
        begin();
        let value = run_body(body)?;
        if schedule(|schedule| schedule.reading) {
            wait_its_turn();
        } else {
            run_instant(0)?;
        }
        Ok(value)
    })
}

/// Queues the open transaction, or only what it posted if it would fire nothing.
fn wait_its_turn() {
    let open = schedule(|schedule| schedule.open.take()).expect("a transaction is open");
    reach_if(open.sends.len() > 1, "a queued transaction has several sends");
    world(|world| {
        let built = || world.nodes.iter().filter(|node| node.birth == Some(open.instant));
        if open.sends.is_empty() && !built().any(|node| node.greets) {
            world.schedule.queue.extend(open.posted);
        } else {
            let holds = built().map(|node| node.holds.clone()).collect();
            world.schedule.queue.push_back(Work::Transaction(open, holds));
        }
    });
}

pub fn read<R>(body: impl FnOnce() -> R) -> R {
    if schedule(|schedule| schedule.open.is_some() || schedule.reading) {
        return body();
    }
    outermost(|| reading(body))
}

fn reading<R>(body: impl FnOnce() -> R) -> Result<R, Payload> {
    schedule(|schedule| schedule.reading = true);
    let result = catch(body);
    schedule(|schedule| schedule.reading = false);
    result
}

/// `record` puts the value into `World::given`.
pub fn send(record: impl FnOnce() + 'static) {
    transaction(|| {
        if schedule(|schedule| schedule.reading) {
            reach("a send is queued");
            schedule(|schedule| schedule.open.as_mut().expect("a transaction is open").sends.push(Box::new(record)));
        } else {
            record();
        }
    });
}

pub fn post(work: Work) {
    outermost(|| {
        schedule(|schedule| match &mut schedule.open {
            Some(open) => open.posted.push(work),
            None => schedule.queue.push_back(work),
        });
        Ok(())
    });
}

fn resume(mut open: Open) -> Result<(), Payload> {
    let sends = mem::take(&mut open.sends);
    schedule(|schedule| schedule.open = Some(open));
    run_body(|| sends.into_iter().for_each(|send| send()))?;
    run_instant(0)
}

fn run_body<R>(body: impl FnOnce() -> R) -> Result<R, Payload> {
    catch(body).inspect_err(|_| {
        let posted = roll_back();
        reach("a body panics");
        reach_if(!posted.is_empty(), "a post outlives a failed body");
        schedule(|schedule| schedule.queue.extend(posted));
    })
}

/// Forgets the open instant, and returns what it had posted.
fn roll_back() -> Vec<Work> {
    let rewired = world(|world| world.next_inputs.iter().any(|(id, inputs)| world.nodes[*id].inputs != *inputs));
    reach_if(rewired, "a failed instant had changed what a computed cell reads");
    let open = end();
    let built = world(|world| world.nodes.iter().any(|node| node.birth == Some(open.instant)));
    reach_if(built, "a failed instant had built nodes");
    disconnect(|node| node.birth == Some(open.instant));
    open.posted
}

/// Runs the open instant and its descendants, and returns the first panic.
fn run_instant(depth: usize) -> Result<(), Payload> {
    reach_if(depth == 2, "a child has a child");
    let children = catch(propagate).inspect_err(|_| {
        let (closes, discarded): (Vec<_>, Vec<_>) =
            roll_back().into_iter().partition(|work| matches!(work, Work::Close(_)));
        reach(if depth == 0 { "propagation panics" } else { "a child panics" });
        reach_if(!discarded.is_empty(), "a post is discarded");
        schedule(|schedule| schedule.queue.extend(closes));
        free();
    })?;
    let calls = commit();
    let mut result = notify(calls);
    free();
    for child in children {
        reach_if(child.len() > 1, "two splits fire together");
        begin();
        world(|world| world.given = child.into_iter().map(|(id, (value, _))| (id, value)).collect());
        result = result.and(run_instant(depth + 1));
    }
    result
}

/// Asks every node what it fires, including the nodes that the answers build.
fn propagate() -> Vec<Child> {
    let mut children: Vec<Child> = Vec::new();
    let old_nodes = world(|world| world.nodes.len());
    reach_if(world(|world| world.given.len() > 1), "simultaneous sends");
    for id in (0..).take_while(|&id| id < world(|world| world.nodes.len())) {
        if world(|world| world.nodes[id].rule.is_none()) {
            continue;
        }
        let fires = fired_erased(id).is_some();
        reach_if(fires && id >= old_nodes, "a node fires in the propagation that built it");
        for (n, value) in ask(id, |node| &node.children).into_iter().enumerate() {
            children.resize_with(children.len().max(n + 1), Child::new);
            children[n].insert(id, (value, world(|world| world.nodes[id].holds.clone())));
        }
    }
    children
}

/// Returns the calls that listeners are due.
fn commit() -> Vec<(Id, Erased)> {
    let calls = world(|world| {
        let mut calls = Vec::new();
        for (id, value) in world.fired.iter().filter_map(|(&id, value)| Some((id, value.clone()?))) {
            if world.nodes[id].is_cell {
                world.nodes[id].value = Some(value);
            } else if world.nodes[id].callback.is_some() {
                // A listener that hears a step while its greeting is queued needs no greeting.
                world.nodes[id].greets = false;
                calls.push((id, value));
            }
        }
        for (id, state) in &world.next_states {
            world.nodes[*id].value = Some(state.clone());
        }
        for (id, inputs) in &world.next_inputs {
            world.nodes[*id].inputs = inputs.clone();
        }
        calls
    });
    let posted = end().posted;
    schedule(|schedule| schedule.queue.extend(posted));
    calls
}

fn notify(mut calls: Vec<(Id, Erased)>) -> Result<(), Payload> {
    let is_held = |id: Id| world(|world| Rc::strong_count(&world.nodes[id].handles) > 1);
    let mut result = Ok(());
    calls.retain(|(id, _)| is_held(*id));
    while !calls.is_empty() {
        let (id, value) = calls.remove(next_call(&calls));
        let (callback, scope) = world(|world| (world.nodes[id].callback.clone(), world.nodes[id].scope));
        let callback = callback.expect("nothing is disconnected during notify");
        let nodes = world(|world| world.nodes.len());
        let outcome = reading(|| within(scope, || callback.borrow_mut()(&value)));
        reach_if(world(|world| world.nodes.len() > nodes), "a listener builds nodes");
        reach_if(outcome.is_err() && !calls.is_empty(), "a listener panics before another");
        result = result.and(outcome);
        reach_if(calls.iter().any(|(id, _)| !is_held(*id)), "a listener is dropped just before its call");
        calls.retain(|(id, _)| is_held(*id));
    }
    result
}

/// The listeners of one stream go in order of registration. Between streams, `ties` decides.
fn next_call(calls: &[(Id, Erased)]) -> usize {
    world(|world| {
        let wanted = world.schedule.ties.pop_front().and_then(|index| world.listeners.get(index));
        let source = wanted.map(|&id| &world.nodes[id].inputs);
        calls.iter().position(|(id, _)| Some(&world.nodes[*id].inputs) == source).unwrap_or(0)
    })
}
