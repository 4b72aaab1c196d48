//! No operation is called during a pause, and what a pause holds takes nothing from the others.

use seltzer::{
    pipeline::{Retry, Stage},
    strategy::{Batch, FairLimit, Limit, Parallel, Queue, QueuePerGroup, RateLimit},
};

use super::names::*;

/// The numbers of items that wait and that run.
fn counts(rig: &Rig) -> (usize, usize) {
    let stats = rig.pipeline.stats().sample();
    (stats.waiting, stats.running)
}

#[test]
fn an_item_whose_operation_has_not_been_called_goes_back_to_waiting() {
    let (rig, pause) = paused(Queue::new(), |options| options);
    let changes = hear(&rig.pipeline.transitions().map(|change| (change.stage(), change.attempt())));
    pause.send(false);
    rig.sink.send("a");
    pause.send(true);
    assert_eq!((counts(&rig), rig.pipeline.is_running().sample()), ((1, 0), false));
    assert_eq!(rig.advance(3_600_000).calls(), "");
    assert_eq!(changes.take(), [(Stage::Waiting, 0), (Stage::Running, 1), (Stage::Waiting, 0)]);

    let report = rig.answer(&mut rig.pipeline.shutdown(ms(0))).unwrap().unwrap();
    assert_eq!((report.never_begun, report.interrupted), (vec!["a"], vec![]));
}

#[test]
fn an_item_that_waits_for_canceled_work_goes_back_to_waiting_and_still_waits_for_that_work() {
    let (rig, pause) = paused(Queue::new(), |options| options.cancel_grace(ms(100)));
    pause.send(false);
    rig.send(["a", "b"]).cancel("a");
    pause.send(true);
    assert_eq!(counts(rig.advance(5)), (1, 0));
    pause.send(false);
    assert_eq!(rig.advance(100).calls(), "a at 0, b at 10");
}

#[test]
fn attempts_that_a_pause_has_recalled_do_not_bunch_under_a_rate() {
    for pause_for in [1_000, 100_000] {
        let (rig, pause) = paused(RateLimit::new(2, ms(60_000), Parallel::new()), |options| options);
        pause.send(false);
        for name in ["a", "b", "c", "d"] {
            rig.sink.send(name);
        }
        pause.send(true);
        rig.advance(pause_for);
        pause.send(false);
        let later = pause_for + 60_000;
        let expected = format!("a at {pause_for}, b at {pause_for}, c at {later}, d at {later}");
        assert_eq!(rig.advance(100_000).calls(), expected);
    }
}

#[test]
fn a_shutdown_during_a_pause_sends_nothing() {
    let (rig, _pause) = paused(QueuePerGroup::new(letter), |options| options);
    let mut shutdown = rig.send(["a1", "a2", "b"]).pipeline.shutdown(ms(1_000));
    let report = rig.advance(1_000).answer(&mut shutdown).unwrap().unwrap();
    assert_eq!((&*rig.calls(), report.never_begun), ("", vec!["a1", "a2", "b"]));
}

#[test]
fn a_drain_waits_for_the_end_of_a_pause() {
    let (rig, pause) = paused(Queue::new(), |options| options);
    let mut drained = rig.send(["a"]).pipeline.drain();
    assert_eq!(rig.advance(1_000).answer(&mut drained), None);
    pause.send(false);
    assert_eq!((rig.advance(10).answer(&mut drained), &*rig.calls()), (Some(Ok(())), "a at 1000"));
}

#[test]
fn a_pause_that_a_failure_causes_holds_the_very_next_item() {
    let (rig, pause) = paused(Queue::new(), |options| options);
    let _listener = rig.pipeline.errors().listen(with!(pause => move |_| pause.send(true)));
    pause.send(false);
    rig.send(["a!", "b"]).advance(100);
    assert_eq!((&*rig.calls(), counts(&rig)), ("a! at 0", (1, 0)));
    rig.pipeline.dispose();
}

#[test]
fn what_a_pause_holds_keeps_no_place_from_an_urgent_item() {
    let urgent = |name: &Name| i32::from(*name == "urgent");
    let (rig, pause) = paused(Limit::new(1, FairLimit::new(1, Parallel::new()).priority(urgent)), |options| options);
    rig.send(["a", "b", "urgent"]);
    pause.send(false);
    assert_eq!(rig.advance(100).calls(), "urgent at 0, a at 10, b at 20");
}

#[test]
fn a_recalled_retry_keeps_its_number() {
    let (rig, pause) = paused(Queue::new(), |options| options.retry(Retry::exponential(2, ms(30))));
    pause.send(false);
    rig.send(["a!!"]).advance(10);
    pause.send(true);
    rig.advance(90);
    pause.send(false);
    pause.send(true);
    assert_eq!(rig.advance(100).pipeline.stats().sample().retrying, 1);
    pause.send(false);
    assert_eq!((&*rig.advance(500).calls(), &*rig.ends()), ("a!! at 0, a!! at 200, a!! at 270", "a!! ok"));
}

#[test]
fn a_recalled_batch_gathers_again_and_goes_on_without_its_first() {
    let (rig, pause) = paused(Limit::new(1, Batch::new(10)), |options| options);
    rig.send(["a", "b"]);
    pause.send(false);
    pause.send(true);
    rig.send(["c"]).cancel("a");
    assert_eq!(counts(&rig), (2, 0));

    // This time the first is canceled between the launch and the pause.
    pause.send(false);
    rig.pipeline.cancel(rig.pipeline.items().sample().iter().next().unwrap().id());
    pause.send(true);
    assert_eq!(counts(rig.send(["d"])), (2, 0));
    pause.send(false);
    assert_eq!(rig.advance(100).calls(), "c at 0, d at 10");
}
