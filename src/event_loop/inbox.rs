//! The thread-safe half of a loop: its queue of jobs, and the means to wake it. `Runner` is the other half.

use std::{
    collections::VecDeque,
    mem,
    sync::{Arc, Weak},
};

use futures::task::ArcWake;

use crate::{
    Clock, Executor, Instant,
    capacity::Shrink,
    clock::TimerQueue,
    executor::{BoxFuture, Runtime, SpawnError, contain},
    platform,
    sync::{
        Condvar, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
};

type OnWake = Arc<dyn Fn() + Send + Sync>;
type Call = Box<dyn FnOnce() + Send>;

pub(super) enum Job {
    Call(Call),
    /// Runs the pending widget updates. There are none if `turn` has already run them.
    UpdateWidgets,
    Spawn(BoxFuture<'static, ()>),
    Poll(Arc<TaskWaker>),
    /// Drops the value of a `LoopLocal`.
    Release(usize),
    Quit,
}

pub(super) struct Inbox {
    state: Mutex<InboxState>,
    woken: Condvar,
    pub(super) timers: Arc<TimerQueue>,
    this: Weak<Inbox>,
}

#[derive(Default)]
struct InboxState {
    jobs: VecDeque<Job>,
    /// These are separate from `jobs`, so that `turn` can run them without running the jobs that were queued earlier.
    widget_updates: Vec<Call>,
    /// The functions that resolve the promises of `LoopHandle::idle`, oldest first.
    idlers: VecDeque<Call>,
    /// Whether new work must wake the loop. This is true when the loop is asleep or not being driven, and has not been
    /// woken since.
    idle: bool,
    /// The number of blocking closures that are running. They are counted only in virtual time.
    blocking: usize,
    on_wake: Option<OnWake>,
    closed: bool,
}

impl Inbox {
    pub(super) fn new(virtual_now: Option<Instant>) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let inbox = this.clone();
            let wake_driver = move || {
                if let Some(inbox) = inbox.upgrade() {
                    inbox.wake();
                }
            };
            Self {
                state: Mutex::new(InboxState { idle: true, ..InboxState::default() }),
                woken: Condvar::new(),
                timers: Arc::new(TimerQueue::new(virtual_now, wake_driver)),
                this: this.clone(),
            }
        })
    }

    pub(super) fn executor(self: &Arc<Self>) -> Executor {
        Executor::from_runtime(self.clone())
    }

    pub(super) fn clock(&self) -> Clock {
        Clock::from_queue(self.timers.clone())
    }

    /// Queues a job. If the loop has been dropped, this drops the job and returns false.
    pub(super) fn push(&self, job: Job) -> bool {
        let mut state = self.state.lock();
        if state.closed {
            return false;
        }
        state.jobs.push_back(job);
        self.wake_with(state);
        true
    }

    pub(super) fn push_widget_update(&self, update: Call) {
        let mut state = self.state.lock();
        if !state.closed {
            state.widget_updates.push(update);
            state.jobs.push_back(Job::UpdateWidgets);
            self.wake_with(state);
        }
    }

    pub(super) fn take_widget_updates(&self) -> Vec<Call> {
        mem::take(&mut self.state.lock().widget_updates)
    }

    pub(super) fn push_idler(&self, idler: Call) {
        let mut state = self.state.lock();
        if !state.closed {
            state.idlers.push_back(idler);
            self.wake_with(state);
        }
    }

    pub(super) fn wake(&self) {
        self.wake_with(self.state.lock());
    }

    fn wake_with(&self, mut state: MutexGuard<'_, InboxState>) {
        if mem::take(&mut state.idle) {
            let on_wake = state.on_wake.clone();
            drop(state);
            self.woken.notify_one();
            if let Some(on_wake) = on_wake {
                contain("an `on_wake` function", || on_wake());
            }
        }
    }

    pub(super) fn set_idle(&self, idle: bool) {
        self.state.lock().idle = idle;
    }

    pub(super) fn set_on_wake(&self, on_wake: OnWake, idle: bool) {
        let mut state = self.state.lock();
        state.idle = idle;
        let _replaced = state.on_wake.replace(on_wake);
        drop(state);
    }

    /// Moves the queued jobs into `batch`, which must be empty. If there are no jobs, returns the oldest idler.
    pub(super) fn refill(&self, batch: &mut VecDeque<Job>) -> Option<Call> {
        batch.shrink_if_sparse();
        let mut state = self.state.lock();
        mem::swap(&mut state.jobs, batch);
        state.idlers.shrink_if_sparse();
        if batch.is_empty() { state.idlers.pop_front() } else { None }
    }

    pub(super) fn has_work(&self) -> bool {
        self.state.lock().has_work()
    }

    /// Waits until there is work to do or all blocking work has finished. Returns true if there is nothing to do.
    pub(super) fn wait_for_blocking_work(&self) -> bool {
        let mut state = self.state.lock();
        while state.blocking > 0 && !state.has_work() {
            state.idle = true;
            self.wait(&mut state, None);
        }
        state.idle = false;
        !state.has_work()
    }

    /// Sleeps until there may be something to do.
    pub(super) fn sleep(&self) {
        let mut state = self.state.lock();
        if state.has_work() {
            return;
        }
        state.idle = true;
        drop(state);
        // Read the deadline after setting `idle`, so that a timer which is added later wakes the loop.
        let deadline = self.timers.next_deadline();
        let mut state = self.state.lock();
        // In virtual time, do not wait for a deadline: the caller moves the clock to it.
        if state.idle && !(deadline.is_some() && self.timers.is_virtual()) {
            self.wait(&mut state, deadline);
        }
        state.idle = false;
    }

    /// Blocks the thread until the loop is woken, or until the deadline.
    fn wait(&self, state: &mut MutexGuard<'_, InboxState>, deadline: Option<Instant>) {
        platform::check_may_block();
        match deadline {
            Some(deadline) => _ = self.woken.wait_for(state, deadline.saturating_duration_since(Instant::now())),
            None => self.woken.wait(state),
        }
    }

    /// Refuses all later work, and abandons what is queued.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        let jobs = mem::take(&mut state.jobs);
        let idlers = mem::take(&mut state.idlers);
        let _on_wake = state.on_wake.take();
        drop(state);
        abandon(jobs);
        abandon(self.take_widget_updates());
        abandon(idlers);
        self.timers.close();
    }
}

