//! Logs, probes and odd executors for these tests.

use std::{
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    task::{Context, Waker},
    time::Duration,
};

use futures::executor::ThreadPool;
use seltzer::{
    CancelReason, Deferred, Error, EventLoop, Executor, Promise,
    executor::{BoxFuture, Execute, SpawnError},
};

pub const SECOND: Duration = Duration::from_secs(1);

pub fn canceled<T, E>() -> Result<T, Error<E>> {
    Err(Error::Canceled(CancelReason::Requested))
}

pub fn promise(main: &EventLoop) -> (Promise<i32, String>, Deferred<i32, String>) {
    Promise::new(&main.executor())
}

pub fn resolved(executor: &Executor, value: i32) -> Deferred<i32, String> {
    Deferred::settled(executor, Ok(value))
}

/// What happened, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    /// The entries since the last call.
    pub fn take(&self) -> Vec<String> {
        mem::take(&mut self.0.lock().unwrap())
    }

    /// A function that logs `entry`.
    pub fn call(&self, entry: &'static str) -> impl FnOnce() + Send + use<> {
        let log = self.clone();
        move || log.push(entry)
    }

    /// A callback for `inspect` that logs what it is shown.
    pub fn end<T: std::fmt::Debug>(&self) -> impl FnOnce(&T) + Send + use<T> {
        let log = self.clone();
        move |end| log.push(format!("{end:?}"))
    }

    pub fn on_drop(&self, entry: &'static str) -> OnDrop {
        OnDrop::new(self.call(entry))
    }
}

pub struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl OnDrop {
    pub fn new(action: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(action)))
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

pub fn panic_message<R>(misuse: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(misuse)).err().expect("it should have panicked");
    payload.downcast_ref::<&str>().map(|text| text.to_string()).unwrap_or_else(|| *payload.downcast().unwrap())
}

#[track_caller]
pub fn panic_of<T, E>(end: Result<T, Error<E>>) -> String {
    let Err(Error::Panicked(panic)) = end else { panic!("it should have ended as `Panicked`") };
    panic.message().into()
}

pub fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

struct Custom<F>(F);

impl<F: Fn(BoxFuture<'static, ()>) -> Result<(), SpawnError> + Send + Sync + 'static> Execute for Custom<F> {
    fn execute(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
        self.0(task)
    }
}

pub fn custom(execute: impl Fn(BoxFuture<'static, ()>) -> Result<(), SpawnError> + Send + Sync + 'static) -> Executor {
    Executor::with(Arc::new(Custom(execute)))
}

/// The `futures` thread pool, through `Execute` alone.
pub fn thread_pool() -> Executor {
    let pool = ThreadPool::builder().pool_size(2).create().unwrap();
    custom(move |task| {
        pool.spawn_ok(task);
        Ok(())
    })
}

pub fn refusing() -> Executor {
    custom(|_| Err(SpawnError::shutdown()))
}

/// Runs each task to its end inside `execute`.
pub fn inline() -> Executor {
    custom(|mut task| {
        while task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            std::thread::yield_now();
        }
        Ok(())
    })
}
