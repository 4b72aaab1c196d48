//! The task that carries out the state machine's decisions: it writes to the storage, starts attempts and sets timers.
//!
//! In each round it waits for one event, takes the graph's lock to apply that event to the machine, and starts the work
//! that the machine then asks for.

use std::{
    future::{pending, poll_fn},
    pin::pin,
    sync::Arc,
    task::Poll,
};

use event_listener::EventListener;
use uuid::Uuid;

use super::{
    Change,
    attempt::{Attempts, Ended},
    control::{Control, Mode},
    format::Encoder,
    machine::{Machine, Shown},
    node::Shared,
    queue::Time,
    writer::Writer,
};
use crate::{
    engine::{Core, Guarded},
    fiber::yield_now,
};

/// After this many events the task yields, so that other work on the executor can run.
const EVENTS_PER_TURN: usize = 32;

enum Event<C: Change> {
    Written(Result<(), String>),
    Attempted(Ended<C>),
    /// The timer that was set for this time has fired.
    Timer(Time),
    /// The user has done something, or the outbox has been paused, resumed or closed.
    Woken,
}

/// What the task does after it has released the graph's lock.
#[derive(Default)]
struct Next {
    write: Option<Vec<Encoder>>,
    timer: Option<Time>,
    is_done: bool,
}

/// The owner of the changes that a driver sends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    ThisOutbox,
    /// Another instance of the program has left these changes. The driver also stops when it has nothing more that it
    /// can send, and when the outbox is paused.
    Sibling,
}

pub(super) struct Driver<C: Change> {
    pub(super) writer: Writer,
    attempts: Attempts<C>,
    pub(super) shared: Arc<Guarded<Shared<C>>>,
    control: Arc<Control<C>>,
    owner: Owner,
    /// The value of `Mode::resumes` that the driver last saw.
    resumes: u64,
    /// When a closing driver stops waiting.
    deadline: Option<Time>,
}

impl<C: Change> Driver<C> {
    pub(super) fn new(writer: Writer, shared: Arc<Guarded<Shared<C>>>, control: Arc<Control<C>>, owner: Owner) -> Self {
        Self { writer, attempts: Attempts::new(), shared, control, owner, resumes: 0, deadline: None }
    }

    /// Runs until the outbox has closed.
    pub(super) async fn run(&mut self) {
        let control = self.control.clone();
        let mut event = Event::Woken;
        loop {
            for _ in 0..EVENTS_PER_TURN {
                let woken = control.woken();
                let next = control.engine.visit_async(|core| self.step(core, event)).await;
                let Some(Next { write, timer, is_done: false }) = next else { return };
                if let Some(encoders) = write {
                    self.writer.begin(encoders);
                }
                event = self.next_event(timer, woken).await;
            }
            yield_now().await;
        }
    }

    /// Finished work is polled before the timer, so that a result which is ready at the closing deadline is not lost.
    async fn next_event(&mut self, timer: Option<Time>, woken: EventListener) -> Event<C> {
        let sleep = timer.map(|time| (self.control.sleep_until(time), time));
        let mut timer = pin!(async {
            let Some((sleep, time)) = sleep else { return pending().await };
            sleep.await;
            time
        });
        let (mut written, mut attempted, mut woken) =
            (pin!(self.writer.ended()), pin!(self.attempts.next()), pin!(woken));
        poll_fn(|cx| {
            if let Poll::Ready(result) = written.as_mut().poll(cx) {
                Poll::Ready(Event::Written(result))
            } else if let Poll::Ready(ended) = attempted.as_mut().poll(cx) {
                Poll::Ready(Event::Attempted(ended))
            } else if let Poll::Ready(time) = timer.as_mut().poll(cx) {
                Poll::Ready(Event::Timer(time))
            } else {
                woken.as_mut().poll(cx).map(|()| Event::Woken)
            }
        })
        .await
    }

    /// Applies one event to the machine. The caller holds the graph's lock, with no transaction open.
    fn step(&mut self, core: &Core, event: Event<C>) -> Next {
        let (shared, now) = (self.shared.clone(), self.control.now());
        let shared = shared.get(core);
        // Inside `read`, any send from the user's functions is queued, and runs when the machine is no longer borrowed.
        let mut next = core.read(|| {
            if matches!(event, Event::Timer(time) if self.deadline.is_some_and(|deadline| time >= deadline)) {
                return Next { is_done: true, ..Next::default() };
            }
            let mut machine = shared.machine.borrow_mut();
            self.apply_event(core, shared, &mut machine, event, now);
            let mode = self.follow_mode(&mut machine, now);
            let launch_at = (mode.may_send() && self.deadline.is_none()).then(|| self.launch(&mut machine, now));
            machine.sync_replicas(false);
            drop(machine);
            shared.commit(core, Shown::Nothing);
            self.plan(shared, launch_at.flatten(), now)
        });
        if !shared.show_backlog(core) {
            let catch_up_at = now.saturating_add(shared.machine.borrow().queue.settings.backoff.wait(1));
            next.timer = earliest([next.timer, Some(catch_up_at)]);
        }
        next
    }

