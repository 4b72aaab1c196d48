//! Seltzer: a chain of tables, whose diffs keep a vector of the page.

use std::{
    marker::PhantomData,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use seltzer::{Cell, CellSink, Graph, Key, Listener, Table, TableSink, Value};

use super::{Counter, List, Mail, PAGE, Row, SENDERS, digest, digest_counts};

type Mails = Table<u64, Mail>;

/// A way from all mails to the page.
pub trait Chain {
    fn page(mails: &Mails, label: &Cell<u32>, positions: &Cell<Range<usize>>) -> Mails;
}

pub struct FilterThenSort;

impl Chain for FilterThenSort {
    fn page(mails: &Mails, label: &Cell<u32>, positions: &Cell<Range<usize>>) -> Mails {
        mails
            .filter_with(label, |label, _, mail| mail.has(*label))
            .sort_by_key(|_, mail| mail.order())
            .window(positions)
    }
}

/// For a filter that changes as the user types.
pub struct SortThenFilter;

impl Chain for SortThenFilter {
    fn page(mails: &Mails, label: &Cell<u32>, positions: &Cell<Range<usize>>) -> Mails {
        mails
            .sort_by_key(|_, mail| mail.order())
            .filter_with(label, |label, _, mail| mail.has(*label))
            .window(positions)
    }
}

/// Every mail is first joined with its sender.
pub struct Joined;

impl Chain for Joined {
    fn page(mails: &Mails, label: &Cell<u32>, positions: &Cell<Range<usize>>) -> Mails {
        let (_, senders) = mails.graph().table_sink((0..SENDERS).map(|sender| (sender, ())));
        let known =
            |_: &u64, mail: &Mail, sender: Option<&()>| Mail { date: sender.map_or(0, |()| mail.date), ..*mail };
        FilterThenSort::page(&mails.join(&senders, |_, mail| Some(mail.sender), known), label, positions)
    }
}

/// Each row of the page has a scope with two cells, which are flattened again.
pub struct PerRow;

impl Chain for PerRow {
    fn page(mails: &Mails, label: &Cell<u32>, positions: &Cell<Range<usize>>) -> Mails {
        FilterThenSort::page(mails, label, positions).per_row(|_, mail| mail.map(|mail| *mail)).flatten()
    }
}

struct Shown(Arc<AtomicU64>, #[expect(dead_code, reason = "it keeps the chain alive")] Listener);

impl Shown {
    fn new<K: Key, V: Value>(table: &Table<K, V>, digest: fn(&[(K, V)]) -> u64) -> Self {
        let (shown, mut list) = (Arc::new(AtomicU64::new(0)), Vec::new());
        let writer = shown.clone();
        let listener = table.listen(move |diffs| {
            diffs.iter().for_each(|diff| diff.apply(&mut list));
            writer.store(digest(&list), Relaxed);
        });
        Self(shown, listener)
    }
}

pub struct Inbox<C> {
    graph: Graph,
    mails: TableSink<u64, Mail>,
    label: CellSink<u32>,
    positions: CellSink<Range<usize>>,
    shown: Shown,
    chain: PhantomData<C>,
}

impl<C: Chain> List for Inbox<C> {
    fn load(rows: &[Row]) -> Self {
        let graph = Graph::new();
        let (mails, label, positions) =
            (graph.table_sink(rows.iter().copied()).0, graph.cell_sink(0).0, graph.cell_sink(0..PAGE).0);
        let page = C::page(&mails.table(), &label.cell(), &positions.cell());
        let shown = Shown::new(&page, |page| digest(page.iter().map(|(id, mail)| (id, mail))));
        Self { graph, mails, label, positions, shown, chain: PhantomData }
    }

    fn set(&mut self, _: usize, (id, mail): Row) {
        self.mails.insert(id, mail);
    }

    fn exchange(&mut self, _: usize, gone: u64, (id, mail): Row) {
        self.graph.transaction(|| {
            self.mails.remove(gone);
            self.mails.insert(id, mail);
        });
    }

    fn scroll_to(&mut self, first: usize) {
        self.positions.send(first..first + PAGE);
    }

    fn filter_by(&mut self, label: u32) {
        self.label.send(label);
    }

    fn shown(&self) -> u64 {
        self.shown.0.load(Relaxed)
    }
}

pub struct Folders(TableSink<u64, Mail>, Shown);

impl Counter for Folders {
    fn load(rows: &[Row]) -> Self {
        let (edit, mails) = Graph::new().table_sink(rows.iter().copied());
        Self(
            edit,
            Shown::new(&mails.group_by(|_, mail| mail.folder).count(), |counts| digest_counts(counts.iter().copied())),
        )
    }

    fn set(&mut self, (id, mail): Row) {
        self.0.insert(id, mail);
    }

    fn shown(&self) -> u64 {
        self.1.0.load(Relaxed)
    }
}
