mod api;
mod bad_requests;
mod durability;
mod events;
mod file;
mod merging;
mod queue;
#[path = "../support/mod.rs"]
mod support;
