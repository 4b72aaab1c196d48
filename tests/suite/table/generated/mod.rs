//! Random programs, run on the library and on a model.
//!
//! `SELTZER_PROGRAMS` says how many, and `SELTZER_SEED` where to start.

mod build;
mod functions;
mod model;
mod program;
mod readers;
mod tree_model;

use std::{
    collections::BTreeMap,
    env,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    rc::Rc,
    sync::{Arc, Mutex},
};

use seltzer::{Cell, CellSink, EventLoop, Graph};

use self::{
    build::{Built, Editor, build},
    functions::{Blown, FUSE, PROBE},
    model::Model,
    program::{Action, Definition, Generator, Instant, KNOBS, Moment},
    readers::{Check, Latest, attach, check_positions},
};
use crate::support::{Log, virtual_time};

/// How often each case came up.
type Reached = BTreeMap<String, usize>;

#[test]
fn tables_agree_with_the_model() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (first, count, mut reached) = (number("SELTZER_SEED", 0), number("SELTZER_PROGRAMS", 600), Reached::new());
    for seed in first..first + count {
        let mut script = Vec::new();
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| run(seed, &mut script, &mut reached))) {
            eprintln!("{}\nSELTZER_SEED={seed} SELTZER_PROGRAMS=1 repeats this", script.join("\n"));
            resume_unwind(payload);
        }
    }
    println!("{count} programs reached: {reached:#?}");
    assert!(count < 600 || reached.len() == CASES, "the generator misses some cases: {reached:#?}");
}

/// Each operator, each moment to build at, and four kinds of event.
const CASES: usize = 32 + 4 + 4;

fn run(seed: u64, script: &mut Vec<String>, reached: &mut Reached) {
    let ((main, graph), mut generator) = (virtual_time(), Generator::new(seed));
    let (turn, knobs) = (0..KNOBS).map(|_| graph.cell_sink(0)).unzip();
    let (model, tables, checks, latest) = Default::default();
    let mut world = World { graph: graph.clone(), main, turn, knobs, model, tables, checks, latest, reached };
    for _ in 0..2 + generator.random.below(6) {
        let definition = generator.definition(world.tables.len());
        script.push(format!("{}: {definition:?}", world.tables.len()));
        let (built, checks) = world.builder(&definition)();
        world.model = world.model.after(&[]);
        world.add(definition, built, Some(checks));
    }
    world.check(&world.model.clone());
    for _ in 0..14 {
        let sources: Vec<_> =
            (0..world.tables.len()).filter(|at| !matches!(world.tables[*at].editor, Editor::None)).collect();
        let instant = generator.instant(world.tables.len(), &sources);
        script.push(format!("with {} tables: {instant:?}", world.tables.len()));
        world.perform(&instant);
    }
}

struct World<'a> {
    graph: Graph,
    main: EventLoop,
    turn: Vec<CellSink<u32>>,
    knobs: Vec<Cell<u32>>,
    model: Model,
    tables: Vec<Built>,
    checks: Vec<Check>,
    latest: Vec<Latest>,
    reached: &'a mut Reached,
}

