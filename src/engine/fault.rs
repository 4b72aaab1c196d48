//! Catches, carries and reports panics.

use std::{
    any::Any,
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    process,
};

use super::{Core, Engine, PanicHandler, after_unlock};
use crate::Panic;

pub(crate) type Payload = Box<dyn Any + Send>;

/// The payload for a user's mistake. It unwinds without a message to the public function that the user called, and
/// becomes a real panic there. The message then names the user's line.
struct Misuse(String);

#[cold]
pub(crate) fn misuse(message: impl Into<String>) -> ! {
    if cfg!(panic = "abort") {
        // Nothing will unwind to the caller, and `resume_unwind` would abort with no message.
        panic!("{}", message.into());
    }
    resume_unwind(Box::new(Misuse(message.into())))
}

#[inline(always)]
pub(super) fn catch<R>(work: impl FnOnce() -> R) -> Result<R, Payload> {
    catch_unwind(AssertUnwindSafe(work))
}

/// Runs a piece of the engine's own bookkeeping, which must wrap all user code in `catch`. A panic that escapes is a
/// bug in the engine and would leave the graph half changed, so it aborts the process.
#[inline(always)]
pub(super) fn abort_on_panic<R>(work: impl FnOnce() -> R) -> R {
    struct Abort;
    impl Drop for Abort {
        #[cold]
        fn drop(&mut self) {
            eprintln!("seltzer: the engine itself panicked, and cannot put the graph back in order");
            process::abort();
        }
    }
    let abort = Abort;
    let value = work();
    mem::forget(abort);
    value
}

/// Hands a panic to the caller of a public function.
#[cold]
#[track_caller]
pub(super) fn raise(payload: Payload) -> ! {
    match payload.downcast::<Misuse>() {
        Ok(misuse) => panic!("{}", misuse.0),
        Err(payload) => resume_unwind(payload),
    }
}

/// Keeps the first panic of some work that continues after a panic.
#[derive(Default)]
#[must_use]
pub(super) struct FirstPanic(pub(super) Option<Payload>);

impl FirstPanic {
    #[cold]
    pub(super) fn add(&mut self, payload: Payload) {
        match self.0 {
            None => self.0 = Some(payload),
            Some(_) => drop_payload(payload),
        }
    }

    /// Runs `work` and keeps its panic. Returns `true` if it did not panic.
    #[inline(always)]
    pub(super) fn catch(&mut self, work: impl FnOnce()) -> bool {
        catch(work).map_err(|payload| self.add(payload)).is_ok()
    }

    /// Keeps the panic of `later`, if this has none.
    #[inline]
    pub(super) fn merge(&mut self, later: Self) {
        if let Some(payload) = later.0 {
            self.add(payload);
        }
    }

    #[inline]
    pub(super) fn resume(self) {
        if let Some(payload) = self.0 {
            resume_unwind(payload);
        }
    }
}

/// Drops a panic's payload. That drop can itself panic with a new payload, and so on for ever, so the third payload is
/// leaked.
pub(super) fn drop_payload(payload: Payload) {
    let try_drop = |payload: Payload| catch(|| drop(payload));
    try_drop(payload).or_else(try_drop).unwrap_or_else(mem::forget);
}

fn call_handler(handler: &PanicHandler, panic: &Panic) {
    catch(|| handler(panic)).unwrap_or_else(drop_payload);
}

impl Engine {
    /// Converts a panic that was caught inside the engine to a `Panic`, which keeps only its message.
    pub(crate) fn reduce(payload: Payload) -> Panic {
        let panic = match payload.downcast_ref::<Misuse>() {
            Some(Misuse(message)) => Panic::from_payload(message),
            None => Panic::from_payload(&*payload),
        };
        drop_payload(payload);
        panic
    }

    /// Passes a panic that has no caller to `on_panic`, as soon as this thread holds no graph's lock.
    #[cold]
    pub(crate) fn report(&self, panic: Panic) {
        let handler = self.shared.on_panic.clone();
        after_unlock(move || call_handler(&handler, &panic));
    }

    /// Runs `work`. If it panics, the panic goes to `on_panic` and the result is `None`.
    #[inline]
    pub(crate) fn contain<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        catch(work).map_err(|payload| self.report(Self::reduce(payload))).ok()
    }
}

impl Core {
    #[inline]
    pub(super) fn report_first(&self, panic: FirstPanic) {
        if let Some(payload) = panic.0 {
            self.engine().report(Engine::reduce(payload));
        }
    }
}
