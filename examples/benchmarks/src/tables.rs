//! Live lists: seltzer's tables and their peers, on a view that is a filter, a sort and a window.
//!
//! Each library has a file in `lists`. The `script` makes the work and knows the answers, and `timing` runs it.
//! `typing` measures the keys of a search box.

mod lists;
mod script;
mod timing;
pub mod typing;

use std::process::ExitCode;

use clap::{Arg, ArgAction, Command, value_parser};

use self::{
    lists::{Counter, List, afresh, by_hand, eyeball_im, futures_signals, incremental_map, seltzer},
    script::{Script, Work},
    timing::Figures,
};
use crate::{
    catalog::Unit,
    meter::{CountHeap, Fault, Figure, median},
    report::show,
};

pub use self::timing::Effort;

/// Measures one library at a number of rows.
pub type Measure = fn(usize, Effort) -> Figures;

const PEERS: [&str; 3] = ["incremental-map", "futures-signals", "eyeball-im"];

const fn list<L: List>(name: &'static str) -> (&'static str, Measure) {
    (name, timing::list::<L>)
}

const fn counter<C: Counter>(name: &'static str) -> (&'static str, Measure) {
    (name, timing::counter::<C>)
}

/// Every library, with what it is measured on.
pub const ENTRIES: [(&str, Measure); 12] = [
    list::<seltzer::Inbox<seltzer::FilterThenSort>>("seltzer"),
    list::<incremental_map::Inbox>("incremental-map"),
    list::<futures_signals::Inbox>("futures-signals"),
    list::<eyeball_im::Inbox>("eyeball-im"),
    list::<by_hand::Inbox>("by-hand"),
    list::<afresh::Inbox>("afresh"),
    counter::<seltzer::Folders>("seltzer"),
    counter::<incremental_map::Folders>("incremental-map"),
    counter::<by_hand::Folders>("by-hand"),
    list::<seltzer::Inbox<seltzer::SortThenFilter>>("seltzer-sort-first"),
    list::<seltzer::Inbox<seltzer::Joined>>("seltzer-join"),
    list::<seltzer::Inbox<seltzer::PerRow>>("seltzer-per-row"),
];

