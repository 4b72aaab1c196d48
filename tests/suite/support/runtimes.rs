//! Real threads for tests.

use std::{
    panic::resume_unwind,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use futures::executor::ThreadPool;
use seltzer::executor::{BoxFuture, Execute, Executor, SpawnError};

/// Turns a hang into a failure.
pub fn within_a_while(test: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let test = thread::spawn(move || {
        let _running = running;
        test();
    });
    assert_eq!(ended.recv_timeout(Duration::from_secs(30)), Err(mpsc::RecvTimeoutError::Disconnected), "it hangs");
    test.join().unwrap_or_else(|payload| resume_unwind(payload));
}

pub fn pool_of_one_thread() -> Executor {
    struct Pool(ThreadPool);

    impl Execute for Pool {
        fn execute(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
            self.0.spawn_ok(task);
            Ok(())
        }
    }

    Executor::with(Arc::new(Pool(ThreadPool::builder().pool_size(1).create().unwrap())))
}
