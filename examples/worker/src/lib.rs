//! A save queue on many machines. `guide/worker-example.md` describes it.
//!
//! The [`broker`] gives each partition of the entities to one worker. There, [`consume`] hands each [`patch`] to the
//! [`queue`], which has the [`store`] apply it, and acknowledges it after the commit. [`publish`] is the other end.
//! It names each patch's predecessor, so that the store can restore the order if the broker ever loses it.
//!
//! # Dead letters
//!
//! A message goes to the queue `patches.dead`, at least once, in any of these cases:
//!
//! - It is not a patch, has the wrong routing key, or contains U+0000.
//! - It does not fit its entity, as with an `add` to a text. That verdict is stored under the patch's id.
//! - It is past a limit: 64 KiB for a patch, 200 bytes for an id, or 1 MiB for an entity.
//! - Its AMQP properties cannot be parsed. That stops its partition for a few seconds, while the worker removes it.
//!
//! # The tables
//!
//! The tables have version 2, and a worker migrates those of version 1 when it starts. `worker.handled` gains a row for
//! each patch. Delete old rows by `handled_at`, once no message that repeats or names those patches can still arrive. A
//! message can always name its entity's last patch, even after that row has been deleted.

pub mod broker;
pub mod consume;
mod entity;
pub mod patch;
pub mod publish;
pub mod queue;
pub mod store;
mod unparsable;
