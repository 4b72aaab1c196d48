//! Undo and redo.

mod costs;
#[cfg(panic = "unwind")]
mod generated;
#[cfg(panic = "unwind")]
mod model;
mod scenarios;
mod with_an_outbox;
