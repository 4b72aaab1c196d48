//! The exchanges and the queues, which do the partitioning, the choosing of a worker and the redelivery.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lapin::{
    BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, ExchangeKind, PublisherConfirm,
    options::{BasicPublishOptions, ExchangeDeclareOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use tokio::time::{sleep, timeout};

/// Patches are published here, with their entity as the routing key.
pub const EXCHANGE: &str = "patches.v2";
/// The exchange of version 1. It gives each entity the same partition as [`EXCHANGE`], until a queue is deleted.
pub const FIRST_EXCHANGE: &str = "patches";
/// The header that holds the id of the patch which must be handled before this one.
pub const AFTER: &str = "after";
/// The queue for messages that can never be applied.
pub const DEAD_LETTERS: &str = "patches.dead";
/// How many patches of one partition the broker sends ahead of the acknowledgements. This is the back pressure.
///
/// Every consumer must use the same number. The broker puts returned messages behind those that were returned before,
/// so a consumer that took only some of those, and returned them, would change their order.
pub const PREFETCH: u16 = 256;
/// Changing this number moves entities between queues. That keeps their order only if all the queues are empty.
const PARTITIONS: usize = 8;
const PERSISTENT: u8 = 2;

/// The names of the queues that the exchange spreads the entities over.
pub fn partitions() -> impl Iterator<Item = String> {
    (0..PARTITIONS).map(|number| format!("patches.{number}"))
}

/// A connection to the broker.
pub struct Broker {
    connection: Connection,
    /// Its one channel, on which the broker confirms what is published.
    pub channel: Channel,
}

impl Broker {
    /// Connects, and declares the exchanges and queues that are missing.
    pub async fn connect(url: &str) -> Result<Self> {
        let broker = Self::connect_without_declaring(url).await?;
        within(60, declare(&broker.channel)).await.context("cannot set up the broker")?;
        Ok(broker)
    }

    /// Connects to a broker that has just been set up.
    pub async fn connect_without_declaring(url: &str) -> Result<Self> {
        let connect = async {
            let connection = Connection::connect(url, ConnectionProperties::default()).await?;
            let channel = connection.create_channel().await?;
            channel.confirm_select(Default::default()).await?;
            Ok(Self { connection, channel })
        };
        within(60, connect).await.context("cannot connect to the broker")
    }

    /// Tries to [`connect`](Self::connect) about once a second, until it succeeds.
    pub async fn reconnect(url: &str) -> Self {
        loop {
            sleep(Duration::from_millis(fastrand::u64(500..1500))).await;
            match Self::connect(url).await {
                Ok(broker) => return broker,
                Err(error) => eprintln!("{error:#}"),
            }
        }
    }

    /// Closes the connection, which returns the unacknowledged messages to their queue. If the request is lost, the
    /// broker does the same when the heartbeat stops.
    pub async fn close(&self) {
        let _ = within(5, self.connection.close(200, "done".into())).await;
    }
}

/// Waits at most that many seconds for the broker's reply.
pub(crate) async fn within<T>(seconds: u64, reply: impl Future<Output = lapin::Result<T>>) -> Result<T> {
    Ok(timeout(Duration::from_secs(seconds), reply).await.context("the broker does not reply")??)
}

/// Publishes a message that the broker must store on disk, and must return if no queue takes it.
pub(crate) async fn publish(
    channel: &Channel,
    exchange: &str,
    routing_key: &str,
    headers: FieldTable,
    body: &[u8],
) -> lapin::Result<PublisherConfirm> {
    let options = BasicPublishOptions { mandatory: true, ..Default::default() };
    let properties = BasicProperties::default().with_delivery_mode(PERSISTENT).with_headers(headers);
    channel.basic_publish(exchange.into(), routing_key.into(), options, body, properties).await
}

/// Adds a message to the dead letters, and returns once it is on disk.
pub(crate) async fn publish_dead_letter(channel: &Channel, body: &[u8]) -> Result<()> {
    let confirmation = publish(channel, "", DEAD_LETTERS, FieldTable::default(), body).await?.await?;
    ensure!(matches!(confirmation, Confirmation::Ack(None)), "{DEAD_LETTERS} did not take a message");
    Ok(())
}

async fn declare(channel: &Channel) -> lapin::Result<()> {
    let text = |text: &str| AMQPValue::LongString(text.into());
    // By default a message is given up after 20 deliveries, and later patches would overtake it.
    let lasting = table([("x-queue-type", text("quorum")), ("x-delivery-limit", AMQPValue::LongInt(-1))]);
    channel.queue_declare(DEAD_LETTERS.into(), QueueDeclareOptions::durable(), lasting.clone()).await?;

    let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
    for exchange in [EXCHANGE, FIRST_EXCHANGE] {
        let kind = ExchangeKind::Custom("x-consistent-hash".into());
        channel.exchange_declare(exchange.into(), kind, durable, FieldTable::default()).await?;
    }

    let mut partition = lasting;
    for (name, value) in [
        ("x-single-active-consumer", AMQPValue::Boolean(true)),
        ("x-dead-letter-exchange", text("")),
        ("x-dead-letter-routing-key", text(DEAD_LETTERS)),
        // With these two, a dead letter leaves its partition only once the other queue has it.
        ("x-dead-letter-strategy", text("at-least-once")),
        ("x-overflow", text("reject-publish")),
    ] {
        partition.insert(name.into(), value);
    }
    for queue in partitions() {
        let (name, none) = (queue.as_str(), FieldTable::default);
        channel.queue_declare(name.into(), QueueDeclareOptions::durable(), partition.clone()).await?;
        // A queue's bindings are deleted with it, and the hash ring then moves entities between the other queues too.
        // So the ring is made of exchanges, one in front of each queue and with its name, which stay.
        let internal = ExchangeDeclareOptions { internal: true, ..durable };
        channel.exchange_declare(name.into(), ExchangeKind::Fanout, internal, none()).await?;
        channel.queue_bind(name.into(), name.into(), "".into(), Default::default(), none()).await?;
        // For a consistent-hash exchange, a binding's key is its weight.
        channel.exchange_bind(name.into(), EXCHANGE.into(), "1".into(), Default::default(), none()).await?;
        channel.queue_bind(name.into(), FIRST_EXCHANGE.into(), "1".into(), Default::default(), none()).await?;
    }
    Ok(())
}

pub(crate) fn table<const N: usize>(entries: [(&str, AMQPValue); N]) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in entries {
        table.insert(name.into(), value);
    }
    table
}
