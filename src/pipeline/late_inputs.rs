//! Following a pipeline's pause and cancel streams after its own node has gone.
//!
//! A pipeline that is finishing its items has no node, and so no inputs. The small nodes here read the same cell and
//! streams. They belong to no scope, and at first only the pipeline's node needs them, so they keep nothing else alive.
//! They do nothing until the pipeline asks them to [follow](LateInputs::follow).

use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crate::{
    Cell, Stream,
    engine::{Core, Cx, Fire, Handle, Input, Operator, Origin, Role, Staged, WeakNode, When},
    platform::usage,
    sync::Mutex,
};

/// What a cancel stream fires: a function that says whether to cancel an `Item<I>`.
pub(super) type Matcher = Arc<dyn Fn(&Core, &dyn Any) -> bool + Send + Sync>;

/// A callback that receives what the cancel streams have fired. The list is empty if the pause has changed instead.
type Notify = Arc<dyn Fn(&Core, &[Matcher]) + Send + Sync>;

pub(super) struct LateInputs {
    shared: Arc<Shared>,
    /// The watching nodes. If there is a pause, its node is the first.
    nodes: Vec<WeakNode>,
}

/// What the watching nodes share with the pipeline. It is used only under the graph's lock.
#[derive(Default)]
struct Shared {
    is_paused: AtomicBool,
    notify: Mutex<Option<Notify>>,
}

impl LateInputs {
    /// Adds the nodes in the open transaction, unless there is nothing to follow. The pipeline's node must read them.
    pub(super) fn add(
        core: &Core,
        origin: Origin,
        cancels: &[Stream<Matcher>],
        paused: Option<&Cell<bool>>,
    ) -> (Option<Self>, Vec<Handle<()>>) {
        if cancels.is_empty() && paused.is_none() {
            return (None, Vec::new());
        }
        let (shared, mut added) = (Arc::new(Shared::default()), Vec::new());
        core.outside_scopes(|| {
            if let Some(paused) = paused {
                usage::PAUSES.assert_used();
                let watch = PauseWatch { shared: shared.clone(), step: false };
                let role = Role::CELL | Role::ENDS_WITH_INPUT;
                added.push(core.add_stateful(origin, role, paused.0.trigger(), |node| (watch, node)));
            }
            if !cancels.is_empty() {
                let watch = CancelWatch { shared: shared.clone(), fired: Staged::default() };
                let wires: Vec<_> = cancels.iter().map(|cancel| cancel.0.trigger()).collect();
                added.push(core.add_stateful(origin, Role::STREAM, wires, |node| (watch, node)));
            }
        });
        let (handles, nodes) = added.into_iter().unzip();
        (Some(Self { shared, nodes }), handles)
    }

    /// The committed value of the pause's cell.
    pub(super) fn is_paused(&self) -> bool {
        self.shared.is_paused.load(Relaxed)
    }

    /// Whether the pause is on, and its cell can never change again.
    pub(super) fn is_paused_for_good(&self, core: &Core) -> bool {
        self.is_paused() && !core.can_still_run(&self.nodes[0])
    }

    /// Keeps the nodes alive, and has them call `notify` just after each transaction that concerns the pipeline.
    pub(super) fn follow(&self, core: &Core, notify: impl Fn(&Core, &[Matcher]) + Send + Sync + 'static) {
        let mut current = self.shared.notify.lock();
        if current.is_none() {
            *current = Some(Arc::new(notify));
            self.nodes.iter().for_each(|node| core.set_detached(node, true));
        }
    }

    pub(super) fn stop_following(&self, core: &Core) {
        let notify = self.shared.notify.lock().take();
        if notify.is_some() {
            self.nodes.iter().for_each(|node| core.set_detached(node, false));
        }
    }
}

impl Shared {
    fn notify(&self, core: &Core, matchers: Vec<Matcher>) {
        let notify = self.notify.lock().clone();
        if let Some(notify) = notify {
            core.schedule_first(move |core| notify(core, &matchers));
        }
    }
}

struct PauseWatch {
    shared: Arc<Shared>,
    /// The cell's value in the open transaction.
    step: bool,
}

impl Operator for PauseWatch {
    type Inputs = Input<bool>;
    type Output = ();
    const KIND: &'static str = "pause watch";

    fn first(&mut self, paused: &Input<bool>) -> Option<()> {
        self.shared.is_paused.store(*paused.value(When::Before)?, Relaxed);
        Some(())
    }

    fn run<'a>(&mut self, paused: &'a Input<bool>, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        if let Some(&step) = paused.fired().filter(|step| **step != self.shared.is_paused.load(Relaxed)) {
            self.step = step;
            cx.watch_transaction();
        }
        Fire::Nothing
    }

    fn commit(&mut self, core: &Core) {
        self.shared.is_paused.store(self.step, Relaxed);
        self.shared.notify(core, Vec::new());
    }

    fn disconnected(&mut self, core: &Core) {
        self.shared.notify(core, Vec::new());
    }
}

struct CancelWatch {
    shared: Arc<Shared>,
    fired: Staged<Vec<Matcher>>,
}

impl Operator for CancelWatch {
    type Inputs = Vec<Input<Matcher>>;
    type Output = ();
    const KIND: &'static str = "cancel watch";

    fn run<'a>(&mut self, cancels: &'a Self::Inputs, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        if self.shared.notify.lock().is_some() {
            self.fired.stage(cancels.iter().filter_map(Input::fired).cloned().collect(), &cx);
        }
        Fire::Nothing
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        if let Some(matchers) = self.fired.finish(committed) {
            self.shared.notify(core, matchers);
        }
    }
}
