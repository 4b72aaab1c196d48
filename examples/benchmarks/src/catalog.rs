//! Every case, and the libraries that take part in it.

use std::time::Duration;

use crate::{
    engines::*,
    meter::{Figure, Meter},
    work::{
        bare_loop,
        compute::{
            self,
            layers::{self, Shape},
        },
        graph, growth, handoff, memory,
        pipelines::{self, Strategy, Watched},
        runtime::Threads,
        service::{self, Load, Measure},
        threads,
    },
};

/// The peers that have transactions or batches.
pub(crate) const TRANSACTIONAL: [&str; 6] =
    ["alien-signals", "incremental", "sycamore-reactive", "carboxyl", "reactive_graph", "sodium-rust"];
/// The peers that have neither.
pub(crate) const UNBATCHED: [&str; 2] = ["futures-signals", "rxrust"];

/// What a section's figures count.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// Time.
    Nanoseconds,
    /// Calls of the allocator.
    Allocations,
    /// Heap memory.
    Bytes,
}

/// One table.
pub struct Section {
    /// Its name on the command line, and between the page's markers.
    pub name: &'static str,
    /// What its figures count.
    pub unit: Unit,
    /// For one process.
    pub(crate) limit: Duration,
    /// Its rows.
    pub cases: Vec<Case>,
}

/// One row of a table.
pub struct Case {
    /// Cases with one name do the same work.
    pub name: &'static str,
    pub(crate) title: &'static str,
    size: u64,
    /// Its columns.
    pub entries: Vec<Entry>,
}

/// Takes the size of the case.
type Work = dyn Fn(&Meter, u64) -> Figure;

/// One library's way to do a case.
pub struct Entry {
    /// A crate's name, with a suffix if it takes part in several ways.
    pub library: &'static str,
    work: Box<Work>,
}

impl Case {
    /// Runs one of this case's entries in this process.
    pub fn run(&self, entry: &Entry, meter: &Meter) -> Figure {
        (entry.work)(meter, meter.size(self.size))
    }

    fn and(mut self, library: &'static str, work: impl Fn(&Meter, u64) -> Figure + 'static) -> Self {
        self.entries.push(Entry { library, work: Box::new(work) });
        self
    }
}

impl Entry {
    /// Whether this is one of seltzer's own entries.
    pub fn is_seltzer(&self) -> bool {
        self.library.starts_with("seltzer")
    }
}

fn case(name: &'static str, title: &'static str, size: u64) -> Case {
    Case { name, title, size, entries: Vec::new() }
}

/// Enters every library's cells, or what it has in their place.
macro_rules! on_cells {
    ($case:expr, $($work:ident)::+ $(<$value:ty>)?) => {
        on_cells!($case, $($work)::+ $(<$value>)?, CarboxylStreams)
    };
    ($case:expr, $($work:ident)::+ $(<$value:ty>)?, $carboxyl:ty) => {
        $case
            .and("seltzer", $($work)::+::<SeltzerCells $(, $value)?>)
            .and("alien-signals", $($work)::+::<AlienSignals $(, $value)?>)
            .and("incremental", $($work)::+::<Incremental $(, $value)?>)
            .and("sycamore-reactive", $($work)::+::<Sycamore $(, $value)?>)
            .and("carboxyl", $($work)::+::<$carboxyl $(, $value)?>)
            .and("reactive_graph", $($work)::+::<ReactiveGraph $(, $value)?>)
            .and("sodium-rust", $($work)::+::<SodiumCells $(, $value)?>)
            .and("futures-signals", $($work)::+::<FuturesSignals $(, $value)?>)
            .and("rxrust", $($work)::+::<RxBehaviors $(, $value)?>)
    };
}

/// Enters every library that has streams and transactions.
macro_rules! on_streams {
    ($case:expr, $($work:ident)::+ $(<$value:ty>)?) => {
        $case
            .and("seltzer", $($work)::+::<SeltzerStreams $(, $value)?>)
            .and("carboxyl", $($work)::+::<CarboxylStreams $(, $value)?>)
            .and("sodium-rust", $($work)::+::<SodiumStreams $(, $value)?>)
    };
}

