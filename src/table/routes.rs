//! Running only the readers of the keys that an instant has touched, however many others there are.

use std::{collections::BTreeMap, marker::PhantomData, panic::Location, sync::Arc};

use super::{Key, Table};
use crate::{
    Value,
    engine::{Core, Cx, Fire, Handle, Input, Operator, Role, WeakNode, When},
    graph::derive::{Kind, kind},
    sync::Mutex,
};

/// A node that steps when a table does, and whose readers run only when it wakes them.
#[derive(Clone)]
pub(super) struct Router {
    pub(super) node: Handle<()>,
    pub(super) routes: Arc<Routes>,
}

/// It knows keys only by their hashes, so that no user code runs under its lock. Each reader checks for itself.
#[derive(Default)]
pub(super) struct Routes(Mutex<Readers>);

#[derive(Default)]
pub(super) struct Readers {
    by_hash: BTreeMap<(u32, u64), WeakNode>,
    serial: u64,
}

impl Readers {
    pub(super) fn wake(&self, core: &Core, hash: u32) {
        self.by_hash.range((hash, 0)..=(hash, u64::MAX)).for_each(|(_, reader)| _ = core.wake(reader));
    }
}

/// A reader's entry, until it is dropped.
pub(super) struct Route(Arc<Routes>, (u32, u64));

impl Routes {
    pub(super) fn add(self: &Arc<Self>, hash: u32, reader: &WeakNode) -> Route {
        let readers = &mut *self.0.lock();
        readers.serial += 1;
        readers.by_hash.insert((hash, readers.serial), reader.clone());
        Route(self.clone(), (hash, readers.serial))
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.0.0.lock().by_hash.remove(&self.1);
    }
}

impl Router {
    /// `wake` is called at each step of `table` while there are readers. It must run no user code.
    pub(super) fn new<N: Kind>(
        core: &Core,
        origin: &'static Location<'static>,
        _: N,
        table: &Handle<()>,
        wake: impl Fn(&Core, &Readers) + Send + 'static,
    ) -> Self {
        let routes = Arc::<Routes>::default();
        let operator = Routing { routes: routes.clone(), wake, kind: PhantomData::<fn(N)> };
        let node =
            core.beside(table.as_any(), || core.add(origin, Role::CELL | Role::ROUTES, table.trigger(), operator));
        Self { node, routes }
    }
}

impl<K: Key, V: Value> Table<K, V> {
    /// The one router by key that this table's readers share. It belongs to the table's scope.
    pub(super) fn router(&self, core: &Core, origin: &'static Location<'static>) -> Router {
        // One that a failed instant built has ended, though the table has not.
        let known = self.router.lock().clone().filter(|router| core.is_connected(router.node.as_any()));
        known.unwrap_or_else(|| {
            let stage = self.stage.clone();
            let router = Router::new(core, origin, kind!("rows by key"), &self.node, move |core, readers| {
                let (keys, changes) = (stage.keys(core).borrow(), stage.layout(core).changes());
                changes
                    .iter()
                    .filter(|change| change.touched)
                    .for_each(|change| readers.wake(core, keys.hash_at(change.slot)));
            });
            let _ended = self.router.lock().replace(router.clone());
            router
        })
    }
}

struct Routing<N, F> {
    routes: Arc<Routes>,
    wake: F,
    kind: PhantomData<fn(N)>,
}

impl<N: Kind, F: Fn(&Core, &Readers) + Send + 'static> Operator for Routing<N, F> {
    type Inputs = Input<()>;
    type Output = ();
    const KIND: &'static str = N::NAME;

    fn first(&mut self, table: &Input<()>) -> Option<()> {
        table.value(When::Before).copied()
    }

    fn run<'a>(&mut self, _: &'a Input<()>, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        let readers = self.routes.0.lock();
        if !readers.by_hash.is_empty() {
            (self.wake)(cx.core(), &readers);
        }
        Fire::Value(())
    }
}
