//! Runs only the readers of the keys that a transaction has touched, however many other readers there are.

use std::{marker::PhantomData, panic::Location, sync::Arc};

use super::{Key, Table};
use crate::{
    Value,
    engine::{Core, Cx, Fire, Handle, Input, Operator, Role, Routes, When},
    graph::derive::{Kind, kind},
};

/// A node that changes when a table does. Each of its readers runs only when the router wakes it.
#[derive(Clone)]
pub(super) struct Router {
    pub(super) node: Handle<()>,
    pub(super) routes: Arc<Routes>,
}

impl Router {
    /// `wake` is called at each change of `table` while there are readers. It must run no user code.
    pub(super) fn new<N: Kind>(
        core: &Core,
        origin: &'static Location<'static>,
        _: N,
        table: &Handle<()>,
        wake: impl Fn(&Core, &Routes) + Send + 'static,
    ) -> Self {
        let routes = Arc::<Routes>::default();
        let operator = Routing { routes: routes.clone(), wake, kind: PhantomData::<fn(N)> };
        let node = core.add_shared(table.as_any(), origin, Role::CELL | Role::ROUTES, table.trigger(), operator);
        Self { node, routes }
    }
}

impl<K: Key, V: Value> Table<K, V> {
    /// The router that all of this table's readers of single keys share. It ends with the table.
    pub(super) fn router(&self, core: &Core, origin: &'static Location<'static>) -> Router {
        if let Some(router) = self.common.router.get() {
            return router.clone();
        }
        let stage = self.stage.clone();
        let router = Router::new(core, origin, kind!("rows by key"), &self.node, move |core, readers| {
            let (keys, changes) = (stage.keys(core).borrow(), stage.layout(core).changes());
            let touched = changes.iter().filter(|change| change.touched);
            readers.wake(core, touched.map(|change| keys.hash_at(change.slot)));
        });
        self.common.router.get_or_init(|| router).clone()
    }
}

struct Routing<N, F> {
    routes: Arc<Routes>,
    wake: F,
    kind: PhantomData<fn(N)>,
}

impl<N: Kind, F: Fn(&Core, &Routes) + Send + 'static> Operator for Routing<N, F> {
    type Inputs = Input<()>;
    type Output = ();
    const KIND: &'static str = N::NAME;

    fn first(&mut self, table: &Input<()>) -> Option<()> {
        table.value(When::Before).copied()
    }

    fn run<'a>(&mut self, _: &'a Input<()>, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        if !self.routes.is_empty() {
            (self.wake)(cx.core(), &self.routes);
        }
        Fire::Value(())
    }
}
