//! A burst of items under each strategy, timed from the first send to the last result.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures::channel::oneshot;
use seltzer::{
    AsyncConcurrencyStrategy,
    strategy::{Parallel, Queue, QueuePerGroup, SwitchLatest},
};
use tokio::{sync::mpsc, task::JoinSet};

use super::runtime::{Threads, operation};
use crate::meter::{Fault, Figure, Meter};

#[derive(Clone, Copy)]
pub enum Strategy {
    Parallel,
    Queue,
    QueuePerGroup { keys: u64 },
    SwitchLatest,
}

impl Strategy {
    /// How many sequences of results must each be in order.
    fn lanes(self) -> u64 {
        match self {
            Self::Parallel => 0,
            Self::Queue | Self::SwitchLatest => 1,
            Self::QueuePerGroup { keys } => keys,
        }
    }
}

/// Checks the results of the inputs `1..=items` as they arrive.
struct Judge {
    strategy: Strategy,
    items: u64,
    missing: u64,
    sum: u64,
    latest: Vec<u64>,
    in_order: bool,
    verdict: Option<oneshot::Sender<bool>>,
}

/// Made just before the first send.
struct Verdict {
    start: Instant,
    right: oneshot::Receiver<bool>,
}

impl Judge {
    fn new(strategy: Strategy, items: u64) -> (Self, Verdict) {
        let (verdict, right) = oneshot::channel();
        let latest = vec![0; strategy.lanes() as usize];
        let judge = Self { strategy, items, missing: items, sum: 0, latest, in_order: true, verdict: Some(verdict) };
        (judge, Verdict { start: Instant::now(), right })
    }

    fn accept(&mut self, result: u64) {
        if let Some(lane) = result.checked_rem(self.strategy.lanes()) {
            self.in_order &= std::mem::replace(&mut self.latest[lane as usize], result) < result;
        }
        self.missing -= 1;
        self.sum += result;
        let (done, complete) = match self.strategy {
            Strategy::SwitchLatest => (result == self.items, true),
            _ => (self.missing == 0, self.sum == self.items * (self.items + 1) / 2),
        };
        if let Some(verdict) = self.verdict.take_if(|_| done) {
            verdict.send(complete && self.in_order).expect("the burst waits for its verdict");
        }
    }
}

impl Verdict {
    async fn wait(self) -> Result<Duration, Fault> {
        Fault::unless(self.right.await == Ok(true)).map(|()| self.start.elapsed())
    }
}

/// Which view of the pipeline's items has a listener.
#[derive(Clone, Copy, PartialEq)]
pub enum Watched {
    Nothing,
    Stats,
    Table,
    Items,
}

pub fn seltzer(meter: &Meter, items: u64, strategy: Strategy, threads: Threads, watched: Watched) -> Figure {
    let host = threads.host();
    meter.bursts(items, || {
        let (sink, inputs) = host.graph().stream_sink::<u64>();
        let policy: Box<dyn AsyncConcurrencyStrategy<u64>> = match strategy {
            Strategy::Parallel => Box::new(Parallel::new()),
            Strategy::Queue => Box::new(Queue::new()),
            Strategy::QueuePerGroup { keys } => Box::new(QueuePerGroup::new(move |input: &u64| input % keys)),
            Strategy::SwitchLatest => Box::new(SwitchLatest::new()),
        };
        let pipeline = inputs.map_async(policy, |input, _| async move { Ok::<_, Infallible>(operation(input).await) });

        let longest = Arc::new(AtomicUsize::new(0));
        let seen = longest.clone();
        let see = move |count: usize| seen.store(seen.load(Relaxed).max(count), Relaxed);
        let _watcher = match watched {
            Watched::Nothing => None,
            Watched::Stats => Some(pipeline.stats().listen(move |stats| see(stats.waiting + stats.running))),
            Watched::Table => Some(pipeline.table().count().listen(move |count| see(*count))),
            Watched::Items => Some(pipeline.items().listen(move |items| see(items.len()))),
        };
        let (mut judge, verdict) = Judge::new(strategy, items);
        let _results = pipeline.results().listen(move |result| judge.accept(*result));
        let time = host.block_on(async {
            (1..=items).for_each(|input| sink.send(input));
            verdict.wait().await
        })?;
        Fault::unless(watched == Watched::Nothing || longest.load(Relaxed) > 0).map(|()| time)
    })
}

