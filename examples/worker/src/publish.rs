//! Sends patches to the broker, in order, until it has confirmed each.

use std::pin::pin;

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, stream};
use lapin::{BasicProperties, Channel, Confirmation, options::BasicPublishOptions};
use tokio::io::{AsyncBufRead, AsyncBufReadExt};

use crate::{
    broker::{Broker, EXCHANGE},
    patch::Patch,
};

/// How many patches are sent before the confirmations are waited for.
const WINDOW: usize = 256;
const PERSISTENT: u8 = 2;

/// A message for the exchange.
pub struct Message {
    /// Its routing key.
    pub entity: String,
    /// A patch, as JSON.
    pub body: String,
}

/// Publishes each line, and says how many there were. It stops at one that is no patch, with those before it published.
pub async fn publish(url: &str, input: impl AsyncBufRead + Unpin) -> Result<usize> {
    let lines = stream::unfold(input.lines(), async |mut lines| Some((lines.next_line().await.transpose()?, lines)));
    let mut windows = pin!(lines.enumerate().ready_chunks(WINDOW));
    let (mut broker, mut count) = (Broker::connect(url).await?, 0);
    while let Some(lines) = windows.next().await {
        let mut window = Vec::new();
        let all_read = lines.into_iter().try_for_each(|(index, line)| {
            window.extend(read(line).with_context(|| format!("stopped at line {}", index + 1))?);
            anyhow::Ok(())
        });
        // The broker may have some of them already. Their ids make the second copies harmless.
        while let Err(error) = send(&broker.channel, &window).await {
            eprintln!("lost the broker: {error:#}");
            broker = broker.reconnect(url).await;
        }
        count += window.len();
        all_read?;
    }
    broker.close().await;
    Ok(count)
}

/// `None` for a blank line.
fn read(line: std::io::Result<String>) -> Result<Option<Message>> {
    let body = line?.trim_start_matches('\u{feff}').trim().to_owned();
    if body.is_empty() {
        return Ok(None);
    }
    let patch = Patch::parse(body.as_bytes()).map_err(|reason| anyhow!(reason))?;
    Ok(Some(Message { entity: patch.entity, body }))
}

/// Returns once the broker has all of them on disk.
pub async fn send(channel: &Channel, messages: &[Message]) -> Result<()> {
    if !channel.status().confirm() {
        channel.confirm_select(Default::default()).await?;
    }
    let options = BasicPublishOptions { mandatory: true, ..Default::default() };
    let properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
    let mut confirmations = Vec::new();
    for Message { entity, body } in messages {
        let (exchange, key) = (EXCHANGE.into(), entity.as_str().into());
        confirmations.push(channel.basic_publish(exchange, key, options, body.as_bytes(), properties.clone()).await?);
    }
    for confirmation in confirmations {
        ensure!(matches!(confirmation.await?, Confirmation::Ack(None)), "it did not take a patch");
    }
    Ok(())
}
