mod adapter;
mod scenario;

use std::sync::mpsc::{self, Receiver};

use contacts_scenario::PATIENCE;
use iced::{
    Subscription,
    futures::{StreamExt, channel, executor::block_on},
};
use iced_test::futures::{Executor, Runtime, backend::default, subscription};

/// iced's own runtime, whose messages a test takes one at a time.
struct Messages<M> {
    runtime: Runtime<default::Executor, channel::mpsc::Sender<M>, M>,
    received: Receiver<M>,
}

impl<M: Send + 'static> Messages<M> {
    fn new() -> Self {
        let ((sender, mut messages), (forward, received)) = (channel::mpsc::channel(0), mpsc::sync_channel(0));
        std::thread::spawn(
            move || while block_on(messages.next()).is_some_and(|message| forward.send(message).is_ok()) {},
        );
        Messages { runtime: Runtime::new(Executor::new().unwrap(), sender), received }
    }

    fn track(&mut self, subscription: Subscription<M>) {
        self.runtime.track(subscription::into_recipes(subscription));
    }

    fn next(&self) -> M {
        self.received.recv_timeout(PATIENCE).expect("a message comes")
    }
}
