//! A save queue on many machines. `guide/worker-example.md` describes it.
//!
//! The [`broker`] gives each partition of the entities to one worker. There, [`consume`] hands each [`patch`] to the
//! [`queue`], which has the [`store`] apply it, and acknowledges it after the commit. [`publish`] is the other end.

pub mod broker;
pub mod consume;
pub mod patch;
pub mod publish;
pub mod queue;
pub mod store;
