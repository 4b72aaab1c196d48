//! The tokio adapter.

use std::sync::Arc;

use tokio::runtime::Handle;

use super::{BoxFuture, Executor, Runtime, SpawnError};

impl Executor {
    /// Runs work on this tokio runtime, from any thread. Needs the default feature `tokio`.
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

    /// A worker keeps the task that it woke last for itself, where no other can steal it. An empty task takes that place.
    fn wake_for_any_worker(&self, task: std::task::Waker) {
        task.wake();
        if tokio::task::try_id().is_some() {
            self.spawn(async {});
        }
    }
}
