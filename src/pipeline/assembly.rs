//! Turns a builder's settings into a pipeline's nodes. As little as possible is generic, since that part is compiled
//! again for each pipeline in a program.

use std::{any::Any, panic::Location, sync::Arc, time::Duration};

use super::{
    control::{Control, Options, Parts},
    handle::Pipeline,
    host::AttemptOptions,
    late_inputs::Matcher,
    ledger::Ledger,
    monitor::Monitor,
    node::ReadSource,
    operation::{Batching, Call, NO_MERGE, Operation},
    outcome::Outcome,
    outlet::Outlet,
    roster::{Roster, TypedRoster},
};
use crate::{
    AsyncConcurrencyStrategy, Cell, Stream, Value,
    engine::{AnyHandle, Core, Engine, Fire, Handle, Input, Origin, Role, Wiring},
    graph::{
        Context,
        derive::{Rule, kind},
        unhandled::Source,
    },
    item::{AnyItem, Item},
    strategy::Plan,
};

/// The part of a builder that does not depend on its type parameters.
pub(super) struct Settings {
    pub(super) options: Options,
    pub(super) attempt_options: AttemptOptions,
    pub(super) cancels: Vec<Stream<Matcher>>,
    pub(super) paused: Option<Cell<bool>>,
    pub(super) batching: Batching,
    pub(super) outlet: Outlet,
    pub(super) reports_unhandled: bool,
}

/// The parts of a pipeline that know its types, with those types erased.
struct TypedParts {
    ledger: Box<Ledger<dyn Roster + Send>>,
    read_source: ReadSource,
    share_item: fn(&dyn Any) -> AnyItem,
    source: Source,
}

/// Receives a new pipeline's node and its shared state.
type AddOutputs<'a> = dyn FnMut(&Core, Handle<()>, Arc<Control>) + 'a;

impl Settings {
    pub(super) fn new(engine: &Engine, outlet: Outlet) -> Self {
        let executor = Context::of(engine).executor.clone();
        Self {
            options: Options::default(),
            attempt_options: AttemptOptions { executor, timeout: None, cancel_grace: Duration::ZERO },
            cancels: Vec::new(),
            paused: None,
            batching: Batching::Refused,
            outlet,
            reports_unhandled: true,
        }
    }

    #[track_caller]
    pub(super) fn build<I: Value, R: Value, E: Send + Sync + 'static>(
        self,
        inputs: &Stream<I>,
        strategy: Box<dyn AsyncConcurrencyStrategy<I>>,
        call: Call,
    ) -> Pipeline<I, R, E> {
        let (origin, inputs) = (Location::caller(), inputs.0.as_any());
        let typed = TypedParts {
            ledger: Box::new(Ledger::new(TypedRoster::new(strategy), plan_for(inputs.engine()))),
            read_source: |source, id, admit| {
                if let Some(input) = source.fired::<I>() {
                    admit(&mut Some(Item::new(id, input.clone())));
                }
            },
            share_item: |item| Item::<I>::downcast(item).erase(),
            source: Source::new::<E>("pipeline", origin),
        };
        let mut pipeline = None;
        self.connect(inputs, typed, call, &mut |core, node, control| {
            pipeline = Some(add_outputs(core, origin, node, control));
        });
        pipeline.expect("the pipeline's streams were not added")
    }

    /// Adds the pipeline's node, and calls `add_outputs` in the same transaction.
    #[track_caller]
    fn connect(
        self,
        inputs: &AnyHandle,
        TypedParts { ledger, read_source, share_item, source }: TypedParts,
        call: Call,
        add_outputs: &mut AddOutputs<'_>,
    ) {
        let Self { options, attempt_options, cancels, paused, batching, outlet, reports_unhandled } = self;
        assert!(!(ledger.roster.profile().makes_batches && matches!(batching, Batching::Refused)), "{NO_MERGE}");
        let (origin, engine) = (Location::caller(), inputs.engine());
        let (source, operation) = (reports_unhandled.then_some(source), Operation { call, batching });
        let mut parts = Some(Parts { options, attempt_options, source, ledger, share_item, outlet, operation });
        let mut make = |node, late_inputs| {
            Control::new(engine, parts.take().expect("the pipeline's node was made twice"), node, late_inputs)
        };
        engine.transaction(|core| {
            let (node, control) =
                Control::connect(core, origin, inputs, read_source, &cancels, paused.as_ref(), &mut make);
            control.register_if_it_writes(core);
            add_outputs(core, node, control);
        });
    }
}

fn plan_for(engine: &Engine) -> Plan {
    Plan::on(Context::of(engine).clock.clone())
}

/// Adds the streams and the cell that every pipeline has.
fn add_outputs<I: Value, R: Value, E: Send + Sync + 'static>(
    core: &Core,
    origin: Origin,
    node: Handle<()>,
    control: Arc<Control>,
) -> Pipeline<I, R, E> {
    let publishing = control.clone();
    let rule = Rule::new(kind!("outcomes"), move |_: &Input<()>, cx| {
        Fire::value(publishing.locked(cx.core()).published.take().map(Outcome::<I, R, E>::of))
    });
    let (outcomes, weak) = core.add_stateful(origin, Role::STREAM, node.wire(Wiring::Read), |weak| (rule, weak));
    if let Some(outlet) = &mut *control.locked(core).outlet.borrow_mut() {
        outlet.node = Some(weak);
    }

    type Outcomes<I, R, E> = Input<Outcome<I, R, E>>;
    let rule = Rule::new(kind!("results"), |all: &Outcomes<I, R, E>, _| {
        Fire::pass(all.fired().and_then(|outcome| outcome.result().ok()))
    });
    let results = Stream(core.add(origin, Role::STREAM, outcomes.trigger(), rule));
    let rule =
        Rule::new(kind!("errors"), |all: &Outcomes<I, R, E>, _| all.fired().map_or(Fire::Nothing, Outcome::for_errors));
    let errors = Stream(core.add(origin, Role::STREAM, outcomes.trigger(), rule));
    Pipeline { monitor: Monitor::new(core, origin, control, node), outcomes: Stream(outcomes), results, errors }
}
