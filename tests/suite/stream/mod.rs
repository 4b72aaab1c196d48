//! Streams and their operators.

mod bridges;
mod closed_scopes;
mod feed;
mod late_timers;
mod operators;
mod pacing;
mod routes;
mod time;
