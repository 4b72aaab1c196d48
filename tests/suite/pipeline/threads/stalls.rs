//! No attempt, caller or worker waits for more than it must.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use futures::executor::block_on;
use seltzer::{
    Error, Graph, Pipeline, Stream,
    pipeline::Retry,
    strategy::{Parallel, Queue, SwitchLatest},
};
use tokio::runtime::Builder;

use super::{PATIENCE, Signal, on_each_runtime, tokio_with};
use crate::support::*;

fn echo(source: &Stream<u32>) -> Pipeline<u32, u32, Infallible> {
    source.map_async(Parallel::new(), |number, _| async move { Ok(number) })
}

/// Raised by each value of `stream` that is `number`.
fn signal_at(stream: &Stream<u32>, number: u32) -> (Signal, seltzer::Listener) {
    let signal = Signal::default();
    (signal.clone(), stream.filter(move |fired| *fired == number).listen(move |_| signal.raise()))
}

#[test]
fn an_item_does_not_wait_for_a_busy_worker_that_has_sent_an_earlier_one() {
    for switches in [false, true] {
        let (runtime, graph) = tokio_with(4);
        let ((input, numbers), has_sent) = (graph.stream_sink(), Signal::default());
        let pipeline =
            if switches { numbers.map_async(SwitchLatest::new(), |n, _| async move { Ok(n) }) } else { echo(&numbers) };
        let (second, _listener) = signal_at(&pipeline.results(), 2);
        let busy = runtime.spawn(with!(input, has_sent => async move {
            input.send(1);
            has_sent.raise();
            second.comes()
        }));
        assert!(has_sent.comes());
        input.send(2);
        assert!(runtime.block_on(busy).unwrap());
    }
}

#[test]
fn a_result_goes_on_to_a_second_pipeline_while_the_next_operation_of_the_first_computes() {
    on_each_runtime(4, |graph| {
        let (passed_on, (input, numbers)) = (Signal::default(), graph.stream_sink::<u32>());
        let first = numbers.map_async(
            Queue::new(),
            with!(passed_on => move |number, _| {
                let in_time = number == 1 || passed_on.comes();
                async move { if in_time { Ok(number) } else { Err("the first result was held up") } }
            }),
        );
        let _second = echo(&first.results()).results().listen(move |_| passed_on.raise());
        let answer = graph.transaction(|| (input.send(1), first.execute(2)).1);
        assert_eq!(block_on(answer), Ok(2));
    });
}

#[test]
fn ends_that_find_the_lock_taken_leave_the_workers_free() {
    on_each_runtime(2, |graph| {
        let ((open, gate), returned, other_task) =
            (futures::channel::oneshot::channel::<()>(), Signal::default(), Signal::default());
        let gate = futures::FutureExt::shared(gate);
        let pipeline = graph.never().map_async(
            Parallel::new(),
            with!(returned => move |number: u32, _| with!(gate, returned => async move {
                gate.await.unwrap();
                returned.raise();
                Ok::<_, Infallible>(number)
            })),
        );
        let answers: Vec<_> = (0..8).map(|number| pipeline.execute(number)).collect();
        let executor = graph.executor();
        let workers_are_free = graph.transaction(|| {
            open.send(()).unwrap();
            let have_returned = returned.reaches(8);
            executor.execute(with!(other_task => async move { other_task.raise() })).detach();
            have_returned && other_task.comes()
        });
        assert!(workers_are_free);
        assert!(answers.into_iter().map(block_on).eq((0..8).map(Ok)));
    });
}

#[test]
fn an_end_does_not_wait_for_a_task_that_had_the_lock_and_goes_on_computing() {
    let (runtime, graph) = tokio_with(4);
    let (may_return, returned) = (Signal::default(), Signal::default());
    let pipeline = graph.never().map_async(
        Parallel::new(),
        with!(may_return, returned => move |number, _| {
            assert!(may_return.comes());
            returned.raise();
            async move { Ok::<_, Infallible>(number) }
        }),
    );
    let (published, _listener) = signal_at(&pipeline.results(), 1);
    drop(pipeline.execute(1));
    let busy = runtime.spawn(async move {
        graph.transaction(|| {
            may_return.raise();
            assert!(returned.comes());
            (0..1_000).for_each(|_| thread::yield_now());
        });
        published.comes()
    });
    assert!(runtime.block_on(busy).unwrap());
}

