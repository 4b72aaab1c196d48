//! Running a program: the inputs that all parts share, and the places in which code runs.

use std::{
    any::Any,
    collections::BTreeSet,
    convert::Infallible,
    future::ready,
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use seltzer::{
    Cache, Cell, CellSink, Clock, EventLoop, Graph, Pipeline, Scope, Stream, StreamSink, Table, TableSink, Value,
    strategy::Queue, table::Edit,
};

use super::{
    parts::{Checked, Part, Rows, build, while_connected},
    program::{Action, KEYS, Kind, Place, Plan, RowEdit, SCOPES, Step},
};
use crate::support::{self, Log, ms, with};

/// A key, and its version on the server.
pub type Fetched = (u8, u32);

/// The message of every panic that a program causes on purpose.
const PLANNED: &str = "planned";

/// Rows that build parts could otherwise make a program very large.
const MOST_PARTS: usize = 60;

pub struct World {
    pub graph: Graph,
    pub selected: Cell<u8>,
    pub saves: Stream<u32>,
    /// Each key's version on the server.
    pub versions: Cell<[u32; KEYS as usize]>,
    pub cache: Cache<u8, Fetched, Infallible>,
    /// It steps before each check, so a cell that is derived from it shows whether its place is still connected.
    pub pings: Cell<u32>,
    inputs: Inputs,
    sources: [Checked; 2],
    constructor: Pipeline<Vec<Action>, (), Infallible>,
    scopes: Mutex<Vec<Scope>>,
    parts: Mutex<Vec<Arc<Part>>>,
    /// Listeners and `per_row` tables, which only need to stay alive.
    kept: Mutex<Vec<Box<dyn Any + Send>>>,
    built: Mutex<BTreeSet<(Kind, Place)>>,
    saves_so_far: AtomicU32,
    this: Weak<World>,
}

struct Inputs {
    table: TableSink<u8, i32>,
    /// The same edits as `table` is sent, for its plain cell.
    table_edits: StreamSink<Vec<RowEdit>>,
    stream_edits: StreamSink<Vec<RowEdit>>,
    selected: CellSink<u8>,
    saves: StreamSink<u32>,
    versions: CellSink<[u32; KEYS as usize]>,
    pings: CellSink<u32>,
    poison: StreamSink<()>,
    for_listener: StreamSink<Vec<Action>>,
}

/// Runs a program, and returns what it built where.
pub fn run(steps: &[Step]) -> BTreeSet<(Kind, Place)> {
    let (main, surprises) = (EventLoop::with_virtual_time(), Log::new());
    let graph = Graph::builder()
        .executor(main.executor())
        .clock(main.clock())
        .on_panic(with!(surprises => move |panic| if panic.message() != PLANNED { surprises.push(panic.to_string()) }))
        .on_unhandled(with!(surprises => move |lost| surprises.push(lost.to_string())));
    let graph = support::Checked(graph.build());
    let world = Arc::new_cyclic(|this| World::new(&graph, this));
    for step in steps {
        match step {
            Step::Act(action) => allow_planned_panic(|| world.act(action, Place::Outside)),
            Step::Wait(time) => main.advance(ms(*time)),
            Step::Settle => main.advance(ms(20_000)),
        }
        world.check(matches!(step, Step::Settle));
        assert_eq!(surprises.take(), [""; 0]);
    }
    let built = mem::take(&mut *world.built.lock().unwrap());
    drop(world);
    main.advance(ms(20_000));
    built
}

fn planned_panic() -> ! {
    resume_unwind(Box::new(PLANNED))
}

fn allow_planned_panic(work: impl FnOnce()) {
    match catch_unwind(AssertUnwindSafe(work)) {
        Err(payload) if payload.downcast_ref() != Some(&PLANNED) => resume_unwind(payload),
        _ => {}
    }
}

/// A sink that takes any number of sends in one transaction.
fn list_sink<T: Value>(graph: &Graph) -> (StreamSink<Vec<T>>, Stream<Vec<T>>) {
    graph.stream_sink_with(|earlier: Vec<T>, later| [earlier, later].concat())
}

fn as_edit(edits: &[RowEdit]) -> Edit<u8, i32> {
    edits.iter().fold(Edit::new(), |all, edit| match *edit {
        RowEdit::Insert(key, value) => all.insert(key, value),
        RowEdit::Remove(key) => all.remove(key),
        RowEdit::MoveToFront(key) => all.move_to(key, 0),
    })
}

fn plain_rows(first: Rows, edits: &Stream<Vec<RowEdit>>) -> Cell<Rows> {
    edits.fold(first, |rows, edits| {
        let mut rows = rows.clone();
        for &edit in edits {
            let (RowEdit::Insert(key, _) | RowEdit::Remove(key) | RowEdit::MoveToFront(key)) = edit;
            match (edit, rows.iter().position(|row| row.0 == key)) {
                (RowEdit::Insert(_, value), Some(at)) => rows[at].1 = value,
                (RowEdit::Insert(_, value), None) => rows.push((key, value)),
                (RowEdit::Remove(_), Some(at)) => drop(rows.remove(at)),
                (RowEdit::MoveToFront(_), Some(at)) => rows[..=at].rotate_right(1),
                (_, None) => {}
            }
        }
        rows
    })
}

impl World {
    fn new(graph: &Graph, this: &Weak<World>) -> Self {
        let first = || vec![(0, 3), (1, 2), (2, 8)];
        let (construct_failed, construct_failures) = graph.stream_sink();
        let ((table_edits, sent), (stream_edits, streamed)) = (list_sink(graph), list_sink(graph));
        let removals = construct_failures.map(|_| vec![RowEdit::Remove(1), RowEdit::Insert(4, 1), RowEdit::Remove(0)]);
        let streamed = streamed.or_else(&removals);
        let (table, by_sink) = graph.table_sink(first());
        let by_stream = streamed.map(|edits| as_edit(edits)).to_table(first());
        let sources = [
            Checked { table: by_sink, rows: plain_rows(first(), &sent) },
            Checked { table: by_stream, rows: plain_rows(first(), &streamed) },
        ];

        let (poison, poisoned) = graph.stream_sink_with(|(), ()| ());
        let (for_listener, heard) = list_sink(graph);
        let listener = heard.listen(with!(this => move |actions| act_all(&this, actions, Place::Listener)));
        let kept: Box<dyn Any + Send> = Box::new((listener, poisoned.map(|()| -> u8 { planned_panic() })));
        let constructor = graph.pipeline(Queue::new()).errors_to(&construct_failed).run_construct(
            with!(this => move |actions: Vec<Action>, _| {
                ready(Ok(with!(this => move || act_all(&this, &actions, Place::Construct))))
            }),
        );

        let (versions, on_server) = graph.cell_sink([0; KEYS as usize]);
        let (server, clock) = (on_server.watch(), graph.clock());
        let cache = graph.cache().run(move |key: u8, _| {
            let (fetched, answer) = ((key, server.load()[usize::from(key)]), clock.sleep(ms(10)));
            async move {
                answer.await;
                Ok(fetched)
            }
        });

        let (selected, pings, saves) = (graph.cell_sink(0).0, graph.cell_sink(0).0, graph.stream_sink_with(u32::max).0);
        Self {
            graph: graph.clone(),
            selected: selected.cell(),
            saves: saves.stream(),
            versions: on_server,
            cache,
            pings: pings.cell(),
            inputs: Inputs { table, table_edits, stream_edits, selected, saves, versions, pings, poison, for_listener },
            sources,
            constructor,
            scopes: Mutex::new((0..SCOPES).map(|_| graph.scope()).collect()),
            parts: Mutex::default(),
            kept: Mutex::new(vec![kept]),
            built: Mutex::default(),
            saves_so_far: AtomicU32::new(0),
            this: this.clone(),
        }
    }

    pub fn clock(&self) -> Clock {
        self.graph.clock()
    }

    /// One of the tables that there are. The first two are the sources.
    pub fn table(&self, index: usize) -> Checked {
        let parts = self.parts.lock().unwrap();
        let all: Vec<_> = self.sources.iter().chain(parts.iter().filter_map(|part| part.table.as_ref())).collect();
        all[index % all.len()].clone()
    }

    fn act(&self, action: &Action, place: Place) {
        let (inputs, this) = (&self.inputs, self.this.clone());
        match action.clone() {
            Action::Edit(edit) => self.graph.transaction(|| {
                inputs.table.send(as_edit(&[edit]));
                inputs.table_edits.send(vec![edit]);
            }),
            Action::EditByStream(edit) => inputs.stream_edits.send(vec![edit]),
            Action::Select(key) => inputs.selected.send(key),
            Action::Save => inputs.saves.send(self.saves_so_far.fetch_add(1, Relaxed)),
            Action::Invalidate(key) => self.graph.transaction(|| {
                inputs.versions.update(move |versions| versions[usize::from(key)] += 1);
                self.cache.invalidate(key);
            }),
            Action::Poison => inputs.poison.send(()),
            Action::Panic => planned_panic(),
            Action::Build(plan) => self.build(plan, place),
            Action::BuildPerRow(table, plan) => {
                let rows: Table<u8, ()> = self.table(table).table.per_row(move |&key, _| {
                    if let Some(world) = this.upgrade() {
                        world.build(Plan { key, ..plan }, Place::Row);
                    }
                });
                self.kept.lock().unwrap().push(Box::new(rows));
            }
            Action::DropPart(index) => {
                let mut parts = self.parts.lock().unwrap();
                let dropped = index.checked_rem(parts.len()).map(|index| parts.remove(index));
                drop(parts);
                drop(dropped);
            }
            Action::Close(index, is_replaced) => {
                let scope = self.scopes.lock().unwrap()[index].clone();
                if is_replaced {
                    self.scopes.lock().unwrap()[index] = self.graph.scope();
                }
                scope.close();
            }
            // The caller goes on after a panic, so it can build more while what failed is still being undone.
            Action::Transaction(actions) => {
                allow_planned_panic(|| self.graph.transaction(|| act_all(&this, &actions, Place::Transaction)));
            }
            Action::InListener(actions) => inputs.for_listener.send(actions),
            Action::Posted(actions) => self.graph.post(move || act_all(&this, &actions, Place::Posted)),
            Action::InScope(index, actions) => {
                let scope = self.scopes.lock().unwrap()[index].clone();
                scope.build(|| act_all(&this, &actions, Place::Scope));
            }
            Action::InConstruct(actions) => drop(self.constructor.execute(actions)),
        }
    }

    /// A part and its plain cell are built in one transaction, so that they share their fate.
    fn build(&self, plan: Plan, place: Place) {
        if self.parts.lock().unwrap().len() < MOST_PARTS {
            let part = self.graph.transaction(|| match (plan.kind, place) {
                (Kind::RowCells, Place::Row) => while_connected(self, build(self, plan)),
                _ => build(self, plan),
            });
            self.built.lock().unwrap().insert((part.plan.kind, place));
            self.parts.lock().unwrap().push(Arc::new(part));
        }
    }

    fn check(&self, is_settled: bool) {
        self.inputs.pings.update(|count| *count += 1);
        self.graph.check_invariants();
        for source in &self.sources {
            assert_eq!(source.table.sample(), source.rows.sample(), "a source");
        }
        let parts = self.parts.lock().unwrap().clone();
        parts.iter().for_each(|part| (part.check)(self, is_settled));
    }
}

fn act_all(world: &Weak<World>, actions: &[Action], place: Place) {
    if let Some(world) = world.upgrade() {
        actions.iter().for_each(|action| world.act(action, place));
    }
}
