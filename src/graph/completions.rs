//! Delivers the results of asynchronous work into a graph. They arrive in order and on their own executor, which is
//! never blocked.
//!
//! A task whose work has finished puts a *completion* in a queue, and then delivers completions from the front of the
//! queue until it is empty. If the graph's lock is taken, one task waits for it asynchronously. While one task waits or
//! delivers, the other tasks leave their completions to it.
//!
//! Leaving a completion to another worker delays the caller that awaits it. That worker then wakes two callers. A
//! runtime such as tokio runs only the last of them next, and the other waits behind every task in the worker's queue.
//! So if collisions are rare, a task first spins for a few microseconds, to make a delivery itself.

use std::{
    borrow::Borrow,
    collections::{HashMap, VecDeque},
    hint::spin_loop,
    mem,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker},
    time::Duration,
};

use futures::task::{ArcWake, waker_ref};

use crate::{
    Executor, Instant,
    capacity::Shrink,
    engine::{Core, Engine, is_in_any_graph},
    executor::wake_after_others,
    sync::{LockWaiter, Mutex},
};

/// After this many deliveries, the task yields to other work on the executor.
const DELIVERIES_PER_POLL: usize = 32;
/// How long a task spins for its turn to deliver. It is the time of a few short transactions.
const SPIN: Duration = Duration::from_micros(10);
/// A task spins only if no other has collided for this long. When collisions are more frequent, results are coming so
/// fast that one task does better to deliver them all.
const QUIET: Duration = Duration::from_micros(25);
/// A browser has one thread, and an explored schedule must not depend on real time.
const CAN_SPIN: bool = !cfg!(any(seltzer_shuttle, target_family = "wasm"));

/// The result of one piece of work, waiting to be delivered into the graph.
pub(crate) trait Completion: Send + Sync {
    /// A completion that is not ready blocks those behind it. Whoever makes it ready must then call
    /// [`Completions::deliver`].
    fn is_ready(&self) -> bool {
        true
    }

    /// Delivers the result under the graph's lock, in about one transaction. If more remains to be done, it returns a
    /// completion for that, which is delivered next.
    fn deliver(self: Arc<Self>, core: &Core) -> Option<Arc<dyn Completion>>;
}

/// A graph's completion queues. Each executor has its own, so that its completions never wait for another executor or
/// run on one.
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
            let queue = Arc::new(Completions {
                engine: engine.share(),
                executor: executor.clone(),
                waiter: LockWaiter::default(),
                state: Mutex::default(),
            });
            *known = Arc::downgrade(&queue);
            queue
        })
    }
}

pub(crate) struct Completions {
    engine: Arc<Engine>,
    executor: Executor,
    waiter: LockWaiter,
    state: Mutex<QueueState>,
}

#[derive(Default)]
struct QueueState {
    queue: VecDeque<Arc<dyn Completion>>,
    /// The task that waits for the lock. It is taken when it is woken.
    sleeper: Option<Waker>,
    /// How often the lock has woken this queue.
    round: u64,
    /// Whether a completion is being delivered. The task that delivers it checks the queue again afterwards.
    is_delivering: bool,
    /// How many tasks are spinning for their turn. That many completions are left for them to deliver.
    spinners: usize,
    /// When a task last found that it could not deliver at once.
    last_collision: Option<Instant>,
}

impl QueueState {
    fn has_ready(&self) -> bool {
        self.queue.front().is_some_and(|next| next.is_ready())
    }

    /// Whether a task that spins would soon have its turn: no task is asleep, and at most one completion besides its
    /// own has no spinner.
    fn is_short(&self) -> bool {
        self.sleeper.is_none() && self.queue.len() <= self.spinners + 2
    }

    /// Whether a completion is ready and no task is dealing with it yet.
    fn needs_task(&self) -> bool {
        self.has_ready() && !self.is_delivering && self.sleeper.is_none()
    }
}

impl Completions {
    /// Adds a completion to the queue. The caller must then call [`Self::deliver`].
    pub(crate) fn push(&self, completion: Arc<dyn Completion>) {
        self.state.lock().queue.push_back(completion);
    }