/// Enters every library whose computed values find their own inputs.
macro_rules! on_computed {
    ($case:expr, $($work:ident)::+ $(($shape:expr))?) => {
        $case
            .and("seltzer", $($work)::+::<SeltzerCells>$(($shape))?)
            .and("alien-signals", $($work)::+::<AlienSignals>$(($shape))?)
            .and("sycamore-reactive", $($work)::+::<Sycamore>$(($shape))?)
            .and("reactive_graph", $($work)::+::<ReactiveGraph>$(($shape))?)
    };
}

/// All the sections, in the order of the report.
pub fn sections() -> Vec<Section> {
    let section = |name, unit, seconds, cases| Section { name, unit, limit: Duration::from_secs(seconds), cases };
    let steady = cells().into_iter().chain(streams()).filter(|case| !["few-triples", "churn"].contains(&case.name));
    vec![
        section("cells", Unit::Nanoseconds, 4, cells()),
        section("streams", Unit::Nanoseconds, 4, streams()),
        section("compute", Unit::Nanoseconds, 4, computed()),
        section("allocations", Unit::Allocations, 4, steady.filter(|case| case.name != "strings").collect()),
        section("memory", Unit::Bytes, 4, memory()),
        section("pipelines", Unit::Nanoseconds, 10, pipelines()),
        section("views", Unit::Nanoseconds, 10, views()),
        section("requests", Unit::Nanoseconds, 10, requests()),
        section("latency", Unit::Nanoseconds, 10, latency()),
        section("handoffs", Unit::Nanoseconds, 10, handoffs()),
        section("growth", Unit::Nanoseconds, 30, growth()),
        section("threads", Unit::Nanoseconds, 10, threads()),
    ]
}

fn cells() -> Vec<Case> {
    vec![
        on_cells!(case("single", "one source, one listener", 0), graph::chain<u64>).and("bare-loop", bare_loop::chain),
        on_cells!(case("few-triples", "one of 10 source-map-listener triples", 10), graph::triples),
        on_cells!(case("triples", "one of 10,000 triples", 10_000), graph::triples),
        on_cells!(case("chain", "a chain of 1,000 maps", 1000), graph::chain<u64>).and("bare-loop", bare_loop::chain),
        on_cells!(case("fan-out", "1,000 maps with listeners on one source", 1000), graph::fan_out)
            .and("bare-loop", bare_loop::fan_out),
        on_cells!(case("diamond", "a diamond, 100 wide, summed", 100), graph::diamond),
        on_cells!(case("lattice", "a lattice of 1,000 layers of 4", 1000), graph::lattice, CarboxylSignals),
        on_cells!(case("switch", "a switch between two 10-map branches", 10), graph::switch, CarboxylSignals),
        on_cells!(case("churn", "build and drop a map with its listener", 64), graph::churn),
        on_cells!(case("strings", "a chain of 100 maps of `String`", 100), graph::chain<String>),
    ]
}

fn streams() -> Vec<Case> {
    vec![
        on_streams!(case("stream-single", "one stream, one listener", 0), graph::chain<u64>)
            .and("rxrust", graph::chain::<RxSubjects, u64>),
        on_streams!(case("stream-chain", "a chain of 1,000 stream maps", 1000), graph::chain<u64>)
            .and("rxrust", graph::chain::<RxSubjects, u64>),
        on_streams!(case("stream-fan-out", "1,000 maps with listeners on one stream", 1000), graph::fan_out)
            .and("rxrust", graph::fan_out::<RxSubjects>),
        on_streams!(case("stream-diamond", "100 maps of one stream, merged", 100), graph::diamond),
    ]
}

