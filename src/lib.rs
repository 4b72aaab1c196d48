//! Functional reactive programming: a transactional, glitch-free graph with asynchronous pipelines.
//!
//! A [`Graph`] holds [`Stream`]s, which fire events, and [`Cell`]s, which hold state. Values enter through sinks and
//! leave through [`Listener`]s. All that follows from a send happens in one transaction, so nothing sees half an
//! update. [`Stream::map_async`] runs a future for each event, and a [`strategy`] says what happens when they overlap.
//!
//! ```
//! use seltzer::{EventLoop, Graph, strategy::SwitchLatest};
//! use std::time::Duration;
//!
//! let main = EventLoop::with_virtual_time();
//! let (keys, typed) = Graph::on(&main).stream_sink::<&str>();
//!
//! // Wait for a pause in the typing, then search. A new query cancels the search in flight.
//! let searches = typed.debounce(Duration::from_millis(150)).map_async(SwitchLatest::new(), |query, _| async move {
//!     Ok::<_, std::io::Error>(format!("hits for {query}"))
//! });
//! let shown = searches.results().hold(String::new());
//!
//! keys.send("l");
//! keys.send("lime");
//! main.advance(Duration::from_millis(150));
//! assert_eq!(shown.sample(), "hits for lime");
//! ```
//!
//! # Where to look
//!
//! | to | see |
//! | --- | --- |
//! | put values in | [`Graph::stream_sink`], [`Graph::cell_sink`], [`Graph::transaction`] |
//! | derive events and state | [`Stream`], [`Cell`], [`Graph::loop_cell`] |
//! | get values out | [`Stream::listen`], [`Cell::sample`], [`Watch`], [`Stream::next`] |
//! | keep a list, and filter, sort or window it | [`table`], [`Graph::table_sink`] |
//! | wait, repeat or limit a rate | [`Stream::debounce`], [`Stream::throttle`], [`Graph::interval`] |
//! | show state in widgets, and take their edits | [`Cell::listen_latest_on`], [`Binding`], [`Field`], [`Local`] |
//! | fetch what a cell asks for, or share fetches | [`Cell::resource`], [`Cache`], [`Load`] |
//! | run asynchronous work | [`pipeline`], [`strategy`] |
//! | end a part of a program | [`Scope`], [`Pipeline::drain`] |
//! | choose where work runs, or test in virtual time | [`executor`], [`event_loop`], [`Clock`] |
//! | chain, cancel or park work with no graph | [`promise`], [`fiber`] |
//! | see what is alive | [`Graph::to_dot`], [`Graph::node_count`] |
//!
//! The guide, in the `guide` folder beside the README, explains each of these.
//!
//! # Three rules
//!
//! - What is downstream keeps alive what it reads. Keep the [`Listener`] or the last cell, and the rest stays.
//! - The functions given to operators compute, and do not send. Effects belong in listeners and in `map_async`.
//! - Inside a transaction, a cell still has its old value. Listeners run afterwards, and see the new one.
//!
//! # Features
//!
//! `tokio` (default): [`Graph::new`] and [`Executor::new`] use the tokio runtime that surrounds the call. Outside one,
//! or without the feature, they use a built-in loop on a thread of its own. In a browser they use the page's loop,
//! `EventLoop::browser`, with the feature or without.

#![deny(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]

mod binding;
mod cell;
mod clock;
mod engine;
mod error;
pub mod event_loop;
pub mod executor;
pub mod fiber;
mod graph;
#[cfg(doctest)]
mod guide;
mod item;
pub mod pipeline;
mod platform;
pub mod promise;
pub mod resource;
pub mod strategy;
mod stream;
mod sync;
pub mod table;

pub use binding::{Binding, Field, Local};
pub use cell::{Cell, Watch};
pub use clock::{Clock, TimeSource};
pub use error::{CancelReason, Chained, Error, Panic};
pub use event_loop::EventLoop;
pub use executor::{Executor, Task};
pub use graph::{CellLoop, CellSink, Graph, GraphBuilder, Listener, Scope, Scoped, StreamLoop, StreamSink, Value};
pub use pipeline::{Attempt, Pipeline};
pub use platform::Instant;
pub use promise::{Deferred, Promise};
pub use resource::{Cache, Load, Resource};
pub use strategy::AsyncConcurrencyStrategy;
pub use stream::{Router, Stream};
pub use table::{Key, Table, TableSink};
#[doc(no_inline)]
pub use tokio_util::sync::CancellationToken;
