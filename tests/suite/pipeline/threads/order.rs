//! Ends, and sends between graphs, keep their order whichever threads carry them.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    thread,
};

use futures::executor::block_on;
use seltzer::{
    Graph,
    strategy::{Parallel, QueuePerGroup},
};

use super::{Signal, on_each_runtime};
use crate::support::*;

#[test]
fn sends_into_another_graph_arrive_in_the_order_of_their_instants() {
    let ((count, a), (set_b, b)) = (Graph::new().cell_sink(0), Graph::new().cell_sink(0));
    let heard = hear(&b.updates());
    let _relay = a.updates().listen(move |n| set_b.send(*n));
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| (0..5_000).for_each(|_| count.update(|n| *n += 1)));
        }
    });
    assert!(heard.take().into_iter().eq(1..=20_000));
}

#[test]
fn a_send_that_is_held_up_on_its_way_to_another_graph_is_not_overtaken() {
    let (here, there) = (Graph::new(), Graph::new());
    let ((input, numbers), (relay, relayed)) = (here.stream_sink::<i32>(), there.stream_sink());
    let (has_left, may_go_on, heard) = (Signal::default(), Signal::default(), hear(&relayed));
    let _relay = numbers.listen(move |n| relay.send(*n));
    // A promise's waker runs after the first graph is left, and before the second is entered.
    let waker = Arc::new(HoldUp(has_left.clone(), may_go_on.clone()));
    let mut first = numbers.next();
    assert!(Pin::new(&mut first).poll(&mut Context::from_waker(&waker.into())).is_pending());
    thread::scope(|threads| {
        threads.spawn(|| input.send(1));
        assert!(has_left.comes());
        input.send(2);
        may_go_on.raise();
    });
    assert_eq!(heard.take(), [1, 2]);
}

struct HoldUp(Signal, Signal);

impl std::task::Wake for HoldUp {
    fn wake(self: Arc<Self>) {
        self.0.raise();
        assert!(self.1.comes());
    }
}

#[test]
fn operations_that_never_wait_are_published_in_the_order_in_which_they_return() {
    let (main, graph) = virtual_time();
    let ((input, names), returned) = (graph.stream_sink::<&str>(), Log::new());
    let groups = QueuePerGroup::new(|name: &&str| name.chars().next());
    let pipeline = names.map_async(
        groups,
        with!(returned => move |name, _| {
            returned.push(name);
            async move { Ok::<_, Infallible>(name) }
        }),
    );
    let results = hear(&pipeline.results());
    ["a1", "a2", "b1"].into_iter().for_each(|name| input.send(name));
    main.run_until_stalled();
    assert_eq!(results.take(), returned.take());
}

/// Returns once the future before it has been dropped, and its own drop lets the next return.
struct InTurn(usize, Signal);

impl Future for InTurn {
    type Output = Result<usize, Infallible>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        assert!(self.1.reaches(self.0));
        Poll::Ready(Ok(self.0))
    }
}

impl Drop for InTurn {
    fn drop(&mut self) {
        self.1.raise();
        thread::yield_now();
    }
}

#[test]
fn an_operation_that_was_dropped_before_another_returned_is_published_first() {
    on_each_runtime(4, |graph| {
        let [even, odd] =
            [(); 2].map(|()| graph.never().map_async(Parallel::new(), |(turn, dropped), _| InTurn(turn, dropped)));
        let results = hear(&even.results().or_else(&odd.results()));
        for _ in 0..200 {
            let dropped = Signal::default();
            let answers = [0, 1, 2].map(|turn| [&even, &odd][turn % 2].execute((turn, dropped.clone())));
            answers.into_iter().for_each(|answer| _ = block_on(answer).unwrap());
            assert_eq!(results.take(), [0, 1, 2]);
        }
    });
}

#[test]
fn ends_that_wait_for_the_lock_are_published_in_order_and_not_by_its_holder() {
    on_each_runtime(2, |graph| {
        let (may_return, dropped, order) = (Signal::default(), Signal::default(), Log::new());
        let pipeline = graph.never().map_async(
            Parallel::new(),
            with!(may_return, dropped => move |turn, _| {
                assert!(may_return.comes());
                InTurn(turn, dropped.clone())
            }),
        );
        let _results =
            pipeline.results().listen(with!(order => move |turn| order.push((*turn, thread::current().id()))));
        let answers = [0, 1].map(|turn| pipeline.execute(turn));
        graph.transaction(|| {
            may_return.raise();
            assert!(dropped.reaches(2));
        });
        answers.into_iter().for_each(|answer| _ = block_on(answer).unwrap());
        let order = order.take();
        assert!(order.iter().map(|(turn, _)| *turn).eq([0, 1]));
        assert!(order.iter().all(|(_, publisher)| *publisher != thread::current().id()));
    });
}
