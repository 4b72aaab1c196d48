//! One run of the client's program, from its start to its crash, and the disk that outlives it.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::channel::oneshot;
use seltzer::{
    CellSink, EventLoop, Graph, Listener,
    executor::BoxFuture,
    outbox::{Failure, Outbox, Replica, Storage},
};

use super::server::{Event, Op, Row, news};
use crate::{
    outbox::fixture::Batch,
    support::{Checked, Log, with},
};

/// What differs between programs, besides their steps.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub at_once: usize,
    pub debounce: Duration,
    pub stores_rows: bool,
    /// Without versions the answers have no rows, and the screen can be wrong until the next news.
    pub has_versions: bool,
}

#[derive(Clone, Default)]
pub struct Disk(Arc<Mutex<DiskState>>);

#[derive(Default)]
struct DiskState {
    values: BTreeMap<String, Vec<u8>>,
    write: Option<(Batch, oneshot::Sender<io::Result<()>>)>,
}

impl Disk {
    pub fn is_writing(&self) -> bool {
        self.0.lock().unwrap().write.is_some()
    }

    /// Ends the write that is under way, if there is one. It can land and still report an error.
    pub fn end_write(&self, lands: bool, reports_success: bool) {
        let mut disk = self.0.lock().unwrap();
        let Some((batch, done)) = disk.write.take() else { return };
        for (name, value) in batch.into_iter().filter(|_| lands) {
            match value {
                Some(value) => disk.values.insert(name, value),
                None => disk.values.remove(&name),
            };
        }
        _ = done.send(if reports_success { Ok(()) } else { Err(io::Error::other("the disk is full")) });
    }

    /// The stored record of the change with this idempotency key.
    pub fn sealed(&self, idempotency_key: &str) -> Option<serde_json::Value> {
        let disk = self.0.lock().unwrap();
        let record = disk.values.values().find(|value| str::from_utf8(value).unwrap().contains(idempotency_key))?;
        Some(serde_json::from_slice(record).unwrap())
    }

    pub fn has_changes(&self) -> bool {
        self.0.lock().unwrap().values.keys().any(|name| name.starts_with("change/"))
    }
}

impl Storage for Disk {
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>> {
        // Backwards, since no order is promised.
        Ok(self.0.lock().unwrap().values.clone().into_iter().rev().collect())
    }

    fn write(&mut self, batch: Batch) -> BoxFuture<'static, io::Result<()>> {
        let (done, is_done) = oneshot::channel();
        let earlier = self.0.lock().unwrap().write.replace((batch, done));
        assert!(earlier.is_none(), "two writes at a time");
        Box::pin(async { is_done.await.unwrap() })
    }
}

pub struct Attempt {
    pub op: Op,
    pub idempotency_key: String,
    pub reply: oneshot::Sender<Result<Vec<Event>, Failure>>,
}

/// What the user could see after one transaction.
pub struct Frame {
    pub rows: BTreeMap<u8, Row>,
    pub confirmed: Vec<u8>,
    pub pending: Vec<Op>,
}

/// Its fields are dropped in order, with no more turns of the loop, which is the crash.
pub struct Client {
    _listeners: [Listener; 2],
    pub outbox: Outbox<Op>,
    pub replica: Replica<u8, Row>,
    pub pause: CellSink<bool>,
    pub attempts: Log<Attempt>,
    pub frames: Log<Frame>,
    pub panics: Log<String>,
    pub main: EventLoop,
    pub graph: Checked,
}

impl Client {
    pub fn start(disk: &Disk, options: Options) -> Self {
        let (main, attempts, frames, panics) = (EventLoop::with_virtual_time(), Log::new(), Log::new(), Log::new());
        let graph = Graph::builder()
            .executor(main.executor())
            .clock(main.clock())
            .on_panic(with!(panics => move |panic| panics.push(panic.to_string())))
            .on_unhandled(|_| ())
            .build();
        let (pause, paused) = graph.cell_sink(false);
        let builder = graph.outbox(disk.clone()).unwrap();
        let mut builder = builder.at_once(options.at_once).debounce(options.debounce).paused(&paused);
        let mut replica = builder.replica(Op::edit);
        if options.has_versions {
            replica = replica.answered(|_, events| news(events));
        }
        let replica = if options.stores_rows { replica.stored("rows") } else { replica }.build();
        let outbox = builder.run(with!(attempts => move |op, delivery| {
            let (reply, replied) = oneshot::channel();
            attempts.push(Attempt { op, idempotency_key: delivery.idempotency_key().to_owned(), reply });
            async { replied.await? }
        }));

        let (rows, confirmed, pending) = (replica.rows(), replica.confirmed(), outbox.pending());
        let draw = with!(frames => move || frames.push(Frame {
            rows: rows.sample().into_iter().collect(),
            confirmed: confirmed.with(|rows| rows.iter().map(|(key, _)| *key).collect()),
            pending: pending.with(|rows| rows.iter().map(|(_, row)| row.change().clone()).collect()),
        }));
        draw();
        let listeners =
            [replica.rows(), replica.confirmed()].map(|table| table.changes().listen(with!(draw => move |_| draw())));
        Self { _listeners: listeners, outbox, replica, pause, attempts, frames, panics, main, graph: Checked(graph) }
    }
}
