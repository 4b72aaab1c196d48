//! What the adapters of desktop toolkits have in common: a graph, a loop that the toolkit drives, and the end of both.

use std::time::Duration;

use crate::{
    Clock, EventLoop, Graph, Instant,
    engine::is_in_any_graph,
    graph::{
        save_queues::{Progress, SaveQueues},
        unhandled::log_error,
    },
};

/// How long the loop may work before the toolkit gets its thread back.
const TURN_BUDGET: Duration = Duration::from_millis(4);

/// How long a program that quits waits for its saves, and how often it looks at them.
const QUIT_PATIENCE: Duration = Duration::from_secs(5);
const QUIT_CHECK: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) struct Host {
    pub(super) graph: Graph,
    pub(super) event_loop: EventLoop,
}

impl Host {
    /// Runs the loop's jobs, and returns how soon it needs its next turn. `None` means when it next wakes.
    ///
    /// A job can call into the toolkit, which can call back here. That call does nothing, since the outer turn goes on.
    pub(super) fn turn(&self) -> Option<Duration> {
        if self.is_in_a_turn() {
            return None;
        }
        Some(self.event_loop.turn(TURN_BUDGET)?.saturating_duration_since(Instant::now()))
    }

    fn is_in_a_turn(&self) -> bool {
        EventLoop::current().is_some_and(|current| current.handle() == self.event_loop.handle())
    }

    fn progress_of_saves(&self) -> Progress {
        let queues = SaveQueues::all(&self.graph.0);
        self.graph.0.enter(|core| queues.iter().map(|queue| queue.progress(core)).max()).unwrap_or(Progress::Saved)
    }

    /// Drives the loop meanwhile, since the saves may run on it and the toolkit no longer does.
    fn wait_for_saves(&self) {
        let deadline = Instant::now() + QUIT_PATIENCE;
        self.event_loop.block_on(async {
            while self.progress_of_saves() == Progress::Saving && Instant::now() < deadline {
                Clock::system().sleep(QUIT_CHECK).await;
            }
        });
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let queues = SaveQueues::all(&self.graph.0);
        let flush = || queues.iter().cloned().for_each(|queue| self.graph.0.schedule(move |core| queue.flush(core)));
        // A page cannot block, and a thread that holds a graph's lock would block the saves too.
        if cfg!(all(target_family = "wasm", target_os = "unknown")) || is_in_any_graph() {
            return flush();
        }
        let failures = || self.graph.0.enter(|core| queues.iter().map(|queue| queue.failures(core)).sum::<u64>());
        let earlier_failures = failures();
        flush();
        if !self.is_in_a_turn() {
            self.wait_for_saves();
        }
        // The program may read these errors, but it has no window left to show them in.
        if failures() > earlier_failures {
            log_error("a save has failed after the window closed");
        }
        match self.progress_of_saves() {
            Progress::Saved => {}
            Progress::Paused => log_error("the window has closed while saves are paused, so they will not be made"),
            Progress::Saving => log_error("the window has closed before its saves could finish"),
        }
    }
}
