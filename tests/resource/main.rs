//! Fetched state: resources and caches, by scenario and against plain models.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate browser_test;

mod cache_readers;
mod cache_writes;
mod generated;
mod interleaved;
mod many_keys;
mod resources;
mod server;
#[allow(unused, reason = "it is shared with another test binary")]
#[path = "../suite/graph/support.rs"]
mod support;
#[cfg(not(target_family = "wasm"))]
mod threads;
