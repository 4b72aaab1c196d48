//! The loop that the whole process shares, on a thread that starts with its first task.

use std::{
    sync::{LazyLock, mpsc},
    thread,
};

use crate::{
    EventLoop,
    event_loop::LoopHandle,
    executor::{BoxFuture, Execute, Runtime, SpawnError},
};

pub(super) struct SharedLoop;

impl Runtime for SharedLoop {
    fn name(&self) -> &'static str {
        "shared loop"
    }

    fn submit(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
        static HANDLE: LazyLock<LoopHandle> = LazyLock::new(start_shared_loop);
        HANDLE.execute(task)
    }
}

fn start_shared_loop() -> LoopHandle {
    let (started, handle) = mpsc::channel();
    let serve = move || {
        let event_loop = EventLoop::new();
        started.send(event_loop.handle()).expect("the thread that started the loop did not wait for its handle");
        // Any task can call `quit` on this loop. The whole process depends on it, so it is restarted.
        loop {
            event_loop.run();
        }
    };
    thread::Builder::new().name("seltzer-loop".into()).spawn(serve).expect("the system refused a thread for seltzer");
    handle.recv().expect("the loop's thread ended before it sent its handle")
}
