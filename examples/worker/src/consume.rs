//! Takes patches from the broker, and answers for each once it is committed.

use std::{
    pin::{Pin, pin},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use futures::{
    Stream, StreamExt,
    future::{Either, ready},
    stream::{self, FuturesUnordered},
};
use lapin::{Channel, message::Delivery, options::BasicRejectOptions, types::AMQPValue};
use seltzer::{Graph, Pipeline};

use crate::{
    broker::{self, Broker},
    patch::Patch,
    queue::{Verdict, save_queue},
    store::Store,
};

/// How many patches of one partition the broker sends ahead of the acknowledgements. This is the back pressure.
const PREFETCH: u16 = 256;
/// How long a worker that is told to stop goes on with the patches that it has.
const PATIENCE: Duration = Duration::from_secs(10);

type Saves = Pipeline<Patch, Verdict, anyhow::Error>;

/// Works until `stop` ends. It fails only if the first connection does; later ones are made again.
pub async fn consume(url: &str, store: Store, stop: impl Future<Output = ()>) -> Result<()> {
    let (graph, mut stop) = (Graph::new(), pin!(stop));
    let mut broker = tokio::select! {
        broker = Broker::connect(url) => broker?,
        () = &mut stop => return Ok(()),
    };
    loop {
        let store = store.clone();
        let saves = save_queue(&graph, move |patches| store.clone().apply(patches));
        let ended = serve(&broker.channel, &saves, stop.as_mut()).await;
        // What is left goes back to the broker with the connection, and may already be another worker's.
        let _ = saves.shutdown(Duration::ZERO).await;
        let Err(error) = ended else {
            broker.close().await;
            return Ok(());
        };
        eprintln!("lost the broker: {error:#}");
        broker = tokio::select! {
            broker = broker.reconnect(url) => broker,
            () = &mut stop => return Ok(()),
        };
    }
}

/// `Ok` after `stop` has ended, and `Err` if the channel breaks before that.
async fn serve(channel: &Channel, saves: &Saves, mut stop: Pin<&mut impl Future<Output = ()>>) -> Result<()> {
    let mut deliveries = subscribe(channel).await?;
    eprintln!("ready");
    let mut answers = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(delivery) = deliveries.next() => answers.push(handle(delivery?, saves)),
            Some(answered) = answers.next() => answered?,
            () = &mut stop => break,
        }
    }
    let _draining = saves.shutdown(PATIENCE);
    let left = answers.filter(|answered| ready(answered.is_err())).count().await;
    eprintln!("stopped, with {left} patches in hand left to the next worker");
    Ok(())
}

/// Every worker subscribes to every partition, and the broker serves the one with the highest priority. Random
/// priorities thus spread the partitions over whichever workers there are.
async fn subscribe(channel: &Channel) -> Result<impl Stream<Item = Result<Delivery>> + use<>> {
    channel.basic_qos(PREFETCH, Default::default()).await?;
    let mut partitions = Vec::new();
    for queue in broker::partitions() {
        let priority = broker::table([("x-priority", AMQPValue::LongInt(fastrand::i32(0..)))]);
        let consumer = channel.basic_consume(queue.as_str().into(), "".into(), Default::default(), priority).await?;
        let end = stream::iter([Err(anyhow!("the subscription to {queue} has ended"))]);
        partitions.push(consumer.map(|delivery| Ok(delivery?)).chain(end));
    }
    Ok(stream::select_all(partitions))
}

/// Queues the patch at once, which fixes its order. The future tells the broker its verdict.
fn handle(mut delivery: Delivery, saves: &Saves) -> impl Future<Output = Result<()>> + use<> {
    let verdict = match read(&mut delivery) {
        Ok(patch) => Either::Left(saves.execute(patch)),
        Err(reason) => Either::Right(ready(Ok(Verdict::Refused(reason)))),
    };
    async move {
        match verdict.await.map_err(|error| anyhow!("{error}"))? {
            Verdict::Applied => delivery.ack(Default::default()).await,
            Verdict::Refused(reason) => {
                eprintln!("a dead letter for {:?}: {reason}", delivery.routing_key.as_str());
                delivery.reject(BasicRejectOptions { requeue: false }).await
            }
        }
        .map(drop)
        .context("cannot answer for a patch")
    }
}

fn read(delivery: &mut Delivery) -> Result<Patch, String> {
    let patch = Patch::parse(&std::mem::take(&mut delivery.data))?;
    if patch.entity != delivery.routing_key.as_str() {
        return Err(format!("its routing key must be its entity, {:?}, or it has no place in the order", patch.entity));
    }
    Ok(patch)
}