/// A task for each item. Groups get the same `JoinSet` as `Parallel`, which keeps no order and so does less.
pub fn by_hand(meter: &Meter, items: u64, strategy: Strategy, threads: Threads) -> Figure {
    let strategy = match strategy {
        Strategy::QueuePerGroup { .. } => Strategy::Parallel,
        other => other,
    };
    let burst = async || {
        let (mut judge, verdict) = Judge::new(strategy, items);
        let mut accept = move |result: Result<u64, _>| judge.accept(result.expect("the task is not aborted"));
        match strategy {
            Strategy::Parallel | Strategy::QueuePerGroup { .. } => {
                let mut tasks: JoinSet<_> = (1..=items).map(operation).collect();
                while let Some(result) = tasks.join_next().await {
                    accept(result);
                }
            }
            Strategy::Queue => {
                // On a worker: from the main thread, every item would also pay for waking two threads.
                tokio::spawn(async move {
                    for input in 1..=items {
                        accept(tokio::spawn(operation(input)).await);
                    }
                });
            }
            Strategy::SwitchLatest => {
                let mut latest = tokio::spawn(operation(1));
                for input in 2..=items {
                    latest.abort();
                    latest = tokio::spawn(operation(input));
                }
                accept(latest.await);
            }
        }
        verdict.wait().await
    };
    let runtime = threads.tokio();
    meter.bursts(items, || runtime.block_on(burst()))
}

/// A channel and a task for each key, and none for each item. Only for strategies that queue.
pub fn task_per_key(meter: &Meter, items: u64, strategy: Strategy) -> Figure {
    let burst = async || {
        let (mut judge, verdict) = Judge::new(strategy, items);
        let (publish, mut results) = mpsc::unbounded_channel();
        let mut queues = HashMap::new();
        for input in 1..=items {
            let queue = queues.entry(input % strategy.lanes()).or_insert_with(|| {
                let (queue, mut inputs) = mpsc::unbounded_channel();
                let publish = publish.clone();
                tokio::spawn(async move {
                    while let Some(input) = inputs.recv().await {
                        publish.send(operation(input).await).expect("the burst reads every result");
                    }
                });
                queue
            });
            queue.send(input).expect("the task outlives its queue");
        }
        for _ in 0..items {
            judge.accept(results.recv().await.expect("a sender is still here"));
        }
        verdict.wait().await
    };
    let runtime = Threads::Pool.tokio();
    meter.bursts(items, || runtime.block_on(burst()))
}

pub fn rxrust(meter: &Meter, items: u64, strategy: Strategy) -> Figure {
    use rxrust::prelude::{Observable, ObservableFactory, Observer, Shared};

    let burst = async || {
        let (mut judge, verdict) = Judge::new(strategy, items);
        let mut sink = Shared::subject::<u64, Infallible>();
        let inputs = sink.clone();
        let run = |input: u64| Shared::from_future(operation(input));
        let accept = move |result: u64| judge.accept(result);
        match strategy {
            Strategy::Parallel => _ = inputs.flat_map(run).subscribe(accept),
            Strategy::Queue => _ = inputs.concat_map(run).subscribe(accept),
            Strategy::QueuePerGroup { keys } => {
                inputs
                    .group_by(move |input| input % keys)
                    .flat_map(move |group| group.concat_map(run))
                    .subscribe(accept);
            }
            Strategy::SwitchLatest => _ = inputs.switch_map(run).subscribe(accept),
        }
        (1..=items).for_each(|input| sink.next(input));
        verdict.wait().await
    };
    let runtime = Threads::Pool.tokio();
    meter.bursts(items, || runtime.block_on(burst()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(strategy: Strategy, results: &[u64]) -> bool {
        let (mut judge, verdict) = Judge::new(strategy, 4);
        results.iter().for_each(|result| judge.accept(*result));
        drop(judge);
        futures::executor::block_on(verdict.wait()).is_ok()
    }

    #[test]
    fn the_judge_holds_each_strategy_to_its_own_order() {
        assert!(accepts(Strategy::Parallel, &[4, 2, 3, 1]));
        assert!(!accepts(Strategy::Parallel, &[4, 2, 2, 1]));
        assert!(!accepts(Strategy::Parallel, &[4, 2, 1]));
        assert!(!accepts(Strategy::Queue, &[2, 1, 3, 4]));
        assert!(accepts(Strategy::QueuePerGroup { keys: 2 }, &[2, 1, 4, 3]));
        assert!(!accepts(Strategy::QueuePerGroup { keys: 2 }, &[3, 1, 2, 4]));
        assert!(accepts(Strategy::SwitchLatest, &[2, 4]));
        assert!(!accepts(Strategy::SwitchLatest, &[3, 2, 4]));
    }
}
