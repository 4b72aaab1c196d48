//! The whole life of many nodes, queued items, groups or timers, all alive at once.

use std::time::{Duration, Instant};

use seltzer::{EventLoop, Graph};

use super::{
    pipelines::{self, Strategy, Watched},
    runtime::Threads,
};
use crate::{
    meter::{Fault, Figure, Meter},
    tally::{self, hear},
};

/// Builds a chain, updates it once and drops it.
pub fn nodes(meter: &Meter, count: u64) -> Figure {
    meter.bursts(count, || {
        let graph = Graph::new();
        let (sink, source) = graph.cell_sink(0);
        let before = graph.node_count();
        let start = Instant::now();
        let listener = (0..count).fold(source, |cell, _| cell.map(|value| value + 1)).listen(|value| hear(*value));
        sink.send(1);
        drop(listener);
        let freed = graph.node_count() == before;
        let time = start.elapsed();
        tally::check([count, count + 1]).and(Fault::unless(freed)).map(|()| time)
    })
}

pub fn queued(meter: &Meter, count: u64) -> Figure {
    pipelines::seltzer(meter, count, Strategy::Queue, Threads::One, Watched::Nothing)
}

pub fn groups(meter: &Meter, count: u64) -> Figure {
    pipelines::seltzer(meter, count, Strategy::QueuePerGroup { keys: count }, Threads::One, Watched::Nothing)
}

/// Sets timers in a scattered order, then lets virtual time pass over them all.
pub fn timers(meter: &Meter, count: u64) -> Figure {
    // A prime that divides no count, so that every deadline is different.
    const SCATTER: u64 = 7919;
    meter.bursts(count, || {
        let event_loop = EventLoop::with_virtual_time();
        let handle = event_loop.handle();
        let start = Instant::now();
        for timer in 0..count {
            let wait = Duration::from_millis(1 + timer * SCATTER % count);
            drop(handle.timeout(wait).map(move |()| hear(timer)));
        }
        event_loop.advance(Duration::from_millis(count));
        event_loop.run_until_stalled();
        let time = start.elapsed();
        tally::check(0..count).map(|()| time)
    })
}
