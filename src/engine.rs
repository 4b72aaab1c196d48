//! The engine stores a graph's nodes, runs its transactions and frees what is no longer needed. `guide/engine.md` gives
//! a tour and defines the terms.
//!
//! All the `unsafe` code is in [`raw`], whose interface cannot be misused. The other modules are safe code. Most of
//! them own one field of [`EngineState`], add their methods to [`Core`], and have a `check` function that tests their
//! invariant.
//!
//! User code can run whenever the engine calls an operator or drops a value, and that code can call back into the
//! engine. At each such point the engine must therefore be consistent, hold no `RefCell` borrow, and be in a
//! [`Mode`](transaction::Mode) in which no new transaction starts.

mod between_graphs;
mod build;
mod children;
mod commit;
mod compute;
mod cycles;
mod disconnect;
mod fault;
mod forward;
mod free;
mod handle;
mod input;
mod input_set;
mod inspect;
mod listen;
mod lock;
mod mail;
mod node;
mod operator;
mod out_of_turn;
mod owner;
mod paths;
mod propagate;
mod queue;
mod rank;
mod raw;
mod recording;
mod recursion;
mod region;
mod routes;
mod sink;
mod stateful;
mod switch;
#[cfg(test)]
mod tests;
mod transaction;
mod unscoped;

use std::{any::Any, cell::Cell, panic::Location, sync::Arc};

use self::handle::mixed_graphs;
pub(crate) use self::raw::{InputSet, ReadSet, WireReads, WireSet};
pub(crate) use self::{
    compute::Computation,
    fault::{Payload, misuse},
    forward::Forward,
    handle::WeakNode,
    input::When,
    inspect::NodeInfo,
    lock::after_unlock,
    mail::Backlog,
    operator::{Cx, Fire, Operator, Role, Staged},
    owner::Owner,
    queue::Action,
    raw::{
        AnyHandle, AnyInput, AnyWire, Choice, Core, Engine, Guarded, Handle, Input, Inputs, Sources, Wire, Wiring,
        is_in_any_graph,
    },
    recording::{Record, Recorder, Records, Trackers},
    region::RegionId,
    routes::{Route, Routes},
    sink::Sink,
};
use crate::Panic;

pub(crate) type PanicHandler = Arc<dyn Fn(&Panic) + Send + Sync>;

/// The location in the user's code that created a node.
pub(crate) type Origin = &'static Location<'static>;

/// The parts of an engine that any thread may use without its lock.
struct Shared {
    mailbox: mail::Mailbox,
    incoming: between_graphs::Incoming,
    on_panic: PanicHandler,
    /// Called, with no lock held, when the mailbox holds more messages than one visit reads. It should start a task
    /// that calls [`Backlog::read`].
    on_backlog: fn(Backlog),
    /// The graph's executor, clock and timers. The engine stores them without knowing their types.
    context: Box<dyn Any + Send + Sync>,
}

/// What the lock guards, besides the nodes. A [`Core`] dereferences to it.
#[derive(Default)]
pub(crate) struct EngineState {
    visit: lock::Visit,
    mode: Cell<transaction::Mode>,
    transaction: commit::OpenTransaction,
    sends: sink::Sends,
    recordings: recording::Recordings,
    children: children::Children,
    queue: queue::Queue,
    ranks: rank::Ranks,
    switches: switch::Switches,
    changed_reads: compute::ChangedReads,
    out_of_turn: out_of_turn::OutOfTurn,
    recursion: recursion::Recursion,
    open_loops: forward::OpenLoops,
    cycles: cycles::Cycles,
    regions: region::Regions,
    owners: owner::Owners,
    attachments: handle::Attachments,
    garbage: free::Garbage,
}

impl Engine {
    pub(crate) fn new(context: impl Any + Send + Sync, on_panic: PanicHandler, on_backlog: fn(Backlog)) -> Arc<Self> {
        let shared = Shared {
            mailbox: mail::Mailbox::default(),
            incoming: between_graphs::Incoming::default(),
            on_panic,
            on_backlog,
            context: Box::new(context),
        };
        Self::with_parts(shared, EngineState::default())
    }

    pub(crate) fn context<C: Any>(&self) -> &C {
        self.shared.context.downcast_ref().expect("the engine's context has the wrong type")
    }
}

/// Puts a cell's old content back when it goes out of scope, by return or by panic.
struct Restore<'a, T: Copy>(&'a Cell<T>, T);

impl<'a, T: Copy> Restore<'a, T> {
    #[inline]
    fn set(cell: &'a Cell<T>, value: T) -> Self {
        Self(cell, cell.replace(value))
    }
}

impl<T: Copy> Drop for Restore<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}
