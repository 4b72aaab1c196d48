//! A history's node in the graph, and the changes that the methods of `History` make in a transaction's body.

use std::{
    cell::{Cell, RefCell},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};

use super::steps::{Action, Part, Side, Step, Steps};
use crate::{
    engine::{Core, Cx, Fire, Guarded, Operator, Recorder, WeakNode},
    graph::Context,
};

/// The kind of user function that a history is running.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Activity {
    /// The history is running no user code.
    Idle,
    /// The history is running the body of an `edit`. In a listener, the body's sends are queued and applied afterwards.
    Editing,
    /// The history is running functions that were given to `record`.
    Replaying,
}

/// The state that the `History` handles share with their node.
pub(super) struct HistoryState {
    node: WeakNode,
    pub(super) recorder: Recorder,
    pub(super) activity: Cell<Activity>,
    /// The functions given to `record` during the current `edit`.
    actions: RefCell<Vec<Arc<Guarded<Action>>>>,
    steps: RefCell<Steps>,
}

impl HistoryState {
    pub(super) fn new(node: WeakNode, limit: usize) -> Self {
        Self {
            node,
            recorder: Recorder::default(),
            activity: Cell::new(Activity::Idle),
            actions: RefCell::default(),
            steps: RefCell::new(Steps::new(limit)),
        }
    }

    pub(super) fn begin_step(&self, core: &Core) {
        core.edit(&self.node, || core.start_recording(&self.recorder));
    }

    pub(super) fn add_action(&self, core: &Core, action: Arc<Guarded<Action>>) {
        core.edit(&self.node, || self.actions.borrow_mut().push(action.clone()));
        core.discard(action);
    }

    pub(super) fn end_step(&self, core: &Core, label: String, is_merging: bool) {
        core.edit(&self.node, || {
            let merging_at = is_merging.then(|| Context::of(core.engine()).clock.now());
            let part = self.stop_recording(core);
            if part.is_empty() {
                core.discard(part);
            } else {
                self.steps.borrow_mut().add(label, part, merging_at);
            }
        });
    }

    pub(super) fn clear(&self, core: &Core) {
        core.edit(&self.node, || self.steps.borrow_mut().clear());
    }

    /// Undoes or redoes the newest step on the given stack.
    pub(super) fn replay(&self, core: &Core, side: Side) {
        let Some(step) = core.edit(&self.node, || self.steps.borrow_mut().pop(side)).flatten() else { return };
        let replayed = catch_unwind(AssertUnwindSafe(|| self.restore(core, &step, side)));
        self.activity.set(Activity::Idle);
        core.discard(step);
        if let Err(payload) = replayed {
            // Resume the panic inside `Core::edit`. That fails the transaction even if its body catches the panic, so a
            // step is never left half undone.
            let mut payload = Some(payload);
            core.edit(&self.node, || resume_unwind(payload.take().expect("an edit ran twice")));
            if let Some(payload) = payload {
                resume_unwind(payload);
            }
        }
    }

    /// Restores the values in `step`. This is recorded like an edit, and the recording becomes the step on the opposite
    /// stack.
    fn restore(&self, core: &Core, step: &Step, side: Side) {
        core.start_recording(&self.recorder);
        for part in step.parts.iter().rev() {
            part.records.restore(core);
        }
        let actions: Vec<_> = step.parts.iter().flat_map(|part| part.actions.iter().cloned()).collect();
        let inverse = Part { actions: actions.clone(), ..self.stop_recording(core) };
        self.steps.borrow_mut().push(side.opposite(), Step { label: step.label.clone(), parts: vec![inverse] });

        self.activity.set(Activity::Replaying);
        match side {
            Side::Undo => actions.iter().rev().for_each(|action| (action.get(core).undo)()),
            Side::Redo => actions.iter().for_each(|action| (action.get(core).redo)()),
        }
    }

    fn stop_recording(&self, core: &Core) -> Part {
        Part { records: core.stop_recording(&self.recorder).unwrap_or_default(), actions: self.actions.take() }
    }
}

/// The operator of a cell that holds the labels of the next undo and the next redo.
pub(super) struct HistoryNode(pub(super) Arc<Guarded<HistoryState>>);

impl Operator for HistoryNode {
    type Inputs = ();
    type Output = (Option<String>, Option<String>);
    const KIND: &'static str = "history";

    fn first(&mut self, (): &()) -> Option<Self::Output> {
        Some((None, None))
    }

    fn run<'a>(&mut self, (): &'a (), cx: Cx<'a, Self::Output>) -> Fire<'a, Self::Output> {
        let steps = self.0.get(cx.core()).steps.borrow();
        Fire::Value((steps.label(Side::Undo), steps.label(Side::Redo)))
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        let shared = self.0.get(core);
        // A recording is still open if the transaction failed in the middle of a step.
        core.discard(shared.stop_recording(core));
        // User code that runs under this borrow can only queue sends, so it never reaches the steps.
        let mut steps = shared.steps.borrow_mut();
        if committed { steps.commit(core) } else { steps.roll_back(core) }
    }

    fn disconnected(&mut self, core: &Core) {
        core.discard(self.0.get(core).steps.replace(Steps::new(0)));
    }
}