/// Runs the program that measures times.
pub fn main() -> ExitCode {
    let several = |name, help| Arg::new(name).long(name).help(help).value_delimiter(',').action(ArgAction::Append);
    let (names, count) = (ENTRIES.map(|entry| entry.0), || value_parser!(u32).range(1..));
    let arguments = Command::new("tables")
        .about("Runs seltzer's tables and their peers on the same work, and prints Markdown tables")
        .args([
            several("rows", "Only these sizes")
                .value_parser(value_parser!(u32).range(1000..))
                .default_value("1000,100000,1000000"),
            several("library", "Only these libraries")
                .value_parser(names)
                .default_values(names)
                .hide_default_value(true),
            Arg::new("runs")
                .long("runs")
                .help("Report the median of this many runs")
                .value_parser(count())
                .default_value("3"),
            Arg::new("passes")
                .long("passes")
                .help("In each run, keep each library's best of this many passes")
                .value_parser(count())
                .default_value("1"),
        ])
        .get_matches();
    let wanted: Vec<&String> = arguments.get_many("library").into_iter().flatten().collect();
    let entries: Vec<_> = ENTRIES.into_iter().filter(|entry| wanted.iter().any(|name| *name == entry.0)).collect();

    let [runs, passes] = ["runs", "passes"].map(|name| *arguments.get_one::<u32>(name).expect("it has a default"));

    let mut is_right = true;
    for &rows in arguments.get_many::<u32>("rows").into_iter().flatten() {
        let mut results = Results::default();
        for _ in 0..runs {
            results.0.extend(best_of_passes(&entries, rows as usize, passes));
        }
        is_right &= results.0.iter().all(|(_, library, figure)| figure.is_ok() || PEERS.contains(library));
        println!("{rows} rows\n\n{}", results.table(|library| !library.starts_with("seltzer-")));
        println!("{}", results.table(|library| library.starts_with("seltzer")));
        if wanted.iter().any(|name| *name == "seltzer-sort-first") {
            println!("{}", typing::report(rows as usize, runs as usize));
        }
    }
    if is_right { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Measures the libraries in turns, and keeps the best time of each. A fault in any pass takes the place of that time.
fn best_of_passes(entries: &[(&'static str, Measure)], rows: usize, passes: u32) -> Vec<(Work, &'static str, Figure)> {
    let pass = || -> Vec<_> {
        let figures = |&(library, measure): &(_, Measure)| {
            measure(rows, Effort::Timed).into_iter().map(move |(work, figure)| (work, library, figure))
        };
        entries.iter().flat_map(figures).collect()
    };
    let mut best = pass();
    for _ in 1..passes {
        for ((.., best), (.., next)) in best.iter_mut().zip(pass()) {
            *best = best.and_then(|best| Ok(best.min(next?)));
        }
    }
    best
}

/// Runs the program that counts bytes and allocations, at a million rows.
pub fn heap(count_heap: CountHeap) {
    fn row<L: List>(name: &str, count_heap: CountHeap) -> Vec<String> {
        let (mut script, mut list) = (Script::new(1_000_000), None);
        let rows = script.rows();
        let bytes = count_heap(&mut || list = Some(L::load(&rows))).bytes_kept as f64 / rows.len() as f64;
        let mut list = list.expect("it was loaded");
        let [_, allocations] = [(); 2].map(|()| {
            let steps = script.steps(Work::SeenEdit, 200);
            count_heap(&mut || steps.iter().for_each(|(step, _)| timing::take(&mut list, step))).allocations as f64
                / 200.0
        });
        vec![name.into(), show(bytes.round(), Unit::Bytes), show(allocations, Unit::Allocations)]
    }
    let rows = vec![
        row::<seltzer::Inbox<seltzer::FilterThenSort>>("seltzer", count_heap),
        row::<seltzer::Inbox<seltzer::SortThenFilter>>("seltzer-sort-first", count_heap),
        row::<incremental_map::Inbox>("incremental-map", count_heap),
        row::<futures_signals::Inbox>("futures-signals", count_heap),
        row::<eyeball_im::Inbox>("eyeball-im", count_heap),
        row::<by_hand::Inbox>("by-hand", count_heap),
    ];
    print!(
        "{}",
        markdown(["library", "for a row of 40 bytes", "allocations in an edit"].map(String::from).into(), rows)
    );
}

fn markdown(header: Vec<String>, rows: Vec<Vec<String>>) -> String {
    let rule = vec!["---".to_owned(); header.len()];
    [header, rule].into_iter().chain(rows).map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
}

/// Each run's figure for each work and library.
#[derive(Default)]
struct Results(Vec<(Work, &'static str, Figure)>);

impl Results {
    fn median(&self, work: Work, library: &str) -> Option<Figure> {
        let runs = self.0.iter().filter(|result| (result.0, result.1) == (work, library)).map(|result| result.2);
        runs.collect::<Result<Vec<_>, Fault>>().map(|runs| (!runs.is_empty()).then(|| median(runs))).transpose()
    }

    /// Nothing, if it would have only one library.
    fn table(&self, has: impl Fn(&str) -> bool) -> String {
        let mut libraries = Vec::new();
        for (_, library, _) in &self.0 {
            if has(library) && !libraries.contains(library) {
                libraries.push(*library);
            }
        }
        if libraries.len() < 2 {
            return String::new();
        }
        let has_lead = libraries.iter().any(|library| PEERS.contains(library));
        let row = |work: Work| {
            let best = PEERS.iter().filter_map(|peer| self.median(work, peer)?.ok()).min_by(f64::total_cmp);
            let lead = best
                .zip(self.median(work, "seltzer").and_then(Result::ok))
                .map(|(best, ours)| format!("{:.2}×", best / ours));
            let cells: Vec<_> = libraries.iter().filter_map(|library| self.median(work, library)).collect();
            let text = |library: &&str| match self.median(work, library) {
                Some(Ok(time)) => show(time, Unit::Nanoseconds),
                Some(Err(fault)) => format!("*{fault}*"),
                None => String::new(),
            };
            let start = [work.title().to_owned()].into_iter().chain(has_lead.then(|| lead.unwrap_or_default()));
            (cells.len() > 1).then(|| start.chain(libraries.iter().map(text)).collect())
        };
        let header = ["work"].into_iter().chain(has_lead.then_some("lead")).chain(libraries.iter().copied());
        markdown(header.map(String::from).collect(), Work::ALL.into_iter().filter_map(row).collect())
    }
}