fn computed() -> Vec<Case> {
    let layered = |name, title, [width, layers, inputs]: [usize; 3], percent_dynamic, read_one_in| {
        let shape = Shape { width, layers, inputs, percent_dynamic, read_one_in };
        on_computed!(case(name, title, 0), layers::work(shape))
    };
    vec![
        on_computed!(case("kairo-avoidable", "avoidable: a change that stops early", 0), compute::avoidable),
        on_computed!(case("kairo-broad", "broad: 50 pairs with listeners", 50), compute::broad),
        on_computed!(case("kairo-deep", "deep: a chain of 50", 50), compute::deep),
        on_computed!(case("kairo-diamond", "diamond: 5 wide", 5), compute::diamond),
        on_computed!(case("kairo-mux", "mux: 100 sources through one list", 100), compute::mux),
        on_computed!(case("kairo-repeated", "repeated: 30 reads of one source", 30), compute::repeated),
        on_computed!(case("kairo-triangle", "triangle: a chain of 10, summed", 10), compute::triangle),
        on_computed!(case("kairo-unstable", "unstable: inputs that keep changing", 20), compute::unstable),
        on_computed!(case("cellx", "cellx: 1,000 layers with listeners", 1000), compute::cellx),
        on_computed!(case("cellx-build", "building the graph of cellx", 1000), compute::build_cellx),
        layered("layers-large", "1,000 × 12, 4 inputs, 5% dynamic", [1000, 12, 4], 5, 1),
        layered("layers-dense", "1,000 × 5, 25 inputs", [1000, 5, 25], 0, 1),
        layered("layers-deep", "5 × 500, 3 inputs", [5, 500, 3], 0, 1),
        layered("layers-dynamic", "100 × 15, 6 inputs, 50% dynamic", [100, 15, 6], 50, 1),
        layered("unread-simple", "10 × 5, 2 inputs, 20% read", [10, 5, 2], 0, 5),
        layered("unread-dynamic", "10 × 10, 6 inputs, 25% dynamic, 20% read", [10, 10, 6], 25, 5),
        on_computed!(case("unread-wide", "1,000 values on one source, 1% read", 1000), compute::mostly_unread),
    ]
}

fn memory() -> Vec<Case> {
    vec![
        on_cells!(case("held", "a map with its listener", 1000), memory::held),
        on_cells!(case("left", "left after dropping them", 1000), memory::left),
        on_cells!(case("leaked", "added by building and dropping them again", 1000), memory::leaked),
    ]
}

fn pipelines() -> Vec<Case> {
    let row = |name, title, strategy| {
        let seltzer =
            |threads, items| move |meter: &Meter, size| pipelines::seltzer(meter, size, strategy, threads, items);
        let by_hand = |threads| move |meter: &Meter, size| pipelines::by_hand(meter, size, strategy, threads);
        let mut row = case(name, title, 100_000)
            .and("seltzer", seltzer(Threads::Pool, Watched::Nothing))
            .and("by-hand", by_hand(Threads::Pool))
            .and("rxrust", move |meter, size| pipelines::rxrust(meter, size, strategy))
            .and("seltzer-loop", seltzer(Threads::One, Watched::Nothing))
            .and("by-hand-local", by_hand(Threads::One));
        if let Strategy::Queue | Strategy::QueuePerGroup { .. } = strategy {
            row = row.and("task-per-key", move |meter, size| pipelines::task_per_key(meter, size, strategy));
        }
        row
    };
    vec![
        row("parallel", "`Parallel`", Strategy::Parallel),
        row("queue", "`Queue`", Strategy::Queue),
        row("queue-per-group", "`QueuePerGroup`, 1,000 keys", Strategy::QueuePerGroup { keys: 1000 }),
        row("switch-latest", "`SwitchLatest`", Strategy::SwitchLatest),
    ]
}

