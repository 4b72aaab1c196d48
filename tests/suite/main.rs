//! The library's tests, with a module for each module of `src/`.
//!
//! The other test binaries need a process or a `cfg` of their own.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate browser_test;

mod binding;
mod cell;
mod clock;
mod engine;
mod error;
mod event_loop;
mod executor;
mod fiber;
mod graph;
#[cfg(not(target_family = "wasm"))]
mod guide;
mod history;
mod outbox;
mod pipeline;
mod promise;
mod resource;
mod strategy;
mod stream;
mod support;
mod table;
mod together;
