//! A program with an outbox, whose server and disk the test works by hand.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{FutureExt, channel::oneshot};
use seltzer::{
    Deferred, Error, EventLoop, Graph, Table,
    executor::BoxFuture,
    outbox::{Change, ChangeId, Failure, Memory, News, Outbox, OutboxBuilder, Replica, State, Storage},
    table::Edit,
};
use serde::{Deserialize, Serialize};

use crate::support::{Checked, Log};

pub use Op::*;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);

/// Each row is a number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    /// These merge.
    Set(u8, i32),
    Add(u8, i32),
    Delete(u8),
    /// Writes the first key, and needs the second.
    Child(u8, u8),
    /// Writes both keys.
    Swap(u8, u8),
    /// Writes the first key, but adds one to the row of the second.
    Vote(u8, u8),
    /// It is rebased to the version of the answer.
    Based(u8, u64),
    /// Its `merge` and `rebase` go wrong in this way.
    Faulty(u8, Fault),
    Float(f64),
    Nested(Option<Option<u8>>),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    OtherKeys,
    Unstorable,
    Panics,
}

impl Op {
    pub fn edit(&self) -> Edit<u8, i32> {
        match *self {
            Set(key, value) => Edit::new().insert(key, value),
            Add(key, amount) => Edit::new().update(key, move |value| *value += amount),
            Vote(_, key) => Edit::new().update(key, |value| *value += 1),
            Delete(key) => Edit::new().remove(key),
            _ => Edit::new(),
        }
    }

    fn goes_wrong(&self) -> Option<Op> {
        match *self {
            Faulty(key, Fault::OtherKeys) => Some(Add(key + 1, 0)),
            Faulty(_, Fault::Unstorable) => Some(Nested(Some(None))),
            Faulty(_, Fault::Panics) => panic!("faulty"),
            _ => None,
        }
    }
}

/// Rows of the server: each a key, a version and perhaps a value.
pub type Answer = Vec<(u8, u64, Option<i32>)>;

impl Change for Op {
    type Key = u8;
    type Answer = Answer;

    fn keys(&self) -> Vec<u8> {
        match *self {
            Set(key, _) | Add(key, _) | Delete(key) | Child(key, _) | Vote(key, _) | Based(key, _) | Faulty(key, _) => {
                vec![key]
            }
            Swap(a, b) => vec![a, b],
            Float(_) | Nested(_) | Text(_) => vec![0],
        }
    }

    fn needs(&self) -> Vec<u8> {
        if let Child(_, parent) = *self { vec![parent] } else { Vec::new() }
    }

    fn merge(&self, later: &Op) -> Option<Op> {
        match (self, later) {
            (Set(..), Set(..)) | (Swap(..), Swap(..)) | (Child(..), Child(..)) => Some(later.clone()),
            _ => self.goes_wrong(),
        }
    }

    fn rebase(&self, _: &Op, answer: &Answer) -> Option<Op> {
        match *self {
            Based(key, _) => Some(Based(key, answer[0].1)),
            _ => self.goes_wrong(),
        }
    }
}

pub fn news(rows: &[(u8, u64, Option<i32>)]) -> News<u8, i32> {
    rows.iter().fold(News::new(), |news, &(key, version, value)| match value {
        Some(value) => news.row(key, version, value),
        None => news.gone(key, version),
    })
}

pub type Batch = Vec<(String, Option<Vec<u8>>)>;

/// A storage whose writes can be held up or made to fail.
#[derive(Clone, Default)]
pub struct Disk(Arc<Mutex<DiskState>>);

#[derive(Default)]
struct DiskState {
    values: Memory,
    is_slow: bool,
    is_full: bool,
    held: Option<(Batch, oneshot::Sender<io::Result<()>>)>,
    /// The names in each write that has begun.
    writes: Vec<Vec<String>>,
}

impl Disk {
    /// From now on, a write waits for `finish_write`.
    pub fn set_slow(&self, is_slow: bool) {
        self.0.lock().unwrap().is_slow = is_slow;
    }

    pub fn set_full(&self, is_full: bool) {
        self.0.lock().unwrap().is_full = is_full;
    }

    pub fn finish_write(&self) {
        let (batch, done) = self.0.lock().unwrap().held.take().expect("a write is under way");
        self.put(batch);
        _ = done.send(Ok(()));
    }

    pub fn put(&self, batch: Batch) {
        self.0.lock().unwrap().values.write(batch).now_or_never().unwrap().unwrap();
    }

    pub fn take_writes(&self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.0.lock().unwrap().writes)
    }

    pub fn values(&self) -> Vec<(String, String)> {
        let values = self.clone().load().unwrap();
        values.into_iter().map(|(name, value)| (name, String::from_utf8(value).unwrap())).collect()
    }

    pub fn with_values<'a>(values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let disk = Self::default();
        disk.put(values.into_iter().map(|(name, value)| (name.into(), Some(value.into()))).collect());
        disk
    }

    /// What a power cut would leave.
    pub fn snapshot(&self) -> Self {
        Self::with_values(self.values().iter().map(|(name, value)| (&**name, &**value)))
    }

    /// Whether anything but this handle has it open.
    pub fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl Storage for Disk {
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>> {
        self.0.lock().unwrap().values.load()
    }

    fn write(&mut self, batch: Batch) -> BoxFuture<'static, io::Result<()>> {
        let mut disk = self.0.lock().unwrap();
        assert!(disk.held.is_none(), "two writes at a time");
        disk.writes.push(batch.iter().map(|(name, _)| name.clone()).collect());
        if disk.is_full {
            return Box::pin(async { Err(io::Error::other("the disk is full")) });
        }
        if !disk.is_slow {
            return disk.values.write(batch);
        }
        let (done, is_done) = oneshot::channel();
        disk.held = Some((batch, done));
        Box::pin(async { is_done.await.unwrap() })
    }
}

