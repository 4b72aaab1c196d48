//! Items that share an attempt.

use std::{convert::Infallible, sync::Arc};

use seltzer::{
    Error,
    pipeline::Retry,
    strategy::{Batch, FairLimit, Harness, Limit, PerGroup, Queue, RateLimit},
};

use crate::pipeline::names::*;

fn retried(options: Options, _: &Checked) -> Options {
    options.retry(Retry::exponential(2, ms(5)))
}

#[test]
fn inputs_that_wait_together_share_an_attempt_and_end_one_by_one() {
    let rig = Rig::new(Batch::new(3));
    let waiting = hear(&rig.pipeline.stats().updates().map(|stats| stats.waiting + stats.running));
    rig.send(["a", "b", "c?", "d", "e"]).advance(100);
    assert_eq!(rig.calls(), "a at 0, b+c?+d at 10, e at 20");
    assert_eq!(rig.ends(), "a ok, b ok, c? bad, d ok, e ok");
    assert_eq!(waiting.take(), [1, 2, 3, 4, 5, 4, 3, 2, 1, 0], "a transaction for each");
}

#[test]
fn a_batch_waits_from_its_first_input_unless_it_is_full() {
    let rig = Rig::new(Batch::new(3).wait(ms(50)));
    assert_eq!(rig.send(["a"]).advance(30).send(["b"]).advance(70).calls(), "a+b at 50");
    assert_eq!(rig.send(["c", "d", "e", "f"]).advance(100).calls(), "c+d+e at 100, f at 150");
}

#[test]
fn an_input_that_may_not_follow_closes_the_batch_before_it() {
    let rig = Rig::new(Batch::new(10).wait(ms(50)).together(|a: &Name, b| letter(a) == letter(b)));
    assert_eq!(rig.send(["a1", "a2", "b1", "a3"]).advance(100).calls(), "a1+a2 at 0, b1 at 10, a3 at 50");
}

#[test]
fn several_batches_run_at_once_and_one_that_has_lost_its_first_holds_up_no_other() {
    let rig = Rig::new(Batch::new(2).wait(ms(50)).at_once(2));
    rig.send(["a", "b"]).cancel("a").send(["c", "d", "e", "f"]).advance(100);
    assert_eq!(rig.calls(), "a+b at 0, c+d at 0, e+f at 10");
}

#[test]
fn a_batch_gathers_while_a_pause_or_a_wrapper_holds_it_and_counts_once() {
    let (rig, pause) = paused(Batch::new(10), |options| options);
    rig.send(["a", "b", "c"]);
    pause.send(false);
    assert_eq!(rig.advance(10).calls(), "a+b+c at 0");

    let each = || PerGroup::new(letter, Batch::new(10));
    for rig in [
        Rig::new(Limit::new(1, each())),
        Rig::new(FairLimit::new(1, each())),
        Rig::new(RateLimit::new(1, ms(10), each())),
    ] {
        assert_eq!(rig.send(["a1", "b1", "c1", "b2"]).advance(100).calls(), "a1 at 0, b1+b2 at 10, c1 at 20");
    }
}

#[test]
fn a_batch_that_loses_its_first_before_it_begins_keeps_its_place_in_line() {
    let each = || PerGroup::new(letter, Batch::new(10));
    for rig in [
        Rig::new(Limit::new(1, each())),
        Rig::new(FairLimit::new(1, each())),
        Rig::new(RateLimit::new(1, ms(10), each())),
    ] {
        rig.send(["a1", "b1", "c1", "b2", "b3"]).cancel("b1").cancel("b2").advance(100);
        assert_eq!(rig.calls(), "a1 at 0, b3 at 10, c1 at 20");
    }
}

#[test]
fn the_attempt_is_canceled_only_when_all_its_items_are() {
    let (main, graph) = virtual_time();
    let attempts = Log::new();
    let pipeline = graph.never().map_async_with(Batch::new(2).wait(ms(1))).run_batched(
        with!(attempts => move |_: Vec<u8>, attempt| {
            attempts.push(attempt);
            std::future::pending::<Result<Vec<Result<(), Infallible>>, _>>()
        }),
    );
    let [first, second] = [1, 2].map(|input| pipeline.execute(input));
    main.run_until_stalled();
    let attempt = attempts.take().remove(0);
    assert_eq!(attempt.id(), pipeline.table().sample()[0].0);
    first.cancel();
    assert!(!attempt.is_canceled());
    second.cancel();
    assert!(attempt.is_canceled());
    main.run_until_stalled();
    pipeline.check_invariants();
}

#[test]
fn a_first_that_is_canceled_keeps_the_place_of_its_batch_until_that_has_ended() {
    let rig = Rig::new(Limit::new(1, PerGroup::new(letter, Batch::new(2).wait(ms(1)))));
    rig.send(["a1", "a2", "b1", "b2"]).cancel("a1").advance(100);
    assert_eq!((&*rig.calls(), &*rig.ends()), ("a1+a2 at 0, b1+b2 at 10", "a1 Requested, a2 ok, b1 ok, b2 ok"));
}

