//! What this folder assumes of the rest of the crate, as code that compiles only while that is so. None of it runs.

use super::{Choice, Core, Input, InputSet, Members, ReadSet, Typed};
use crate::{
    engine::{
        Action, Cx, Fire, Operator, Origin, Shared, State, When, input_set::SetChanges, mixed_graphs, node::Bookkeeping,
    },
    sync::FairLock,
};

/// What the lock guards goes from thread to thread, and what is read without it is shared.
fn _threads<O: Operator>() {
    fn is_send<T: Send>() {}
    fn is_sync<T: Send + Sync>() {}
    is_send::<(State, Bookkeeping, SetChanges, O)>();
    is_sync::<(Shared, FairLock, Origin, O::Output)>();
}

/// The calls in `calls.rs` infer their types and lifetimes from these declarations. An operator is lent for one call,
/// and so cannot pass on a part of itself (Exclusive, Unmoved). What it is given or gives is its node's type (Typed).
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

/// A handle of another graph gives no node (Locked).
const _: fn() -> ! = mixed_graphs;

/// Any module of the crate may implement `Drop` for a type of this folder. For these, that would give it a core with no
/// lock (Locked), or an input with no guard whose node is being freed (Live). It would also make two of these conflict.
#[allow(dead_code, reason = "only its implementations matter")]
trait MustNotImplementDrop {}

#[expect(drop_bounds, reason = "it is about the implementation, not about whether dropping does something")]
impl<T: Drop> MustNotImplementDrop for T {}
impl MustNotImplementDrop for Core {}
impl MustNotImplementDrop for Members {}
impl MustNotImplementDrop for ReadSet {}
impl<T> MustNotImplementDrop for Input<T> {}
impl<T> MustNotImplementDrop for InputSet<T> {}
