//! The library's tests: one binary, with a module for each topic.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate browser_test;

mod foundation;
mod generated;
mod graph;
mod pipeline;
