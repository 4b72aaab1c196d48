//! A cooperative scheduler for one thread: jobs, timers, idlers, and futures that need not be `Send`.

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
    task::{Context, Poll, Waker},
    time::Duration,
};

pub use handle::LoopHandle;
use inbox::{Inbox, Job, TaskWaker};
pub(crate) use local::LoopLocal;
use runner::Runner;

use crate::{Clock, Executor, Instant, Task, sync::thread_local};

thread_local! {
    /// It has no destructor, so that those of other thread-locals can drive a loop. It is empty by then.
    static CURRENT: ManuallyDrop<RefCell<Option<EventLoop>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// A loop that belongs to the thread that made it. A process may have many; [`LoopHandle`] crosses threads.
///
/// It runs jobs first in, first out, timers by deadline, and idlers only when nothing else is ready. It works only
/// while one of [`run`](Self::run), [`block_on`](Self::block_on), [`run_until_stalled`](Self::run_until_stalled),
/// [`advance`](Self::advance) and [`turn`](Self::turn) drives it. A job that panics is logged and does not stop it.
///
/// Dropping the last clone abandons its work. A task that holds a clone would prevent that, so tasks should ask for
/// [`EventLoop::current`] when they need it.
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
/// The loop cannot leave its thread, so what is not `Send` is run and dropped there:
///
/// ```compile_fail,E0277
/// let main = seltzer::EventLoop::new();
/// std::thread::spawn(move || drop(main));
/// ```
#[derive(Clone)]
pub struct EventLoop(Rc<Runner>);

impl EventLoop {
    /// A loop in real time.
    pub fn new() -> Self {
        Self(Runner::new(Inbox::new(None)))
    }

    /// A loop for tests. Its time moves only in [`advance`](Self::advance), or in [`block_on`](Self::block_on) and
    /// [`run`](Self::run) when nothing else can run.
    ///
    /// Time stands still while blocking work of this loop's executor is under way, and every way of driving the loop
    /// waits for that work, except [`turn`](Self::turn). A test that holds blocking work open drives with `turn`.
    pub fn with_virtual_time() -> Self {
        Self(Runner::new(Inbox::new(Some(Instant::now()))))
    }

    /// The loop that is running the caller, in a job or a task.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    /// A handle that gives this loop work from any thread.
    pub fn handle(&self) -> LoopHandle {
        LoopHandle(self.0.inbox.clone())
    }

    /// An executor that runs futures on this loop, and blocking work on a shared pool of threads.
    pub fn executor(&self) -> Executor {
        self.0.inbox.executor()
    }

    /// This loop's clock. Its timers fire only while the loop is driven.
    pub fn clock(&self) -> Clock {
        self.0.inbox.clock()
    }

    /// Runs a future that need not be `Send`. It is polled and dropped on this thread, wherever the task goes.
    pub fn spawn_local<T: 'static>(&self, work: impl Future<Output = T> + 'static) -> Task<T> {
        let (task, future) = Task::of_future(work);
        self.0.inbox.push(Job::Poll(self.0.adopt(Box::pin(future))));
        task
    }

    /// Works, and sleeps when there is nothing to do, until [`LoopHandle::quit`].
    ///
    /// # Panics
    ///
    /// If the loop is already being driven, as it is inside its own jobs and tasks.
    #[track_caller]
    pub fn run(&self) {
        let _driving = self.drive("run");
        while !self.0.quit.take() {
            self.0.step_or_wait();
        }
    }

    /// Works until `work` ends. `work` takes its turns like any task, starting after the jobs already queued.
    ///
    /// # Panics
    ///
    /// If `work` does, or if the loop is already being driven.
    #[track_caller]
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _driving = self.drive("block_on");
        let mut work = pin!(work);
        let task = TaskWaker::new(self.0.inbox.clone(), None);
        self.0.inbox.push(Job::Poll(task.clone()));
        let waker = Waker::from(task.clone());
        loop {
            self.0.step_or_wait();
            // A waker of an earlier call may still have a job in the queue.
            if self.0.take_caller_turn(&task)
                && let Poll::Ready(output) = work.as_mut().poll(&mut Context::from_waker(&waker))
            {
                task.retire();
                return output;
            }
        }
    }

    /// Works until nothing is ready, without moving time. In virtual time it also waits for blocking work.
    ///
    /// # Panics
    ///
    /// If the loop is already being driven.
    #[track_caller]
    pub fn run_until_stalled(&self) {
        let _driving = self.drive("run_until_stalled");
        self.0.run_until_stalled();
    }

    /// Moves virtual time on by `time`, stopping at each deadline on the way to work until nothing is ready.
    ///
    /// # Panics
    ///
    /// If the loop is in real time, or is already being driven.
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

    /// For a toolkit's own loop: works until nothing is ready or `budget` is spent, and never waits.
    ///
    /// It says when to call again, on this loop's clock: now if work is left, else at the next deadline, else (`None`)
    /// only after [`on_wake`](Self::on_wake). At least one ready job runs, and no job is cut short.
    ///
    /// Even with its budget spent, it ends by calling the [bindings](crate::Binding) and
    /// [`listen_latest_on`](crate::Cell::listen_latest_on) listeners that are waiting, so that the next input does not
    /// meet an outdated widget. If another thread is just then handing them an instant, a later turn calls them.
    ///
    /// # Panics
    ///
    /// If the loop is already being driven.
    #[track_caller]
    pub fn turn(&self, budget: Duration) -> Option<Instant> {
        let driving = self.drive("turn");
        let start = Instant::now();
        while self.0.step() && start.elapsed() < budget {}
        driving.update_widgets();
        // From here on new work calls `on_wake`, so nothing falls between that and the answer.
        drop(driving);
        let timers = &self.0.inbox.timers;
        if self.0.has_work() { Some(timers.now()) } else { timers.next_deadline() }
    }

    /// Calls `wake`, from any thread, when the idle loop gets a job or an earlier deadline; at once if it has work now.
    ///
    /// `wake` should only ask the toolkit for a [`turn`](Self::turn). It is not called again before the loop has been
    /// driven. It replaces an earlier function.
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

/// Marks a loop as driven, and as this thread's current one.
struct Driving<'a> {
    runner: &'a Runner,
    outer: Option<EventLoop>,
}

impl Driving<'_> {
    /// Calls the bindings and latest-value listeners that are waiting, and says whether any were.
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
