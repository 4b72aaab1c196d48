//! Futures of any type under one strategy.

use std::{cell::Cell, convert::Infallible, future::pending};

use seltzer::{
    CancelReason, Error,
    strategy::{QueuePerGroup, SwitchLatest},
};

use crate::pipeline::names::*;

#[test]
fn work_of_different_types_on_one_key_runs_in_order_and_gives_its_own_result_or_error() {
    let ((main, graph), order) = (virtual_time(), Log::new());
    let (queue, slow) = (graph.task_queue(QueuePerGroup::new(letter)), graph.clock().sleep(ms(10)));
    // Neither `Clone` nor `Sync`.
    let first = queue.run(
        "a1",
        with!(order => |_| async move { (slow.await, order.push("a1"), Ok::<_, ()>(Box::new(Cell::new(1)))).2 }),
    );
    let second = queue.run("a2", with!(order => |_| async move { (order.push("a2"), Err::<(), _>(Cell::new('x'))).1 }));
    let other = queue.run("b1", with!(order => |_| async move { order.push("b1"); Ok::<_, ()>(()) }));
    assert_eq!(queue.stats().sample().waiting, 1);
    main.block_on(queue.drain()).unwrap();
    assert_eq!(order.take(), ["b1", "a1", "a2"]);
    assert_eq!(main.block_on(first).unwrap().get(), 1);
    assert_eq!((main.block_on(second), main.block_on(other)), (Err(Error::Failed(Cell::new('x'))), Ok(())));
}

#[test]
fn work_that_is_superseded_or_panics_says_so() {
    let (main, graph) = virtual_time();
    let queue = graph.task_queue(SwitchLatest::new());
    let superseded = queue.run((), |_| pending::<Result<(), Infallible>>());
    let crashed = queue.run((), |_| -> std::future::Ready<Result<(), Infallible>> { panic!("crash") });
    assert_eq!(main.block_on(superseded), Err(Error::Canceled(CancelReason::ByStrategy)));
    assert!(matches!(main.block_on(crashed), Err(Error::Panicked(panic)) if panic.message() == "crash"));
}