    fn apply_event(&mut self, core: &Core, shared: &Shared<C>, machine: &mut Machine<C>, event: Event<C>, now: Time) {
        match event {
            Event::Written(result) => {
                if result.is_ok() {
                    shared.receipts.borrow_mut().write_succeeded();
                }
                machine.end_write(result, now);
            }
            Event::Attempted((id, Ok(answer))) => {
                let answer = Arc::new(answer);
                if let Some(change) = machine.succeed(id, &answer) {
                    shared.receipts.borrow_mut().end(id, Ok(answer.clone()));
                    shared.answers.borrow_mut().push_back((change, answer));
                } else {
                    core.discard(answer);
                }
            }
            Event::Attempted((id, Err(ending))) => {
                machine.queue.fail(id, ending, now);
                self.control.change_mode(|mode| mode.busy_until = mode.busy_until.max(machine.queue.busy_until()));
            }
            Event::Timer(_) | Event::Woken => {}
        }
        for id in machine.queue.stopping() {
            self.attempts.cancel(id);
        }
    }

    /// Ends the back-offs if a pause has ended or closing has begun, and updates the closing deadline.
    fn follow_mode(&mut self, machine: &mut Machine<C>, now: Time) -> Mode {
        let mode = self.control.mode();
        let releases_store = self.owner == Owner::Sibling && mode.is_paused;
        let deadline =
            earliest([self.deadline, mode.deadline, releases_store.then(|| now.saturating_add(mode.timeout))]);
        if mode.resumes != self.resumes || deadline.is_some() && self.deadline.is_none() {
            machine.queue.end_backoffs();
        }
        machine.queue.hold_until(mode.busy_until);
        self.resumes = mode.resumes;
        self.deadline = deadline;
        mode
    }

    /// Starts the attempts that are due. Returns the next time at which another one may be due.
    fn launch(&mut self, machine: &mut Machine<C>, now: Time) -> Option<Time> {
        let sender = self.control.sender()?;
        for launch in machine.queue.launch(now, || Uuid::new_v4().to_string().into()) {
            self.attempts.begin(&sender, launch);
        }
        machine.queue.next_launch_at(now)
    }

    /// Decides whether to start a write, when to wake up, and whether the driver has finished.
    fn plan(&self, shared: &Shared<C>, launch_at: Option<Time>, now: Time) -> Next {
        let mut machine = shared.machine.borrow_mut();
        let mut next = Next { timer: earliest([launch_at, self.deadline]), ..Next::default() };
        if self.writer.is_writing() {
            return next;
        }
        if !machine.has_unwritten() {
            let has_sent_all = self.owner == Owner::Sibling && machine.queue.is_at_rest();
            next.is_done = self.attempts.is_empty() && (self.deadline.is_some() || has_sent_all);
        } else if now < machine.queue.next_write_at() {
            next.timer = earliest([next.timer, Some(machine.queue.next_write_at())]);
        } else {
            shared.receipts.borrow_mut().write_began();
            next.write = Some(machine.begin_write());
        }
        next
    }
}

fn earliest(times: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    times.into_iter().flatten().min()
}

/// Ends the outbox when it is dropped: after its driver has closed, or when the executor drops the task.
pub(super) struct EndOnDrop<C: Change> {
    pub(super) shared: Arc<Guarded<Shared<C>>>,
    pub(super) control: Arc<Control<C>>,
}

impl<C: Change> Drop for EndOnDrop<C> {
    fn drop(&mut self) {
        let (shared, control) = (self.shared.clone(), self.control.clone());
        self.control.engine.schedule_without_waiting(move |core| {
            let shared = shared.get(core);
            shared.has_ended.set(true);
            core.read(|| {
                let mut machine = shared.machine.borrow_mut();
                machine.queue.abandon_attempts();
                control.end(machine.queue.unstored());
                drop(machine);
                shared.receipts.borrow_mut().cancel_all();
                shared.commit(core, Shown::Nothing);
            });
            shared.show_backlog(core);
        });
    }
}
