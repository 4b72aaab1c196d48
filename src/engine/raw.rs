//! The engine's raw pointers, behind an interface that safe code cannot misuse. This is the crate's only `unsafe` code.
//!
//! It knows nothing of ranks, transactions or scopes. Code outside this folder can be as wrong as it likes: the worst
//! that follows is a panic, a leak or a wrong value. What is `pub(crate)` or `pub(in crate::engine)` here is that safe
//! interface, and what is `pub(super)` or private is trusted.
//!
//! # Invariants
//!
//! The `SAFETY` comments name them.
//!
//! - **Locked.** A [`Core`] is lent only to a closure that runs under its engine's lock, and a thread holds one such
//!   lock at a time. So a `&Core`, and all that borrows from one, belongs to the engine that this thread is in. A
//!   handle or a [`NodeRef`] can be anywhere, and is checked to be of that engine before its node is touched. Without
//!   the lock they touch only the node's atomic count of handles, and fields that never change.
//! - **Live.** A node is deallocated only by [`Core::free`]. That checks that no [`Nodes`] guard exists, which every
//!   [`Node`], [`Edge`] and `&Input` borrows from; that the node is on no list; and that no handle, edge or other
//!   `NodeRef` leads to it, by a count that only this folder changes. While an engine has nodes, it keeps itself alive.
//! - **Typed.** A `Handle<T>`, an `Input<T>` or a `Typed<T>` leads only to a node whose values are `T`. All are
//!   invariant in `T`.
//! - **Unmoved.** A value that has been lent stays where it is until the instant ends. Only a node on the *ready* list
//!   can fire, and [`Core::end_instant`], which checks that no `Nodes` guard exists, ends every firing. A spare value is
//!   lent only as a firing, and is taken only from a node that has not fired. A current value is dropped only with its
//!   node, while the ready list is empty.
//! - **Exclusive.** A flag marks an operator that is being called or has been dropped, and no call starts while it is
//!   set.
//!
//! # The rest of the crate
//!
//! Only `sync` is trusted: that its atomics and thread-locals are what they say, and that
//! [`FairLock`](crate::sync::FairLock) gives out one `Held` at a time, which it does by wrapping the guard of a mutex.
//! The compiler checks all else that is assumed, in `assumptions.rs`.
//!
//! Any module may add methods to the types here, and such a method hides a trait's of the same name. So on a type that
//! is visible outside, this folder calls a trait's method by its path, as in `Clone::clone(&handle)`.

#![allow(unsafe_code)]

mod assumptions;
mod calls;
mod edge;
mod handle;
mod input;
mod input_set;
mod lists;
mod lock;
mod node;
mod read_set;
mod store;
mod value;

pub(crate) use self::{
    edge::{Edge, Wiring},
    handle::{AnyHandle, Handle, NodeRef},
    input::{Choice, Input, Inputs, Link, Sources, Wire},
    input_set::{InputSet, Members, WireSet},
    lists::Ready,
    lock::{Core, Engine, Guarded, Key, is_in_any_graph, this_thread, with_held},
    node::{Node, NodeKey, flag},
    read_set::{ReadSet, WireReads},
    store::Nodes,
    value::Typed,
};
