//! The handle on running work, and the future that reports to it.

use std::{
    fmt, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use pin_project_lite::pin_project;

use super::contain;
use crate::{Error, Panic, sync::Mutex};

/// Work that makes progress without being polled. Dropping it cancels the work; [`detach`](Task::detach) does not.
///
/// Awaiting it gives the output, [`Error::Panicked`], or [`Error::Abandoned`] if the executor refused or dropped the
/// work. By then the work's future has been dropped. Canceled work is dropped by its executor, never by the thread that
/// drops the task.
///
/// A task is `Send` only if its output is:
///
/// ```compile_fail,E0277
/// let main = seltzer::EventLoop::new();
/// let task = main.spawn_local(async { std::rc::Rc::new(1) });
/// std::thread::spawn(move || drop(task));
/// ```
///
/// # Panics
///
/// If polled again after it has given its output.
#[must_use = "dropping a task cancels it; call `detach` to let it run"]
pub struct Task<T> {
    slot: Arc<Mutex<Slot<T>>>,
    detached: bool,
}

struct Slot<T> {
    stage: Stage<T>,
    /// Present only while the work waits and can still be canceled.
    running: Option<Waker>,
    reader: Option<Waker>,
}

enum Stage<T> {
    Working,
    Finished(Result<T, Error>),
    Read,
    Canceled,
    Detached,
}

impl<T> Task<T> {
    fn new() -> (Self, Reporter<T>) {
        let slot = Arc::new(Mutex::new(Slot { stage: Stage::Working, running: None, reader: None }));
        (Self { slot: slot.clone(), detached: false }, Reporter(Some(slot)))
    }

    /// The task, and the future that an executor must run for it.
    pub(crate) fn of_future<F: Future<Output = T>>(work: F) -> (Self, TaskFuture<F, T>) {
        let (task, reporter) = Self::new();
        (task, TaskFuture { work: Some(work), reporter })
    }

    /// The task, and the closure that a thread must call for it.
    pub(super) fn of_closure(work: impl FnOnce() -> T) -> (Self, impl FnOnce()) {
        let (task, mut reporter) = Self::new();
        (task, move || {
            if reporter.resume() {
                reporter.finish(Panic::catch(work).map_err(Error::Panicked));
            }
        })
    }

    /// Lets the work run to its end, and discards its output.
    pub fn detach(mut self) {
        self.detached = true;
    }

    /// Whether the work has ended, so that awaiting the task would not wait.
    pub fn is_finished(&self) -> bool {
        !matches!(self.slot.lock().stage, Stage::Working)
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let waker = cx.waker().clone();
        let mut slot = self.slot.lock();
        if let Stage::Working = slot.stage {
            let _replaced = slot.reader.replace(waker);
            drop(slot);
            return Poll::Pending;
        }
        let stage = mem::replace(&mut slot.stage, Stage::Read);
        drop(slot);
        match stage {
            Stage::Finished(end) => Poll::Ready(end),
            _ => panic!("a `Task` was polled after it had given its output"),
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        let mut slot = self.slot.lock();
        let _output = mem::replace(&mut slot.stage, if self.detached { Stage::Detached } else { Stage::Canceled });
        let (running, _reader) = (slot.running.take(), slot.reader.take());
        drop(slot);
        if let Some(running) = running.filter(|_| !self.detached) {
            running.wake();
        }
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("finished", &self.is_finished()).finish()
    }
}

/// The running side of the slot. Dropped before it has finished, it reports `Abandoned`.
struct Reporter<T>(Option<Arc<Mutex<Slot<T>>>>);

impl<T> Reporter<T> {
    /// Whether the work is still wanted. A cancellation from here on wakes nobody: `suspend` finds it.
    fn resume(&self) -> bool {
        let Some(slot) = &self.0 else { return false };
        let mut slot = slot.lock();
        let (wanted, _waker) = (!matches!(slot.stage, Stage::Canceled), slot.running.take());
        drop(slot);
        wanted
    }

    /// Whether the work is still wanted; if so, a cancellation will wake `waker`.
    fn suspend(&self, waker: &Waker) -> bool {
        let Some(slot) = &self.0 else { return false };
        let waker = waker.clone();
        let mut slot = slot.lock();
        if let Stage::Working = slot.stage {
            slot.running = Some(waker);
        }
        !matches!(slot.stage, Stage::Canceled)
    }

    fn finish(&mut self, end: Result<T, Error>) {
        let Some(shared) = self.0.take() else { return };
        let mut slot = shared.lock();
        if let Stage::Working = slot.stage {
            slot.stage = Stage::Finished(end);
            let (reader, _running) = (slot.reader.take(), slot.running.take());
            drop(slot);
            if let Some(reader) = reader {
                reader.wake();
            }
        } else {
            drop(slot);
            contain("dropping a task's output", || drop(end));
        }
    }
}

impl<T> Drop for Reporter<T> {
    fn drop(&mut self) {
        self.finish(Err(Error::Abandoned));
    }
}

pin_project! {
    /// Written by hand because an `async` block would hold room for `F` twice.
    pub(crate) struct TaskFuture<F, T> {
        // Declared first, so that it is gone when the reporter's drop tells the task.
        #[pin]
        work: Option<F>,
        reporter: Reporter<T>,
    }
}

impl<F: Future<Output = T>, T> Future for TaskFuture<F, T> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let end = match this.work.as_mut().as_pin_mut().filter(|_| this.reporter.resume()) {
            None => Err(Error::Abandoned),
            Some(work) => match Panic::catch(|| work.poll(cx)) {
                Ok(Poll::Pending) if this.reporter.suspend(cx.waker()) => return Poll::Pending,
                Ok(Poll::Pending) => Err(Error::Abandoned),
                Ok(Poll::Ready(output)) => Ok(output),
                Err(panic) => Err(Error::Panicked(panic)),
            },
        };
        contain("dropping a task's future", || this.work.set(None));
        this.reporter.finish(end);
        Poll::Ready(())
    }
}
