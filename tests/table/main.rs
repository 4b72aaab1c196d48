//! Tables, through the public API.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate browser_test;

mod costs;
mod diffs;
mod failures;
mod generated;
mod lifetimes;
mod memory;
mod mirror;
mod per_row;
mod programs;
mod scopes;
#[allow(dead_code, unused_imports, unused_macros, reason = "shared with the suite")]
#[path = "../suite/graph/support.rs"]
mod support;
mod views;
