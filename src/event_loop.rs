//! An event loop for one thread, which runs jobs, timers and futures that need not be `Send`.

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod browser;
mod handle;
mod inbox;
mod local;
mod runner;

use std::{
    cell::RefCell,
    fmt,
    mem::ManuallyDrop,
    pin::pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

pub use handle::LoopHandle;
use inbox::{Inbox, Job, TaskWaker};
pub(crate) use local::LoopLocal;
use runner::Runner;

use crate::{Clock, Executor, Instant, Task, sync::thread_local};

thread_local! {
    /// The loop that this thread is driving. `ManuallyDrop` keeps it usable while the thread exits, when the destructor
    /// of another thread-local may drive a loop. Nothing leaks, because it is `None` whenever no loop is being driven.
    static CURRENT: ManuallyDrop<RefCell<Option<EventLoop>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// An event loop, which stays on the thread that created it. A process can have any number of loops, and other threads
/// give them work through a [`LoopHandle`].
///
/// A loop does nothing until you *drive* it, by calling [`run`](Self::run), [`block_on`](Self::block_on),
/// [`run_until_stalled`](Self::run_until_stalled), [`advance`](Self::advance) or [`turn`](Self::turn).
///
/// This example runs a task in virtual time:
///
/// ```
/// use std::{cell::Cell, rc::Rc, time::Duration};
/// use seltzer::EventLoop;
///
/// let main = EventLoop::with_virtual_time();
/// let (done, nap) = (Rc::new(Cell::new(false)), main.clock().sleep(Duration::from_secs(60)));
/// let flag = done.clone();
/// let _task = main.spawn_local(async move {
///     nap.await;
///     flag.set(true);
/// });
/// main.advance(Duration::from_secs(59));
/// assert!(!done.get());
/// main.advance(Duration::from_secs(1));
/// assert!(done.get());
/// ```
///
/// # Order of work
///
/// - Jobs run in the order in which they were queued. Each time that a task is woken, polling it is queued as a job.
/// - Timers fire in order of deadline, and timers with equal deadlines in the order in which they were created. The
///   loop checks its timers after each batch of queued jobs, so jobs cannot starve them.
/// - Callbacks of [`LoopHandle::idle`] run only when nothing else is ready.
///
/// The loop never interrupts a job, so a slow job delays all other work. If a job panics, the panic is logged through
/// `tracing` and the loop continues.
///
/// # Dropping a loop
///
/// Dropping the last clone of a loop drops its jobs and tasks. Their [`Task`]s and [`Deferred`](crate::Deferred)s end
/// with [`Abandoned`](crate::Error::Abandoned), and so does work that is given to the loop later. Sleeps on its clock
/// never end.
///
/// A task that holds a clone of its own loop prevents the loop from being dropped. Let the task hold a [`LoopHandle`]
/// instead, or call [`EventLoop::current`] when it needs the loop.
///
/// A loop cannot be sent to another thread, so work that is not `Send` always runs and is dropped on its own thread:
///
/// ```compile_fail,E0277
/// let main = seltzer::EventLoop::new();
/// std::thread::spawn(move || drop(main));
/// ```
#[derive(Clone)]
pub struct EventLoop(Rc<Runner>);

impl EventLoop {
    /// Creates a loop that runs in real time.
    pub fn new() -> Self {
        Self(Runner::new(Inbox::new(None)))
    }

    /// Creates a loop with a virtual clock, for tests.
    ///
    /// Its time moves only in [`advance`](Self::advance), and in [`block_on`](Self::block_on) and [`run`](Self::run),
    /// which jump to the next deadline when nothing can run.
    ///
    /// Time does not move while blocking work from this loop's executor is running. Every method that drives the loop
    /// waits for such work, except [`turn`](Self::turn). So use `turn` in a test that needs to see what happens while
    /// blocking work is unfinished. The loop does not wait for any other thread or runtime before it moves time.
    pub fn with_virtual_time() -> Self {
        Self(Runner::new(Inbox::new(Some(Instant::now()))))
    }

    /// Returns the loop that is running the current job or task, if there is one.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    /// Returns a handle through which any thread can give this loop work.
    pub fn handle(&self) -> LoopHandle {
        LoopHandle(self.0.inbox.clone())
    }

    /// Returns an executor that runs futures on this loop, and blocking work on a shared thread pool.
    pub fn executor(&self) -> Executor {
        self.0.inbox.executor()
    }

    /// Returns this loop's clock. Its timers fire only while the loop is being driven.
    pub fn clock(&self) -> Clock {
        self.0.inbox.clock()
    }

    /// Starts a future that need not be `Send`. The future is polled and dropped on this thread, even if the returned
    /// [`Task`] moves to another thread.
    pub fn spawn_local<T: 'static>(&self, work: impl Future<Output = T> + 'static) -> Task<T> {
        let (task, future) = Task::of_future(work);
        self.0.inbox.push(Job::Poll(self.0.add_task(Box::pin(future))));
        task
    }

    /// Runs the loop until [`LoopHandle::quit`] is called. The thread sleeps whenever there is nothing to do.
    ///
    /// # Panics
    ///
    /// Panics if the loop is already being driven, which is the case inside its own jobs and tasks.
    #[track_caller]
    pub fn run(&self) {
        let _driving = self.drive("run");
        while !self.0.quit.take() {
            self.0.run_one_or_wait();
        }
    }

    /// Runs the loop until `work` completes, and returns its output. `work` is scheduled like any other task, so it is
    /// first polled after the jobs that are already queued.
    ///
    /// # Panics
    ///
    /// Panics if `work` panics, or if the loop is already being driven.
    #[track_caller]
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _driving = self.drive("block_on");
        let mut work = pin!(work);
        let task = TaskWaker::new(self.0.inbox.clone(), None);
        self.0.inbox.push(Job::Poll(task.clone()));
        let waker = futures::task::waker_ref(&task);
        loop {
            self.0.run_one_or_wait();
            // A waker of an earlier call may still have a job in the queue.
            if self.0.take_caller_turn(&task)
                && let Poll::Ready(output) = work.as_mut().poll(&mut Context::from_waker(&waker))
            {
                task.retire();
                return output;
            }
        }
    }

    /// Runs the loop until no work is ready, without waiting for timers or moving virtual time. A loop in virtual time
    /// also waits for its blocking work to finish.
    ///
    /// # Panics
    ///
    /// Panics if the loop is already being driven.
    #[track_caller]
    pub fn run_until_stalled(&self) {
        let _driving = self.drive("run_until_stalled");
        self.0.run_until_stalled();
    }

    /// Moves virtual time forward by `time`. At each deadline on the way, it runs the loop until no work is ready.
    ///
    /// # Panics
    ///
    /// Panics if the loop runs in real time, or is already being driven.
    #[track_caller]
    pub fn advance(&self, time: Duration) {
        let timers = &self.0.inbox.timers;
        assert!(timers.is_virtual(), "`advance` needs virtual time: make the loop with `EventLoop::with_virtual_time`");
        let _driving = self.drive("advance");
        let end = self.clock().after(time);
        self.0.run_until_stalled();
        while timers.now() < end {
            timers.advance_to(timers.next_deadline().map_or(end, |deadline| deadline.min(end)));
            self.0.run_until_stalled();
        }
    }

    /// Runs the loop until no work is ready or `budget` is spent, and never waits. Call it from a UI toolkit's own
    /// loop. If any job is ready, at least one runs, and a job is never interrupted.
    ///
    /// It returns the time on this loop's clock at which you should call it again. That is the current time if work is
    /// left, and otherwise the next timer's deadline. `None` means that you can wait for [`on_wake`](Self::on_wake).
    ///
    /// Before it returns, it calls the [bindings](crate::Binding) and
    /// [`listen_latest_on`](crate::Cell::listen_latest_on) listeners that have a new value, even if the budget is
    /// spent. The next input event therefore finds the widgets up to date. If another thread is delivering a
    /// transaction's values to them at that very moment, a later turn calls them instead.
    ///
    /// # Panics
    ///
    /// Panics if the loop is already being driven.
    #[track_caller]
    pub fn turn(&self, budget: Duration) -> Option<Instant> {
        let driving = self.drive("turn");
        let start = Instant::now();
        while self.0.run_one() && start.elapsed() < budget {}
        driving.update_widgets();
        // Mark the loop as idle before checking for work. Work that arrives after the check then calls `on_wake`.
        drop(driving);
        let timers = &self.0.inbox.timers;
        if self.0.has_work() { Some(timers.now()) } else { timers.next_deadline() }
    }

    /// Sets a function that is called when the loop is idle and gets a new job or an earlier deadline. If the loop
    /// already has work or a timer, the function is called immediately.
    ///
    /// `wake` can be called on any thread, and should only ask the toolkit to call [`turn`](Self::turn). It is not
    /// called again until the loop has been driven. It replaces any function that was set before.
    #[track_caller]
    pub fn on_wake(&self, wake: impl Fn() + Send + Sync + 'static) {
        #[cfg(all(target_family = "wasm", target_os = "unknown"))]
        browser::check_may_drive(self, "on_wake");
        self.0.inbox.set_on_wake(Arc::new(wake), !self.0.driving.get());
        if self.0.has_work() || self.0.inbox.timers.next_deadline().is_some() {
            self.0.inbox.wake();
        }
    }

    #[track_caller]
    fn drive(&self, method: &str) -> Driving<'_> {
        #[cfg(all(target_family = "wasm", target_os = "unknown"))]
        browser::check_may_drive(self, method);
        assert!(
            !self.0.driving.replace(true),
            "`EventLoop::{method}` was called from inside the same loop: await the work, or use `spawn_local` or `post`"
        );
        self.0.inbox.set_idle(false);
        Driving { runner: &self.0, outer: CURRENT.with(|current| current.replace(Some(self.clone()))) }
    }
}

impl Default for EventLoop {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for EventLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventLoop").field("clock", &self.clock()).field("tasks", &self.0.task_count()).finish()
    }
}

/// A guard that marks a loop as being driven, and as this thread's current loop.
struct Driving<'a> {
    runner: &'a Runner,
    outer: Option<EventLoop>,
}

impl Driving<'_> {
    /// Calls the bindings and `listen_latest_on` listeners that have a new value. Returns whether there were any.
    fn update_widgets(&self) -> bool {
        self.runner.update_widgets()
    }
}

impl Drop for Driving<'_> {
    fn drop(&mut self) {
        CURRENT.with(|current| current.replace(self.outer.take()));
        self.runner.driving.set(false);
        self.runner.inbox.set_idle(true);
    }
}