#[test]
fn a_send_is_overtaken_by_few_results_however_many_are_ready() {
    on_each_runtime(3, |graph| {
        let ((input, numbers), published) = (graph.stream_sink(), Arc::new(AtomicUsize::new(0)));
        let (pipeline, is_busy) = (echo(&numbers), Signal::default());
        let _circulate = pipeline.results().listen(with!(input, published, is_busy => move |number| {
            published.fetch_add(1, SeqCst);
            is_busy.raise();
            input.send(*number);
        }));
        (0..256).for_each(|number| input.send(number));
        let overtakers = |round| {
            assert!(is_busy.reaches(published.load(SeqCst).max(round) + 50));
            let before = published.load(SeqCst);
            graph.transaction(|| published.load(SeqCst)) - before
        };
        let mut counts: Vec<_> = (0..200).map(overtakers).collect();
        pipeline.dispose();
        counts.sort();
        // The system can stop this thread between its reading and its call, so the worst say nothing.
        assert!(counts[180] <= 12, "{counts:?}");
    });
}

#[test]
fn results_come_while_another_thread_sends_without_pause() {
    on_each_runtime(2, |graph| {
        let ((tick, ticks), is_done, is_ticking) =
            (graph.stream_sink::<()>(), AtomicBool::new(false), Signal::default());
        let _slow = ticks
            .listen(with!(is_ticking => move |()| (is_ticking.raise(), (0..50).for_each(|_| thread::yield_now())).0));
        let (input, numbers) = graph.stream_sink();
        let queue = numbers.map_async(Queue::new(), |number, _| async move { Ok::<_, Infallible>(number) });
        let (last, _listener) = signal_at(&queue.results(), 99);
        thread::scope(|threads| {
            threads.spawn(|| {
                while !is_done.load(SeqCst) {
                    tick.send(())
                }
            });
            assert!(is_ticking.comes());
            graph.read(|| (0..100).for_each(|number| input.send(number)));
            let has_come = last.comes();
            is_done.store(true, SeqCst);
            assert!(has_come);
        });
    });
}

#[test]
fn a_call_does_a_bounded_share_of_what_other_threads_have_dropped_and_the_executor_does_the_rest() {
    struct Freed(Log<thread::ThreadId>, Signal);

    impl Drop for Freed {
        fn drop(&mut self) {
            self.0.push(thread::current().id());
            self.1.raise();
        }
    }

    on_each_runtime(2, |graph| {
        let (freed_on, freed, source) = (Log::new(), Signal::default(), graph.never::<()>());
        let build = |_| {
            let (scope, mark) = (graph.scope(), Freed(freed_on.clone(), freed.clone()));
            scope.keep(scope.build(|| source.listen(move |()| _ = &mark)));
            scope
        };
        let scopes: Vec<_> = (0..5_000).map(build).collect();
        graph.transaction(|| thread::spawn(move || drop(scopes)).join().unwrap());
        assert!(freed.reaches(5_000));
        let here = freed_on.take().into_iter().filter(|thread| *thread == thread::current().id()).count();
        assert!(here <= 512, "{here}");
    });
}

#[test]
fn with_its_executor_gone_a_call_does_all_that_other_threads_have_dropped() {
    let (runtime, graph) = tokio_with(1);
    drop(runtime);
    let alive = Arc::new(());
    let cells: Vec<_> = (0..5_000).map(|_| graph.constant(alive.clone())).collect();
    graph.transaction(|| thread::spawn(move || drop(cells)).join().unwrap());
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn a_thread_finds_closed_all_the_scopes_that_it_has_dropped_itself() {
    // Nothing runs this loop, so no task helps.
    let (_main, graph) = virtual_time();
    let ((input, numbers), calls) = (graph.stream_sink::<u32>(), Log::new());
    let build = |_| {
        let scope = graph.scope();
        scope.keep(scope.build(|| numbers.listen(calls.writer())));
        scope
    };
    let scopes: Vec<_> = (0..2_000).map(build).collect();
    during_a_transaction(&graph, || (), || drop(scopes));
    input.send(1);
    assert_eq!(calls.take(), [0; 0]);
}

#[test]
fn the_timeout_of_a_blocking_operation_does_not_run_while_it_waits_for_a_thread() {
    let runtime =
        Builder::new_current_thread().max_blocking_threads(1).enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let may_end = Signal::default();
        let hog = tokio::task::spawn_blocking(with!(may_end => move || may_end.comes()));
        let options = Graph::new().never().map_async_with(Queue::new()).timeout(Duration::from_secs(1));
        let answer = options.run_blocking(|number: u32, _| Ok::<_, Infallible>(number)).execute(7);
        for _ in 0..20 {
            tokio::time::advance(ms(100)).await;
        }
        may_end.raise();
        assert_eq!((answer.await, hog.await.unwrap()), (Ok(7), true));
    });
}

