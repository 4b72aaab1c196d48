//! Calling the strategy when the cell of one of its limits changes.

use std::{
    panic::Location,
    sync::{Arc, Weak},
};

use crate::{
    engine::{Core, Engine, Role},
    item::ItemId,
    platform::usage,
    strategy::Follower,
};

/// Listens to a limit's cell for as long as the limit exists. When the limit has to act on a new value, this calls
/// `notify` with one of the limit's items. No transaction is open during that call.
///
/// The listener is made in a transaction of its own, because the limit survives if the transaction that made it fails.
/// The listener's first call covers any change that has happened meanwhile.
pub(super) fn follow(
    engine: &Engine,
    follower: Weak<Follower>,
    notify: impl Fn(&Core, ItemId) + Send + Sync + 'static,
) {
    usage::CHANGING_LIMITS.assert_used();
    let notify = Arc::new(notify);
    engine.schedule(move |core| {
        let Some(limit) = follower.upgrade() else { return };
        let on_step = move |core: &Core, &most: &usize| {
            let item_to_notify = move |follower: &Weak<Follower>| follower.upgrade()?.item_to_notify(most);
            if item_to_notify(&follower).is_some() {
                let (notify, follower) = (notify.clone(), follower.clone());
                // The limit's items may change before the job runs, so it looks again.
                core.engine().schedule(move |core| item_to_notify(&follower).map_or((), |item| notify(core, item)));
            }
        };
        let listen = || core.listen(Location::caller(), Role::ENDS_WITH_INPUT, &limit.cell.0, on_step);
        _ = limit.listener.set(core.transaction(listen));
    });
}
