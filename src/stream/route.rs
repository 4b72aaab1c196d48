//! Keyed fan-out.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    hash::{BuildHasher, Hash, RandomState},
    marker::PhantomData,
    panic::Location,
    sync::Arc,
};

use super::Stream;
use crate::{
    Value,
    engine::{Cx, Fire, Handle, Input, Operator, Role, WeakNode},
    graph::derive::{Rule, kind},
    sync::Mutex,
};

/// A stream's values, sorted by key. Made by [`Stream::route`].
///
/// ```
/// let graph = seltzer::Graph::new();
/// let (input, prices) = graph.stream_sink::<(&str, u32)>();
/// let by_name = prices.route(|(name, _)| *name);
/// let lime = by_name.select("lime").map(|(_, price)| *price).hold(0);
///
/// input.send(("lime", 30));
/// input.send(("lemon", 25));
/// assert_eq!(lime.sample(), 30);
/// ```
#[must_use = "a router does nothing until a key is selected"]
pub struct Router<K, T> {
    /// Fires each value with its key.
    node: Handle<(K, T)>,
    routes: Arc<Routes>,
}

/// It knows keys only by their hashes, so that no user code runs under its lock. Each selected stream checks the key.
#[derive(Default)]
struct Routes {
    hasher: RandomState,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    selected: HashMap<u64, BTreeMap<u64, WeakNode>>,
    serial: u64,
}

impl<T: Value> Stream<T> {
    /// Keyed fan-out: a firing costs one look-up, however many keys are selected.
    #[track_caller]
    #[doc(alias = "group_by")]
    pub fn route<K: Value + Eq + Hash>(&self, key: impl Fn(&T) -> K + Send + 'static) -> Router<K, T> {
        let routes = Arc::<Routes>::default();
        let known = routes.clone();
        let rule = Rule::new(kind!("route"), move |input: &Input<T>, cx| {
            let Some(value) = input.fired() else { return Fire::Nothing };
            let routed = (key(value), value.clone());
            let hash = known.hasher.hash_one(&routed.0);
            for selected in known.table.lock().selected.get(&hash).into_iter().flat_map(BTreeMap::values) {
                cx.core().wake(selected);
            }
            Fire::Value(routed)
        });
        Router { node: self.0.engine().add(Role::ROUTES, self.0.trigger(), rule), routes }
    }
}

impl<K: Value + Eq + Hash, T: Value> Router<K, T> {
    /// The values that have this key. The stream belongs to the router's scope, not the caller's.
    #[track_caller]
    pub fn select(&self, key: K) -> Stream<T> {
        let (origin, engine, hash) = (Location::caller(), self.node.engine(), self.routes.hasher.hash_one(&key));
        Stream(engine.transaction(|core| {
            core.beside(self.node.as_any(), || {
                let weak = engine.weak_node();
                let select = Select { _route: Route::add(&self.routes, hash, weak.clone()), key, values: PhantomData };
                let node = core.add(origin, Role::STREAM, self.node.trigger(), select);
                core.bind(&weak, node.as_any());
                node
            })
        }))
    }
}

/// An entry of the table, until it is dropped.
struct Route {
    routes: Arc<Routes>,
    hash: u64,
    serial: u64,
}

impl Route {
    fn add(routes: &Arc<Routes>, hash: u64, to: WeakNode) -> Self {
        let table = &mut *routes.table.lock();
        table.serial += 1;
        table.selected.entry(hash).or_default().insert(table.serial, to);
        Self { routes: routes.clone(), hash, serial: table.serial }
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        let selected = &mut self.routes.table.lock().selected;
        let same_hash = selected.get_mut(&self.hash).expect("a route is in its table");
        same_hash.remove(&self.serial);
        if same_hash.is_empty() {
            selected.remove(&self.hash);
        }
        if selected.capacity() > 8 * selected.len() + 64 {
            selected.shrink_to_fit();
        }
    }
}

struct Select<K, T> {
    _route: Route,
    key: K,
    values: PhantomData<fn(T)>,
}

impl<K: Value + Eq, T: Value> Operator for Select<K, T> {
    type Inputs = Input<(K, T)>;
    type Output = T;
    const KIND: &'static str = "select";

    fn run<'a>(&mut self, router: &'a Input<(K, T)>, _: Cx<'a, T>) -> Fire<'a, T> {
        Fire::pass(router.fired().filter(|(key, _)| *key == self.key).map(|(_, value)| value))
    }
}

impl<K, T> Clone for Router<K, T> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), routes: self.routes.clone() }
    }
}

impl<K, T> fmt::Debug for Router<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.node.as_any().describe("Router", f)
    }
}
