//! Bindings, fields, local values, feeds and the operators that widgets need most.

use futures::stream::iter;
use seltzer::Local;

use super::{fueled, keep_cell, keep_other, keep_stream, listener, own_cell, own_stream, scope, short_time, token};
use crate::{
    token::Token,
    world::{Side, below, chance, spend_fuel, world},
};

pub fn derive_for_widgets(side: Side) -> Option<()> {
    match below(7) {
        0 => keep_cell(side, own_cell(side)?.project(|whole| whole)),
        1 => keep_cell(side, own_cell(side)?.dedup_by(Token::eq)),
        2 => keep_stream(side, own_stream(side)?.dedup_by(Token::eq)),
        3 => keep_stream(side, own_stream(side)?.throttle_first(short_time())),
        4 => keep_stream(side, fueled(side)?.debounce_within(short_time(), short_time())),
        5 => keep_stream(side, fueled(side)?.chunks(1 + below(3), short_time()).map(|all| all[0].clone())),
        _ => {
            let running = own_cell(side)?.map(|value| value.number > 0);
            let ticks = side.graph().interval_while(&running, short_time() + std::time::Duration::from_millis(1));
            keep_stream(side, ticks.map(|_| token()))
        }
    }
}

/// The widget's edits are the values of some stream.
pub fn bind(side: Side) -> Option<()> {
    let main = world(|world| world.main.clone());
    let field = side.pick(|pools| &mut pools.cell_sinks)?.field(|whole| whole, |whole| whole);
    let (edits, local) = (own_stream(side)?, Local::new(&main, listener()));
    let show = move |value: &Token| local.get().expect("this is the loop's thread")(value);
    let binding = if chance(2) { field.bind(&main, show) } else { scope(side).build(|| field.bind(&main, show)) };
    keep_other(side, binding.clone());
    let edit = move |value: &Token| {
        if !spend_fuel() {
            return;
        }
        match below(6) {
            0 => binding.composing(chance(2)),
            1 => binding.show_again(),
            _ => binding.edited(value.clone()),
        }
    };
    keep_other(side, edits.listen_on(&main, edit))
}

pub fn feed(side: Side) -> Option<()> {
    let (sink, items) = (side.pick(|pools| &mut pools.stream_sinks)?, iter((0..3).map(|_| token())));
    if chance(2) {
        return keep_other(side, sink.feed(items));
    }
    keep_other(side, sink.feed_while(items, &own_cell(side)?.map(|value| value.number > 0)))
}
