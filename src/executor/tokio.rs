//! The tokio adapter.

use std::sync::Arc;

use tokio::runtime::Handle;

use super::{BoxFuture, Executor, Runtime, SpawnError};

impl Executor {
    /// Creates an executor that runs work on the given tokio runtime. It can be used from any thread, and needs the
    /// default feature `tokio`.
    pub fn tokio(handle: Handle) -> Self {
        Self::from_runtime(Arc::new(handle))
    }
}

impl Runtime for Handle {
    fn name(&self) -> &'static str {
        "tokio"
    }

    fn submit(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
        self.spawn(task);
        Ok(())
    }

    fn submit_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.spawn_blocking(work);
    }

    /// A tokio worker puts the task that it woke last in its LIFO slot, from which other workers cannot steal. Spawning
    /// an empty task moves the woken task out of that slot.
    fn wake_for_any_worker(&self, task: std::task::Waker) {
        task.wake();
        if tokio::task::try_id().is_some() {
            self.spawn(async {});
        }
    }
}
