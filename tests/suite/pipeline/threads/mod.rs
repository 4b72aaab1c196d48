//! Pipelines and graphs under real threads: on tokio with several workers, and on the `futures` pool.
//!
//! Threads are put in order by signals. A wait that is never answered fails its test after [`PATIENCE`].

mod order;
mod pausing;
mod stalls;

use std::{
    sync::{Arc, Condvar, Mutex},
    time::Duration,
};

use futures::executor::ThreadPool;
use seltzer::{
    Clock, Graph,
    executor::{BoxFuture, Execute, Executor, SpawnError},
};
use tokio::runtime::{Builder, Runtime};

const PATIENCE: Duration = Duration::from_secs(20);

fn tokio_with(workers: usize) -> (Runtime, Graph) {
    let runtime = Builder::new_multi_thread().worker_threads(workers).enable_time().build().unwrap();
    let graph = runtime.block_on(async { Graph::new() });
    (runtime, graph)
}

/// Runs `scenario` on tokio and on the `futures` pool, each with this many threads.
fn on_each_runtime(workers: usize, scenario: impl Fn(&Graph)) {
    struct Pool(ThreadPool);

    impl Execute for Pool {
        fn execute(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
            self.0.spawn_ok(task);
            Ok(())
        }
    }

    let (_runtime, graph) = tokio_with(workers);
    scenario(&graph);
    let pool = Pool(ThreadPool::builder().pool_size(workers).create().unwrap());
    scenario(&Graph::builder().executor(Executor::with(Arc::new(pool))).clock(Clock::system()).build());
}

/// A count that threads can wait on.
#[derive(Clone, Default)]
struct Signal(Arc<(Mutex<usize>, Condvar)>);

impl Signal {
    fn raise(&self) {
        *self.0.0.lock().unwrap() += 1;
        self.0.1.notify_all();
    }

    /// Blocks until it has been raised `count` times. Returns `false` if that takes too long.
    #[must_use]
    fn reaches(&self, count: usize) -> bool {
        let raised = self.0.0.lock().unwrap();
        !self.0.1.wait_timeout_while(raised, PATIENCE, |raised| *raised < count).unwrap().1.timed_out()
    }

    #[must_use]
    fn comes(&self) -> bool {
        self.reaches(1)
    }
}
