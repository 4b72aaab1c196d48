//! A strategy of one's own: a rate limiter that wraps any other strategy, written with public items alone.
//!
//! ```sh
//! cargo run --example rate_limit
//! ```

use std::{collections::VecDeque, convert::Infallible, time::Duration};

use seltzer::{
    EventLoop, Graph, Instant,
    pipeline::{ItemId, Items},
    strategy::{Call, Event, Plan, QueuePerGroup, Starts, Wrapped, Wrapper},
};

/// Lets at most `attempts` begin in any one `period`, retries included.
#[derive(Clone, Debug)]
struct RateLimit {
    attempts: usize,
    period: Duration,
    /// When each of the recent attempts stops counting, soonest first.
    expiries: VecDeque<(Instant, ItemId)>,
}

impl RateLimit {
    fn around<S>(attempts: usize, period: Duration, inner: S) -> Wrapped<Self, S> {
        Wrapped::new(Self { attempts, period, expiries: VecDeque::new() }, inner)
    }
}

impl<I> Wrapper<I> for RateLimit {
    fn on_call(&mut self, call: &Call<'_, I>, _: &Items<I>, _: &mut Starts, plan: &mut Plan) {
        if let Call::Event(Event::AttemptBegun(id)) = *call {
            self.expiries.push_back((plan.now() + self.period, id));
            // The wake makes the library call `room` again. It also keeps a `PerGroup` from dropping this count while
            // it matters.
            plan.wake_at(plan.now() + self.period);
        } else if let Call::Event(Event::AttemptRecalled(id)) = *call
            && let Some(index) = self.expiries.iter().rposition(|(_, counted)| *counted == id)
        {
            // A pause came before the operation was called, so the attempt does not count.
            self.expiries.remove(index);
        }
    }

    fn room(&mut self, _: &Starts, plan: &mut Plan) -> usize {
        while self.expiries.pop_front_if(|(expiry, _)| *expiry <= plan.now()).is_some() {}
        self.attempts.saturating_sub(self.expiries.len())
    }
}

/// A user, and the number of their request.
type Request = (&'static str, u32);

/// Serves three requests from each of three users: one at a time for each user, and four a second in all.
fn serve(main: &EventLoop, mut report: impl FnMut(Request, Duration) + Send + 'static) {
    let (graph, clock) = (Graph::on(main), main.clock());
    let start = clock.now();
    let (send, requests) = graph.stream_sink::<Request>();
    let strategy = RateLimit::around(4, Duration::from_secs(1), QueuePerGroup::new(|request: &Request| request.0));
    let server = requests.map_async(strategy, move |request, _| {
        let (began, work) = (clock.now() - start, clock.sleep(Duration::from_millis(100)));
        async move {
            work.await;
            Ok::<_, Infallible>((request, began))
        }
    });
    let _report = server.results().listen(move |&(request, began)| report(request, began));
    for number in 1..=3 {
        for user in ["red", "green", "blue"] {
            send.send((user, number));
        }
    }
    main.block_on(server.drain()).expect("nothing disposes the pipeline");
}

fn main() {
    serve(&EventLoop::new(), |(user, number), began| {
        println!("{user:>5} {number} began at {:.1} s", began.as_secs_f64());
    });
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use seltzer::{
        Error,
        strategy::{Debounce, FairLimit, Harness, KeepLatest, Parallel, PerGroup, Queue},
    };

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn the_window_slides() {
        let mut harness = Harness::new(RateLimit::around(2, 10 * SECOND, Parallel::new()));
        let a = harness.admit('a');
        harness.advance(4 * SECOND);
        let [b, c, d] = ['b', 'c', 'd'].map(|input| harness.admit(input));
        harness.complete(a);
        harness.advance(5 * SECOND);
        assert_eq!(harness.take_begun(), [a, b]);
        harness.advance(SECOND);
        assert_eq!(harness.take_begun(), [c]);
        harness.advance(4 * SECOND);
        assert_eq!(harness.take_begun(), [d]);
    }

    #[test]
    fn a_held_item_that_ends_uses_up_no_start() {
        let mut harness = Harness::new(RateLimit::around(1, SECOND, Parallel::new()));
        let [a, b, c, d] = ['a', 'b', 'c', 'd'].map(|input| harness.admit(input));
        harness.cancel([b]);
        harness.fail(c, Error::QueueFull);
        harness.advance(SECOND);
        assert_eq!(harness.take_begun(), [a, d]);
    }

    #[test]
    fn the_inner_strategy_can_replace_a_held_item() {
        let mut harness = Harness::new(RateLimit::around(1, SECOND, KeepLatest::new()));
        let a = harness.admit('a');
        harness.complete(a);
        let [b, c] = ['b', 'c'].map(|input| harness.admit(input));
        harness.advance(SECOND);
        assert_eq!((harness.take_begun(), harness.take_canceled()), (vec![a, c], vec![b]));
    }

    #[test]
    fn a_held_start_still_waits_for_canceled_work_to_stop() {
        let mut harness = Harness::new(RateLimit::around(1, SECOND, Queue::new()));
        let [a, b] = ['a', 'b'].map(|input| harness.admit(input));
        harness.cancel([a]);
        harness.advance(SECOND);
        assert_eq!(harness.take_begun(), [a]);
        harness.stop(a);
        assert_eq!(harness.take_begun(), [b]);
    }

    #[test]
    fn each_group_can_have_a_rate_of_its_own_which_outlasts_its_items() {
        let each = RateLimit::around(1, SECOND, Parallel::new());
        let mut harness = Harness::new(PerGroup::new(|user: &char| *user, each));
        let first = harness.admit('a');
        harness.complete(first);
        let [second, other] = ['a', 'b'].map(|user| harness.admit(user));
        assert_eq!(harness.take_begun(), [first, other]);
        harness.advance(SECOND);
        assert_eq!(harness.take_begun(), [second]);
    }

    #[test]
    fn the_strategies_inside_it_hear_of_retries_and_drains() {
        let mut harness = Harness::new(RateLimit::around(9, SECOND, FairLimit::new(1, Parallel::new())));
        let [failing, next] = ['a', 'b'].map(|input| harness.admit(input));
        harness.retry(failing, SECOND);
        assert_eq!(harness.take_begun(), [failing, next]);

        let mut harness = Harness::new(RateLimit::around(9, SECOND, Debounce::new(SECOND, Queue::new())));
        let waiting = harness.admit('a');
        harness.close();
        assert_eq!(harness.take_begun(), [waiting]);
    }

    #[test]
    fn a_pipeline_begins_four_requests_a_second() {
        let (report, reports) = mpsc::channel();
        serve(&EventLoop::with_virtual_time(), move |_, began| report.send(began.as_millis()).unwrap());
        assert_eq!(reports.try_iter().collect::<Vec<_>>(), [0, 0, 0, 100, 1000, 1000, 1000, 1100, 2000]);
    }
}
