//! The exchange and the queues, which do the partitioning, the choosing of a worker and the redelivery.

use std::time::Duration;

use anyhow::{Context, Result};
use lapin::{
    Channel, Connection, ConnectionProperties, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use tokio::time::{sleep, timeout};

/// Patches are published here, with their entity as the routing key.
pub const EXCHANGE: &str = "patches";
/// The queue for messages that can never be applied.
pub const DEAD_LETTERS: &str = "patches.dead";
/// To change this moves entities between queues, which keeps their order only if all the queues are empty.
const PARTITIONS: usize = 8;

/// The names of the queues that the exchange spreads the entities over.
pub fn partitions() -> impl Iterator<Item = String> {
    (0..PARTITIONS).map(|number| format!("{EXCHANGE}.{number}"))
}

/// A connection to a broker that has the exchange and the queues.
pub struct Broker {
    connection: Connection,
    /// Its one channel.
    pub channel: Channel,
}

impl Broker {
    /// Connects, and declares what is missing.
    pub async fn connect(url: &str) -> Result<Self> {
        let connect = async {
            let connection = Connection::connect(url, ConnectionProperties::default()).await?;
            let channel = connection.create_channel().await?;
            declare(&channel).await?;
            anyhow::Ok(Self { connection, channel })
        };
        let connected = timeout(Duration::from_secs(60), connect).await;
        connected.unwrap_or_else(|late| Err(late.into())).context("cannot set up the broker")
    }

    /// Closes this connection, and tries for a new one until it has it.
    pub async fn reconnect(self, url: &str) -> Self {
        self.close().await;
        loop {
            sleep(Duration::from_millis(fastrand::u64(500..1500))).await;
            match Self::connect(url).await {
                Ok(broker) => return broker,
                Err(error) => eprintln!("{error:#}"),
            }
        }
    }

    /// Gives back whatever is not acknowledged. If the broker does not hear this, its heartbeat does the same.
    pub async fn close(self) {
        let _ = timeout(Duration::from_secs(5), self.connection.close(200, "done".into())).await;
    }
}

async fn declare(channel: &Channel) -> lapin::Result<()> {
    let text = |text: &str| AMQPValue::LongString(text.into());
    // By default a message is given up after 20 deliveries, and later patches would overtake it.
    let lasting = table([("x-queue-type", text("quorum")), ("x-delivery-limit", AMQPValue::LongInt(-1))]);
    channel.queue_declare(DEAD_LETTERS.into(), QueueDeclareOptions::durable(), lasting.clone()).await?;

    let kind = ExchangeKind::Custom("x-consistent-hash".into());
    let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
    channel.exchange_declare(EXCHANGE.into(), kind, durable, FieldTable::default()).await?;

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
        channel.queue_declare(queue.as_str().into(), QueueDeclareOptions::durable(), partition.clone()).await?;
        // For this kind of exchange, a binding's key is the queue's weight.
        channel
            .queue_bind(queue.into(), EXCHANGE.into(), "1".into(), Default::default(), FieldTable::default())
            .await?;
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
