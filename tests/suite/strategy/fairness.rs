//! No item waits for ever while later ones run.

use std::convert::Infallible;

use seltzer::{
    AsyncConcurrencyStrategy,
    strategy::{KeepLatest, Limit, PerGroup, SwitchLatest},
};

use crate::pipeline::support::*;

#[test]
fn an_input_that_replaces_a_waiting_one_takes_over_its_place() {
    let strategies: [Box<dyn AsyncConcurrencyStrategy<Name>>; 2] =
        [Box::new(PerGroup::new(letter, KeepLatest::new())), Box::new(PerGroup::new(letter, SwitchLatest::new()))];
    for each in strategies {
        let world = World::new();
        let rig = world.rig(Limit::new(1, each));
        rig.send(["a1", "b1", "c1", "b2"]);
        world.finish("a1");
        assert_eq!(world.begun(), ["a1", "b2"]);
    }
}

#[test]
fn notes_that_are_edited_without_pause_are_all_written_about_equally() {
    let world = World::new();
    let ((edit, edits), clock) = (world.stream_sink::<usize>(), world.clock());
    let saves = edits
        .map_async(Limit::new(4, PerGroup::new(|note: &usize| *note, KeepLatest::new())), move |note, _| {
            futures::FutureExt::map(clock.sleep(ms(100)), move |()| Ok::<_, Infallible>(note))
        });
    let written = hear(&saves.results());
    for _ in 0..1_200 {
        for note in 0..5 {
            edit.send(note);
            world.advance(10);
        }
    }
    let mut writes = [0; 5];
    written.take().into_iter().for_each(|note| writes[note] += 1);
    assert!(writes.iter().all(|count| (470..=490).contains(count)), "{writes:?}");
}
