//! Runtimes and threads that end, clocks that cannot sleep, and panics that are hard to drop.

use std::{
    cell::RefCell,
    panic::panic_any,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use seltzer::{
    Deferred, Error, EventLoop, Executor, Graph,
    event_loop::LoopHandle,
    executor::{BoxFuture, Execute, SpawnError},
};

use crate::support::{Log, hear, ms, with};

struct OnExit(Option<Box<dyn FnOnce()>>);

impl Drop for OnExit {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Runs `work` on a new thread: once at first, so that it sets up every thread-local that it needs, and again after
/// those have been destroyed. Says whether the second run returned.
fn also_as_a_thread_ends(work: impl Fn() + Send + Sync + 'static) -> bool {
    thread_local!(static LAST: RefCell<Option<OnExit>> = const { RefCell::new(None) });
    let (work, returned) = (Arc::new(work), Arc::new(AtomicBool::new(false)));
    let last = with!(work, returned => move || {
        returned.store(std::panic::catch_unwind(std::panic::AssertUnwindSafe(&*work)).is_ok(), SeqCst);
    });
    let thread = thread::spawn(move || {
        LAST.set(Some(OnExit(Some(Box::new(last)))));
        work();
    });
    thread.join().unwrap();
    returned.load(SeqCst)
}

#[test]
fn a_thread_locals_destructor_can_drive_a_loop() {
    assert!(also_as_a_thread_ends(|| {
        let (main, log) = (EventLoop::new(), Log::new());
        let _listener = Graph::on(&main).constant(1).listen_on(&main, log.writer());
        main.run_until_stalled();
        assert_eq!(log.take(), [1]);
    }));
}

#[test]
fn a_panic_whose_payload_panics_when_dropped_is_still_only_a_panic() {
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("dropped");
        }
    }

    let main = EventLoop::new();
    let executor = main.executor();
    main.handle().post(|| panic_any(Bomb));
    let task = executor.execute(async { panic_any(Bomb) });
    let spawned = Deferred::<()>::spawn(&executor, async { panic_any(Bomb) });
    let chained = main.handle().job().map(|()| panic_any(Bomb));
    assert!(matches!(main.block_on(task), Err(Error::Panicked(_))));
    assert!(matches!(main.block_on(spawned), Err(Error::Panicked(_))));
    assert!(matches!(main.block_on(chained), Err(Error::Panicked(_))));
}

#[test]
fn a_timer_that_the_executor_refused_fires_with_the_next() {
    struct Refusing(LoopHandle, AtomicBool);

    impl Execute for Refusing {
        fn execute(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
            if self.1.swap(false, SeqCst) { Err(SpawnError::shutdown()) } else { self.0.execute(task) }
        }
    }

    let main = EventLoop::with_virtual_time();
    let executor = Executor::with(Arc::new(Refusing(main.handle(), AtomicBool::new(true))));
    let (input, numbers) = Graph::builder().executor(executor).clock(main.clock()).build().stream_sink();
    let heard = hear(&numbers.delay(ms(1)).or_else(&numbers.map(|number| number * 10).delay(ms(2))));
    input.send(1);
    main.advance(ms(2));
    assert_eq!(heard.take(), [1, 10]);
}

#[cfg(feature = "tokio")]
mod on_tokio {
    use futures::{FutureExt, executor::block_on};
    use seltzer::{Clock, Promise};
    use tokio::runtime::{Builder, Runtime};

    use super::*;
    use crate::support::runtimes::{pool_of_one_thread, within_a_while};

    fn runtimes() -> [Runtime; 2] {
        [Builder::new_current_thread(), Builder::new_multi_thread()]
            .map(|mut builder| builder.worker_threads(2).enable_time().build().unwrap())
    }

    fn graph_on(runtime: &Runtime) -> (Graph, Log<String>) {
        let (_context, panics) = (runtime.enter(), Log::new());
        (Graph::builder().on_panic(with!(panics => move |panic| panics.push(panic.to_string()))).build(), panics)
    }

    #[test]
    fn timers_can_be_dropped_and_set_after_their_runtime() {
        for runtime in runtimes() {
            let (graph, panics) = graph_on(&runtime);
            let ticks = [ms(60_000), ms(120_000)].map(|period| graph.interval(period));
            let (input, numbers) = graph.stream_sink();
            let _debounced = numbers.debounce(ms(1));
            drop(runtime);
            drop(ticks);
            input.send(1);
            assert_eq!(panics.take(), [""; 0]);
        }
    }

    #[test]
    fn a_runtime_can_end_while_another_thread_sets_timers() {
        for runtime in (0..50).flat_map(|_| runtimes()) {
            let (graph, panics) = graph_on(&runtime);
            let (input, numbers) = graph.stream_sink();
            let _debounced = numbers.debounce(ms(60_000));
            let (sent, ended) = (numbers.to_async(), AtomicBool::new(false));
            thread::scope(|threads| {
                threads.spawn(|| (0..).take_while(|_| !ended.load(SeqCst)).for_each(|number| input.send(number)));
                drop(block_on(futures::StreamExt::into_future(sent)));
                drop(runtime);
                ended.store(true, SeqCst);
            });
            assert_eq!(panics.take(), [""; 0]);
        }
    }

    #[test]
    fn a_clock_whose_runtime_has_ended_never_wakes_a_sleep_and_abandons_a_timeout() {
        for runtime in runtimes() {
            let clock = Clock::tokio(runtime.handle().clone());
            drop(runtime);
            assert_eq!(clock.sleep(ms(60_000)).now_or_never(), None);
            let (_promise, deferred) = Promise::<()>::new(&pool_of_one_thread());
            assert_eq!(block_on(deferred.timeout(&clock, ms(60_000))), Err(Error::Abandoned));
        }
    }

    #[test]
    fn a_thread_locals_destructor_can_send_to_a_debounce() {
        within_a_while(|| {
            let [_, runtime] = runtimes();
            let (graph, panics) = graph_on(&runtime);
            let (add, count) = graph.cell_sink(0);
            let second = count.updates().debounce(ms(1)).filter(|count| *count == 2).next();
            assert!(also_as_a_thread_ends(move || add.update(|count| *count += 1)));
            assert_eq!((block_on(second), panics.take()), (Ok(2), vec![]));
        });
    }

    #[test]
    fn a_timer_on_a_runtime_without_time_names_the_mend() {
        let runtime = Builder::new_current_thread().build().unwrap();
        let (graph, panics) = graph_on(&runtime);
        let _ticks = graph.interval(ms(1));
        runtime.block_on(graph.executor().execute(async {})).unwrap();
        assert!(matches!(&panics.take()[..], [only] if only.contains("enable_time")));
    }
}
