//! Sending the changes that other instances of the program, such as closed tabs, have left in their stores.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::{
    StreamExt,
    future::{Either, select},
    stream::FuturesUnordered,
};

use super::{
    Change, Siblings,
    control::{Control, Mode},
    driver::{Driver, Owner},
    machine::Machine,
    node::Shared,
    queue::{Settings, Time},
    writer::Writer,
};

/// How often an outbox asks which stores are free.
const CHECK_PERIOD: Duration = Duration::from_secs(2);

/// A store is claimed only after it has been free for this long, so that a tab that reloads gets its own store back.
const GRACE: Duration = Duration::from_secs(10);

/// How long to wait before checking again a store whose changes cannot be sent. Another instance may have opened it and
/// fixed them between two checks.
const STUCK_PERIOD: Duration = Duration::from_secs(10 * 60);

/// Adds one of the outbox's stored replicas to a machine.
pub(super) type AddReplica<C> = Box<dyn Fn(&mut Machine<C>) + Send + Sync>;

/// Finds the stores that other instances have left behind, and sends their changes.
pub(super) struct Adopter<C: Change> {
    pub(super) siblings: Arc<dyn Siblings>,
    pub(super) control: Arc<Control<C>>,
    pub(super) settings: Settings,
    /// The stored replicas are updated too. If a store is kept, its rows must include the changes that were sent from
    /// it.
    pub(super) replicas: Vec<AddReplica<C>>,
}

impl<C: Change> Adopter<C> {
    /// Runs until the outbox has closed and has released the stores that it claimed.
    pub(super) async fn run(&self) {
        // The stores that were free at the last check, each with the time from which it may be claimed.
        let mut free: BTreeMap<String, Time> = BTreeMap::new();
        let mut claimed = HashSet::new();
        let mut adoptions = FuturesUnordered::new();
        let mut checks = pin!(futures::stream::unfold(Time::ZERO, |at| self.check_at(at)));
        loop {
            let event = match adoptions.is_empty() {
                true => Either::Left(checks.next().await),
                false => match select(checks.next(), adoptions.next()).await {
                    Either::Left((names, _)) => Either::Left(names),
                    Either::Right((adopted, _)) => Either::Right(adopted),
                },
            };
            match event {
                Either::Left(None) => return adoptions.for_each(async |_| ()).await,
                Either::Left(Some(names)) => {
                    let now = self.control.now();
                    let due_of = |name: &String| free.get(name).copied().unwrap_or(now + GRACE);
                    free = names.iter().map(|name| (name.clone(), due_of(name))).collect();
                    for (name, due) in &free {
                        if *due <= now && self.control.mode().may_send() && claimed.insert(name.clone()) {
                            adoptions.push(self.adopt(name.clone()));
                        }
                    }
                }
                Either::Right(None) => {}
                Either::Right(Some((name, is_stuck))) => {
                    claimed.remove(&name);
                    free.insert(name, self.control.now() + if is_stuck { STUCK_PERIOD } else { GRACE });
                }
            }
        }
    }

    /// Waits until `time` and until any pause has ended. Returns the names of the free stores and the time of the next
    /// check, or `None` if the outbox is closing.
    async fn check_at(&self, time: Time) -> Option<(Vec<String>, Time)> {
        self.unless_closing(self.control.sleep_until(time)).await?;
        if self.control.mode().is_paused {
            self.unless_closing(self.until(|mode| !mode.is_paused)).await?;
            // Any store may have been in use during the pause, so start every grace period again.
            return Some((Vec::new(), self.control.now()));
        }
        let names = self.unless_closing(self.siblings.free()).await?;
        let names = names.inspect_err(|error| tracing::warn!(%error, "an outbox could not list the other stores"));
        Some((names.unwrap_or_default(), self.control.now() + CHECK_PERIOD))
    }

    /// Sends a store's changes. Returns its name, and whether it is stuck with changes that cannot be sent.
    async fn adopt(&self, name: String) -> (String, bool) {
        let is_stuck = self.send_all_of(&name).await.unwrap_or_else(|error| {
            tracing::warn!(%error, store = name, "an outbox could not send the changes of another store");
            error.kind() == io::ErrorKind::InvalidData
        });
        (name, is_stuck)
    }

    async fn send_all_of(&self, name: &str) -> io::Result<bool> {
        let Some(storage) = self.unless_closing(self.siblings.claim(name)).await.transpose()?.flatten() else {
            return Ok(false);
        };
        let (writer, mut machine) = Writer::open(storage)?;
        machine.queue.settings = self.settings.clone();
        if machine.queue.iter().next().is_some() {
            self.replicas.iter().for_each(|add| add(&mut machine));
        }
        let shared = Shared::new(None, self.control.clone(), machine);
        let mut driver = Driver::new(writer, shared.clone(), self.control.clone(), Owner::Sibling);
        driver.run().await;
        let outcome = self.control.engine.visit_async(|core| {
            let queue = &shared.get(core).machine.borrow().queue;
            (queue.iter().next().is_none(), queue.is_at_rest())
        });
        let (is_empty, is_at_rest) = outcome.await.unwrap_or_default();
        if is_empty {
            self.unless_closing(self.siblings.delete(name)).await.transpose()?;
        }
        // The store must stay claimed until it has been deleted.
        drop(driver);
        Ok(is_at_rest && !is_empty)
    }

    /// Awaits `work`, but returns `None` if the outbox starts to close first.
    async fn unless_closing<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        match select(pin!(self.until(|mode| mode.deadline.is_some())), pin!(work)).await {
            Either::Left(_) => None,
            Either::Right((value, _)) => Some(value),
        }
    }

    async fn until(&self, is_met: fn(Mode) -> bool) {
        loop {
            let woken = self.control.woken();
            if is_met(self.control.mode()) {
                return;
            }
            woken.await;
        }
    }
}
