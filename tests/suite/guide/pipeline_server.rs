//! A server for the recipes about pipelines, which can be slow, failing or restarting.

use std::time::Duration;

use seltzer::{Clock, Instant};

use crate::support::Log;

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// What is wrong with the server during its first minute.
#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    /// A request takes eight seconds.
    Slow,
    /// A request is answered with 503.
    Failing,
    /// A request in the first two seconds is never answered, and later ones fail with 502.
    Restarting,
}

pub const TROUBLES: [Trouble; 3] = [Trouble::Slow, Trouble::Failing, Trouble::Restarting];

#[derive(Clone)]
pub struct Server {
    trouble: Trouble,
    clock: Clock,
    started: Instant,
    /// The texts that it has stored, in order.
    pub written: Log<String>,
}

impl Server {
    pub fn new(clock: Clock, trouble: Trouble) -> Self {
        Self { trouble, started: clock.now(), clock, written: Log::new() }
    }

    /// Stores a text, or refuses an empty one with 400.
    pub async fn put(self, text: String) -> Result<(), u16> {
        let age = self.clock.now() - self.started;
        match self.trouble {
            _ if age >= seconds(60) => {}
            Trouble::Slow => self.clock.sleep(seconds(8)).await,
            Trouble::Failing => return Err(503),
            Trouble::Restarting if age < seconds(2) => std::future::pending().await,
            Trouble::Restarting => return Err(502),
        }
        if text.is_empty() {
            return Err(400);
        }
        self.written.push(text);
        Ok(())
    }
}
