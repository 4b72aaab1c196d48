//! Fetched state: resources and caches, by scenario and against plain models.

mod cache_readers;
mod cache_writes;
mod generated;
mod interleaved;
mod many_keys;
mod resources;
mod server;
#[cfg(not(target_family = "wasm"))]
mod threads;
