//! Keyed fan-out.

use std::{
    fmt,
    hash::{BuildHasher, Hash, RandomState},
    marker::PhantomData,
    panic::Location,
    sync::Arc,
};

use super::Stream;
use crate::{
    Value,
    engine::{Cx, Fire, Handle, Input, Operator, Role, Route, Routes},
    graph::derive::{Rule, kind},
};

/// Splits a stream into one stream for each key. [`Stream::route`] makes one.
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
    hasher: RandomState,
}

impl<T: Value> Stream<T> {
    /// Splits this stream by key. Call [`Router::select`] on the result to get the stream for one key.
    ///
    /// A firing costs one look-up, however many keys are selected. A `filter` for each key would cost one call for
    /// each.
    #[track_caller]
    #[doc(alias = "group_by")]
    pub fn route<K: Value + Eq + Hash>(&self, key: impl Fn(&T) -> K + Send + 'static) -> Router<K, T> {
        let (routes, hasher) = (Arc::<Routes>::default(), RandomState::new());
        let (selected, same_hasher) = (routes.clone(), hasher.clone());
        let rule = Rule::new(kind!("route"), move |input: &Input<T>, cx| {
            let Some(value) = input.fired() else { return Fire::Nothing };
            let routed = (key(value), value.clone());
            selected.wake(cx.core(), [same_hasher.hash_one(&routed.0)]);
            Fire::Value(routed)
        });
        Router { node: self.0.engine().add(Role::ROUTES, self.0.trigger(), rule), routes, hasher }
    }
}

impl<K: Value + Eq + Hash, T: Value> Router<K, T> {
    /// Returns a stream of the values that have this key. It belongs to the router's scope, not to the caller's.
    #[track_caller]
    pub fn select(&self, key: K) -> Stream<T> {
        let origin = Location::caller();
        let engine = self.node.engine();
        let hash = self.hasher.hash_one(&key);
        let make = |node| (Select { _route: self.routes.add(hash, &node), key, values: PhantomData }, ());
        Stream(engine.transaction(|core| {
            core.in_scope_of(self.node.as_any(), || {
                core.add_stateful(origin, Role::STREAM, self.node.trigger(), make).0
            })
        }))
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
        Self { node: self.node.clone(), routes: self.routes.clone(), hasher: self.hasher.clone() }
    }
}

impl<K, T> fmt::Debug for Router<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.node.as_any().describe("Router", f)
    }
}
