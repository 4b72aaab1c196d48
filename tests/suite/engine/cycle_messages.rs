//! The message for an instantaneous cycle lists its nodes.

use seltzer::strategy::Queue;

use crate::support::{graph, panic_of, virtual_time};

/// The nodes that a message lists, without their locations.
pub(crate) fn nodes_in(message: &str) -> Vec<&str> {
    assert!(message.contains("instantaneous cycle"), "{message}");
    message.lines().skip(1).map(|line| line.trim().split(" at ").next().unwrap()).collect()
}

#[test]
fn a_pipeline_that_feeds_itself_shows_the_path() {
    let (_main, graph) = virtual_time();
    let clicks = graph.never::<()>();
    let line = line!() + 4;
    let message = panic_of(|| {
        graph.loop_stream(|again| {
            let saves = clicks.or_else(again).map_async(Queue::new(), |(), _| async { Ok::<_, ()>(()) });
            let is_idle = saves.is_running().map(|is_running| !is_running).named("is idle");
            is_idle.updates().map_to(())
        })
    });

    let nodes = nodes_in(&message);
    assert_eq!(nodes[..3], ["loop", "or_else", "map_async"]);
    assert_eq!(nodes[nodes.len() - 3..], ["map \"is idle\"", "updates", "map_to"]);
    let location = format!("map \"is idle\" at {}:{line}:", file!());
    assert_eq!(message.contains(&location), cfg!(debug_assertions), "{message}");
}

#[test]
fn a_switch_that_is_pointed_at_its_own_output_shows_the_path() {
    let graph = graph();
    let (choose, chosen) = graph.cell_sink(graph.constant(0));
    let next = chosen.switch().named("shown").dedup().map(|n| n + 1);

    assert_eq!(nodes_in(&panic_of(|| choose.send(next))), ["switch \"shown\"", "dedup", "map"]);
}

#[test]
fn a_long_cycle_is_shown_by_its_ends() {
    let graph = graph();
    let message = panic_of(|| graph.loop_stream(|n| (0..999).fold(n.clone(), |n, _| n.map(|n: &u32| *n))));

    let nodes = nodes_in(&message);
    assert_eq!((nodes.len(), nodes[0], nodes[50]), (101, "loop", "... and 900 more ..."));
}
