//! The calls of resources and caches.

use std::time::Duration;

use futures::TryFutureExt;
use seltzer::{Cell, Deferred, Load, resource::Page, strategy::KeepLatest};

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
    if chance(3) {
        return make_pages(side);
    }
    let wanted = function();
    let mut options = own_cell(side)?.resource_with().when(move |key| wanted(key).number > 0);
    if chance(2) {
        options = options.keep_previous().debounce(short_time());
    }
    if chance(2) {
        options = options.refresh_on(&own_stream(side)?.filter(|_| spend_fuel()));
        options = options.paused(&own_cell(side)?.map(|token| token.number == 0));
    }
    let resource = options.run(|key, _| fetch(key));
    keep_state(side, resource.state());
    let reload = own_stream(side)?.filter(|_| spend_fuel());
    keep_other(side, reload.listen(move |_| resource.reload()))
}

fn make_pages(side: Side) -> Option<()> {
    let options =
        own_cell(side)?.resource_with().keep_previous().refresh_every(short_time().max(Duration::from_millis(1)));
    let options = options.load_until(&own_cell(side)?.map(|token| token.number.into()));
    let pages = options.run_paged(|key, cursor, _| {
        // Rust would leak the future if this drop came after it, and panicked.
        drop(cursor);
        fetch(key).map_ok(|value| Page { rows: vec![(below(3), value)], next: Some(token()) })
    });
    keep_cell(side, pages.rows().get(below(3)).map(|row| row.clone().unwrap_or_else(token)));
    let calls = own_stream(side)?.filter(|_| spend_fuel());
    keep_other(side, calls.listen(move |_| if chance(3) { pages.reload() } else { pages.load_more() }))
}

pub fn make_cache(side: Side) -> Option<()> {
    let options = side.graph().cache().stale_after(short_time()).evict_after(short_time()).at_once(1 + below(2));
    let mut options = options.max_unread(below(4));
    if chance(2) {
        options = options.refresh_on(&own_stream(side)?.filter(|_| spend_fuel()));
        options = options.refresh_every(short_time().max(Duration::from_millis(1)));
    }
    let build = || options.run(|key, _| fetch(key));
    let cache = if chance(2) { scope(side).build(build) } else { build() };
    side.keep(|pools| &mut pools.caches, cache);
    Some(())
}

pub fn use_cache(side: Side) -> Option<()> {
    let cache = side.pick(|pools| &mut pools.caches)?;
    let key = || Some(cell(side)?.map(|key| (key.number > 0).then(|| key.clone())));
    let (change, test) = (function(), function());
    match below(14) {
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
            let executor = world(|world| world.main.clone()).executor();
            let write = || Deferred::spawn(&executor, operate(token())).cancel_on_drop();
            keep_other(side, cache.optimistic(token(), move |value| *value = change(value), write))?;
        }
        10 => {
            // The second write may replace the first, and patches a further cache.
            let writes = side.graph().pipeline(KeepLatest::new()).run(|input, _| operate(input));
            let (other, write) = (side.pick(|pools| &mut pools.caches)?, || writes.execute(token()).cancel_on_drop());
            keep_other(side, cache.optimistic(token(), move |value| *value = change(value), write))?;
            let inner = || other.optimistic(token(), move |value| *value = test(value), write);
            keep_other(side, cache.optimistic(token(), |value| *value = token(), inner))?;
        }
        11 => cache.seed(token(), token(), short_time()),
        12 => drop(cache.fetch(token())),
        _ => drop(side.take(|pools| &mut pools.caches)),
    }
    Some(())
}
