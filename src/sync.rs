//! Every lock, atomic and thread-local that threads can race for comes from this module. With `--cfg seltzer_shuttle`,
//! they are replaced by those of a schedule explorer, which can then test the real code.

#[cfg(not(seltzer_shuttle))]
pub(crate) use {
    parking_lot::{Condvar, Mutex, MutexGuard},
    std::{sync::atomic, thread::yield_now as yield_thread, thread_local},
};

mod fair_lock;
pub(crate) use fair_lock::{FairLock, Held, LockWaiter};

#[cfg(seltzer_shuttle)]
mod explored;
#[cfg(seltzer_shuttle)]
pub(crate) use explored::*;

/// Keeps the processor from moving later loads ahead of the unlock that came just before.
#[inline]
fn fence_after_unlock() {
    // On x86 the unlocking is a locked instruction, which is a full fence already.
    if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
        std::sync::atomic::compiler_fence(atomic::Ordering::SeqCst);
    } else {
        atomic::fence(atomic::Ordering::SeqCst);
    }
}
