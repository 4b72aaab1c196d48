//! Sources, loops, listeners and scopes.

use std::{cell::RefCell, mem, rc::Rc};

use super::{
    Cell, Census, Stream, Value,
    transaction::{self, Work, transaction},
    world::{
        Erased, Handle, Id, Node, World, before, disconnect, erase, find_first_values, fired, free, given, reach_if,
        try_before, typed, within, world,
    },
};

#[derive(Clone)]
pub struct Graph(());

#[derive(Clone)]
pub struct StreamSink<T>(Stream<T>);

#[derive(Clone)]
pub struct CellSink<T>(Cell<T>);

pub struct Listener {
    _handle: Handle,
}

#[derive(Clone)]
pub struct Scope(Rc<CloseOnDrop>);

struct CloseOnDrop(usize);

/// The node that a forward reference was closed with.
fn definition(forward: Id) -> Option<Id> {
    world(|world| world.nodes[forward].inputs.first().copied())
}

/// Runs the definition of a loop.
fn while_open<R>(define: impl FnOnce() -> R) -> R {
    struct Open;
    impl Drop for Open {
        fn drop(&mut self) {
            world(|world| world.open_loops -= 1);
        }
    }
    world(|world| world.open_loops += 1);
    let _open = Open;
    define()
}

impl Graph {
    /// Replaces this thread's graph.
    pub fn new() -> Self {
        drop(world(mem::take::<World>));
        Graph(())
    }

    pub fn transaction<R>(&self, body: impl FnOnce() -> R) -> R {
        transaction(body)
    }

    pub fn read<R>(&self, body: impl FnOnce() -> R) -> R {
        transaction::read(body)
    }

    pub fn post(&self, action: impl FnOnce() + 'static) {
        transaction::post(Work::Post(Box::new(action)));
    }

    pub fn stream_sink_with<T: Value>(&self, combine: impl Fn(T, T) -> T + 'static) -> (StreamSink<T>, Stream<T>) {
        let node = Node::new("stream sink", &[], given::<T>);
        let combine = Rc::new(move |earlier: &Erased, later: &Erased| erase(combine(typed(earlier), typed(later))));
        let stream = Stream::of(Node { combine: Some(combine), ..node });
        (StreamSink(stream.clone()), stream)
    }

    pub fn cell_sink<T: Value>(&self, initial: T) -> (CellSink<T>, Cell<T>) {
        let cell = Cell::starting_at(initial, Node::new("cell sink", &[], given::<T>));
        (CellSink(cell.clone()), cell)
    }

    pub fn never<T: Value>(&self) -> Stream<T> {
        Stream::of(Node::new("never", &[], |_| None::<T>))
    }

    pub fn constant<T: Value>(&self, value: T) -> Cell<T> {
        Cell::starting_at(value, Node::new("constant", &[], |_| None::<T>))
    }

    pub fn merge_all<T: Value>(&self, streams: Vec<Stream<T>>, f: impl Fn(&T, &T) -> T + 'static) -> Stream<T> {
        Stream::merged("merge_all", streams.iter().map(Stream::id).collect(), f)
    }

    pub fn lift_all<T: Value, U: Value>(&self, cells: Vec<Cell<T>>, f: impl Fn(&[T]) -> U + 'static) -> Cell<U> {
        let ids: Vec<Id> = cells.iter().map(Cell::id).collect();
        Cell::lifted("lift_all", ids.clone(), move |read| f(&ids.iter().map(|&id| read.cell(id)).collect::<Vec<_>>()))
    }

    pub fn loop_stream<T: Value>(&self, define: impl FnOnce(&Stream<T>) -> Stream<T>) -> Stream<T> {
        transaction(|| {
            let forward = Stream::of(Node::new("forward stream", &[], |me| fired::<T>(definition(me)?)));
            let defined = while_open(|| define(&forward));
            world(|world| world.nodes[forward.id()].inputs.push(defined.id()));
            find_first_values();
            defined
        })
    }

    pub fn loop_cell<T: Value>(&self, define: impl FnOnce(&Cell<T>) -> Cell<T>) -> Cell<T> {
        transaction(|| {
            let node = Node::new("forward cell", &[], |me| fired::<T>(definition(me)?));
            let forward = Cell::derived(|me| try_before(definition(me)?), node);
            let defined = while_open(|| define(&forward));
            world(|world| world.nodes[forward.id()].inputs.push(defined.id()));
            find_first_values();
            defined
        })
    }

    pub fn scope(&self) -> Scope {
        Scope(Rc::new(CloseOnDrop(world(|world| {
            world.scopes.push(Vec::new());
            world.scopes.len() - 1
        }))))
    }

    /// Says in which order to call listeners, each named by its place in the order of registration, as far as the
    /// semantics leave a choice.
    pub fn break_ties(&self, order: impl IntoIterator<Item = usize>) {
        world(|world| world.schedule.ties = order.into_iter().collect());
    }

    /// Frees all that is unreachable, and counts the rest by operator.
    pub fn live_nodes(&self) -> Census {
        free();
        let mut census = Census::new();
        world(|world| {
            for node in world.nodes.iter().filter(|node| !node.freed) {
                *census.entry(node.operator).or_default() += 1;
            }
        });
        census
    }

    /// Which operators have fired, and which situations have occurred.
    pub fn reached(&self) -> Census {
        world(|world| world.reached.clone())
    }
}

impl<T: Value> StreamSink<T> {
    pub fn send(&self, value: T) {
        let stream = self.0.clone();
        transaction::send(move || {
            let id = stream.id();
            let (earlier, combine) = world(|world| (world.given.get(&id).cloned(), world.nodes[id].combine.clone()));
            reach_if(earlier.is_some(), "two sends are combined");
            let value = match earlier.zip(combine) {
                Some((earlier, combine)) => combine(&earlier, &erase(value)),
                None => erase(value),
            };
            world(|world| world.given.insert(id, value));
        });
    }
}

impl<T: Value> CellSink<T> {
    pub fn send(&self, value: T) {
        self.update(|old| *old = value);
    }

    pub fn update(&self, change: impl FnOnce(&mut T) + 'static) {
        let cell = self.0.clone();
        transaction::send(move || {
            if world(|world| world.nodes[cell.id()].rule.is_none()) {
                return;
            }
            let mut value = given(cell.id()).unwrap_or_else(|| before(cell.id()));
            change(&mut value);
            world(|world| world.given.insert(cell.id(), erase(value)));
        });
    }
}

impl Listener {
    pub(super) fn of<T: Value>(node: Node, mut f: impl FnMut(&T) + 'static) -> Self {
        let callback = Rc::new(RefCell::new(move |value: &Erased| f(&typed(value))));
        transaction(|| {
            let handle = Node { callback: Some(callback), ..node }.add();
            world(|world| world.listeners.push(handle.id));
            Listener { _handle: handle }
        })
    }
}

impl Scope {
    pub fn build<R>(&self, body: impl FnOnce() -> R) -> R {
        transaction(|| within(Some(self.0.0), body))
    }

    pub fn keep(&self, listener: Listener) {
        world(|world| world.scopes[self.0.0].push(listener));
    }

    pub fn close(&self) {
        close(self.0.0);
    }
}

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        close(self.0);
    }
}

fn close(scope: usize) {
    transaction::post(Work::Close(Box::new(move || {
        let in_use = world(|world| world.nodes.iter().any(|node| node.scope == Some(scope) && node.rule.is_some()));
        reach_if(in_use, "a scope is closed on live nodes");
        disconnect(|node| node.scope == Some(scope));
        world(|world| world.scopes[scope].clear());
    })));
}
