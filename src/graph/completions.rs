//! Bringing the ends of asynchronous work into a graph: in order, on their executor, and without blocking it.
//!
//! A task whose work has ended puts that in a queue, and then delivers from the front of the queue until it is empty.
//! If the graph's lock is taken, one task waits for it as a future does. While one waits or delivers, the others leave
//! their ends to it.

use std::{
    borrow::Borrow,
    collections::{HashMap, VecDeque},
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker},
};

use futures::task::{ArcWake, waker_ref};

use crate::{
    Executor,
    capacity::Shrink,
    engine::{Core, Engine, is_in_any_graph},
    executor::wake_after_others,
    sync::{LockWaiter, Mutex},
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
pub(crate) struct CompletionQueues(Mutex<HashMap<usize, Weak<Completions>>>);

impl CompletionQueues {
    pub(crate) fn of(&self, engine: &Engine, executor: &Executor) -> Arc<Completions> {
        let mut queues = self.0.lock();
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
            let room = queues.len();
            queues.shrink_if_sparse();
            queues.reserve(room);
        }
        // A queue keeps its executor alive, so no other can have that address meanwhile.
        let known = queues.entry(executor.address()).or_default();
        known.upgrade().unwrap_or_else(|| {
            let (waiter, state) = Default::default();
            let queue = Arc::new(Completions { engine: engine.share(), executor: executor.clone(), waiter, state });
            *known = Arc::downgrade(&queue);
            queue
        })
    }
}

pub(crate) struct Completions {
    engine: Arc<Engine>,
    executor: Executor,
    waiter: LockWaiter,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Arc<dyn Completion>>,
    /// The task that waits for the lock. It is taken when it is woken.
    sleeper: Option<Waker>,
    /// How often the lock has woken this queue.
    round: u64,
    /// Whether an end is being delivered. Whoever does that looks at the queue again afterwards.
    is_delivering: bool,
}

impl State {
    fn has_ready(&self) -> bool {
        self.queue.front().is_some_and(|next| next.is_ready())
    }

    /// Whether a task has to go for the graph's lock.
    fn needs_task(&self) -> bool {
        self.has_ready() && !self.is_delivering && self.sleeper.is_none()
    }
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
        self.engine.schedule_without_waiting(move |core| while completions.deliver_next(core) {});
    }

    /// Returns whether there is more.
    fn deliver_next(&self, core: &Core) -> bool {
        let mut state = self.state.lock();
        let Some(next) = state.queue.pop_front_if(|next| next.is_ready()) else { return false };
        state.is_delivering = true;
        drop(state);
        let rest = self.engine.contain(|| next.deliver(core)).flatten();
        let mut state = self.state.lock();
        state.is_delivering = false;
        if let Some(rest) = rest {
            state.queue.push_front(rest);
        }
        state.queue.shrink_if_sparse();
        state.has_ready()
    }
}

/// The graph's lock has been released, perhaps by a task of the user's that now computes for a long time.
impl ArcWake for Completions {
    fn wake_by_ref(completions: &Arc<Self>) {
        let mut state = completions.state.lock();
        state.round += 1;
        let sleeper = state.sleeper.take();
        drop(state);
        if let Some(sleeper) = sleeper {
            completions.executor.wake_for_any_worker(sleeper);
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
        let (engine, lock_waker) = (&completions.engine, waker_ref(completions));
        for _ in 0..DELIVERIES_PER_POLL {
            let state = completions.state.lock();
            let round = state.round;
            *is_done = !{ state }.needs_task();
            if *is_done {
                return Poll::Ready(());
            }
            match engine.poll_visit(&completions.waiter, &lock_waker, |core| completions.deliver_next(core)) {
                Poll::Ready(has_more) => *is_done = has_more == Some(false),
                Poll::Pending => {
                    let mut state = completions.state.lock();
                    *is_done = !state.needs_task();
                    if !*is_done && state.round == round {
                        (state.sleeper, *asleep_in) = (Some(cx.waker().clone()), Some(round));
                        return Poll::Pending;
                    } else if !*is_done {
                        // The lock has woken the queue already, and will not do so again.
                        break;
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
