//! The outbox and its replicas, by scenario and by simulation.

mod ending;
mod failing;
mod fixture;
mod panics;
mod pushing;
mod replicas;
mod sending;
mod siblings;
mod storing;