#[test]
fn a_retry_has_the_items_that_are_still_live_and_no_new_ones() {
    let rig = Rig::with(FairLimit::new(1, Batch::new(3).wait(ms(50))), retried);
    rig.send(["a", "b!", "c?"]).advance(12).cancel("a").send(["d"]).advance(100);
    assert_eq!(rig.calls(), "a+b!+c? at 0, b!+c? at 15, d at 62");
    assert_eq!(rig.ends(), "a Requested, b! ok, c? bad, d ok");
}

#[test]
fn a_timeout_fails_every_item_in_order() {
    let rig = Rig::with(Batch::new(3).wait(ms(1)), |options, _| options.timeout(ms(5)));
    assert_eq!(rig.send(["a", "b", "c"]).advance(5).ends(), "a TimedOut, b TimedOut, c TimedOut");
}

#[test]
fn an_item_beyond_max_queued_is_left_out_of_its_batch() {
    let rig = Rig::with(Batch::new(10), |options, _| options.max_queued(2));
    rig.send(["a", "b", "c", "d"]).advance(100);
    assert_eq!((&*rig.calls(), &*rig.ends()), ("a at 0, b+c at 10", "d QueueFull, a ok, b ok, c ok"));
}

#[test]
fn merged_inputs_each_end_with_the_one_result_or_error() {
    let (main, graph) = virtual_time();
    let options = graph.never().map_async_with(Batch::new(2).wait(ms(1))).merge(|older: String, newer| older + &newer);
    let pipeline = options.run_blocking(|text, _| if text.contains('!') { Err(text) } else { Ok(text) });
    let answers = ["a", "b", "c", "!"].map(|text| pipeline.execute(text.into()));
    let failed = Err(Error::Failed(Arc::new("c!".to_owned())));
    assert_eq!(answers.map(|answer| main.block_on(answer)), [Ok("ab".into()), Ok("ab".into()), failed.clone(), failed]);
}

#[test]
fn a_result_that_is_constructed_is_built_once_for_the_whole_batch() {
    let ((main, graph), builds) = (virtual_time(), Log::new());
    let options = graph.never().map_async_with(Batch::new(2).wait(ms(1))).merge(|a: u32, b| a + b);
    let pipeline = options.run_construct(with!(builds => move |sum, _| with!(builds => async move {
        Ok::<_, Infallible>(move || (builds.push(sum), sum).1)
    })));
    assert_eq!([1, 2].map(|input| pipeline.execute(input)).map(|answer| main.block_on(answer)), [Ok(3), Ok(3)]);
    assert_eq!(builds.take(), [3]);
}

#[test]
fn a_result_that_cannot_be_delivered_fails_its_own_item_alone() {
    let rig = Rig::new(Batch::new(3).wait(ms(1)));
    let _trap = rig.pipeline.results().map(|name| assert!(*name != "b", "trap"));
    assert_eq!(rig.send(["a", "b", "c"]).advance(10).ends(), "a ok, b Panicked(trap), c ok");
}

#[test]
fn misuse_fails_every_item_and_names_the_mend() {
    let (main, graph) = virtual_time();
    let message = |answer| match main.block_on(answer) {
        Err(Error::<Arc<Infallible>>::Panicked(panic)) => panic.message().to_owned(),
        other => panic!("{other:?}"),
    };
    let batches = || graph.never::<u8>().map_async_with::<u8, _>(Batch::new(2).wait(ms(1)));
    let too_few = batches().run_batched(|_, _| async { Ok(vec![Ok(0)]) });
    assert!(
        [1, 2]
            .map(|input| too_few.execute(input))
            .map(message)
            .iter()
            .all(|text| text.contains("1 answers for 2 inputs"))
    );
    assert!(panic_of(|| Batch::<u8>::new(0)).contains("at least 1"));
}

#[test]
fn with_no_batch_strategy_a_batch_is_one_input() {
    assert_eq!(Rig::new(Queue::new()).send(["a", "b", "c"]).advance(100).calls(), "a at 0, b at 10, c at 20");
}

#[test]
fn a_harness_drives_batches_through_retries_and_a_drain() {
    let mut harness = Harness::new(Batch::new(10).wait(ms(50)));
    let [a, b] = ["a", "b"].map(|input| harness.admit(input));
    harness.close();
    assert_eq!(harness.take_begun(), [a, b]);
    harness.retry(b, ms(5));
    harness.cancel([a]);
    harness.advance(ms(5));
    assert_eq!((harness.take_begun(), harness.batch(b), harness.batch(a)), (vec![b], vec![b], vec![]));
    let _ = harness.complete(b);
    assert!(harness.items().is_empty());
}