fn views() -> Vec<Case> {
    let row = |name, title, strategy| {
        let watching =
            |watched| move |meter: &Meter, size| pipelines::seltzer(meter, size, strategy, Threads::One, watched);
        case(name, title, 100_000)
            .and("seltzer-loop", watching(Watched::Nothing))
            .and("seltzer-stats", watching(Watched::Stats))
            .and("seltzer-table", watching(Watched::Table))
            .and("seltzer-items", watching(Watched::Items))
    };
    vec![row("watched-parallel", "`Parallel`", Strategy::Parallel), row("watched-queue", "`Queue`", Strategy::Queue)]
}

fn requests() -> Vec<Case> {
    let rows = [
        ("short-1", "50 µs on one worker: time for each", 50, 1, Measure::Throughput),
        ("short-2", "50 µs on two workers: time for each", 50, 2, Measure::Throughput),
        ("long-1", "1 ms on one worker: time for each", 1000, 1, Measure::Throughput),
        ("long-2", "1 ms on two workers: time for each", 1000, 2, Measure::Throughput),
        ("short-1-p99", "50 µs on one worker: p99", 50, 1, Measure::Tail),
        ("short-2-p99", "50 µs on two workers: p99", 50, 2, Measure::Tail),
        ("long-1-p99", "1 ms on one worker: p99", 1000, 1, Measure::Tail),
        ("long-2-p99", "1 ms on two workers: p99", 1000, 2, Measure::Tail),
    ];
    let row = |(name, title, micros, workers, measure)| {
        let load = Load { workers, operation: Duration::from_micros(micros), measure };
        // As many requests as take each worker a quarter of a second.
        case(name, title, 250_000 * workers as u64 / micros)
            .and("seltzer", move |_, size| service::seltzer(size, load))
            .and("by-hand", move |_, size| service::by_hand(size, load))
    };
    rows.into_iter().map(row).collect()
}

fn latency() -> Vec<Case> {
    vec![
        case("send", "p99 of a `send`, with 256 items circulating", 1000)
            .and("seltzer-1-worker", |_, size| service::send_beside_a_pipeline(size, 1))
            .and("seltzer-2-workers", |_, size| service::send_beside_a_pipeline(size, 2)),
    ]
}

fn handoffs() -> Vec<Case> {
    type Handoff = fn(&Meter, u64, Threads) -> Figure;
    let row = |name, title, seltzer: Handoff, by_hand: Handoff| {
        case(name, title, 100_000)
            .and("seltzer", move |meter, size| seltzer(meter, size, Threads::Pool))
            .and("by-hand", move |meter, size| by_hand(meter, size, Threads::Pool))
            .and("seltzer-loop", move |meter, size| seltzer(meter, size, Threads::One))
            .and("by-hand-local", move |meter, size| by_hand(meter, size, Threads::One))
    };
    vec![
        row("promises", "a link of a promise chain", handoff::promises, handoff::oneshots),
        row("fibers", "a hand-off between two fibers", handoff::fibers, handoff::notifies),
    ]
}

fn growth() -> Vec<Case> {
    let row = |name, title, work: fn(&Meter, u64) -> Figure| {
        case(name, title, 10_000)
            .and("seltzer-10k", work)
            .and("seltzer-100k", move |meter, size| work(meter, size * 10))
            .and("seltzer-1m", move |meter, size| work(meter, size * 100))
    };
    vec![
        row("nodes", "a node", growth::nodes),
        row("queued", "a queued item", growth::queued),
        row("groups", "a group", growth::groups),
        row("timers", "a timer", growth::timers),
    ]
}

fn threads() -> Vec<Case> {
    vec![
        case("graphs", "an update, beside a second graph on its own thread", 100_000)
            .and("seltzer-alone", |meter, size| threads::graphs(meter, size, 1))
            .and("seltzer-beside", |meter, size| threads::graphs(meter, size, 2)),
        case("watch", "`Watch::load`, beside a writer that holds the graph for 10 ms", 1_000_000)
            .and("seltzer-alone", |meter, size| threads::watch(meter, size, None))
            .and("seltzer-beside", |meter, size| threads::watch(meter, size, Some(Duration::from_millis(10)))),
    ]
}
