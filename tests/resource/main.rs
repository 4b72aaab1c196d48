//! Fetched state: resources and caches, by scenario and against plain models.

mod cache_readers;
mod cache_writes;
mod generated;
mod many_keys;
mod resources;
mod server;
#[allow(unused, reason = "it is shared with another test binary")]
#[path = "../suite/graph/support.rs"]
mod support;
mod threads;
