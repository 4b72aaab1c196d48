//! Sends patches to the broker, in order, until it has confirmed each.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    mem,
    pin::pin,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use futures::{StreamExt, stream};
use lapin::{
    Channel, Confirmation,
    types::{AMQPValue, FieldTable},
};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt},
    time::sleep,
};

use crate::{
    broker::{self, AFTER, Broker, EXCHANGE},
    patch::Patch,
};

/// How many lines are read before all their confirmations are waited for.
const WINDOW: usize = 4096;
/// The last patch of an entity is remembered until at least this many other entities have had one.
const REMEMBERED_ENTITIES: usize = 100_000;

/// Publishes each line, and says how many there were. It stops at one that is no patch, with those before it published.
pub async fn publish(url: &str, input: impl AsyncBufRead + Unpin) -> Result<usize> {
    let lines = stream::unfold(input.lines(), async |mut lines| Some((lines.next_line().await.transpose()?, lines)));
    let mut windows = pin!(lines.enumerate().ready_chunks(WINDOW));
    let (mut broker, mut last_patches, mut count) = (Broker::connect(url).await?, LastPatches::default(), 0);
    while let Some(lines) = windows.next().await {
        let mut unconfirmed = Unconfirmed::default();
        let all_read = lines.into_iter().try_for_each(|(index, line)| {
            if let Some(mut patch) = read(line).with_context(|| format!("stopped at line {}", index + 1))? {
                patch.after = last_patches.replace(&patch).filter(|before| *before != patch.id);
                unconfirmed.0.entry(patch.entity.clone()).or_default().push_back(patch);
                count += 1;
            }
            anyhow::Ok(())
        });
        while !unconfirmed.0.is_empty() {
            // After an error the broker may have some of them already. Their ids make the second copies harmless.
            if let Err(error) = unconfirmed.send_first_of_each_entity(&broker.channel).await {
                eprintln!("lost the broker: {error:#}");
                broker.close().await;
                broker = Broker::reconnect(url).await;
            }
        }
        all_read?;
    }
    broker.close().await;
    Ok(count)
}

/// `None` for a blank line.
fn read(line: std::io::Result<String>) -> Result<Option<Patch>> {
    match line?.trim_start_matches('\u{feff}').trim() {
        "" => Ok(None),
        body => Patch::parse(body.as_bytes()).map(Some).map_err(|reason| anyhow!(reason)),
    }
}

/// The patches that the broker does not have yet, by entity. No list is empty.
#[derive(Default)]
struct Unconfirmed(BTreeMap<String, VecDeque<Patch>>);

impl Unconfirmed {
    /// The broker may refuse any message and take the next. So a patch is sent only when the one before it in its
    /// entity is confirmed, and whenever this program ends, the broker has each entity's patches without a gap.
    async fn send_first_of_each_entity(&mut self, channel: &Channel) -> Result<()> {
        let mut confirmations = Vec::new();
        for patch in self.0.values().map(|patches| &patches[0]) {
            let headers = match &patch.after {
                Some(id) => broker::table([(AFTER, AMQPValue::LongString(id.as_str().into()))]),
                None => FieldTable::default(),
            };
            confirmations.push(broker::publish(channel, EXCHANGE, &patch.entity, headers, &patch.message).await?);
        }
        let mut taken = Vec::new();
        for confirmation in confirmations {
            taken.push(match confirmation.await? {
                Confirmation::Ack(None) => true,
                Confirmation::Nack(None) => false,
                // A returned message carries no number, so it may be any of these.
                _ => bail!("a partition's queue is missing"),
            });
        }
        for (patches, _) in self.0.values_mut().zip(&taken).filter(|(_, taken)| **taken) {
            patches.pop_front();
        }
        self.0.retain(|_, patches| !patches.is_empty());
        if !taken.contains(&true) {
            eprintln!("the broker has refused {} patches, which will be sent again", taken.len());
            sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }
}

/// The id of each recent entity's last patch. There are two generations, so that endless input takes bounded memory.
#[derive(Default)]
struct LastPatches {
    newer: HashMap<String, String>,
    older: HashMap<String, String>,
}

impl LastPatches {
    /// Makes this patch the last of its entity, and gives the id of the one that was.
    fn replace(&mut self, patch: &Patch) -> Option<String> {
        let before = self.newer.insert(patch.entity.clone(), patch.id.clone());
        let before = before.or_else(|| self.older.remove(&patch.entity));
        if self.newer.len() == REMEMBERED_ENTITIES {
            self.older = mem::take(&mut self.newer);
        }
        before
    }
}
