//! A result that is ready beats its timeout.

use std::{collections::VecDeque, sync::Arc, sync::Mutex, task::Poll};

use futures::{FutureExt, future::poll_fn};
use seltzer::{
    Executor,
    executor::{BoxFuture, Execute},
    pipeline::Retry,
    strategy::{Parallel, Queue},
};

use super::support::*;

/// An executor that runs on a loop, but polls nothing while it is stalled. The loop's time goes on.
#[derive(Clone, Default)]
struct Stall(Arc<Mutex<Option<VecDeque<std::task::Waker>>>>);

impl Stall {
    fn executor(&self, world: &World) -> Executor {
        let (stall, main) = (self.clone(), world.main.handle());
        custom(move |mut task: BoxFuture<'static, ()>| {
            let stall = stall.clone();
            main.execute(Box::pin(poll_fn(move |cx| {
                if let Some(waiting) = &mut *stall.0.lock().unwrap() {
                    waiting.push_back(cx.waker().clone());
                    return Poll::Pending;
                }
                task.poll_unpin(cx)
            })))
        })
    }

    fn last_for(&self, world: &World, milliseconds: u64) {
        *self.0.lock().unwrap() = Some(VecDeque::new());
        world.advance(milliseconds);
        let waiting = self.0.lock().unwrap().take();
        waiting.into_iter().flatten().for_each(|task| task.wake());
        world.run();
    }
}

#[test]
fn after_a_stall_what_has_finished_succeeds_without_a_retry_and_the_rest_times_out() {
    let world = World::new();
    let (stall, clock, calls) = (Stall::default(), world.clock(), Log::new());
    let options = world.pipeline(Parallel::new()).executor(stall.executor(&world)).timeout(ms(1000));
    let pipeline = options.retry(Retry::exponential(1, HOUR)).run(with!(calls => move |time: u64, _| {
        calls.push(time);
        clock.sleep(ms(time)).map(Ok::<_, Name>)
    }));
    (0..200).for_each(|_| drop(pipeline.execute(50)));
    drop(pipeline.execute(5000));
    world.run();

    stall.last_for(&world, 2000);
    let stats = pipeline.stats().sample();
    assert_eq!((stats.succeeded, stats.retrying, calls.take().len()), (200, 1, 201));
    pipeline.dispose();
}

#[test]
fn an_operation_that_ends_exactly_at_its_deadline_succeeds() {
    let world = World::new();
    let clock = world.clock();
    let rig = world.rig_of(Queue::new(), |options| {
        options.timeout(ms(10)).run(move |name: Name, _| clock.sleep(ms(name.len() as u64)).map(move |()| Ok(name)))
    });
    rig.send(["nine long", "ten places", "eleven long"]);
    world.advance(100);
    assert_eq!(rig.ends(), ["nine long ok", "ten places ok", "eleven long TimedOut"]);
}
