//! Listeners on a loop that want only the latest state: `listen_latest_on` and bindings.
//!
//! Under the graph's lock, each such listener *folds* every step into a pending state of its own kind: a cell's keeps
//! the newest value, and a table's the net change. One job of the loop takes the pending states of all of the graph's
//! listeners together, and then shows each to its listener, in the order in which the listeners were made.
//!
//! The states must be taken between instants, and the loop must not wait for the graph. So a job that comes in the
//! middle of an instant's folding does nothing. The thread that is folding takes the states for it when the transaction
//! is over, and posts it again. However busy the graph is, the loop thus shows something in every second job.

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

/// Which of one graph's listeners on one loop have something to show. No user code runs under its lock.
#[derive(Default)]
pub(super) struct Schedule {
    /// Each with its listener's number.
    due: Vec<(u64, Weak<dyn TakePending>)>,
    /// How many listeners have been made, which gives each its number.
    made: u64,
    /// From the first fold of a transaction until that has ended. No pending state may be taken meanwhile.
    folding: bool,
    delivery: Delivery,
}

/// Where the loop's job is. There is one at most.
#[derive(Default)]
enum Delivery {
    #[default]
    NotNeeded,
    /// Waiting on the loop.
    Posted,
    /// It came during folding, and is to be posted again when that ends.
    Missed,
}

/// One listener, whose pending state is a `P`.
pub(crate) struct Latest<P> {
    engine: Arc<Engine>,
    queue: Arc<LoopQueue>,
    number: u64,
    pending: Mutex<P>,
    /// Whether it is in the schedule's `due`. Changed only under the schedule's lock.
    is_due: AtomicBool,
    /// How many times the pending state has been taken, which is also changed only under that lock.
    taken: AtomicU64,
    pub(super) calls: LoopCalls,
    show: LoopLocal<RefCell<Show<P>>>,
}

type Show<P> = Box<dyn FnMut(P)>;

trait TakePending: Send + Sync {
    /// Takes the pending state, and returns the call that shows it.
    fn take_pending(self: Arc<Self>) -> Call;
}

impl<P: Default + Send + 'static> Latest<P> {
    /// `show` is called on the loop with all that was folded since its last call.
    pub(crate) fn new(engine: &Engine, event_loop: &EventLoop, show: impl FnMut(P) + 'static) -> Arc<Self> {
        let queue = Context::of(engine).loop_queues.to(event_loop.handle());
        let number = queue.latest.lock().next_number();
        Arc::new(Self {
            engine: engine.share(),
            queue,
            number,
            pending: Mutex::default(),
            is_due: AtomicBool::new(false),
            taken: AtomicU64::new(0),
            calls: LoopCalls::default(),
            show: LoopLocal::new(event_loop, RefCell::new(Box::new(show))),
        })
    }

    /// Changes the pending state, and sees to a call of `show`. It is for a listener's node, after a commit.
    pub(crate) fn fold<R>(self: &Arc<Self>, core: &Core, fold: impl FnOnce(&mut P) -> R) -> R {
        let mut schedule = self.queue.latest.lock();
        self.make_due(&mut schedule);
        let was_folding = mem::replace(&mut schedule.folding, true);
        drop(schedule);
        if !was_folding {
            let queue = self.queue.clone();
            core.engine().schedule(move |core| end_folding(&queue, core.engine()));
        }
        fold(&mut self.pending.lock())
    }

    /// Sees to a call of `show`, even if nothing is folded. Returns that call's number, counting from one: calls before
    /// it may bring a state that was taken before now.
    pub(crate) fn request_call(self: &Arc<Self>) -> u64 {
        let mut schedule = self.queue.latest.lock();
        self.make_due(&mut schedule);
        let call = self.taken.load(Relaxed) + 1;
        post_job(&self.queue, schedule, &self.engine);
        call
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Whether the listener has been dropped or disconnected.
    pub(crate) fn is_muted(&self) -> bool {
        self.calls.is_muted()
    }

    fn make_due(self: &Arc<Self>, schedule: &mut Schedule) {
        if !self.is_due.swap(true, Relaxed) {
            schedule.due.push((self.number, Arc::<Self>::downgrade(self)));
        }
    }
}

impl<P: Default + Send + 'static> TakePending for Latest<P> {
    fn take_pending(self: Arc<Self>) -> Call {
        self.is_due.store(false, Relaxed);
        self.taken.fetch_add(1, Relaxed);
        let pending = mem::take(&mut *self.pending.lock());
        Box::new(move || {
            if let Some(show) = self.show.get() {
                self.calls.make(|| show.borrow_mut()(pending));
            }
        })
    }
}

impl Schedule {
    fn next_number(&mut self) -> u64 {
        self.made += 1;
        self.made
    }

    fn take_calls(&mut self) -> Vec<Call> {
        let mut due = mem::take(&mut self.due);
        due.sort_unstable_by_key(|(number, _)| *number);
        due.iter().filter_map(|(_, listener)| listener.upgrade()).map(TakePending::take_pending).collect()
    }
}

/// Posts the loop's job, if one is needed and no instant is being folded.
fn post_job(queue: &Arc<LoopQueue>, mut schedule: MutexGuard<'_, Schedule>, engine: &Engine) {
    let taken = match schedule.delivery {
        _ if schedule.folding => return,
        Delivery::NotNeeded if !schedule.due.is_empty() => None,
        Delivery::Missed => Some(schedule.take_calls()),
        Delivery::NotNeeded | Delivery::Posted => return,
    };
    schedule.delivery = Delivery::Posted;
    drop(schedule);
    let (to, queue, engine) = (queue.to.clone(), queue.clone(), engine.share());
    after_unlock(move || to.post_widget_update(move || deliver(&queue, &engine, taken)));
}

fn end_folding(queue: &Arc<LoopQueue>, engine: &Engine) {
    let mut schedule = queue.latest.lock();
    schedule.folding = false;
    post_job(queue, schedule, engine);
}

/// The loop's job. It makes the calls that were `taken` for it, or else takes them itself.
fn deliver(queue: &Arc<LoopQueue>, engine: &Engine, taken: Option<Vec<Call>>) {
    let mut schedule = queue.latest.lock();
    let calls = match taken {
        Some(calls) => calls,
        None if schedule.folding => return schedule.delivery = Delivery::Missed,
        None => schedule.take_calls(),
    };
    schedule.delivery = Delivery::NotNeeded;
    post_job(queue, schedule, engine);
    for call in calls {
        engine.contain(call);
    }
}
