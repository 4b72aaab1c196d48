//! A save queue that survives a crash. Edits show at once, and reach the server once and in order.
//!
//! An [`Outbox`] stores each [`Change`], and sends it until the server has accepted it. A [`Replica`] is a table of the
//! server's rows with the pending changes applied on top. They work with any server that applies each [idempotency
//! key](Delivery::idempotency_key) only once. This module needs the feature `outbox`.
//!
//! | to | see |
//! | --- | --- |
//! | say what the user can do | [`Change`] |
//! | open an outbox and send its changes | [`Graph::outbox`](crate::Graph::outbox), [`OutboxBuilder::run`], [`Failure`] |
//! | make a change, and wait for it | [`Outbox::push`], [`Receipt`] |
//! | show the server's rows with the user's changes | [`OutboxBuilder::replica`], [`Replica`], [`News`] |
//! | show what is not saved yet | [`Outbox::status`], [`Outbox::pending`], [`Outbox::by_key`] |
//! | deal with a refusal | [`Outbox::retry`], [`Outbox::replace`], [`Outbox::discard`] |
//! | choose where changes are kept | `Sqlite` (with the feature `sqlite`), `IndexedDb` (in a browser), [`Memory`], [`Storage`] |

mod attempt;
mod builder;
mod change;
mod content;
mod control;
mod driver;
mod format;
mod handle;
mod id_map;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod indexed_db;
mod machine;
mod node;
mod panics;
mod queue;
mod quitting;
mod receipt;
mod replica;
mod siblings;
#[cfg(all(feature = "sqlite", not(all(target_family = "wasm", target_os = "unknown"))))]
mod sqlite;
mod storage;
mod writer;

pub use attempt::{Delivery, Failure};
pub use builder::OutboxBuilder;
pub use change::{Change, ChangeId, Pending, Rejected, State, Status};
pub use handle::Outbox;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub use indexed_db::IndexedDb;
pub use receipt::Receipt;
pub use replica::{News, Replica, ReplicaBuilder};
#[cfg(all(feature = "sqlite", not(all(target_family = "wasm", target_os = "unknown"))))]
pub use sqlite::Sqlite;
pub use storage::{Memory, Siblings, Storage};