#[test]
fn a_timeout_is_published_while_the_operation_is_stuck_in_a_poll() {
    on_each_runtime(2, |graph| {
        let (has_timed_out, (input, numbers)) = (Signal::default(), graph.stream_sink());
        let pipeline = numbers.map_async_with(Queue::new()).timeout(ms(1)).run(with!(has_timed_out => move |(), _| {
            let in_time = has_timed_out.comes();
            async move { Ok::<_, Infallible>(in_time) }
        }));
        let error = pipeline.errors().next().timeout(&seltzer::Clock::system(), PATIENCE / 2);
        input.send(());
        let error = block_on(error);
        has_timed_out.raise();
        assert_eq!(error, Ok(Error::TimedOut));
    });
}

#[test]
fn a_retry_on_a_runtime_with_no_timers_names_the_mend() {
    Builder::new_current_thread().build().unwrap().block_on(async {
        let options = Graph::new().never().map_async_with(Queue::new()).retry(Retry::exponential(1, ms(1)));
        let answer = options.run(|(), _| async { Err::<(), _>("flaky") }).execute(()).await;
        assert!(
            matches!(&answer, Err(Error::Panicked(panic)) if panic.message().contains("enable_time")),
            "{answer:?}"
        );
    });
}

#[test]
fn a_runtime_that_shuts_down_abandons_the_items_that_wait_for_its_clock() {
    let (runtime, graph) = tokio_with(1);
    let one_an_hour = seltzer::strategy::RateLimit::new(1, Duration::from_secs(3600), Parallel::new());
    let pipeline = graph.never().map_async(one_an_hour, |(), _| async { Ok::<_, Infallible>(()) });
    let [first, second] = [(); 2].map(|()| pipeline.execute(()));
    assert_eq!(block_on(first), Ok(()));
    drop(runtime);
    assert_eq!(futures::FutureExt::now_or_never(second), Some(Err(Error::Abandoned)));
}

#[test]
fn a_send_gets_the_lock_from_any_number_of_submitters_with_slow_transactions() {
    on_each_runtime(3, |graph| {
        let (pipeline, admitted) = (echo(&graph.never()), Arc::new(AtomicUsize::new(0)));
        let is_busy = Signal::default();
        let _slow = pipeline.stats().listen(with!(admitted, is_busy => move |_| {
            admitted.fetch_add(1, SeqCst);
            is_busy.raise();
            (0..200).for_each(|_| thread::yield_now());
        }));
        let submit_for_ever = |_| {
            graph.executor().execute(with!(pipeline => async move {
                while pipeline.submit(0).await.await.is_ok() {}
            }))
        };
        let _submitters: Vec<_> = (0..16).map(submit_for_ever).collect();
        let overtakers = |_| {
            assert!(is_busy.reaches(admitted.load(SeqCst) + 5));
            let before = admitted.load(SeqCst);
            graph.transaction(|| admitted.load(SeqCst)) - before
        };
        let mut counts: Vec<_> = (0..20).map(overtakers).collect();
        pipeline.dispose();
        counts.sort();
        assert!(counts[15] <= 12, "{counts:?}");
    });
}

#[test]
fn a_runtime_that_shuts_down_cancels_the_token_of_a_blocking_operation() {
    let (runtime, graph) = tokio_with(1);
    let is_running = Signal::default();
    let pipeline = graph.never().map_async_with(Queue::new()).run_blocking(with!(is_running => move |(), attempt| {
        is_running.raise();
        block_on(attempt.token().cancelled());
        Ok::<_, Infallible>(())
    }));
    let answer = pipeline.execute(());
    assert!(is_running.comes());
    drop(runtime);
    assert_eq!(block_on(answer), Err(Error::Abandoned));
}
