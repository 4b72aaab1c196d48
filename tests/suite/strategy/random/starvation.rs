//! Under a load that never lets up, what was sent early still gets its turn.

use std::sync::Arc;

use futures::FutureExt;
use proptest::{collection::vec, prelude::*};
use seltzer::pipeline::Retry;

use super::policy::{Job, Leaf, job, policy};
use crate::pipeline::names::*;

/// The first of these many milliseconds of load must have been served before the last.
const EARLY: usize = 8;
const LOAD: usize = 500;

#[test]
fn no_item_waits_without_bound_while_later_ones_run() {
    let outcome = super::runner(10).run(
        &(policy().prop_filter("something runs", |policy| !policy.holds_everything()), vec(job(), 1..12), 0..3u64),
        |(policy, pattern, retry_wait)| {
            let ((main, graph), groups, called) = (virtual_time(), Arc::new(()), Log::new());
            let ((sink, source), clock) = (graph.stream_sink::<Job>(), graph.clock());
            let options = source
                .map_async_with(policy.build(&groups, &graph.constant(2)))
                .retry(Retry::exponential(1, ms(retry_wait)));
            let pipeline = options.run_batched(with!(called => move |jobs, attempt| {
                jobs.iter().for_each(|job| called.push(*job));
                let end = if jobs[0].failures >= attempt.number() { Err(()) } else { Ok(vec![Ok(()); jobs.len()]) };
                clock.sleep(ms(jobs[0].takes)).map(|()| end)
            }));
            let job =
                |number: usize| Job { number, is_special: false, is_bad: false, ..pattern[number % pattern.len()] };
            for number in 0..LOAD {
                sink.send(job(number));
                main.advance(ms(1));
            }
            let called = called.take();
            for early in (0..EARLY).map(job) {
                let serves = |job: &Job| match policy.leaf {
                    Leaf::Parallel | Leaf::Queue | Leaf::Batch { .. } => job.number == early.number,
                    _ => (job.key ^ early.key) & policy.mask() == 0 && job.number >= early.number,
                };
                prop_assert!(called.iter().any(serves), "{early:?} was never served");
            }
            pipeline.dispose();
            main.run_until_stalled();
            Ok(())
        },
    );
    outcome.unwrap_or_else(|failure| panic!("{failure:?}"));
}
