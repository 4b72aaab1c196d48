//! Functional reactive programming: a transactional, glitch-free graph with asynchronous pipelines.
//!
//! A [`Graph`] holds [`Stream`]s, which fire events, [`Cell`]s, which hold state, and [`Table`]s, which are live lists.
//! Values enter through sinks and leave through [`Listener`]s and [`Binding`]s. All that follows from a send happens in
//! one transaction, so nothing sees half an update.
//!
//! A [`Resource`] or a [`Cache`] fetches for the key that a cell holds. For writes, [`Stream::map_async`] runs a future
//! for each event, and a [`strategy`] queues, debounces, batches or limits them. All of it runs in a browser too.
//!
//! ```
//! use seltzer::{EventLoop, Graph};
//! use std::time::Duration;
//!
//! let main = EventLoop::with_virtual_time();
//! let (keys, query) = Graph::on(&main).cell_sink("");
//!
//! // Wait for a pause in the typing, then search. A new query cancels the search in flight.
//! let search = query.resource_with().debounce(Duration::from_millis(150));
//! let hits = search.run(|query, _| async move { Ok::<_, std::io::Error>(format!("hits for {query}")) }).state();
//!
//! keys.send("l");
//! keys.send("lime");
//! main.advance(Duration::from_millis(150));
//! assert_eq!(hits.sample().value().unwrap(), "hits for lime");
//! ```
//!
//! # Where to look
//!
//! | to | see |
//! | --- | --- |
//! | put values in | [`Graph::stream_sink`], [`Graph::cell_sink`], [`Graph::transaction`] |
//! | derive events and state | [`Stream`], [`Cell`], [`Graph::compute`], [`Graph::loop_cell`] |
//! | get values out | [`Stream::listen`], [`Cell::sample`], [`Watch`], [`Stream::next`] |
//! | keep a list, and filter, sort or window it | [`table`], [`Graph::table_sink`] |
//! | group, join or total rows, or show a tree | [`Table::group_by`], [`Table::join`], [`Table::tree`] |
//! | delay, debounce or repeat events | [`Stream::debounce`], [`Stream::throttle`], [`Graph::interval`] |
//! | show state in egui, iced, Slint or Leptos | [`toolkit`] |
//! | show state in other widgets, and take their edits | [`Cell::listen_latest_on`], [`Binding`], [`Field`], [`Local`] |
//! | edit a copy of a record, or undo and redo | [`Cell::draft`], [`Graph::history`] |
//! | fetch what a cell asks for, or share fetches | [`Cell::resource`], [`Cache`], [`Load`] |
//! | fetch a list a page at a time | [`resource::Pages`] |
//! | show an edit before its write has ended | [`Cache::optimistic`] |
//! | run asynchronous work | [`pipeline`], [`strategy`], [`Pipeline::execute`] |
//! | queue saves | [`strategy::PerGroup`], [`strategy::Debounce`], [`strategy::Batch`], [`strategy::FairLimit`] |
//! | decide for yourself what runs when | [`AsyncConcurrencyStrategy`], [`strategy::Wrapper`], [`strategy::Harness`] |
//! | edit offline, and lose nothing in a crash | `Outbox` and `Replica` in the module `outbox`, with the feature of that name |
//! | limit a rate, or apply back pressure | [`strategy::RateLimit`], [`Pipeline::submit`], [`Pipeline::feed`] |
//! | end a part of a program | [`Scope`], [`Pipeline::shutdown`] |
//! | choose where work runs, or test in virtual time | [`executor`], [`event_loop`], [`Clock`] |
//! | chain, cancel or park work with no graph | [`promise`], [`fiber`] |
//! | see what is alive | [`Graph::to_dot`], [`Graph::node_count`] |
//!
//! The guide, in the `guide` folder beside the README, explains each of these.
//!
//! # Three rules
//!
//! - A node lives for as long as something reads it. Keep the [`Listener`] or the last cell of a chain, and the rest stays.
//! - The functions that you give to operators must not send. Put effects in listeners and in `map_async`.
//! - Inside a transaction, a cell still has its old value. Listeners run afterwards, and see the new one.
//!
//! # Features
//!
//! `tokio` (default): [`Graph::new`] and [`Executor::new`] use the tokio runtime that surrounds the call. Outside one,
//! or without the feature, they use a built-in loop on a thread of its own. In a browser they use the page's loop,
//! `EventLoop::browser`, with the feature or without.
//!
//! `outbox`: the module of that name, which needs `serde`. `sqlite` adds its storage in SQLite, and `sqlite-bundled` also
//! builds SQLite itself, since a system's may be too old.
//!
//! `egui`, `iced`, `slint` and `leptos`: the adapters in [`toolkit`].

#![deny(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]

mod binding;
mod capacity;
mod cell;
mod clock;
mod defaults;
mod engine;
mod error;
pub mod event_loop;
pub mod executor;
pub mod fiber;
mod graph;
#[cfg(doctest)]
mod guide;
mod history;
mod item;
#[cfg(feature = "outbox")]
pub mod outbox;
pub mod pipeline;
mod platform;
pub mod promise;
pub mod resource;
pub mod strategy;
mod stream;
mod sync;
pub mod table;
pub mod toolkit;

pub use binding::{Binding, Draft, Field, Local};
pub use cell::{Cell, Reader, Watch};
pub use clock::{Clock, TimeSource};
pub use error::{CancelReason, Chained, Error, Panic};
pub use event_loop::EventLoop;
pub use executor::{Executor, Task};
pub use graph::{
    CellLoop, CellSink, Graph, GraphBuilder, Listener, Scope, Scoped, StreamLoop, StreamSink, Unhandled, Value,
};
pub use history::History;
pub use pipeline::{Attempt, Pipeline};
pub use platform::Instant;
pub use promise::{Deferred, Promise};
pub use resource::{Cache, Load, Resource};
pub use strategy::AsyncConcurrencyStrategy;
pub use stream::{Router, Stream};
pub use table::{Key, Table, TableSink};
#[doc(no_inline)]
pub use tokio_util::sync::CancellationToken;
