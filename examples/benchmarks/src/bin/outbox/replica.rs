//! One edit through a stored replica with many changes pending, against the same edit of a plain table.
//!
//! The main figure is the time of the call, `push` or `receive`, until the tables and their listener are up to date. For
//! a push that includes encoding the change as JSON and decoding it again as a check. It leaves out only the outbox's
//! task, which later builds the records, writes them and marks the changes as stored. A second figure adds that task,
//! with a storage that throws the records away.

use std::{
    future::ready,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use seltzer::{
    EventLoop, Graph, Listener, Table, TableSink,
    executor::BoxFuture,
    outbox::{Change, News, Outbox, Replica, Storage},
    table::Edit,
};
use serde::{Deserialize, Serialize};

const ROWS: u64 = 1_000_000;
const PENDING: usize = 10_000;
/// The plain table and the replica take turns, and each makes this many edits in a turn.
const EDITS_PER_TURN: usize = 200;
const TURNS: usize = 101;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Card {
    title: String,
    is_open: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Rename {
    card: u64,
    title: String,
}

impl Change for Rename {
    type Key = u64;
    type Answer = ();

    fn keys(&self) -> Vec<u64> {
        vec![self.card]
    }
}

impl Rename {
    /// The card and the title look random, and depend only on `number`.
    fn numbered(number: u64) -> Self {
        let hash = (number + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hash = (hash ^ hash >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        Rename { card: (hash >> 20) % ROWS, title: format!("{hash:016x} needs a look") }
    }

    fn edit(&self) -> Edit<u64, Card> {
        let title = self.title.clone();
        Edit::new().update(self.card, move |card: &mut Card| card.title.clone_from(&title))
    }

    /// The whole row after this change, as a server would send it.
    fn into_row(self) -> (u64, Card) {
        (self.card, Card { title: self.title, is_open: self.card.is_multiple_of(2) })
    }
}

fn first_rows() -> impl Iterator<Item = (u64, Card)> {
    (0..ROWS).map(|card| Rename { card, ..Rename::numbered(card) }.into_row())
}

struct NoStorage;

impl Storage for NoStorage {
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>> {
        Ok(Vec::new())
    }

    fn write(&mut self, _: Vec<(String, Option<Vec<u8>>)>) -> BoxFuture<'static, io::Result<()>> {
        Box::pin(ready(Ok(())))
    }
}

/// The first 50 open cards by title, with a listener that counts the changes that it receives.
struct View {
    window: Table<u64, Card>,
    diffs: Arc<AtomicUsize>,
    _listener: Listener,
}

impl View {
    fn of(cards: &Table<u64, Card>) -> Self {
        let sorted = cards.filter(|_, card| card.is_open).sort_by_key(|_, card| card.title.clone());
        let (window, diffs) = (sorted.window(&cards.graph().constant(0..50)), Arc::new(AtomicUsize::new(0)));
        let count = diffs.clone();
        Self { _listener: window.listen(move |diffs| _ = count.fetch_add(diffs.len(), Relaxed)), window, diffs }
    }
}

/// A plain table and a replica that always have the same rows after a turn.
struct Pair {
    main: EventLoop,
    plain: TableSink<u64, Card>,
    outbox: Outbox<Rename>,
    replica: Replica<u64, Card>,
    /// The number of the next rename, which is also its version.
    next: u64,
}

/// Nanoseconds for one edit: of the plain table, through the replica, and of the outbox's task afterwards.
type Times = [f64; 3];

impl Pair {
    fn new() -> Self {
        let main = EventLoop::new();
        let graph = Graph::on(&main);
        let mut builder = graph.outbox(NoStorage).unwrap().paused(&graph.constant(true));
        let replica = builder.replica(Rename::edit).stored("cards").build();
        let outbox = builder.run(|_, _| async { Ok(()) });
        replica.receive(first_rows().map(|(key, card)| (key, 0, card)).collect());
        let (plain, _) = Graph::on(&main).table_sink(first_rows());
        let mut pair = Self { main, plain, outbox, replica, next: ROWS };
        for rename in pair.renames(PENDING) {
            pair.plain.send(rename.edit());
            pair.outbox.push(rename).unwrap();
        }
        pair.main.run_until_stalled();
        pair
    }

    fn renames(&mut self, count: usize) -> Vec<Rename> {
        self.next += count as u64;
        (self.next - count as u64..self.next).map(Rename::numbered).collect()
    }

    fn push(&mut self) -> Times {
        let renames = self.renames(EDITS_PER_TURN);
        let times = [
            time(renames.clone(), |Rename { card, title }| self.plain.update(card, move |card| card.title = title)),
            time(renames.clone(), |rename| drop(self.outbox.push(rename).unwrap())),
            time(vec![()], |()| self.main.run_until_stalled()) / EDITS_PER_TURN as f64,
        ];
        self.check(renames.iter().map(|rename| rename.card));

        // As many old changes reach the server, so that the number of pending changes stays the same.
        let oldest = self.outbox.pending().with(|all| {
            Vec::from_iter(all.iter().take(EDITS_PER_TURN).map(|(id, pending)| (*id, pending.change().clone())))
        });
        for (id, rename) in oldest {
            let (key, card) = rename.into_row();
            self.replica.receive(News::new().row(key, self.next, card));
            self.outbox.discard(id);
        }
        self.main.run_until_stalled();
        times
    }

    fn receive(&mut self) -> Times {
        let mut rows = Vec::from_iter(self.renames(EDITS_PER_TURN).into_iter().map(Rename::into_row));
        // A pending rename would hide the new title, so the two tables would differ.
        self.outbox.by_key().with(|pending| rows.retain(|(key, _)| pending.get(key).is_none()));
        let times = [
            time(rows.clone(), |(key, card)| self.plain.insert(key, card)),
            time(rows.clone(), |(key, card)| self.replica.receive(News::new().row(key, self.next, card))),
            time(vec![()], |()| self.main.run_until_stalled()) / rows.len() as f64,
        ];
        self.check(rows.iter().map(|(key, _)| *key));
        times
    }

    fn check(&self, keys: impl Iterator<Item = u64>) {
        let get = |table: Table<u64, Card>, key| table.with(|cards| cards.get(&key).cloned());
        for key in keys {
            assert_eq!(get(self.replica.rows(), key), get(self.plain.table(), key));
        }
        assert_eq!(self.outbox.status().sample().unstored, 0);
    }

    fn measure(&mut self, name: &str) {
        for (call, turn) in [("push", Self::push as fn(&mut Self) -> Times), ("receive", Self::receive)] {
            let turns = Vec::from_iter((0..TURNS).map(|_| turn(self)));
            assert_eq!(self.outbox.status().sample().pending, PENDING);
            let median = |figure: fn(&Times) -> f64| super::median(turns.iter().map(figure).collect());
            println!(
                "{call}, {name}: {:.0} ns; a plain table {:.0} ns; {:.1} times as long, or {:.1} with the outbox's task",
                median(|[_, replica, _]| *replica),
                median(|[plain, ..]| *plain),
                median(|[plain, replica, _]| replica / plain),
                median(|[plain, replica, task]| (replica + task) / plain),
            );
        }
    }
}

#[inline(never)]
fn time<T>(inputs: Vec<T>, edit: impl FnMut(T)) -> f64 {
    let (count, start) = (inputs.len(), Instant::now());
    inputs.into_iter().for_each(edit);
    start.elapsed().as_secs_f64() * 1e9 / count as f64
}

pub fn run() {
    let mut pair = Pair::new();
    pair.measure("bare table");

    let (plain, replica) = (View::of(&pair.plain.table()), View::of(&pair.replica.rows()));
    pair.measure("filter, sort and window");

    let rows = pair.replica.rows().sample();
    pair.plain.table().with(|plain| {
        assert!(plain.len() == rows.len() && rows.iter().all(|(key, card)| plain.get(key) == Some(card)));
    });
    let mut expected = Vec::from_iter(rows.into_iter().filter(|(_, card)| card.is_open));
    expected.sort_by(|(_, a), (_, b)| a.title.cmp(&b.title));
    for view in [plain, replica] {
        assert_eq!(view.window.sample(), expected[..50]);
        assert!(view.diffs.load(Relaxed) > 1, "no edit has reached the window");
    }
    assert!(pair.main.block_on(pair.outbox.close(Duration::from_secs(60))).unwrap().is_empty());
}
