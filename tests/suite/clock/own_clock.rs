//! `Clock::from_source`.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex},
    task::{Poll, Waker},
};

use futures::FutureExt;
use seltzer::{Clock, Error, EventLoop, Graph, Instant, Promise, TimeSource, executor::BoxFuture, fiber::yield_now};

use crate::support::{Checked, Log, hear, ms, with};

/// As plain as can be: every step wakes every sleeper, due or not, and does so under its lock.
#[derive(Clone)]
struct GameTime(Arc<Mutex<(Instant, Vec<Waker>)>>);

impl GameTime {
    fn step(&self, main: &EventLoop, millis: u64) {
        let mut state = self.0.lock().unwrap();
        state.0 += ms(millis);
        state.1.drain(..).for_each(Waker::wake);
        drop(state);
        main.run_until_stalled();
    }
}

impl TimeSource for GameTime {
    fn now(&self) -> Instant {
        self.0.lock().unwrap().0
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        let time = self.clone();
        let due = poll_fn(move |cx| {
            let mut state = time.0.lock().unwrap();
            state.1.push(cx.waker().clone());
            if state.0 >= deadline { Poll::Ready(()) } else { Poll::Pending }
        });
        Box::pin(yield_now().then(|()| due))
    }
}

#[test]
fn operators_and_timeouts_follow_the_games_time() {
    let (main, time) = (EventLoop::new(), GameTime(Arc::new(Mutex::new((Instant::now(), vec![])))));
    let graph = Checked(Graph::builder().executor(main.executor()).clock(Clock::from_source(time.clone())).build());
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.delay(ms(30)));
    let (_promise, deferred) = Promise::<()>::new(&main.executor());
    let mut limited = deferred.timeout(&graph.clock(), ms(30));
    input.send(1);
    for _ in 0..2 {
        time.step(&main, 10);
        assert_eq!((heard.take(), (&mut limited).now_or_never()), (vec![], None));
    }
    time.step(&main, 10);
    assert_eq!((heard.take(), limited.now_or_never()), (vec![1], Some(Err(Error::TimedOut))));
}

#[test]
fn a_source_that_cannot_sleep_is_reported() {
    struct Broken;

    impl TimeSource for Broken {
        fn now(&self) -> Instant {
            Instant::now()
        }

        fn sleep_until(&self, _: Instant) -> BoxFuture<'static, ()> {
            panic!("no sleep")
        }
    }

    let (main, panics) = (EventLoop::new(), Log::new());
    let builder = Graph::builder().executor(main.executor()).clock(Clock::from_source(Broken));
    let graph = Checked(builder.on_panic(with!(panics => move |panic| panics.push(panic.to_string()))).build());
    let _ticks = graph.interval(ms(1));
    main.run_until_stalled();
    assert_eq!(panics.take(), ["no sleep"]);
}
