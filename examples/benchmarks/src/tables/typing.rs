//! Keys in a search box over a sorted list: `filter_narrowing` against `filter_with`, and against a loop over a vector.
//!
//! After each key, the page and the number of hits are compared with those of the vector.

use std::{
    cmp::Reverse,
    fmt::Debug,
    sync::{Arc, Mutex},
    time::Instant,
};

use seltzer::{Cell, CellSink, Graph, Listener, Table, Value};

use super::{lists::PAGE, script::first_rows};
use crate::meter::median;

const HEADER: &str = "| query | rows kept | `filter_narrowing` | `filter_with` | a loop over a vector |\n| --- | --- | --- | --- | --- |\n";
const LETTERS: &[u8] = b"eeeeettttaaaooiinnsshhrrdlcumwfgypbv";

/// Types each query `runs` times into a list of `count` rows, and returns Markdown tables of the median times.
///
/// # Panics
///
/// If seltzer gives a wrong answer.
pub fn report(count: usize, runs: usize) -> String {
    let (mails, mut random) = first_rows(count);

    // Each further bit asks for one more label, which half of the mails have.
    let masks = [0b1_u64, 0b11, 0b111, 0b1111, 0b11111, 0b1111, 0b111, 0b11, 0b1, 0b10, 0];
    let labels = time_keys(
        &mails,
        |mail| mail.date,
        &masks,
        |narrow, wide| narrow & wide == *wide,
        |mask, mail| mail.labels & mask == *mask,
        runs,
    );

    let mut subject = || String::from_iter((0..24).map(|_| char::from(LETTERS[random.below(LETTERS.len())])));
    let subjects: Vec<_> = mails.iter().map(|(id, mail)| (*id, (mail.date, subject()))).collect();
    let text = time_keys(
        &subjects,
        |(date, _)| *date,
        &["s", "se", "sea", "seat", "seats", "seat", "sea", "se", "s", "r", ""],
        |narrow, wide| narrow.contains(wide),
        |query, (_, subject)| subject.contains(query),
        runs,
    );
    format!("A mask of labels\n\n{HEADER}{labels}\nText in a subject of 24 letters\n\n{HEADER}{text}")
}

/// The last of `queries` is also the one that the list starts with.
fn time_keys<Q: Value + Debug, V: Value>(
    rows: &[(u64, V)],
    date: fn(&V) -> u64,
    queries: &[Q],
    narrows: fn(&Q, &Q) -> bool,
    keep: impl Fn(&Q, &V) -> bool + Copy + Send + 'static,
    runs: usize,
) -> String {
    let sorted = Graph::new().table_sink(rows.to_vec()).1.sort_by_key(move |_, row| Reverse(date(row)));
    let first = queries.last().expect("there are queries");
    let lists = [
        List::new(&sorted, first, |query| {
            sorted.filter_narrowing(query, narrows, move |query, _, row| keep(query, row))
        }),
        List::new(&sorted, first, |query| sorted.filter_with(query, move |query, _, row| keep(query, row))),
    ];

    let mut results = vec![(0, [Vec::new(), Vec::new(), Vec::new()]); queries.len()];
    for _ in 0..runs {
        for (query, (kept, [narrowing, plain, vector])) in queries.iter().zip(&mut results) {
            let mut hits = Vec::new();
            vector.push(milliseconds(|| hits.extend(rows.iter().filter(|(_, row)| keep(query, row)))));
            *kept = hits.len();
            if hits.len() > PAGE {
                hits.select_nth_unstable_by_key(PAGE, |(_, row)| Reverse(date(row)));
                hits.truncate(PAGE);
            }
            hits.sort_by_key(|(_, row)| Reverse(date(row)));

            for (list, times) in lists.iter().zip([narrowing, plain]) {
                times.push(milliseconds(|| list.set_query.send(query.clone())));
                let is_right = list.page.lock().unwrap().iter().map(|row| row.0).eq(hits.iter().map(|row| row.0));
                assert!(is_right && list.count.sample() == *kept, "the hits of {query:?} are wrong");
            }
        }
    }
    let line = |(query, (kept, times)): (&Q, (usize, [Vec<f64>; 3]))| {
        let [narrowing, plain, vector] = times.map(median);
        format!("| {query:?} | {kept} | {narrowing:.2} ms | {plain:.2} ms | {vector:.2} ms |\n")
    };
    queries.iter().zip(results).map(line).collect()
}

/// A search box, and a list widget that shows the first page of its hits.
struct List<Q, V> {
    set_query: CellSink<Q>,
    count: Cell<usize>,
    page: Arc<Mutex<Vec<(u64, V)>>>,
    _listener: Listener,
}

impl<Q: Value, V: Value> List<Q, V> {
    fn new(sorted: &Table<u64, V>, first: &Q, filter: impl FnOnce(&Cell<Q>) -> Table<u64, V>) -> Self {
        let graph = sorted.graph();
        let (set_query, query) = graph.cell_sink(first.clone());
        let (hits, page) = (filter(&query), Arc::new(Mutex::new(Vec::new())));
        let widget = page.clone();
        let listener = hits.window(&graph.constant(0..PAGE)).listen(move |diffs| {
            let widget = &mut *widget.lock().unwrap();
            diffs.iter().for_each(|diff| diff.apply(widget));
        });
        Self { set_query, count: hits.count(), page, _listener: listener }
    }
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}