impl InboxState {
    fn has_work(&self) -> bool {
        !self.jobs.is_empty() || !self.idlers.is_empty()
    }
}

/// Drops every piece of work, even if dropping one of them panics.
pub(super) fn abandon<T>(work: impl IntoIterator<Item = T>) {
    for piece in work {
        contain("dropping a loop's work", || drop(piece));
    }
}

impl Runtime for Inbox {
    fn name(&self) -> &'static str {
        "event loop"
    }

    fn submit(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
        if self.push(Job::Spawn(task)) { Ok(()) } else { Err(SpawnError::shutdown()) }
    }

    fn submit_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        if !self.timers.is_virtual() {
            return platform::spawn_blocking(work);
        }
        self.state.lock().blocking += 1;
        let hold = TimeHold(self.this.clone());
        platform::spawn_blocking(Box::new(move || {
            let _hold = hold;
            work();
        }));
    }
}

/// A guard that keeps virtual time from moving while one blocking closure runs.
struct TimeHold(Weak<Inbox>);

impl Drop for TimeHold {
    fn drop(&mut self) {
        if let Some(inbox) = self.0.upgrade() {
            let mut state = inbox.state.lock();
            state.blocking -= 1;
            inbox.wake_with(state);
        }
    }
}

/// A waker that queues a job to poll its task. The future itself never leaves the loop's thread.
pub(super) struct TaskWaker {
    inbox: Arc<Inbox>,
    /// The task's key in `Runner::tasks`. This is `None` for the future that was given to `block_on`.
    pub(super) key: Option<usize>,
    /// This is set while a poll is queued. It stays set once the task has ended, so that waking it does nothing.
    queued: AtomicBool,
    /// Whether the task has ended.
    retired: AtomicBool,
}

impl TaskWaker {
    /// Creates a waker that counts as queued, so the caller must queue or perform the first poll.
    pub(super) fn new(inbox: Arc<Inbox>, key: Option<usize>) -> Arc<Self> {
        Arc::new(Self { inbox, key, queued: AtomicBool::new(true), retired: AtomicBool::new(false) })
    }

    /// Returns whether the task should be polled. If so, the next wake-up queues another poll.
    pub(super) fn begin_poll(&self) -> bool {
        // This is a swap and not a store, so that the poll sees the writes of each thread that woke the task while it
        // was already queued.
        !self.retired.load(Ordering::Relaxed) && self.queued.swap(false, Ordering::AcqRel)
    }

    /// Marks the task as ended. Its key may be reused, so this waker must never cause another poll.
    pub(super) fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
        self.queued.store(true, Ordering::Relaxed);
    }
}

impl ArcWake for TaskWaker {
    fn wake_by_ref(task: &Arc<Self>) {
        if !task.queued.swap(true, Ordering::AcqRel) {
            task.inbox.push(Job::Poll(task.clone()));
        }
    }
}
