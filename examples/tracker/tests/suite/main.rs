mod api;
mod bad_requests;
mod durability;
mod events;
mod file;
mod queue;
#[path = "../support/mod.rs"]
mod support;
