//! Four threads drive one graph of switches, loops and pipelines, to show that nothing is lost and memory stays flat.
//!
//! ```sh
//! cargo run --release --example soak -- [TRANSACTIONS]
//! ```
//!
//! `TRANSACTIONS` counts the sends of the four threads. The pipelines' own transactions come on top.

use std::{
    alloc::System,
    process::ExitCode,
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use cap::Cap;
use futures::executor::{ThreadPool, block_on};
use seltzer::{
    Attempt, Cell, Executor, Graph, Pipeline, Stream, StreamSink,
    executor::{BoxFuture, Execute, SpawnError},
    fiber::yield_now,
    pipeline::Retry,
    strategy::{KeepLatest, Limit, PerGroup, QueuePerGroup, SwitchLatest},
};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const THREADS: u64 = 4;
const ROUNDS: u64 = 20;
/// A thread waits for the pipelines after this many sends, which bounds their queues.
const STRIDE: u64 = 128;
/// How far live memory may move after the first round, as tables find their size.
const SLACK: usize = 256 << 10;

type Numbers = Pipeline<u64, u64, &'static str>;

/// How many numbers, and their sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally(u64, u128);

impl Tally {
    fn of(numbers: impl IntoIterator<Item = u64>) -> Self {
        numbers.into_iter().fold(Tally(0, 0), |tally, number| tally.plus(Tally(1, number.into())))
    }

    fn plus(self, other: Self) -> Self {
        Tally(self.0 + other.0, self.1 + other.1)
    }
}

struct Pool(ThreadPool);

impl Execute for Pool {
    fn execute(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
        self.0.spawn_ok(task);
        Ok(())
    }
}

async fn flaky(number: u64, attempt: Attempt) -> Result<u64, &'static str> {
    yield_now().await;
    if number.is_multiple_of(7) && attempt.number() == 1 { Err("flaky") } else { Ok(number) }
}

/// Every input that has ended, in whichever way.
fn ended(pipeline: &Numbers) -> Cell<Tally> {
    let published = pipeline.outcomes().map(|outcome| Tally::of([*outcome.input()]));
    let canceled = pipeline.canceled().map(|items| Tally::of(items.iter().map(|(item, _)| *item.input())));
    published.merge(&canceled, |a, b| a.plus(*b)).fold(Tally::default(), |all, more| all.plus(*more))
}

fn tally(graph: &Graph, numbers: &Stream<u64>) -> Cell<Tally> {
    graph.loop_cell(|all| numbers.snapshot(all, |n, all: &Tally| all.plus(Tally::of([*n]))).hold(Tally::default()))
}

/// A quarter of the numbers goes to each of three pipelines.
fn lane(number: u64) -> u64 {
    number / THREADS % 4
}

struct Soak {
    graph: Graph,
    numbers: StreamSink<u64>,
    pipelines: [Numbers; 3],
    /// The tally of each pipeline's ended inputs, followed by those of the stream switch and the cell switch.
    tallies: [Cell<Tally>; 5],
    /// Whether the queues have given each thread's numbers back in order.
    in_order: Cell<bool>,
    /// The first failure or lost input that was reported as unhandled.
    unhandled: Arc<OnceLock<String>>,
}

