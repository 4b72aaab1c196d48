//! A resource's cell. It steps with the key, and starts or cancels a fetch only once that instant has committed.

use std::{cell, sync::Arc};

use super::{
    fetcher::{CommitFlag, Fetch, Fetcher},
    load::{End, Load},
};
use crate::{
    Cell, Error, Stream, Value,
    engine::{Action, Core, Cx, Fire, Guarded, Input, Operator, Origin, Role, Staged, WeakNode, When},
};

pub(super) struct Rules<K> {
    pub(super) keeps_previous: bool,
    pub(super) wanted: Box<dyn Fn(&K) -> bool + Send>,
}

/// Adds the cell, in the open transaction.
pub(super) fn add<K: Value + PartialEq, T: Value, E: Send + Sync + 'static>(
    core: &Core,
    origin: Origin,
    key: &Cell<K>,
    reloads: &Stream<()>,
    rules: Rules<K>,
    fetcher: Fetcher<K, T, E>,
) -> Cell<Load<T, E>> {
    let node = core.engine().weak_node();
    let (serial, end, is_closed, committed) = Default::default();
    let inbox = Arc::new(Guarded::new(core.engine(), Inbox { node: node.clone(), serial, end, is_closed, committed }));
    let operator = Node { rules, fetcher, inbox, key: None, fetch: None, next: Staged::default() };
    let cell = core.add(origin, Role::CELL | Role::RUNS_WHEN_BUILT, (key.0.trigger(), reloads.0.trigger()), operator);
    core.bind(&node, cell.as_any());
    Cell(cell)
}

struct Node<K, T, E> {
    rules: Rules<K>,
    fetcher: Fetcher<K, T, E>,
    inbox: Arc<Guarded<Inbox<T, E>>>,
    /// `None` until the instant that builds the node has committed.
    key: Option<Arc<K>>,
    fetch: Option<Fetch>,
    next: Staged<Next<K>>,
}

/// What takes the place of the fetch under way.
enum Next<K> {
    Nothing,
    Unwanted(Arc<K>),
    Fetch { key: Arc<K>, may_wait: bool },
}

/// How the end of a fetch, or of the scope, reaches the node.
struct Inbox<T, E> {
    node: WeakNode,
    /// Counts the changes of fetch. Only the end of the last is awaited.
    serial: cell::Cell<u64>,
    /// What the open transaction is for.
    end: cell::Cell<Option<End<T, E>>>,
    is_closed: cell::Cell<bool>,
    committed: CommitFlag,
}

impl<T: Value, E: Send + Sync + 'static> Inbox<T, E> {
    fn deliver(&self, core: &Core, serial: u64, end: End<T, E>) {
        if serial != self.serial.get() {
            return core.discard(end);
        }
        let shown = self.show(core, end).or_else(|panic| self.show(core, Err(Error::Panicked(panic))));
        shown.unwrap_or_else(|panic| core.engine().report(panic));
    }

    fn show(&self, core: &Core, end: End<T, E>) -> Result<(), crate::Panic> {
        self.end.set(Some(end));
        let shown = self.committed.transact(core, || _ = core.wake(&self.node));
        core.discard(self.end.take());
        shown
    }
}

impl<K: Value + PartialEq, T: Value, E: Send + Sync + 'static> Operator for Node<K, T, E> {
    type Inputs = (Input<K>, Input<()>);
    type Output = Load<T, E>;
    const KIND: &'static str = "resource";

    fn first(&mut self, (key, _): &Self::Inputs) -> Option<Load<T, E>> {
        key.value(When::Before).map(|key| Load { is_loading: (self.rules.wanted)(key), ..Load::default() })
    }

    fn run<'a>(&mut self, (key, reloads): &'a Self::Inputs, cx: Cx<'a, Load<T, E>>) -> Fire<'a, Load<T, E>> {
        let (inbox, is_reload) = (self.inbox.get(cx.core()), reloads.fired().is_some());
        let Some((newest, shown)) = key.value(When::After).zip(cx.current()) else { return Fire::Nothing };
        let is_new_key = self.key.as_deref().is_none_or(|old| key.fired().is_some_and(|new| new != old));
        let (next, load) = if let Some(end) = inbox.end.take() {
            (Next::Nothing, shown.ended(end))
        } else if inbox.is_closed.get() {
            (Next::Nothing, if is_new_key { Load::default() } else { shown.stopped() })
        } else if !is_new_key && !is_reload {
            return Fire::Nothing;
        } else if !(self.rules.wanted)(newest) {
            (Next::Unwanted(Arc::new(newest.clone())), Load::default())
        } else {
            let load = match (is_new_key, self.rules.keeps_previous) {
                (false, _) => shown.loading(),
                (true, false) => Load::default().loading(),
                (true, true) => Load::default().loading().or_previous(shown),
            };
            (Next::Fetch { key: Arc::new(newest.clone()), may_wait: self.key.is_some() && !is_reload }, load)
        };
        self.next.stage(next, &cx);
        Fire::value(Some(load).filter(|load| !load.is_same(shown)))
    }

    fn commit(&mut self, core: &Core) {
        self.inbox.get(core).committed.set();
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        let Some(next) = self.next.finish(committed) else { return };
        let serial = self.inbox.get(core).serial.get() + 1;
        self.inbox.get(core).serial.set(serial);
        self.fetch = None;
        match next {
            Next::Nothing => {}
            Next::Unwanted(key) => core.discard(self.key.replace(key)),
            Next::Fetch { key, may_wait } => {
                let inbox = self.inbox.clone();
                let deliver = move |core: &Core, end| inbox.get(core).deliver(core, serial, end);
                self.fetch = Some(self.fetcher.start(core, key.clone(), may_wait, deliver));
                core.discard(self.key.replace(key));
            }
        }
    }

    fn before_close(&self) -> Option<Action> {
        let inbox = self.inbox.clone();
        Some(Box::new(move |core| {
            let inbox = inbox.get(core);
            inbox.is_closed.set(true);
            core.transaction(|| core.wake(&inbox.node));
        }))
    }
}
