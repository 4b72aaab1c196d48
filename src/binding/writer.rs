//! The writing side of a field that has a `send` function of its own.

use std::{cell::RefCell, panic::Location, sync::Arc};

use super::field::Change;
use crate::{
    Cell, Value,
    engine::{Core, Cx, Fire, Guarded, Handle, Operator, Role, WeakNode},
};

pub(super) struct Writer<T, F> {
    cell: Cell<T>,
    send: F,
    written: Arc<Guarded<Written<T>>>,
    _node: Handle<()>,
}

/// The last value that was written in the open transaction. The next write starts from it, since the cell still has its
/// old value.
struct Written<T> {
    node: WeakNode,
    value: RefCell<Option<T>>,
}

impl<T: Value, F: Fn(T) + Send + Sync + 'static> Writer<T, F> {
    #[track_caller]
    pub(super) fn new(cell: &Cell<T>, send: F) -> Arc<Self> {
        let (origin, engine) = (Location::caller(), cell.0.engine());
        let make = |node| {
            let written = Arc::new(Guarded::new(engine, Written { node, value: RefCell::new(None) }));
            (ForgetWritten(written.clone()), written)
        };
        let (_node, written) = engine.transaction(|core| core.add_stateful(origin, Role::STREAM, (), make));
        Arc::new(Self { cell: cell.clone(), send, written, _node })
    }

    pub(super) fn write(self: &Arc<Self>, change: Change<T>) {
        self.cell.0.engine().send(self, |core, writer| {
            let written = writer.written.get(core);
            let earlier = written.value.borrow().clone();
            let mut value = earlier.unwrap_or_else(|| writer.cell.sample());
            if change(&mut value) {
                let copy = value.clone();
                if core.edit(&written.node, || written.value.replace(Some(copy))).is_some() {
                    (writer.send)(value);
                }
            }
        });
    }
}

/// A node whose only job is to learn that the transaction has ended.
struct ForgetWritten<T>(Arc<Guarded<Written<T>>>);

impl<T: Value> Operator for ForgetWritten<T> {
    type Inputs = ();
    type Output = ();
    const KIND: &'static str = "field";

    fn run<'a>(&mut self, (): &'a (), _: Cx<'a, ()>) -> Fire<'a, ()> {
        Fire::Nothing
    }

    fn finish(&mut self, core: &Core, _committed: bool) {
        core.discard(self.0.get(core).value.take());
    }
}