impl Soak {
    fn new() -> Self {
        let unhandled = Arc::new(OnceLock::new());
        let first = unhandled.clone();
        let graph = Graph::builder().on_unhandled(move |report| _ = first.set(report.to_string())).build();
        let pool = ThreadPool::builder().pool_size(2).create().expect("the system gives two threads");
        let pool = Executor::with(Arc::new(Pool(pool)));
        let (sink, numbers) = graph.stream_sink::<u64>();
        let (lanes, sender) = (numbers.route(|number| lane(*number)), |number: &u64| number % THREADS);

        let queues = (lanes.select(0).map_async_with(Limit::new(3, QueuePerGroup::new(sender))))
            .retry(Retry::exponential(1, Duration::ZERO))
            .executor(pool.clone())
            .run(flaky);
        let saves = (lanes.select(1).map_async_with(PerGroup::new(|number: &u64| number / 64, KeepLatest::new())))
            .cancel_all(&numbers.filter(|number| number.is_multiple_of(1009)))
            .timeout(Duration::from_secs(60))
            .run(flaky);
        let searches = lanes.select(2).map_async_with(SwitchLatest::new()).executor(pool).run(flaky);
        let newest = queues.results().scan([0; THREADS as usize], move |newest, number| {
            let mut newest = *newest;
            let in_order = std::mem::replace(&mut newest[sender(number) as usize], *number) <= *number;
            (newest, in_order)
        });

        // Every so often the numbers take a new branch, of another depth and with a loop and a pipeline of its own.
        let (source, builder) = (numbers.clone(), graph.clone());
        let branches = numbers.filter(|number| number.is_multiple_of(61)).map(move |number| {
            let branch = (0..number % 5).fold(source.clone(), |branch, _| branch.map(|number| *number));
            // When the numbers have left the branch, its pipeline still finishes what it has admitted.
            let options = branch.filter(|number| number.is_multiple_of(16)).map_async_with(KeepLatest::new());
            let busy = options.retry(Retry::exponential(1, Duration::ZERO)).run(flaky).is_running();
            branch.snapshot2(&busy, &tally(&builder, &branch), |number, _, _| *number)
        });
        let switched = tally(&graph, &branches.hold(numbers.clone()).switch());
        let twins = [switched.map(|tally| *tally), tally(&graph, &numbers)];
        let followed = numbers.map(move |number| twins[*number as usize % 2].clone()).hold(switched.clone()).switch();

        let tallies = [ended(&queues), ended(&saves), ended(&searches), switched, followed];
        let in_order = newest.fold(true, |so_far, now| *so_far && *now);
        Soak { graph, numbers: sink, pipelines: [queues, saves, searches], tallies, in_order, unhandled }
    }

    fn send_from_each_thread(&self, numbers: std::ops::Range<u64>) {
        let send_share = |thread| {
            for number in numbers.clone().filter(|number| number % THREADS == thread) {
                self.numbers.send(number);
                if (number / THREADS).is_multiple_of(STRIDE) {
                    self.wait_until_idle();
                }
            }
        };
        thread::scope(|threads| (0..THREADS).for_each(|thread| drop(threads.spawn(move || send_share(thread)))));
        self.wait_until_idle();
    }

    fn wait_until_idle(&self) {
        for pipeline in &self.pipelines {
            let mut running = pipeline.is_running().watch();
            while *running.load() {
                block_on(running.changed());
            }
        }
    }
}

/// Gives the live bytes after each round.
fn soak(transactions: u64, mut report: impl FnMut(u64, usize, usize)) -> Result<Vec<usize>, String> {
    let soak = Soak::new();
    let (mut expected, mut live) = ([Tally::default(); 5], Vec::with_capacity(ROUNDS as usize));
    for round in 0..ROUNDS {
        let numbers = transactions * round / ROUNDS..transactions * (round + 1) / ROUNDS;
        soak.send_from_each_thread(numbers.clone());
        for (index, tally) in (0..).zip(&mut expected) {
            *tally = tally.plus(Tally::of(numbers.clone().filter(|number| index > 2 || lane(*number) == index)));
        }
        let found = soak.graph.read(|| soak.tallies.each_ref().map(Cell::sample));
        if found != expected || !soak.in_order.sample() {
            return Err(format!("numbers are lost or out of order: expected {expected:?}, found {found:?}"));
        }
        if let Some(report) = soak.unhandled.get() {
            return Err(report.clone());
        }
        live.push(HEAP.allocated());
        report(numbers.end, soak.graph.node_count(), HEAP.allocated());
    }
    if live.iter().any(|bytes| *bytes > live[0] + SLACK) {
        return Err(format!("live memory grows: {live:?} bytes"));
    }
    let graph = soak.graph.clone();
    drop(soak);
    match graph.node_count() {
        0 => Ok(live),
        nodes => Err(format!("{nodes} nodes are left")),
    }
}

fn main() -> ExitCode {
    let count = std::env::args_os().nth(1).map_or(Some(10_000_000), |count| count.to_str()?.parse().ok());
    let Some(transactions) = count.filter(|count| (1_000..=1_000_000_000_000).contains(count)) else {
        eprintln!("usage: soak [TRANSACTIONS], from a thousand to a trillion");
        return ExitCode::from(2);
    };
    let start = Instant::now();
    println!("{:>13} {:>6} {:>11}", "transactions", "nodes", "live bytes");
    match soak(transactions, |sent, nodes, bytes| println!("{sent:>13} {nodes:>6} {bytes:>11}")) {
        Ok(_) => println!("nothing lost and no node left, in {:.1?}", start.elapsed()),
        Err(fault) => {
            eprintln!("soak: {fault}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

#[test]
fn a_short_soak_loses_nothing_and_stays_flat() {
    assert_eq!(soak(40_000, |_, _, _| ()).map(|live| live.len()), Ok(ROUNDS as usize));
}
