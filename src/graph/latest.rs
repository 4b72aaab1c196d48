//! Listeners that run on an event loop and need only the latest state: `listen_latest_on` and bindings.
//!
//! Under the graph's lock, each such listener merges every update into its *pending state*. For a cell, that state is
//! the newest value. For a table, it is the net change. One job on the loop takes the pending states of all the graph's
//! listeners together. It then calls each listener with its state, in the order in which the listeners were created.
//!
//! The job must not take a half-merged transaction, and the loop must not wait for the graph's lock. So if the job runs
//! while a transaction's updates are being merged, it calls no listener. When that transaction ends, the merging thread
//! takes the pending states and posts the job again with them. However busy the graph is, at least one of any two
//! consecutive jobs therefore calls the listeners.

use std::{
    cell::RefCell,
    mem,
    sync::{Arc, Weak},
};

use super::{
    Context,
    listener::LoopCalls,
    loop_queue::{Call, LoopQueue},
};
use crate::{
    EventLoop,
    engine::{Core, Engine, after_unlock},
    event_loop::LoopLocal,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

/// The listeners of one graph that are waiting to be called on one event loop. No user code runs while this struct is
/// locked.
#[derive(Default)]
pub(super) struct DueListeners {
    /// The listeners to call, each paired with its `number`.
    due: Vec<(u64, Weak<dyn TakePending>)>,
    /// How many listeners have been created. A new listener takes its `number` from this count.
    listener_count: u64,
    /// This is true from a transaction's first call of `fold` until that transaction has ended. No pending state may be
    /// taken during that time.
    is_merging: bool,
    delivery: Delivery,
}

/// The status of the job that calls the listeners. At most one such job is posted at a time.
#[derive(Default)]
enum Delivery {
    #[default]
    NotNeeded,
    /// The job is in the loop's queue.
    Posted,
    /// The job ran while updates were being merged, and called no listener. `end_merging` will post it again.
    Missed,
}

/// One listener, whose pending state is a `P`.
pub(crate) struct Latest<P> {
    engine: Arc<Engine>,
    queue: Arc<LoopQueue>,
    number: u64,
    pending: Mutex<P>,
    /// Whether this listener is in `DueListeners::due`. It changes only while the `DueListeners` is locked.
    is_due: AtomicBool,
    /// How many times the pending state has been taken. It changes only while the `DueListeners` is locked.
    take_count: AtomicU64,
    pub(super) calls: LoopCalls,
    show: LoopLocal<RefCell<Show<P>>>,
}

type Show<P> = Box<dyn FnMut(P)>;

trait TakePending: Send + Sync {
    /// Takes the pending state, and returns the call that shows it.
    fn take_pending(self: Arc<Self>) -> Call;
}

impl<P: Default + Send + 'static> Latest<P> {
    /// Creates a listener. The loop calls `show` with the updates that were merged since the previous call.
    pub(crate) fn new(engine: &Engine, event_loop: &EventLoop, show: impl FnMut(P) + 'static) -> Arc<Self> {
        let queue = Context::of(engine).loop_queues.to(event_loop.handle());
        let number = queue.latest.lock().next_number();
        Arc::new(Self {
            engine: engine.share(),
            queue,
            number,
            pending: Mutex::default(),
            is_due: AtomicBool::new(false),
            take_count: AtomicU64::new(0),
            calls: LoopCalls::default(),
            show: LoopLocal::new(event_loop, RefCell::new(Box::new(show))),
        })
    }

    /// Merges an update into the pending state by calling `fold`, and schedules a call of `show`. The listener's node
    /// calls this method after a commit.
    pub(crate) fn fold<R>(self: &Arc<Self>, core: &Core, fold: impl FnOnce(&mut P) -> R) -> R {
        let mut listeners = self.queue.latest.lock();
        self.make_due(&mut listeners);
        let was_merging = mem::replace(&mut listeners.is_merging, true);
        drop(listeners);
        if !was_merging {
            let queue = self.queue.clone();
            core.engine().schedule(move |core| end_merging(&queue, core.engine()));
        }
        fold(&mut self.pending.lock())
    }

    /// Schedules a call of `show`, even if no update is pending. Returns the number of that call, counting from one.
    /// Calls with lower numbers may still deliver a state that was taken before this request.
    pub(crate) fn request_call(self: &Arc<Self>) -> u64 {
        let mut listeners = self.queue.latest.lock();
        self.make_due(&mut listeners);
        let call = self.take_count.load(Relaxed) + 1;
        post_job(&self.queue, listeners, &self.engine);
        call
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Whether the listener has been dropped or disconnected.
    pub(crate) fn is_muted(&self) -> bool {
        self.calls.is_muted()
    }

    fn make_due(self: &Arc<Self>, listeners: &mut DueListeners) {
        if !self.is_due.swap(true, Relaxed) {
            listeners.due.push((self.number, Arc::<Self>::downgrade(self)));
        }
    }
}

impl<P: Default + Send + 'static> TakePending for Latest<P> {
    fn take_pending(self: Arc<Self>) -> Call {
        self.is_due.store(false, Relaxed);
        self.take_count.fetch_add(1, Relaxed);
        let pending = mem::take(&mut *self.pending.lock());
        Box::new(move || {
            if let Some(show) = self.show.get() {
                self.calls.make(|| show.borrow_mut()(pending));
            }
        })
    }
}

impl DueListeners {
    fn next_number(&mut self) -> u64 {
        self.listener_count += 1;
        self.listener_count
    }

    fn take_calls(&mut self) -> Vec<Call> {
        let mut due = mem::take(&mut self.due);
        due.sort_unstable_by_key(|(number, _)| *number);
        due.iter().filter_map(|(_, listener)| listener.upgrade()).map(TakePending::take_pending).collect()
    }
}

/// Posts the job that calls the listeners, if a listener is due or the last job was missed. Does nothing if the job is
/// already posted, or if a transaction's updates are being merged.
fn post_job(queue: &Arc<LoopQueue>, mut listeners: MutexGuard<'_, DueListeners>, engine: &Engine) {
    let taken = match listeners.delivery {
        _ if listeners.is_merging => return,
        Delivery::NotNeeded if !listeners.due.is_empty() => None,
        Delivery::Missed => Some(listeners.take_calls()),
        Delivery::NotNeeded | Delivery::Posted => return,
    };
    listeners.delivery = Delivery::Posted;
    drop(listeners);
    let (to, queue, engine) = (queue.to.clone(), queue.clone(), engine.share());
    after_unlock(move || to.post_widget_update(move || deliver(&queue, &engine, taken)));
}

fn end_merging(queue: &Arc<LoopQueue>, engine: &Engine) {
    let mut listeners = queue.latest.lock();
    listeners.is_merging = false;
    post_job(queue, listeners, engine);
}

/// Runs on the event loop and calls the listeners. If the previous job was missed, `taken` holds the calls that
/// `post_job` prepared. Otherwise this function takes the pending states itself, or records a miss if updates are being
/// merged.
fn deliver(queue: &Arc<LoopQueue>, engine: &Engine, taken: Option<Vec<Call>>) {
    let mut listeners = queue.latest.lock();
    let calls = match taken {
        Some(calls) => calls,
        None if listeners.is_merging => {
            listeners.delivery = Delivery::Missed;
            return;
        }
        None => listeners.take_calls(),
    };
    listeners.delivery = Delivery::NotNeeded;
    post_job(queue, listeners, engine);
    for call in calls {
        engine.contain(call);
    }
}
