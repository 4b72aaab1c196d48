//! The engine's raw pointers, behind an interface that safe code cannot misuse. This is the crate's only `unsafe` code.
//!
//! This module knows nothing of ranks or scopes. A bug outside this folder can cause a panic, a leak or a wrong value,
//! but not undefined behavior. The items marked `pub(crate)` or `pub(in crate::engine)` are the safe interface. The
//! items that are `pub(super)` or private are trusted to keep the invariants.
//!
//! # Invariants
//!
//! The `SAFETY` comments refer to these invariants by name.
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
//! - **Unmoved.** A value that has been lent stays where it is until the transaction ends. Only a node on the *ready*
//!   list can fire, and [`Core::end_transaction`], which checks that no `Nodes` guard exists, ends every firing. A
//!   spare value is lent only as a firing, and is taken only from a node that has not fired. A current value is dropped
//!   only with its node, while the ready list is empty.
//! - **Exclusive.** A flag marks an operator that is being called or has been dropped, and no call starts while it is
//!   set.
//!
//! # The rest of the crate
//!
//! This folder trusts only the module `sync`. It assumes that the atomics and thread-locals there are real ones, and
//! that [`FairLock`](crate::sync::FairLock) gives out one `Held` at a time, which is true because `Held` wraps the
//! guard of a mutex. `assumptions.rs` makes the compiler check every other assumption: that the declarations used here
//! have not changed, and that no other module implements `Drop` for a core or an input.
//!
//! Any module of the crate may add methods to the types here, and such a method hides a trait method of the same name.
//! So on a type that is visible outside, this folder calls trait methods by their full path, as in
//! `Clone::clone(&handle)`.

#![allow(unsafe_code)]

mod any_input;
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
    any_input::{AnyInput, AnyWire},
    edge::{Edge, Wiring},
    handle::{AnyHandle, Handle, NodeRef},
    input::{Choice, Input, Inputs, Link, Sources, Wire},
    input_set::{InputSet, Members, WireSet},
    lists::{Ready, ReadyCursor},
    lock::{Core, Engine, Guarded, Key, is_in_any_graph, this_thread, with_held},
    node::{Node, NodeKey, flag},
    read_set::{ReadSet, WireReads},
    store::Nodes,
    value::Typed,
};
