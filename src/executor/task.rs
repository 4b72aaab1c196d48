//! `Task`, the handle to spawned work, and the future that stores the work's output for it.

use std::{
    fmt, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use pin_project_lite::pin_project;

use super::contain;
use crate::{Error, Panic, sync::Mutex};

/// A handle to spawned work, which runs whether or not the handle is awaited. Dropping the handle cancels the work. To
/// let the work continue without a handle, call [`detach`](Task::detach).
///
/// Awaiting the task returns the work's output. It returns [`Error::Panicked`] if the work panicked, and
/// [`Error::Abandoned`] if the executor refused or dropped the work. In each case the work's future has already been
/// dropped. The future of a canceled task is dropped soon afterwards by its executor, and never by the thread that
/// drops the handle.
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
/// Panics if it is polled again after it has returned its output.
#[must_use = "dropping a task cancels it; call `detach` to let it run"]
pub struct Task<T> {
    slot: Arc<Mutex<Slot<T>>>,
    detached: bool,
}

/// The state that a task shares with its work.
struct Slot<T> {
    stage: Stage<T>,
    /// The waker of the work, through which dropping the task cancels it. It is set only while the work is suspended.
    running: Option<Waker>,
    /// The waker of whoever awaits the task.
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

    /// Returns a task, and the future that an executor must run to do its work.
    pub(crate) fn of_future<F: Future<Output = T>>(work: F) -> (Self, TaskFuture<F, T>) {
        let (task, reporter) = Self::new();
        (task, TaskFuture { work: Some(work), reporter })
    }

    /// Returns a task, and the closure that a thread must call to do its work.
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

    /// Returns whether the work has ended, in which case awaiting the task returns immediately.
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
            Stage::Finished(outcome) => Poll::Ready(outcome),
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

/// The work's handle to the slot. If it is dropped before the work has finished, the task ends with `Abandoned`.
struct Reporter<T>(Option<Arc<Mutex<Slot<T>>>>);

impl<T> Reporter<T> {
    /// Called before the work runs. Returns false if the task has been canceled. A cancellation while the work is
    /// running wakes nothing, so `suspend` checks again.
    fn resume(&self) -> bool {
        let Some(slot) = &self.0 else { return false };
        let mut slot = slot.lock();
        let (wanted, _waker) = (!matches!(slot.stage, Stage::Canceled), slot.running.take());
        drop(slot);
        wanted
    }

    /// Called when the work is pending. Returns false if the task has been canceled. Otherwise, a later cancellation
    /// will wake `waker`.
    fn suspend(&self, waker: &Waker) -> bool {
        let Some(slot) = &self.0 else { return false };
        let waker = waker.clone();
        let mut slot = slot.lock();
        if let Stage::Working = slot.stage {
            slot.running = Some(waker);
        }
        !matches!(slot.stage, Stage::Canceled)
    }

    fn finish(&mut self, outcome: Result<T, Error>) {
        let Some(shared) = self.0.take() else { return };
        let mut slot = shared.lock();
        if let Stage::Working = slot.stage {
            slot.stage = Stage::Finished(outcome);
            let (reader, _running) = (slot.reader.take(), slot.running.take());
            drop(slot);
            if let Some(reader) = reader {
                reader.wake();
            }
        } else {
            drop(slot);
            contain("dropping a task's output", || drop(outcome));
        }
    }
}

impl<T> Drop for Reporter<T> {
    fn drop(&mut self) {
        self.finish(Err(Error::Abandoned));
    }
}

pin_project! {
    /// Runs the work and reports its outcome. An `async` block would do the same, but would be twice the size of `F`.
    pub(crate) struct TaskFuture<F, T> {
        // This field is declared first, so that it is dropped before the reporter's destructor notifies the task.
        #[pin]
        work: Option<F>,
        reporter: Reporter<T>,
    }
}

impl<F: Future<Output = T>, T> Future for TaskFuture<F, T> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let outcome = match this.work.as_mut().as_pin_mut().filter(|_| this.reporter.resume()) {
            None => Err(Error::Abandoned),
            Some(work) => match Panic::catch(|| work.poll(cx)) {
                Ok(Poll::Pending) if this.reporter.suspend(cx.waker()) => return Poll::Pending,
                Ok(Poll::Pending) => Err(Error::Abandoned),
                Ok(Poll::Ready(output)) => Ok(output),
                Err(panic) => Err(Error::Panicked(panic)),
            },
        };
        contain("dropping a task's future", || this.work.set(None));
        this.reporter.finish(outcome);
        Poll::Ready(())
    }
}
