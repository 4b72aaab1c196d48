//! Takes patches from the broker, and acknowledges each once it is committed.

use std::{
    collections::BTreeMap,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use futures::{
    FutureExt, StreamExt,
    channel::oneshot,
    future::{Either, LocalBoxFuture, Shared, join_all, ready},
    stream::FuturesUnordered,
};
use lapin::{
    Channel, Consumer,
    message::Delivery,
    options::{BasicRejectOptions, QueueDeclareOptions},
    types::AMQPValue,
};
use seltzer::{Graph, Pipeline};
use tokio::time::{MissedTickBehavior, interval};

use crate::{
    broker::{self, AFTER, Broker, DEAD_LETTERS, PREFETCH, within},
    patch::Patch,
    queue::{Verdict, save_queue},
    store::Store,
    unparsable,
};

/// How long a worker that is told to stop goes on with the patches that it has.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a patch that cannot be written may delay the handing over of its partition to another worker.
const LONGEST_HANDOVER: Duration = Duration::from_secs(2);
/// A worker gives its whole partition back rather than hold a patch for longer than this. The broker's consumer
/// timeout, which is a minute at the least, may take back only some of the patches, and others would overtake them.
const LONGEST_HOLD: Duration = Duration::from_secs(45);

type Saves = Pipeline<Patch, Verdict, anyhow::Error>;

/// Works until `stop` ends. It fails only if the first connection does; later ones are made again.
pub async fn consume(url: &str, store: Store, stop: impl Future<Output = ()>) -> Result<()> {
    let (graph, stop) = (Graph::new(), stop.boxed_local().shared());
    tokio::select! {
        broker = Broker::connect(url) => broker?.close().await,
        () = stop.clone() => return Ok(()),
    }
    let (mut work, mut subscriptions) = (Vec::new(), Vec::new());
    for queue in broker::partitions() {
        let (subscribed, subscription) = oneshot::channel();
        let priority = fastrand::i32(0..unparsable::PRIORITY);
        let partition = Partition {
            url,
            queue,
            priority,
            graph: &graph,
            store: &store,
            stop: stop.clone(),
            subscribed: Some(subscribed),
        };
        work.push(partition.work());
        subscriptions.push(subscription);
    }
    let announce = async {
        if join_all(subscriptions).await.iter().all(Result::is_ok) {
            eprintln!("ready");
        }
    };
    tokio::join!(join_all(work), announce);
    eprintln!("stopped");
    Ok(())
}

/// This worker's subscription to one queue. Each has a connection of its own, so that a failure does not affect the
/// others.
struct Partition<'a> {
    url: &'a str,
    queue: String,
    /// Every worker subscribes to every partition, and the broker serves the one with the highest priority. Random
    /// priorities thus spread the partitions over whichever workers there are.
    priority: i32,
    graph: &'a Graph,
    store: &'a Store,
    stop: Shared<LocalBoxFuture<'a, ()>>,
    /// Notified of the first subscription.
    subscribed: Option<oneshot::Sender<()>>,
}

/// Why a subscription has ended without an error.
enum End {
    Stopped,
    GivenBack(&'static str),
}

impl Partition<'_> {
    /// Subscribes again and again, until the worker is told to stop.
    async fn work(mut self) {
        let (url, queue) = (self.url, self.queue.clone());
        let mut connecting = async {
            match Broker::connect_without_declaring(url).await {
                Ok(broker) => broker,
                Err(_) => Broker::reconnect(url).await,
            }
        }
        .boxed_local();
        loop {
            let broker = tokio::select! {
                biased;
                () = self.stop.clone() => return,
                broker = connecting => broker,
            };
            connecting = Broker::reconnect(url).boxed_local();
            match self.subscribe_and_serve(broker).await {
                Ok(End::Stopped) => return,
                Ok(End::GivenBack(reason)) => eprintln!("{queue}: gave its patches back to the broker, since {reason}"),
                Err(error) if unparsable::is_cause_of(&error) => {
                    eprintln!("{queue}: a message cannot be parsed. To remove it, this worker rejects it unread");
                    match unparsable::reject_all(url, &queue).await {
                        Ok(count) => eprintln!("{queue}: moved {count} unparsable messages to {DEAD_LETTERS}"),
                        Err(error) => eprintln!("{queue}: cannot remove the message, and will try again: {error:#}"),
                    }
                }
                Err(error) => eprintln!("{queue}: lost the broker: {error:#}"),
            }
        }
    }

    /// Serves one subscription, and closes its connection.
    async fn subscribe_and_serve(&mut self, broker: Broker) -> Result<End> {
        let (store, channel) = (self.store.clone(), broker.channel.clone());
        let saves = save_queue(self.graph, move |patches| write(store.clone(), channel.clone(), patches));
        // To drop a consumer, or the future that makes one, cancels it. The broker would then serve the next worker
        // while this one still had earlier patches. So both outlive the connection, whose end gives those back first.
        let mut subscribing = pin!(subscribe(&broker.channel, self.queue.clone(), self.priority));
        let mut consumer = None;
        let ended = match within(20, &mut subscribing).await {
            Ok(subscribed) => self.serve(&broker.channel, consumer.insert(subscribed), &saves).await,
            Err(error) => Err(error),
        };
        let _ = saves.shutdown(Duration::ZERO).await;
        broker.close().await;
        ended
    }

