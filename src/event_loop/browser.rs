//! The driver that runs an event loop in a web page or a worker.
//!
//! New work runs in a microtask, so that it is done before the next paint. But microtasks delay input and painting, and
//! a task that awaits JavaScript promises could start one microtask after another without end. So the driver limits
//! consecutive turns to one [`SLICE`] of time. When a slice starts, the driver posts a message to itself, and no new
//! slice starts until the browser has delivered that message. It uses a message because browsers slow `setTimeout(0)`
//! down when it is nested or the tab is hidden.
//!
//! Widget updates are the only work that does not wait for the message. The browser may deliver input first. If a text
//! box still showed the previous record at that point, a keystroke would save that record's text in the new one.

use std::{cell::Cell, sync::Arc, time::Duration};

use wasm_bindgen::JsValue;

use super::EventLoop;
use crate::{
    Instant,
    clock::TimerQueue,
    platform::js::{self, Callback, MessageChannel},
};

const SLICE: Duration = Duration::from_millis(4);

/// The number of times that widgets may be updated between two slices. Without a limit, a widget that responds to each
/// value by sending another would block the page.
const MOST_LATE_UPDATES: u32 = 256;

thread_local! {
    static DRIVER: Driver = Driver::new();
}

impl EventLoop {
    /// Returns the loop that the browser drives for this page or worker. [`Graph::new`](crate::Graph::new) and
    /// [`Executor::new`](crate::Executor::new) use it. This function exists only on `wasm32-unknown-unknown`.
    ///
    /// New work starts in a microtask. After 4 ms of work, the loop pauses so that the browser can handle input and
    /// paint. It never interrupts a job or a transaction, so a long one delays the browser. An idle loop uses no
    /// processor time. Its timers are the browser's, which have a resolution of one millisecond and can be late in a
    /// hidden tab.
    ///
    /// Bindings and `listen_latest_on` listeners are called even during a pause, up to 256 times. Further updates wait
    /// for the end of the pause, so that a widget which responds to each value by sending another cannot freeze the
    /// page.
    ///
    /// Only the browser may drive this loop. `run`, `block_on`, `run_until_stalled`, `advance`, `turn` and
    /// [`on_wake`](Self::on_wake) panic.
    pub fn browser() -> Self {
        DRIVER.with(|driver| driver.event_loop.clone())
    }

    /// Returns the timers of this loop's clock. In a browser, the system clock uses them too.
    pub(crate) fn timers(&self) -> Arc<TimerQueue> {
        self.0.inbox.timers.clone()
    }
}

/// Panics if anything but the driver tries to drive the page's loop. The driver has to see the result of every turn to
/// schedule the next one.
#[track_caller]
pub(super) fn check_may_drive(event_loop: &EventLoop, method: &str) {
    let may_drive = IS_DRIVERS_CALL.take() || DRIVER.with(|driver| driver.event_loop.handle() != event_loop.handle());
    assert!(
        may_drive,
        "`EventLoop::{method}` is not for the loop that the browser drives: use `spawn_local` or `post`"
    );
}

thread_local! {
    /// The driver sets this just before it drives the loop, and `check_may_drive` clears it.
    static IS_DRIVERS_CALL: Cell<bool> = const { Cell::new(false) };
}

struct Driver {
    event_loop: EventLoop,
    /// When the current slice runs out. This is `Some` from the start of a slice until the driver's message arrives.
    slice_end: Cell<Option<Instant>>,
    /// Whether work is waiting for the next slice.
    is_behind: Cell<bool>,
    /// How often widgets have been updated since the slice ran out. See [`MOST_LATE_UPDATES`].
    late_updates: Cell<u32>,
    /// Whether a turn is running. A panic does not unwind in a browser, so this stays set after one. The loop then
    /// stops instead of logging further panics that would hide the first.
    is_turning: Cell<bool>,
    /// The browser's timer for the loop's next deadline.
    timeout: Cell<Option<(Instant, JsValue)>>,
    channel: MessageChannel,
    on_work: Callback,
    on_timeout: Callback,
    on_message: Callback,
}

impl Driver {
    fn new() -> Self {
        let event_loop = EventLoop::new();
        IS_DRIVERS_CALL.set(true);
        event_loop.on_wake(|| DRIVER.with(|driver| js::queue_microtask(&driver.on_work)));
        Self {
            event_loop,
            slice_end: Cell::new(None),
            is_behind: Cell::new(false),
            late_updates: Cell::new(0),
            is_turning: Cell::new(false),
            timeout: Cell::new(None),
            channel: MessageChannel::new(),
            on_work: Callback::new(|| DRIVER.with(Self::turn)),
            on_timeout: Callback::new(|| DRIVER.with(Self::time_out)),
            on_message: Callback::new(|| DRIVER.with(Self::end_slice)),
        }
    }

    fn turn(&self) {
        if self.is_turning.get() {
            return;
        }
        let now = Instant::now();
        let slice_end = self.slice_end.get().unwrap_or_else(|| self.begin_slice(now));
        if now >= slice_end {
            self.is_behind.set(true);
            return self.update_widgets_late();
        }
        match self.drive(|event_loop| event_loop.turn(slice_end - now)) {
            Some(next) if next <= Instant::now() => self.is_behind.set(true),
            deadline => self.set_timeout(deadline),
        }
    }

    fn update_widgets_late(&self) {
        let so_far = self.late_updates.get();
        if so_far < MOST_LATE_UPDATES && self.drive(|event_loop| event_loop.drive("turn").update_widgets()) {
            self.late_updates.set(so_far + 1);
        }
    }

    fn drive<R>(&self, call: impl FnOnce(&EventLoop) -> R) -> R {
        self.is_turning.set(true);
        IS_DRIVERS_CALL.set(true);
        let answer = call(&self.event_loop);
        self.is_turning.set(false);
        answer
    }

    fn begin_slice(&self, now: Instant) -> Instant {
        self.channel.port1().set_onmessage(self.on_message.as_ref());
        self.channel.port2().post_message(&JsValue::NULL);
        self.slice_end.set(Some(now + SLICE));
        now + SLICE
    }

    fn end_slice(&self) {
        // A port with a listener would keep Node.js from exiting.
        self.channel.port1().set_onmessage(&JsValue::NULL);
        self.slice_end.set(None);
        self.late_updates.set(0);
        if self.is_behind.take() {
            self.turn();
        }
    }

    fn time_out(&self) {
        self.timeout.set(None);
        self.turn();
    }

    fn set_timeout(&self, deadline: Option<Instant>) {
        match self.timeout.take() {
            Some(same) if Some(same.0) == deadline => return self.timeout.set(Some(same)),
            Some((_, outdated)) => js::clear_timeout(outdated),
            None => {}
        }
        self.timeout.set(deadline.map(|deadline| {
            let milliseconds = deadline.saturating_duration_since(Instant::now()).as_micros().div_ceil(1000);
            // `setTimeout` overflows above `i32::MAX`. If the timer fires early, the turn sets it again.
            (deadline, js::set_timeout(&self.on_timeout, milliseconds.try_into().unwrap_or(i32::MAX)))
        }));
    }
}
