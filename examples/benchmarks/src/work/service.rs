//! Pipelines as a server or a UI feels them: requests that do real work, and a `send` beside a busy pipeline.

use std::{
    convert::Infallible,
    hint::spin_loop,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use seltzer::{Graph, strategy::Parallel};
use tokio::runtime::{Builder, Runtime};

use crate::meter::{Fault, Figure};

/// How many requests are under way at once.
const CLIENTS: u64 = 16;
const CIRCULATING: u64 = 256;

#[derive(Clone, Copy)]
pub struct Load {
    pub workers: usize,
    /// How long each operation computes.
    pub operation: Duration,
    pub measure: Measure,
}

#[derive(Clone, Copy)]
pub enum Measure {
    /// The whole time, divided by the requests.
    Throughput,
    /// The 99th percentile of the time from a request to its answer.
    Tail,
}

fn tokio(workers: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(workers).enable_time().build().expect("tokio starts")
}

fn compute(input: u64, time: Duration) -> u64 {
    let start = Instant::now();
    while start.elapsed() < time {
        spin_loop();
    }
    input + 1
}

fn p99(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() * 99 / 100].as_nanos() as f64
}

/// Each client is a task that asks again as soon as it has its answer.
fn serve<F>(
    runtime: &Runtime,
    requests: u64,
    measure: Measure,
    ask: impl Fn(u64) -> F + Clone + Send + 'static,
) -> Figure
where
    F: Future<Output = Option<u64>> + Send,
{
    let (start, each) = (Instant::now(), requests.div_ceil(CLIENTS));
    let client = |_| {
        let ask = ask.clone();
        runtime.spawn(async move {
            let mut times = Vec::new();
            for input in 0..each {
                let asked = Instant::now();
                Fault::unless(ask(input).await == Some(input + 1))?;
                times.push(asked.elapsed());
                // Or tokio would keep one client and its requests on a worker, while the others wait.
                tokio::task::yield_now().await;
            }
            Ok(times)
        })
    };
    let mut times = Vec::new();
    for client in Vec::from_iter((0..CLIENTS).map(client)) {
        times.extend(runtime.block_on(client).map_err(|_| Fault::Crashed)??);
    }
    Ok(match measure {
        Measure::Throughput => start.elapsed().as_nanos() as f64 / times.len() as f64,
        Measure::Tail => p99(times),
    })
}

pub fn seltzer(requests: u64, Load { workers, operation, measure }: Load) -> Figure {
    let runtime = tokio(workers);
    let source = runtime.block_on(async { Graph::new() }).never();
    let pipeline = source
        .map_async(Parallel::new(), move |input, _| async move { Ok::<_, Infallible>(compute(input, operation)) });
    serve(&runtime, requests, measure, move |input| {
        let answer = pipeline.execute(input);
        async { answer.await.ok() }
    })
}

pub fn by_hand(requests: u64, Load { workers, operation, measure }: Load) -> Figure {
    serve(&tokio(workers), requests, measure, move |input| async move {
        tokio::spawn(async move { compute(input, operation) }).await.ok()
    })
}

/// The 99th percentile of a `send` that another thread makes every millisecond, while items that take no time go round
/// and round a pipeline.
pub fn send_beside_a_pipeline(sends: u64, workers: usize) -> Figure {
    let runtime = tokio(workers);
    let graph = runtime.block_on(async { Graph::new() });
    let ((again, inputs), (set, shown)) = (graph.stream_sink::<u64>(), graph.cell_sink(0));
    let (pipeline, rounds) =
        (inputs.map_async(Parallel::new(), |n, _| async move { Ok::<_, Infallible>(n) }), Arc::new(AtomicU64::new(0)));
    let (feedback, counted) = (again.clone(), rounds.clone());
    let _circulate = pipeline.results().listen(move |input| {
        counted.fetch_add(1, Relaxed);
        feedback.send(*input);
    });
    (0..CIRCULATING).for_each(|input| again.send(input));
    let send = |number| {
        thread::sleep(Duration::from_millis(1));
        let start = Instant::now();
        set.send(number);
        start.elapsed()
    };
    let times = (1..=sends).map(send).collect();
    let is_right =
        shown.sample() == sends && pipeline.items().sample().len() as u64 == CIRCULATING && rounds.load(Relaxed) > 0;
    pipeline.dispose();
    Fault::unless(is_right).map(|()| p99(times))
}
