//! Panics on their way through the engine.

use std::{
    any::Any,
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    process,
};

use super::{Core, Engine, PanicHandler, after_unlock};
use crate::Panic;

pub(crate) type Payload = Box<dyn Any + Send>;

/// Unwinds quietly to the public call that it happened in, and panics there, so that the user's line is blamed.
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

/// Runs a piece of the engine's own bookkeeping, in which all user code is under a `catch`. A panic that gets out is a
/// bug, and would leave the graph half way through a change, so it ends the process.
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

/// The first panic of a piece of work that goes on after it.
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

    /// Returns whether `work` returned.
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

/// Even a payload's drop can panic, with a payload of its own. That could go on for ever, so a third is leaked.
pub(super) fn drop_payload(payload: Payload) {
    let try_drop = |payload: Payload| catch(|| drop(payload));
    try_drop(payload).or_else(try_drop).unwrap_or_else(mem::forget);
}

fn tell(handler: &PanicHandler, panic: &Panic) {
    catch(|| handler(panic)).unwrap_or_else(drop_payload);
}

impl Engine {
    /// Reduces a panic that was caught inside the engine to its message.
    pub(crate) fn reduce(payload: Payload) -> Panic {
        let panic = match payload.downcast_ref::<Misuse>() {
            Some(Misuse(message)) => Panic::from_payload(message),
            None => Panic::from_payload(&*payload),
        };
        drop_payload(payload);
        panic
    }

    /// Tells `on_panic` of a panic that has no caller to return to, once this thread holds no lock.
    #[cold]
    pub(crate) fn report(&self, panic: Panic) {
        let handler = self.shared.on_panic.clone();
        after_unlock(move || tell(&handler, &panic));
    }

    /// Runs `work`, and reports its panic.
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
