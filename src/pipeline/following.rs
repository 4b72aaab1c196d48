//! Calling the strategy when the cell of one of its limits steps.

use std::{
    panic::Location,
    sync::{Arc, Weak},
};

use super::control::Control;
use crate::{
    engine::{Core, Role},
    strategy::Follower,
};

impl Control {
    /// Listens to a limit's cell for as long as the limit lasts.
    ///
    /// The listener is made in a transaction of its own, because the limit outlasts a failure of the transaction that
    /// made it. Its first call covers any step that has happened meanwhile.
    pub(super) fn follow(self: &Arc<Self>, follower: Weak<Follower>) {
        let control = Arc::downgrade(self);
        self.engine.schedule(move |core| {
            let Some(limit) = follower.upgrade() else { return };
            let on_step = move |core: &Core, most: &usize| {
                if follower.upgrade().is_some_and(|follower| follower.item_to_notify(*most).is_some()) {
                    let (control, follower, most) = (control.clone(), follower.clone(), *most);
                    core.engine().schedule(move |core| notify(core, &control, &follower, most));
                }
            };
            let listen = || core.listen(Location::caller(), Role::ENDS_WITH_INPUT, &limit.cell.0, on_step);
            _ = limit.listener.set(core.transaction(listen));
        });
    }
}

/// With no transaction open. The limit's items may have changed since the step.
fn notify(core: &Core, control: &Weak<Control>, follower: &Weak<Follower>, most: usize) {
    let item = follower.upgrade().and_then(|follower| follower.item_to_notify(most));
    if let Some((control, item)) = control.upgrade().zip(item) {
        control.transact(core, |state| state.ledger_mut().limit_changed(item));
    }
}
