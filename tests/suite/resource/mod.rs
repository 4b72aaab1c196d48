//! Fetched state: resources and caches, by scenario and against plain models.

mod cache_readers;
mod cache_writes;
mod eviction;
mod generated;
mod interleaved;
mod many_keys;
mod pages;
mod piped_writes;
mod refreshing;
mod resources;
mod server;
#[cfg(not(target_family = "wasm"))]
mod threads;
