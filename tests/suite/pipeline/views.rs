//! `stats`, `table` and `results_in_order`.

use seltzer::{
    Table,
    pipeline::{ItemId, Retry, Stats, Transition},
    strategy::{Batch, Parallel, Queue},
};

use crate::pipeline::names::*;

fn counts(stats: &Stats) -> [u64; 6] {
    [stats.waiting as u64, stats.running as u64, stats.retrying as u64, stats.succeeded, stats.failed, stats.canceled]
}

fn listing(table: &Table<ItemId, Transition<Name>>) -> String {
    let rows =
        table.sample().into_iter().map(|(_, row)| format!("{} {:?} {}", row.input(), row.stage(), row.attempt()));
    rows.collect::<Vec<_>>().join(", ")
}

#[test]
fn stats_and_the_table_count_from_the_start_though_they_are_asked_for_late() {
    let rig = Rig::with(Batch::new(2), |options, _| options.retry(Retry::exponential(1, ms(50))));
    rig.send(["a", "b", "c?", "d!", "e", "f", "g"]).cancel("g").advance(35);
    let (stats, table) = (rig.pipeline.stats(), rig.pipeline.monitor().table());
    assert_eq!(
        (counts(&stats.sample()), &*listing(&table)),
        ([1, 2, 2, 2, 1, 1], "d! Retrying 1, e Retrying 1, f Waiting 0")
    );
    rig.advance(45);
    assert_eq!(
        (counts(&stats.sample()), &*listing(&table)),
        ([1, 2, 0, 2, 1, 1], "d! Running 2, e Running 2, f Waiting 0")
    );
}

#[test]
fn they_step_in_the_transaction_of_the_result() {
    let rig = Rig::new(Queue::new());
    let last = rig.pipeline.results().hold("none");
    let view = last.lift3(&rig.pipeline.stats(), &rig.pipeline.table().count(), |last, stats, rows| {
        (*last, stats.succeeded, *rows)
    });
    let view = hear(&view.updates());
    rig.send(["a", "b"]).advance(20);
    assert_eq!(view.take(), [("none", 0, 1), ("none", 0, 2), ("a", 1, 1), ("b", 2, 0)]);
}

#[test]
fn built_in_the_middle_of_an_instant_they_are_as_if_built_at_its_start() {
    let rig = Rig::new(Queue::new());
    let monitor = rig.send(["a", "b"]).pipeline.monitor();
    let built = hear(&rig.pipeline.results().once().map(move |_| {
        let (stats, table) = (monitor.stats(), monitor.table());
        (stats.sample().succeeded, listing(&table), stats, table)
    }));
    rig.advance(10);
    let (succeeded, before, stats, table) = built.take().remove(0);
    assert_eq!((succeeded, &*before), (0, "a Running 1, b Waiting 0"));
    assert_eq!((stats.sample().succeeded, &*listing(&table)), (1, "b Running 1"));
}

#[test]
fn a_table_that_could_not_be_told_of_a_change_catches_up() {
    let rig = Rig::new(Queue::new());
    let table = rig.send(["a", "b", "c"]).pipeline.table();
    let trap = table.changes().map::<()>(|_| std::panic::resume_unwind(Box::new("trap")));
    rig.cancel("b");
    drop(trap);
    assert_eq!(listing(&rig.send(["d"]).pipeline.table()), listing(&table));
    assert_eq!(listing(&table), "a Running 1, c Waiting 0, d Waiting 0");
}

#[test]
fn results_in_order_wait_for_older_items_and_skip_those_that_do_not_succeed() {
    let rig = Rig::with(Parallel::new(), |options, _| options.retry(Retry::exponential(2, ms(20))));
    let ordered = hear(&rig.pipeline.results_in_order());
    rig.send(["a!", "b", "c?", "d!!", "e"]).advance(39);
    assert!(ordered.nothing());
    rig.advance(1);
    assert_eq!(ordered.take(), ["a!", "b"]);
    rig.cancel("d!!");
    assert_eq!(ordered.take(), ["e"]);
}

#[test]
fn a_result_that_cancels_an_older_item_still_comes_after_those_that_were_held() {
    let (main, graph) = virtual_time();
    let ((input, delays), (to_results, results), clock) =
        (graph.stream_sink::<u64>(), graph.stream_sink(), graph.clock());
    let options = delays.map_async_with(Parallel::new()).results_to(&to_results);
    let pipeline = options
        .cancel_where(&results, |result, input| (*result, *input) == (2, 100))
        .run(move |delay, _| futures::FutureExt::map(clock.sleep(ms(delay)), move |()| Ok::<_, Name>(delay)));
    let ordered = hear(&pipeline.results_in_order());
    [100, 1, 2].into_iter().for_each(|delay| input.send(delay));
    main.advance(ms(2));
    assert_eq!(ordered.take(), [1, 2]);
}
