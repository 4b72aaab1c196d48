//! Streams with a state, which changes only if the transaction commits.

use std::marker::PhantomData;

use super::Stream;
use crate::{
    Value,
    engine::{Core, Cx, Fire, Input, Operator, Role, Staged},
    graph::derive::{Kind, kind},
};

impl<T: Value> Stream<T> {
    /// Returns a stream that keeps a private state. For each value, `f(state, value)` returns the next state and the
    /// value to fire.
    #[track_caller]
    #[doc(alias = "collect")]
    pub fn scan<S: Value, U: Value>(&self, initial: S, f: impl Fn(&S, &T) -> (S, U) + Send + 'static) -> Stream<U> {
        self.with_state(kind!("scan"), initial, move |state, value| {
            let (state, output) = f(state, value);
            Some((state, Fire::Value(output)))
        })
    }

    /// Skips each value that equals the one before it.
    #[track_caller]
    #[doc(alias = "calm", alias = "distinct_until_changed")]
    pub fn dedup(&self) -> Stream<T>
    where
        T: PartialEq,
    {
        self.with_state(kind!("dedup"), None, |last: &Option<T>, value| {
            (last.as_ref() != Some(value)).then(|| (Some(value.clone()), Fire::Pass(value)))
        })
    }

    /// Fires only the first value, counting from the transaction that calls this.
    #[track_caller]
    #[doc(alias = "first")]
    pub fn once(&self) -> Stream<T> {
        self.with_state(kind!("once"), false, |done, value| (!done).then_some((true, Fire::Pass(value))))
    }

    #[track_caller]
    pub(super) fn with_state<K: Kind, S: Send + 'static, U: Value>(
        &self,
        _: K,
        state: S,
        advance: impl for<'a> Fn(&S, &'a T) -> Option<(S, Fire<'a, U>)> + Send + 'static,
    ) -> Stream<U> {
        let operator = Scan { state, next: Staged::default(), advance, types: PhantomData::<fn(K, T, U)> };
        Stream(self.0.engine().add(Role::STREAM, self.0.trigger(), operator))
    }
}

struct Scan<K, S, T, U, F> {
    state: S,
    next: Staged<S>,
    /// `None` leaves the state as it is, and fires nothing.
    advance: F,
    types: PhantomData<fn(K, T, U)>,
}

impl<K: Kind, S: Send + 'static, T: Value, U: Value, F> Operator for Scan<K, S, T, U, F>
where
    F: for<'a> Fn(&S, &'a T) -> Option<(S, Fire<'a, U>)> + Send + 'static,
{
    type Inputs = Input<T>;
    type Output = U;
    const KIND: &'static str = K::NAME;

    fn run<'a>(&mut self, input: &'a Input<T>, cx: Cx<'a, U>) -> Fire<'a, U> {
        let Some((next, fire)) = input.fired().and_then(|value| (self.advance)(&self.state, value)) else {
            return Fire::Nothing;
        };
        self.next.stage(next, &cx);
        fire
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        if let Some(next) = self.next.finish(committed) {
            drop(std::mem::replace(&mut self.state, next));
        }
    }
}
