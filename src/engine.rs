//! Nodes, ranks, transactions and freeing. It knows nothing of async, and holds the crate's only `unsafe` code.
//!
//! # Invariants
//!
//! The safe interface of this module rests on these. The `SAFETY` comments name them.
//!
//! - **Locked.** A [`Core`] and its nodes are touched only by the thread that holds the engine's lock, and a `&Core` is
//!   the proof. The exceptions are a node's atomic count of handles, and its `vtable` and `region`, which never change.
//!   A handle is checked to be of this engine before its node is touched.
//! - **Live.** A node is deallocated only by the sweep, and only when nothing counts it. Every pointer that outlives a
//!   sweep is counted in the node's `refs`, or is removed when the node is disconnected or freed. The sweep starts only
//!   between instants, when no user code is under way in this engine.
//! - **Typed.** A `Handle<T>` or an `Input<T>` leads only to a node whose values are `T`. Both are invariant in `T`.
//! - **Still.** A value stays where it was written until the sweep. A cell has two slots, and commit only swaps their
//!   names. So a `&T` that is lent to user code, or passed on as another node's firing, holds for the whole instant.
//! - **Alone.** An operator is never entered twice: user code that calls back into the engine joins the open instant or
//!   queues work, and neither runs an existing node.
//!
//! User code can run in any call of an operator and in any drop of a value. The engine is consistent at each such
//! point, and holds no `RefCell` borrow across one.

#![allow(unsafe_code)]

mod between_graphs;
mod build;
mod edge;
mod fault;
mod forward;
mod free;
mod guarded;
mod handle;
mod inspect;
mod listen;
mod lock;
mod mail;
mod node;
mod operator;
mod propagate;
mod queue;
mod rank;
mod region;
mod ring;
mod sink;
mod switch;
mod transaction;

use std::{
    any::Any,
    cell::{Cell, RefCell},
    collections::{HashMap, VecDeque},
    rc::Rc,
    sync::{Arc, Weak},
};

pub(crate) use edge::{Input, Inputs, Sources, When, Wire, Wiring};
pub(crate) use fault::{Payload, misuse};
pub(crate) use forward::Forward;
pub(crate) use guarded::Guarded;
pub(crate) use handle::{AnyHandle, Handle, WeakNode};
pub(crate) use inspect::Sketch;
pub(crate) use lock::{after_unlock, is_in_any_graph};
pub(crate) use mail::Backlog;
pub(crate) use operator::{Choice, Cx, Fire, Operator, Role};
pub(crate) use queue::Action;
pub(crate) use region::RegionId;
pub(crate) use sink::Sink;

use self::{
    between_graphs::Incoming,
    lock::Afterwards,
    mail::Mailbox,
    node::{List, Ptr},
    queue::Work,
    rank::Buckets,
    region::Regions,
    ring::Ring,
    switch::Rewiring,
    transaction::{Agenda, Mode},
};
use crate::{Panic, sync::FairLock};

pub(crate) type PanicHandler = Arc<dyn Fn(&Panic) + Send + Sync>;

/// One graph.
pub(crate) struct Engine {
    lock: FairLock,
    mailbox: Mailbox,
    incoming: Incoming,
    /// Called with no lock held when more mail waits than one visit reads. It should have a task call
    /// [`Backlog::read`].
    on_backlog: fn(Backlog),
    this: Weak<Engine>,
    /// What the layer above keeps for each graph.
    context: Box<dyn Any + Send + Sync>,
    core: Core,
}

// SAFETY: `core` is reached only under `lock` (Locked). What it holds of the user's from one visit to the next,
// operators and values, is `Send`. Its queues, which may hold more, are empty whenever the lock is free.
unsafe impl Send for Engine {}
// SAFETY: as above.
unsafe impl Sync for Engine {}

/// All that the lock guards. Having a reference to it means holding the lock.
pub(crate) struct Core {
    engine: *const Engine,
    on_panic: PanicHandler,
    mode: Cell<Mode>,
    /// From the start of an instant's body to its commit or rollback.
    active: Cell<bool>,
    /// How many times the lock has been taken.
    visits: Cell<u64>,

