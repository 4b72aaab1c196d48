//! The outbox and its replicas, by scenario and by simulation.

#[cfg(unix)]
mod crashes;
mod ending;
mod failing;
mod fixture;
mod panics;
mod pushing;
mod replicas;
mod sending;
mod siblings;
#[cfg(not(target_family = "wasm"))]
mod simulation;
#[cfg(not(target_family = "wasm"))]
mod sqlite;
mod storing;
