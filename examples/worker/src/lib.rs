//! A save queue on many machines. `guide/worker-example.md` describes it.
//!
//! The [`broker`] gives each partition of the entities to one worker. There, [`consume`] hands each [`patch`] to the
//! [`queue`], which has the [`store`] apply it, and acknowledges it after the commit. [`publish`] is the other end.
//! It names each patch's predecessor, so that the store can restore the order if the broker ever loses it.

pub mod broker;
pub mod consume;
mod entity;
pub mod patch;
pub mod publish;
pub mod queue;
pub mod store;
mod unparsable;
