//! The loop that a page or worker drives.
//!
//! New work gets a turn in a microtask, so it is done before the next paint. But microtasks hold up input and painting,
//! and a task that awaits JavaScript's promises could chain them without end. So all turns share one [`SLICE`] of time,
//! and the next slice begins only once a message to ourselves has come through the browser's queue of tasks. Unlike
//! `setTimeout(0)`, such a message is not slowed down by nesting or in a hidden tab.
//!
//! Widgets alone do not wait for that message. The browser serves input before it, and a key that met a text box with
//! the last record's text would save that text in the next record.

use std::{cell::Cell, sync::Arc, time::Duration};

use wasm_bindgen::JsValue;

use super::EventLoop;
use crate::{
    Instant,
    clock::TimerQueue,
    platform::js::{self, Callback, MessageChannel},
};

const SLICE: Duration = Duration::from_millis(4);

/// How often widgets are updated between the end of one slice and the next. Without a limit, a widget that answers each
/// value with another would keep the thread for ever.
const MOST_LATE_UPDATES: u32 = 256;

thread_local! {
    static DRIVER: Driver = Driver::new();
}

impl EventLoop {
    /// The loop that the page or worker drives by itself. [`Graph::new`](crate::Graph::new) and
    /// [`Executor::new`](crate::Executor::new) use it. It exists only on `wasm32-unknown-unknown`.
    ///
    /// It hands the thread back to the browser every 4 ms, between jobs, and does nothing while it is idle. Bindings
    /// and `listen_latest_on` listeners do not wait for its next turn. The methods that would drive it, and
    /// [`on_wake`](Self::on_wake), panic.
    pub fn browser() -> Self {
        DRIVER.with(|driver| driver.event_loop.clone())
    }

    /// The queue behind this loop's clock, which the system clock shares.
    pub(crate) fn timers(&self) -> Arc<TimerQueue> {
        self.0.inbox.timers.clone()
    }
}

/// Only the driver drives the page's loop, since it has to know what each turn left to do.
#[track_caller]
pub(super) fn check_may_drive(event_loop: &EventLoop, method: &str) {
    let may_drive = IS_DRIVERS_CALL.take() || DRIVER.with(|driver| driver.event_loop.handle() != event_loop.handle());
    assert!(
        may_drive,
        "`EventLoop::{method}` is not for the loop that the browser drives: use `spawn_local` or `post`"
    );
}

thread_local! {
    /// Set by the driver for the one call that it is about to make.
    static IS_DRIVERS_CALL: Cell<bool> = const { Cell::new(false) };
}

struct Driver {
    event_loop: EventLoop,
    /// `Some` while the message that ends the slice is on its way.
    slice_end: Cell<Option<Instant>>,
    /// Work is waiting for the next slice.
    is_behind: Cell<bool>,
    /// Counts up to [`MOST_LATE_UPDATES`].
    late_updates: Cell<u32>,
    /// Stays set if a job panics. The loop then stops, and does not bury that panic under others.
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
            // A longer wait would wrap around. A turn that comes early sets the timer again.
            (deadline, js::set_timeout(&self.on_timeout, milliseconds.try_into().unwrap_or(i32::MAX)))
        }));
    }
}
