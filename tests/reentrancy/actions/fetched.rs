//! The calls of resources and caches.

use seltzer::{Cell, Deferred, Load};

use super::{cell, function, keep_cell, keep_other, operate, own_cell, own_stream, scope, short_time, token};
use crate::{
    token::Token,
    world::{Side, below, chance, spend_fuel, world},
};

fn keep_state(side: Side, state: Cell<Load<Token, Token>>) -> Option<()> {
    keep_cell(side, state.map(|state| state.value().map_or_else(token, |value| value.plus(value))))
}

/// Fetching takes fuel, so that a value that leads to another fetch cannot do so for ever.
async fn fetch(key: Token) -> Result<Token, Token> {
    if spend_fuel() { operate(key).await } else { std::future::pending().await }
}

pub fn make_resource(side: Side) -> Option<()> {
    let wanted = function();
    let mut options = own_cell(side)?.resource_with().when(move |key| wanted(key).number > 0);
    if chance(2) {
        options = options.keep_previous().debounce(short_time());
    }
    let resource = options.run(|key, _| fetch(key));
    keep_state(side, resource.state());
    let reload = own_stream(side)?.filter(|_| spend_fuel());
    keep_other(side, reload.listen(move |_| resource.reload()))
}

pub fn make_cache(side: Side) -> Option<()> {
    let options = side.graph().cache().stale_after(short_time()).evict_after(short_time()).at_once(1 + below(2));
    let build = || options.run(|key, _| fetch(key));
    let cache = if chance(2) { scope(side).build(build) } else { build() };
    side.keep(|pools| &mut pools.caches, cache);
    Some(())
}

pub fn use_cache(side: Side) -> Option<()> {
    let cache = side.pick(|pools| &mut pools.caches)?;
    let key = || Some(cell(side)?.map(|key| (key.number > 0).then(|| key.clone())));
    let (change, test) = (function(), function());
    match below(11) {
        0 => keep_state(side, cache.get(token()))?,
        1 => keep_state(side, cache.follow(&key()?))?,
        2 => keep_state(side, cache.follow_keeping_previous(&key()?))?,
        3 => keep_other(side, cache.fetch(token()).cancel_on_drop())?,
        4 => cache.set(token(), token()),
        5 => cache.update(token(), move |value| *value = change(value)),
        6 => cache.invalidate(token()),
        7 => cache.invalidate_where(move |key| test(key).number > 0),
        8 => cache.reset_where(move |key| test(key).number > 0),
        9 => {
            let write = Deferred::spawn(&world(|world| world.main.clone()).executor(), operate(token()));
            keep_other(side, cache.optimistic(token(), move |value| *value = change(value), write.cancel_on_drop()))?;
        }
        _ => drop(side.take(|pools| &mut pools.caches)),
    }
    Some(())
}