    async fn serve(&mut self, channel: &Channel, consumer: &mut Consumer, saves: &Saves) -> Result<End> {
        if let Some(subscribed) = self.subscribed.take() {
            let _ = subscribed.send(());
        }
        let mut answers = FuturesUnordered::new();
        // When each patch that has no answer yet arrived, by its delivery tag.
        let mut in_hand = BTreeMap::new();
        let mut last_arrival = Instant::now();
        let mut checks = interval(Duration::from_secs(1));
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut stop = self.stop.clone();
        loop {
            tokio::select! {
                delivery = consumer.next() => {
                    let delivery = delivery.context("the subscription has ended")??;
                    last_arrival = Instant::now();
                    in_hand.insert(delivery.delivery_tag, last_arrival);
                    answers.push(handle(delivery, saves));
                }
                Some(tag) = answers.next() => {
                    in_hand.remove(&tag?);
                }
                _ = checks.tick() => {
                    if in_hand.first_key_value().is_some_and(|(_, arrival)| arrival.elapsed() > LONGEST_HOLD) {
                        return Ok(End::GivenBack("one of them has not been written for a long time"));
                    }
                    // Once a worker with a higher priority has joined, the broker sends nothing to anyone until this
                    // one has answered for all that it has. The only sign is a silence while messages wait.
                    let has_room = (1..usize::from(PREFETCH)).contains(&in_hand.len());
                    if has_room && last_arrival.elapsed() > LONGEST_HANDOVER && self.has_backlog(channel).await? {
                        return Ok(End::GivenBack("another worker is waiting to take over"));
                    }
                }
                () = &mut stop => break,
            }
        }
        let _draining = saves.shutdown(PATIENCE);
        let left = answers.filter(|answered| ready(answered.is_err())).count().await;
        if left > 0 {
            eprintln!("{}: {left} patches are left to the next worker", self.queue);
        }
        Ok(End::Stopped)
    }

    async fn has_backlog(&self, channel: &Channel) -> Result<bool> {
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        let queue = within(10, channel.queue_declare(self.queue.as_str().into(), passive, Default::default())).await?;
        Ok(queue.message_count() > 0)
    }
}

async fn subscribe(channel: &Channel, queue: String, priority: i32) -> lapin::Result<Consumer> {
    channel.basic_qos(PREFETCH, Default::default()).await?;
    let arguments = broker::table([("x-priority", AMQPValue::LongInt(priority))]);
    channel.basic_consume(queue.into(), "".into(), Default::default(), arguments).await
}

/// Applies patches of one entity. They may release earlier arrivals, which were acknowledged when they began to wait.
/// If one of those is refused, it is published as a dead letter before these patches get their verdicts.
async fn write(store: Store, channel: Channel, patches: Vec<Patch>) -> Result<Vec<Verdict>> {
    let outcome = store.apply(patches).await?;
    for letter in &outcome.dead_letters {
        broker::publish_dead_letter(&channel, &letter.message).await?;
        eprintln!("a dead letter for {:?}: {}", letter.entity, letter.reason);
        store.forget(letter).await?;
    }
    Ok(outcome.verdicts)
}

/// Queues the patch at once, which fixes its order. The future acknowledges or rejects the message, and returns its
/// delivery tag.
fn handle(mut delivery: Delivery, saves: &Saves) -> impl Future<Output = Result<u64>> + use<> {
    let verdict = match read(&mut delivery) {
        Ok(patch) => Either::Left(saves.execute(patch)),
        Err(reason) => Either::Right(ready(Ok(Verdict::Refused(reason)))),
    };
    async move {
        let answered = match verdict.await.map_err(|error| anyhow!("{error}"))? {
            Verdict::Applied | Verdict::Early => delivery.ack(Default::default()).await,
            Verdict::Refused(reason) => {
                eprintln!("a dead letter for {:?}: {reason}", delivery.routing_key.as_str());
                delivery.reject(BasicRejectOptions { requeue: false }).await
            }
        };
        answered.context("cannot answer for a patch")?;
        Ok(delivery.delivery_tag)
    }
}

fn read(delivery: &mut Delivery) -> Result<Patch, String> {
    let patch = Patch::parse(&std::mem::take(&mut delivery.data))?;
    if patch.entity != delivery.routing_key.as_str() {
        return Err(format!("its routing key must be its entity, {:?}, or it has no place in the order", patch.entity));
    }
    match delivery.properties.headers().as_ref().and_then(|headers| headers.inner().get(AFTER)) {
        None => Ok(patch),
        Some(after) => patch.following(after.as_long_string().map_or(&[], |id| id.as_bytes())),
    }
}
