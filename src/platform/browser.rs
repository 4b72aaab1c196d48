//! The platform of a web page or a worker, which has one thread that must never block.

pub(crate) mod js;

use std::{panic, sync::Once};

pub(crate) use js::random as random_fraction;
pub use web_time::Instant;
pub(crate) use web_time::SystemTime;

pub(crate) fn spawn_blocking(_: Box<dyn FnOnce() + Send>) {
    check_threads("`execute_blocking` or `Attempt::blocking`");
}

pub(crate) fn check_may_block() {
    panic!(
        "`run` or `block_on` has to wait, and a browser cannot block: \
         await the work in `EventLoop::browser().spawn_local`"
    );
}

#[track_caller]
pub(crate) fn check_threads(method: &str) {
    panic!("{method} needs a thread, and a browser has none: make the work async, and share time with `fiber::Budget`");
}

/// Installs a hook that logs panic messages to the console, which would otherwise show only `unreachable`. A hook that
/// was installed earlier is still called.
pub(crate) fn prepare() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            js::log_error(&panic.to_string());
            earlier(panic);
        }));
    });
}

pub(crate) fn print_error(message: &str) {
    js::log_error(message);
}