impl World<'_> {
    fn reach(&mut self, case: impl std::fmt::Debug) {
        let name = format!("{case:?}");
        *self.reached.entry(name.split(['(', '{']).next().unwrap().to_string()).or_default() += 1;
    }

    fn builder(&self, definition: &Definition) -> impl FnOnce() -> (Built, Vec<Check>) + Send + use<> {
        let (graph, definition, tables, knobs) =
            (self.graph.clone(), definition.clone(), self.tables.clone(), self.knobs.clone());
        move || {
            let built = build(&graph, &definition, &tables, &knobs);
            let checks = attach(&built.table, tables.len(), &definition, &knobs[0]);
            (built, checks)
        }
    }

    /// With no `checks`, the table was built by an instant that failed, and keeps its first rows.
    fn add(&mut self, definition: Definition, built: Built, checks: Option<Vec<Check>>) {
        let index = self.tables.len();
        self.reach(&definition.operator);
        if definition.readers >> 15 & 1 == 1 {
            self.latest.push(Latest::new(&built.table, index, &self.main));
        }
        self.model.closed.extend(checks.is_none().then_some(index));
        self.checks.extend(checks.into_iter().flatten());
        self.model.define(definition);
        self.tables.push(built);
    }

    fn perform(&mut self, instant: &Instant) {
        let (moment, definition) = instant.build.clone().unzip();
        let (job, made) =
            (Arc::new(Mutex::new(definition.as_ref().map(|definition| self.builder(definition)))), Log::new());
        let log = made.clone();
        let build_now = move || {
            let job = job.lock().unwrap().take();
            job.into_iter().for_each(|job| log.push(job()));
        };
        let (go, going) = self.graph.cell_sink(false);
        let later = build_now.clone();
        let _hook = match moment {
            Some(Moment::AfterStepOf(index)) => {
                Some(going.lift(&self.tables[index].table.count(), move |going, _| going.then(&later)).listen(|_| ()))
            }
            Some(Moment::InListener) => Some(going.updates().listen(move |_| (FUSE.take(), PROBE.take(), later()).2)),
            _ => None,
        };

        // One of the operators' functions reads a table, and must find the committed rows.
        let probed = Rc::new(std::cell::Cell::new(false));
        if let Some(index) = instant.read_positions {
            let (table, rows, probed) =
                (self.tables[index].table.clone(), self.model.tables[index].rows.clone(), probed.clone());
            PROBE.set(Some((index * 3 % 11, Rc::new(move || (check_positions(&table, &rows), probed.set(true)).1))));
        }
        FUSE.set(instant.fuse);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            self.graph.transaction(|| {
                go.send(true);
                matches!(moment, Some(Moment::BeforeSends)).then(&build_now);
                for action in &instant.actions {
                    match action {
                        Action::Edit(source, steps) => self.tables[*source].editor.send(steps),
                        Action::Turn(knob, setting) => self.turn[*knob].send(*setting),
                    }
                }
                matches!(moment, Some(Moment::AfterSends)).then(&build_now);
            })
        }));
        drop((FUSE.take(), PROBE.take()));
        let failed = outcome
            .map_err(|payload| payload.downcast::<Blown>().unwrap_or_else(|other| resume_unwind(other)))
            .is_err();

        let mut new = made.take().pop().zip(definition).inspect(|_| self.reach(moment.unwrap()));
        if let Some(((built, checks), definition)) = new.take_if(|_| !matches!(moment, Some(Moment::InListener))) {
            failed.then(|| self.reach("a table from a failed instant"));
            self.add(definition, built, Some(checks).filter(|_| !failed));
        }
        let before = self.model.clone();
        self.model = before.after(if failed { &[] } else { &instant.actions });
        self.check(&before);
        if let Some(((built, checks), definition)) = new {
            self.model = self.model.after(&[]);
            self.add(definition, built, Some(checks));
            self.check(&self.model.clone());
        }
        failed.then(|| self.reach("a failed instant"));
        probed.get().then(|| self.reach("a read from a function"));
        self.afterwards(instant);
    }

    fn check(&mut self, before: &Model) {
        for (index, (built, state)) in self.tables.iter().zip(&self.model.tables).enumerate() {
            assert_eq!(built.table.sample(), state.rows, "the rows of table {index}");
        }
        self.checks.iter_mut().for_each(|check| check(before, &self.model));
        self.latest.iter_mut().for_each(|latest| latest.touched.extend(&self.model.tables[latest.index].touched));
        self.graph.check_invariants();
    }

    fn afterwards(&mut self, instant: &Instant) {
        if let Some(index) = instant.read_positions {
            check_positions(&self.tables[index].table, &self.model.tables[index].rows);
        }
        if let Some(index) = instant.close {
            self.reach("a closed scope");
            self.tables[index].scope.close();
            self.model.closed.insert(index);
        }
        if instant.run_loop {
            self.main.run_until_stalled();
            self.latest.iter_mut().for_each(|latest| latest.check(&self.model));
        }
    }
}
