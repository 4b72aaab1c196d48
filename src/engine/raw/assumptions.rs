//! Code that compiles only while this folder's assumptions about the rest of the crate hold. None of it ever runs.

use super::{AnyInput, Choice, Core, Input, InputSet, Members, ReadSet, Typed};
use crate::{
    engine::{
        Action, Cx, EngineState, Fire, Operator, Origin, Shared, When, input_set::SetChanges, mixed_graphs,
        node::Bookkeeping,
    },
    sync::FairLock,
};

/// Whatever the lock guards must be `Send`, and whatever is read without the lock must also be `Sync`.
fn _threads<O: Operator>() {
    fn is_send<T: Send>() {}
    fn is_sync<T: Send + Sync>() {}
    is_send::<(EngineState, Bookkeeping, SetChanges, O)>();
    is_sync::<(Shared, FairLock, Origin, O::Output)>();
}

/// The calls in `calls.rs` infer their types and lifetimes from these declarations. An operator is borrowed for one
/// call only, so it cannot return a reference into itself (Exclusive, Unmoved). The values that it receives and returns
/// have its node's type (Typed).
fn _operators<'a, O: Operator>(operator: &mut O, inputs: &'a O::Inputs, own: Typed<'a, O::Output>, core: &Core) {
    let _: Option<O::Output> = O::first(operator, inputs);
    let _: Option<Choice<'a>> = O::choice(inputs, When::Before);
    O::rewire(operator, inputs, When::Before);
    if let Fire::Pass(value) = O::run(operator, inputs, Cx::new(own)) {
        let _: &'a O::Output = value;
    }
    O::late(operator, inputs, Cx::new(own));
    O::commit(operator, core);
    O::notify(operator, inputs, core);
    O::finish(operator, core, true);
    let _: Option<Action> = O::before_close(operator);
    O::disconnected(operator, core);
}

/// `mixed_graphs` must not return, or a handle from another graph would yield a node (Locked).
const _: fn() -> ! = mixed_graphs;

/// Any module of the crate may implement `Drop` for a type of this folder. For the types below, that would give safe
/// code a core without the lock (Locked), or an input whose node is being freed (Live). Such an implementation would
/// conflict with the ones here, and so fails to compile.
#[allow(dead_code, reason = "only its implementations matter")]
trait MustNotImplementDrop {}

#[expect(drop_bounds, reason = "it is about the implementation, not about whether dropping does something")]
impl<T: Drop> MustNotImplementDrop for T {}
impl MustNotImplementDrop for AnyInput {}
impl MustNotImplementDrop for Core {}
impl MustNotImplementDrop for Members {}
impl MustNotImplementDrop for ReadSet {}
impl<T> MustNotImplementDrop for Input<T> {}
impl<T> MustNotImplementDrop for InputSet<T> {}
