//! Bringing the ends of asynchronous work into a graph: in order, on their executor, and without blocking it.
//!
//! A task whose work has ended puts that in a queue, and then delivers from the front of the queue until it is empty.
//! If the graph's lock is taken, one task waits for it as a future does, and the others leave their ends to that one.

use std::{
    borrow::Borrow,
    collections::VecDeque,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker},
};

use futures::task::{ArcWake, waker_ref};

use crate::{
    Executor,
    engine::{Core, Engine, is_in_any_graph},
    executor::wake_after_others,
    sync::{
        LockWaiter, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// After this many, other work on the executor gets a turn.
const DELIVERIES_PER_POLL: usize = 32;

/// The end of one piece of work.
pub(crate) trait Completion: Send + Sync {
    /// One that is not ready holds back those behind it. Whoever makes it ready must then deliver.
    fn is_ready(&self) -> bool {
        true
    }

    /// Called under the graph's lock, for about one transaction. Returns what is left, which is delivered next.
    fn deliver(self: Arc<Self>, core: &Core) -> Option<Arc<dyn Completion>>;
}

/// A graph's queues, one for each executor: ends are not to wait for another executor, or to be delivered on it.
#[derive(Default)]
pub(crate) struct CompletionQueues(Mutex<Vec<Weak<Completions>>>);

impl CompletionQueues {
    pub(crate) fn of(&self, engine: &Engine, executor: &Executor) -> Arc<Completions> {
        let mut queues = self.0.lock();
        queues.retain(|queue| queue.strong_count() > 0);
        let known: Vec<_> = queues.iter().filter_map(Weak::upgrade).collect();
        let queue = known.iter().find(|queue| queue.executor.is_same(executor)).cloned().unwrap_or_else(|| {
            let (waiter, is_delivering, state) = Default::default();
            let queue =
                Completions { engine: engine.share(), executor: executor.clone(), waiter, is_delivering, state };
            let queue = Arc::new(queue);
            queues.push(Arc::downgrade(&queue));
            queue
        });
        // Before `known`, which may be the last to hold a user's executor.
        drop(queues);
        queue
    }
}

pub(crate) struct Completions {
    engine: Arc<Engine>,
    executor: Executor,
    waiter: LockWaiter,
    /// Whether the last visit to the graph was probably a delivery, whose task goes on to the next end by itself.
    is_delivering: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Arc<dyn Completion>>,
    /// The task that waits for the lock. It is taken when it is woken.
    sleeper: Option<Waker>,
    /// How often the lock has woken this queue.
    round: u64,
}

impl Completions {
    /// The caller must go on to [`Self::deliver`].
    pub(crate) fn push(&self, completion: Arc<dyn Completion>) {
        self.state.lock().queue.push_back(completion);
    }

    /// Ends when the queue has nothing ready, or another task has taken on what it has.
    pub(crate) fn deliver(self: &Arc<Self>) -> impl Future<Output = ()> + Send + '_ {
        Duty { completions: self, asleep_in: None, is_done: false }
    }

    pub(crate) fn deliver_in_new_task(self: &Arc<Self>) {
        let _ = self.executor.submit(Box::pin(Duty { completions: self.clone(), asleep_in: None, is_done: false }));
    }

    /// For a task that is dropped, so that nothing will poll. The next holder of the lock delivers all that is ready.
    pub(crate) fn deliver_without_task(self: &Arc<Self>) {
        let completions = self.clone();
        self.engine.schedule_without_waiting(move |core| {
            while core.engine().contain(|| completions.deliver_next(core)).unwrap_or(true) {}
        });
    }

    /// Returns whether there may be more.
    fn deliver_next(&self, core: &Core) -> bool {
        let mut state = self.state.lock();
        let Some(next) = state.queue.pop_front_if(|next| next.is_ready()) else { return false };
        let has_more = !state.queue.is_empty();
        if !has_more && state.queue.capacity() > 256 {
            state.queue = VecDeque::new();
        }
        drop(state);
        match next.deliver(core) {
            Some(rest) => self.state.lock().queue.push_front(rest),
            // Whoever has pushed since will deliver that.
            None => return has_more,
        }
        true
    }
}

/// The graph's lock has been released.
impl ArcWake for Completions {
    fn wake_by_ref(completions: &Arc<Self>) {
        let mut state = completions.state.lock();
        state.round += 1;
        let sleeper = state.sleeper.take();
        drop(state);
        match sleeper {
            Some(sleeper) if completions.is_delivering.load(Relaxed) => sleeper.wake(),
            // The user's task that has had the lock may now compute for a long time.
            Some(sleeper) => completions.executor.wake_for_any_worker(sleeper),
            None => {}
        }
    }
}

/// One task's duty to see the queue delivered.
struct Duty<C: Borrow<Arc<Completions>>> {
    completions: C,
    /// The round in which it became the sleeper.
    asleep_in: Option<u64>,
    is_done: bool,
}

impl<C: Borrow<Arc<Completions>> + Unpin> Future for Duty<C> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.stop_sleeping();
        let Self { completions, asleep_in, is_done } = &mut *self;
        let completions: &Arc<Completions> = (*completions).borrow();
        if is_in_any_graph() {
            // A callback of some graph is running the executor, and the drop leaves the ends until it has returned.
            return Poll::Ready(());
        }
        let deliver_next = |core: &Core| {
            completions.is_delivering.store(true, Relaxed);
            completions.deliver_next(core)
        };
        let mut round = None;
        for _ in 0..DELIVERIES_PER_POLL {
            match completions.engine.poll_visit(&completions.waiter, &waker_ref(completions), deliver_next) {
                Poll::Ready(has_more) => {
                    completions.is_delivering.store(false, Relaxed);
                    (*is_done, round) = (has_more == Some(false), None);
                }
                Poll::Pending => {
                    let mut state = completions.state.lock();
                    // It may sleep only if the lock has not woken the queue since before it was refused.
                    if round.replace(state.round) != Some(state.round) {
                        continue;
                    }
                    *is_done = state.sleeper.is_some();
                    if !*is_done {
                        (state.sleeper, *asleep_in) = (Some(cx.waker().clone()), round);
                        return Poll::Pending;
                    }
                }
            }
            if *is_done {
                return Poll::Ready(());
            }
        }
        wake_after_others(cx.waker());
        Poll::Pending
    }
}

impl<C: Borrow<Arc<Completions>>> Duty<C> {
    /// For a sleeper that is polled or dropped before the lock has woken it.
    fn stop_sleeping(&mut self) {
        if let Some(round) = self.asleep_in.take() {
            let mut state = self.completions.borrow().state.lock();
            let is_sleeper = state.round == round;
            let _waker = state.sleeper.take_if(|_| is_sleeper);
            drop(state);
        }
    }
}

impl<C: Borrow<Arc<Completions>>> Drop for Duty<C> {
    fn drop(&mut self) {
        if !self.is_done {
            self.stop_sleeping();
            self.completions.borrow().deliver_without_task();
        }
    }
}