    /// Nodes that have run in this instant, then those that can run now.
    touched: List,
    /// Joins that wait for their rank.
    buckets: RefCell<Buckets>,
    /// Nodes to visit once nothing else can fire.
    late: RefCell<VecDeque<Ptr>>,
    /// Listeners that are due a call.
    due: List,
    /// Nodes that hear how this instant ends.
    enlisted: RefCell<Vec<Ptr>>,
    built: RefCell<Vec<Ptr>>,
    rewiring: RefCell<Rewiring>,
    agenda: Agenda,
    /// A function is changing a value that was sent earlier in the body, or has panicked while doing so.
    send_at_risk: Cell<bool>,

    /// Where each open forward reference was made.
    open_loops: RefCell<Vec<forward::Open>>,
    has_open_loops: Cell<bool>,
    /// Nodes built while a loop is open. No others can be on a cycle.
    loose: RefCell<Vec<Ptr>>,

    children: RefCell<propagate::Children>,
    /// The sends of a transaction that has to wait its turn.
    batch: RefCell<sink::Batch>,
    /// Joins `queue` when the open transaction ends.
    posted: RefCell<Vec<Work>>,
    queue: RefCell<VecDeque<Work>>,
    afterwards: RefCell<Afterwards>,

    /// Nodes whose spare slot holds a value to drop.
    spent: List,
    garbage: RefCell<free::Garbage>,
    has_garbage: Cell<bool>,

    regions: Regions,
    live: Cell<usize>,
    top_rank: Cell<u32>,
    /// Nodes keep their engine alive, through this one count.
    keep_alive: Cell<Option<Arc<Engine>>>,
    names: RefCell<HashMap<Ptr, &'static str>>,
    weak_nodes: RefCell<HashMap<Ptr, WeakNode>>,
    rings: RefCell<HashMap<Ptr, Rc<Ring>>>,
}

impl Engine {
    pub(crate) fn new(context: impl Any + Send + Sync, on_panic: PanicHandler, on_backlog: fn(Backlog)) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            lock: FairLock::default(),
            mailbox: Mailbox::default(),
            incoming: Incoming::default(),
            on_backlog,
            this: this.clone(),
            context: Box::new(context),
            core: Core::new(this.as_ptr(), on_panic),
        })
    }

    pub(crate) fn context<C: Any>(&self) -> &C {
        self.context.downcast_ref().expect("an engine has one type of context")
    }

    pub(crate) fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("a borrowed engine is alive")
    }
}

impl Core {
    fn new(engine: *const Engine, on_panic: PanicHandler) -> Self {
        Self {
            engine,
            on_panic,
            mode: Cell::new(Mode::Idle),
            active: Cell::default(),
            visits: Cell::default(),
            touched: List::default(),
            buckets: RefCell::default(),
            late: RefCell::default(),
            due: List::default(),
            enlisted: RefCell::default(),
            built: RefCell::default(),
            rewiring: RefCell::default(),
            agenda: Agenda::default(),
            send_at_risk: Cell::default(),
            open_loops: RefCell::default(),
            has_open_loops: Cell::default(),
            loose: RefCell::default(),
            children: RefCell::default(),
            batch: RefCell::default(),
            posted: RefCell::default(),
            queue: RefCell::default(),
            afterwards: RefCell::default(),
            spent: List::default(),
            garbage: RefCell::default(),
            has_garbage: Cell::default(),
            regions: Regions::new(engine),
            live: Cell::default(),
            top_rank: Cell::default(),
            keep_alive: Cell::default(),
            names: RefCell::default(),
            weak_nodes: RefCell::default(),
            rings: RefCell::default(),
        }
    }

    pub(crate) fn engine(&self) -> &Engine {
        // SAFETY: a core is a field of the engine that it points to.
        unsafe { &*self.engine }
    }

    /// Differs between one hold of the lock and the next, and grows.
    pub(crate) fn visit_number(&self) -> u64 {
        self.visits.get()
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
