//! The half of a loop that stays on its thread. It owns the tasks, and decides what runs next. `Inbox` is the other
//! half.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    collections::VecDeque,
    mem::ManuallyDrop,
    rc::{Rc, Weak},
    sync::Arc,
    task::{Context, Poll},
};

use futures::{future::LocalBoxFuture, task::waker_ref};
use slab::Slab;

use super::inbox::{Inbox, Job, TaskWaker, abandon};
use crate::{capacity::smaller_capacity, executor::contain, platform, sync::thread_local};

thread_local! {
    /// This thread's loops. `ManuallyDrop` keeps the list usable in the destructors of other thread-locals. Nothing
    /// leaks, because each loop removes itself and shrinks the list when it is dropped.
    static RUNNERS: ManuallyDrop<RefCell<Vec<Weak<Runner>>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// User code can call back into the runner, so no `RefCell` may be borrowed while user code runs.
pub(super) struct Runner {
    pub(super) inbox: Arc<Inbox>,
    /// The jobs that were last taken from the inbox. Timers are checked between batches, so jobs cannot starve them.
    batch: RefCell<VecDeque<Job>>,
    /// A task's slot is `None` while the task is being polled.
    tasks: RefCell<Slab<Option<LocalBoxFuture<'static, ()>>>>,
    /// The values of this loop's `LoopLocal`s.
    pub(super) locals: RefCell<Slab<Rc<dyn Any>>>,
    /// The runner cannot poll the future of `block_on`, which is on the caller's stack. When that future's job comes
    /// up, the runner leaves its waker here, and `block_on` does the poll.
    caller_turn: Cell<Option<Arc<TaskWaker>>>,
    pub(super) driving: Cell<bool>,
    pub(super) quit: Cell<bool>,
}

impl Runner {
    pub(super) fn new(inbox: Arc<Inbox>) -> Rc<Self> {
        platform::prepare();
        let runner = Rc::new(Self {
            inbox,
            batch: RefCell::default(),
            tasks: RefCell::default(),
            locals: RefCell::default(),
            caller_turn: Cell::new(None),
            driving: Cell::new(false),
            quit: Cell::new(false),
        });
        RUNNERS.with(|runners| runners.borrow_mut().push(Rc::downgrade(&runner)));
        runner
    }

    /// Returns the runner that `inbox` belongs to, if it is alive and on this thread.
    pub(super) fn of(inbox: &Arc<Inbox>) -> Option<Rc<Self>> {
        let owns_inbox = |runner: &Rc<Self>| Arc::ptr_eq(&runner.inbox, inbox);
        RUNNERS.try_with(|runners| runners.borrow().iter().filter_map(Weak::upgrade).find(owns_inbox)).ok()?
    }

    pub(super) fn task_count(&self) -> usize {
        self.tasks.borrow().len()
    }

    pub(super) fn has_work(&self) -> bool {
        !self.batch.borrow().is_empty() || self.inbox.has_work()
    }

    /// Stores a task. The caller must queue or perform its first poll.
    pub(super) fn add_task(&self, task: LocalBoxFuture<'static, ()>) -> Arc<TaskWaker> {
        let key = self.tasks.borrow_mut().insert(Some(task));
        TaskWaker::new(self.inbox.clone(), Some(key))
    }

    /// Returns whether `block_on` should now poll the future that `task` wakes.
    pub(super) fn take_caller_turn(&self, task: &Arc<TaskWaker>) -> bool {
        self.caller_turn.take().is_some_and(|due| Arc::ptr_eq(&due, task)) && task.begin_poll()
    }

    /// Runs one job or resolves one idler. Returns false if there was none.
    pub(super) fn run_one(&self) -> bool {
        if self.batch.borrow().is_empty() {
            self.inbox.timers.fire_due();
            let idler = self.inbox.refill(&mut self.batch.borrow_mut());
            if let Some(idler) = idler {
                idler();
                return true;
            }
        }
        let Some(job) = self.batch.borrow_mut().pop_front() else { return false };
        match job {
            Job::Call(job) => _ = contain("a job", job),
            Job::UpdateWidgets => _ = self.update_widgets(),
            Job::Spawn(task) => self.poll(self.add_task(task)),
            Job::Poll(task) => self.poll(task),
            Job::Release(key) => {
                let value = remove(&mut self.locals.borrow_mut(), key);
                abandon([value]);
            }
            Job::Quit => self.quit.set(true),
        }
        true
    }

    /// Runs the pending widget updates. Returns whether there were any.
    pub(super) fn update_widgets(&self) -> bool {
        let updates = self.inbox.take_widget_updates();
        let were_any = !updates.is_empty();
        for update in updates {
            contain("a job", update);
        }
        were_any
    }

    /// Runs one job. If none is ready, waits in real or virtual time until there may be one.
    pub(super) fn run_one_or_wait(&self) {
        if self.run_one() {
            return;
        }
        let timers = &self.inbox.timers;
        if !timers.is_virtual() {
            self.inbox.sleep();
        } else if self.inbox.wait_for_blocking_work() {
            match timers.next_deadline() {
                Some(deadline) => timers.advance_to(deadline),
                None => self.inbox.sleep(),
            }
        }
    }

    pub(super) fn run_until_stalled(&self) {
        while self.run_one() || !self.inbox.wait_for_blocking_work() {}
    }

    fn poll(&self, task: Arc<TaskWaker>) {
        let Some(key) = task.key else { return self.caller_turn.set(Some(task)) };
        if !task.begin_poll() {
            return;
        }
        let mut future = self.tasks.borrow_mut()[key].take().expect("a loop was driven from inside a poll");
        let waker = waker_ref(&task);
        if let Some(Poll::Pending) = contain("a task", || future.as_mut().poll(&mut Context::from_waker(&waker))) {
            self.tasks.borrow_mut()[key] = Some(future);
            return;
        }
        task.retire();
        remove(&mut self.tasks.borrow_mut(), key);
        abandon([future]);
    }
}

/// Removes an entry, and frees spare capacity after a burst. Shrinking a slab scans it, so this tries only each time
/// that the number of entries has halved.
fn remove<T>(slab: &mut Slab<T>, key: usize) -> T {
    let entry = slab.remove(key);
    let (len, capacity) = (slab.len(), slab.capacity());
    if smaller_capacity::<T>(len, capacity).is_some() && (len == 0 || len.is_power_of_two()) {
        slab.shrink_to_fit();
    }
    entry
}

impl Drop for Runner {
    fn drop(&mut self) {
        let _ = RUNNERS.try_with(|runners| {
            let mut runners = runners.borrow_mut();
            runners.retain(|runner| runner.strong_count() > 0);
            runners.shrink_to_fit();
        });
        self.inbox.close();
        abandon(self.batch.take());
        abandon(self.tasks.take());
        abandon(self.locals.take());
    }
}
