//! Streams and their operators.

mod bridges;
mod feed;
mod late_timers;
mod operators;
mod pacing;
mod routes;
mod time;