    /// Delivers completions. The future finishes when none is ready, or when another task has taken over.
    pub(crate) fn deliver(self: &Arc<Self>) -> impl Future<Output = ()> + Send + '_ {
        Delivery { completions: self, asleep_in: None, is_done: false }
    }

    pub(crate) fn deliver_in_new_task(self: &Arc<Self>) {
        let _ = self.executor.submit(Box::pin(Delivery { completions: self.clone(), asleep_in: None, is_done: false }));
    }

    /// Makes the next holder of the graph's lock deliver everything that is ready. This is for when the task has been
    /// dropped, so that nothing will poll it.
    pub(crate) fn deliver_without_task(self: &Arc<Self>) {
        let completions = self.clone();
        self.engine.schedule_without_waiting(move |core| while completions.deliver_next(core) {});
    }

    /// Spins until this task has made one delivery or the time is up, unless collisions are frequent.
    ///
    /// Other tasks leave a completion to a spinner, so the caller must check the queue again afterwards.
    #[cold]
    fn deliver_after_spinning(&self, lock_waker: &Waker) {
        let (start, mut state) = (Instant::now(), self.state.lock());
        let is_rare = state.last_collision.replace(start).is_none_or(|last| start.duration_since(last) > QUIET);
        if !is_rare {
            return;
        }
        state.spinners += 1;
        while !state.queue.is_empty() && start.elapsed() < SPIN {
            let may_deliver = state.needs_task();
            drop(state);
            // It stops counting as a spinner before the visit ends, since the visit can go on to run the user's code.
            let deliver = |core: &Core| {
                self.state.lock().spinners -= 1;
                self.deliver_next(core)
            };
            if may_deliver && self.engine.poll_visit(&self.waiter, lock_waker, deliver).is_ready() {
                return;
            }
            for _ in 0..8 {
                spin_loop();
            }
            state = self.state.lock();
        }
        state.spinners -= 1;
    }

    /// Delivers one completion, and returns whether another is ready that no spinner will take.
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
        state.has_ready() && state.queue.len() > state.spinners
    }
}

/// Wakes the waiting task when the graph's lock is released. It may resume on any worker, because the thread that
/// unlocked may go on to compute for a long time.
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

/// The future through which one task delivers the queue.
struct Delivery<C: Borrow<Arc<Completions>>> {
    completions: C,
    /// The round in which it became the sleeper.
    asleep_in: Option<u64>,
    is_done: bool,
}

impl<C: Borrow<Arc<Completions>> + Unpin> Future for Delivery<C> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.stop_sleeping();
        let Self { completions, asleep_in, is_done } = &mut *self;
        let completions: &Arc<Completions> = (*completions).borrow();
        if is_in_any_graph() {
            // A callback of some graph is running the executor. Dropping this future arranges the delivery for after
            // that callback has returned.
            return Poll::Ready(());
        }
        let (engine, lock_waker) = (&completions.engine, waker_ref(completions));
        let mut may_spin = CAN_SPIN;
        for _ in 0..DELIVERIES_PER_POLL {
            let state = completions.state.lock();
            let round = state.round;
            let needs_task = state.needs_task();
            let is_empty = state.queue.is_empty();
            may_spin &= state.is_short();
            drop(state);
            if !needs_task && !is_empty && mem::take(&mut may_spin) {
                completions.deliver_after_spinning(&lock_waker);
                continue;
            }
            *is_done = !needs_task;
            if *is_done {
                return Poll::Ready(());
            }
            match engine.poll_visit(&completions.waiter, &lock_waker, |core| completions.deliver_next(core)) {
                Poll::Ready(has_more) => (*is_done, may_spin) = (has_more == Some(false), false),
                Poll::Pending if mem::take(&mut may_spin) => completions.deliver_after_spinning(&lock_waker),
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

impl<C: Borrow<Arc<Completions>>> Delivery<C> {
    /// Removes this task's waker, if the task is polled or dropped before the lock has woken it.
    fn stop_sleeping(&mut self) {
        if let Some(round) = self.asleep_in.take() {
            let mut state = self.completions.borrow().state.lock();
            let is_sleeper = state.round == round;
            let _waker = state.sleeper.take_if(|_| is_sleeper);
            drop(state);
        }
    }
}

impl<C: Borrow<Arc<Completions>>> Drop for Delivery<C> {
    fn drop(&mut self) {
        if !self.is_done {
            self.stop_sleeping();
            self.completions.borrow().deliver_without_task();
        }
    }
}
