//! The platform of an operating system with threads.

pub use std::time::Instant;
pub(crate) use std::time::SystemTime;

pub(crate) use fastrand::f64 as random_fraction;

/// Runs `work` on the process's pool of threads for blocking work.
pub(crate) fn spawn_blocking(work: Box<dyn FnOnce() + Send>) {
    #[cfg(not(seltzer_shuttle))]
    blocking::unblock(work).detach();
    #[cfg(seltzer_shuttle)]
    shuttle::thread::spawn(work);
}

pub(crate) fn check_may_block() {}

pub(crate) fn check_threads(_method: &str) {}

pub(crate) fn prepare() {}

pub(crate) fn print_error(message: &str) {
    eprintln!("{message}");
}