/// An attempt that has reached the server.
pub struct Call {
    pub op: Op,
    pub key: String,
    pub number: u32,
    reply: oneshot::Sender<Result<Answer, Failure>>,
}

impl Call {
    pub fn is_canceled(&self) -> bool {
        self.reply.is_canceled()
    }
}

/// A graph in virtual time, and all that its outboxes send and report.
pub struct World {
    pub main: EventLoop,
    pub graph: Checked,
    pub disk: Disk,
    pub panics: Log<String>,
    pub unhandled: Log<String>,
    calls: Log<Call>,
}

impl World {
    pub fn new() -> Self {
        Self::on(Disk::default())
    }

    pub fn on(disk: Disk) -> Self {
        let (main, panics, unhandled) = (EventLoop::with_virtual_time(), Log::new(), Log::new());
        let (log_panic, log_unhandled) = (panics.clone(), unhandled.clone());
        let graph = Graph::builder()
            .executor(main.executor())
            .clock(main.clock())
            .on_panic(move |panic| log_panic.push(panic.to_string()))
            .on_unhandled(move |failure| log_unhandled.push(failure.location().file().to_owned()));
        Self { main, graph: Checked(graph.build()), disk, panics, unhandled, calls: Log::new() }
    }

    /// The program that would start if the power went now.
    pub fn after_power_cut(&self) -> Self {
        self.main.run_until_stalled();
        Self::on(self.disk.snapshot())
    }

    pub fn builder(&self) -> OutboxBuilder<Op> {
        self.graph.outbox(self.disk.clone()).unwrap()
    }

    pub fn run(&self, builder: OutboxBuilder<Op>) -> Outbox<Op> {
        let calls = self.calls.clone();
        builder.run(move |op, delivery| {
            let (reply, replied) = oneshot::channel();
            calls.push(Call { op, key: delivery.idempotency_key().to_owned(), number: delivery.number(), reply });
            async { replied.await? }
        })
    }

    pub fn outbox(&self) -> Outbox<Op> {
        self.run(self.builder())
    }

    /// With a stored replica that takes the answers.
    pub fn outbox_and_replica(&self) -> (Outbox<Op>, Replica<u8, i32>) {
        let mut builder = self.builder();
        let replica = builder.replica(Op::edit).stored("rows").answered(|_, answer| news(answer)).build();
        (self.run(builder), replica)
    }

    pub fn settle(&self) {
        self.main.run_until_stalled();
    }

    /// The attempts that have begun since the last call.
    pub fn calls(&self) -> Vec<Call> {
        self.settle();
        self.calls.take()
    }

    /// Asserts that exactly these attempts have begun since the last call.
    #[track_caller]
    pub fn expect<const N: usize>(&self, ops: [Op; N]) -> [Call; N] {
        let calls = self.calls();
        assert_eq!(calls.iter().map(|call| call.op.clone()).collect::<Vec<_>>(), ops);
        calls.try_into().ok().unwrap()
    }

    pub fn reply(&self, call: Call, reply: Result<Answer, Failure>) {
        assert!(call.reply.send(reply).is_ok(), "the attempt has been canceled");
        self.settle();
    }

    pub fn succeed(&self, call: Call) {
        self.reply(call, Ok(Vec::new()));
    }

    pub fn fail(&self, call: Call) {
        self.reply(call, Err(Failure::retry("offline")));
    }

    pub fn refuse(&self, call: Call) {
        self.reply(call, Err(Failure::refused("no")));
    }

    /// Lets time pass, in steps of 10 ms, until an attempt begins. Returns how long that took, and all that began then.
    pub fn next_calls(&self) -> (Duration, Vec<Call>) {
        for waited in (0..20_000).map(|steps| steps * SECOND / 100) {
            let calls = self.calls();
            if !calls.is_empty() {
                return (waited, calls);
            }
            self.main.advance(SECOND / 100);
        }
        panic!("no attempt begins")
    }

    /// How a deferred has ended by now, if it has.
    pub fn end_of<T: Send + 'static>(&self, deferred: &mut Deferred<T>) -> Option<Result<T, Error>> {
        self.settle();
        deferred.now_or_never()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // An outbox that has been dropped waits this long for the attempts that the test has not answered.
            self.main.advance(MINUTE);
            assert_eq!(self.panics.take(), [""; 0], "the test did not expect these panics");
        }
    }
}

pub fn pending(outbox: &Outbox<Op>) -> Vec<(Op, State)> {
    outbox.pending().sample().into_iter().map(|(_, row)| (row.change().clone(), row.state())).collect()
}

pub fn first_id(outbox: &Outbox<Op>) -> ChangeId {
    outbox.pending().sample()[0].0
}

pub fn sorted<V: seltzer::Value>(table: &Table<u8, V>) -> Vec<(u8, V)> {
    let mut rows = table.sample();
    rows.sort_by_key(|(key, _)| *key);
    rows
}

pub fn push_all<const N: usize>(outbox: &Outbox<Op>, ops: [Op; N]) {
    for op in ops {
        outbox.push(op).unwrap();
    }
}
