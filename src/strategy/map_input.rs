//! A strategy for one type of input, governing a pipeline of another.

use std::{collections::BTreeMap, fmt, sync::Arc};

use super::{AsyncConcurrencyStrategy, Completion, Event, Item, ItemId, Items, Plan, Publish, View};
use crate::Value;

/// Lets a strategy written for `J` govern a pipeline of `I`. Each input is converted once.
///
/// A clone has a clone of the inner strategy, and no items.
///
/// ```
/// use seltzer::strategy::{Harness, MapInput, QueuePerGroup};
///
/// let by_length = QueuePerGroup::new(|length: &usize| *length);
/// let mut words = Harness::new(MapInput::new(|word: &&str| word.len(), by_length));
/// let [fizz, _buzz, pop] = ["fizz", "buzz", "pop"].map(|word| words.admit(word));
/// assert_eq!(words.take_begun(), [fizz, pop]);
/// ```
pub struct MapInput<I, J, S> {
    convert: Arc<dyn Fn(&I) -> J + Send + Sync>,
    inner: S,
    view: View<J>,
    stopping: BTreeMap<ItemId, Item<J>>,
}

impl<I, J, S> MapInput<I, J, S> {
    /// `inner` sees what `convert` makes of each input.
    pub fn new(convert: impl Fn(&I) -> J + Send + Sync + 'static, inner: S) -> Self {
        Self { convert: Arc::new(convert), inner, view: View::new(), stopping: BTreeMap::new() }
    }

    fn ended(&mut self, item: &Item<I>) -> Option<Item<J>> {
        let converted = self.view.remove(item.id())?;
        if item.is_stopping() {
            self.stopping.insert(item.id(), converted.clone());
        }
        Some(converted)
    }

    fn consult<R>(
        &mut self,
        admitted: Option<&Item<J>>,
        plan: &mut Plan,
        call: impl FnOnce(&mut S, &Items<J>, &mut Plan) -> R,
    ) -> R {
        let (answer, steps) = plan.intercept(|plan| call(&mut self.inner, &self.view, plan));
        if let Some(item) = admitted {
            self.view.insert(item.clone());
        }
        for step in steps {
            self.view.follow(&step);
            plan.push(step);
        }
        answer
    }
}

impl<I: Value, J: Value, S: AsyncConcurrencyStrategy<J>> AsyncConcurrencyStrategy<I> for MapInput<I, J, S> {
    fn admit(&mut self, item: &Item<I>, _: &Items<I>, plan: &mut Plan) {
        let item = item.map(&*self.convert);
        self.consult(Some(&item), plan, |inner, view, plan| inner.admit(&item, view, plan));
    }

    fn on_completed(&mut self, item: &Item<I>, completion: Completion<'_>, _: &Items<I>, plan: &mut Plan) -> Publish {
        let Some(item) = self.ended(item) else { return Publish::Yes };
        self.consult(None, plan, |inner, view, plan| inner.on_completed(&item, completion, view, plan))
    }

    fn on_canceled(&mut self, items: &[Item<I>], _: &Items<I>, plan: &mut Plan) {
        let items: Vec<_> = items.iter().filter_map(|item| self.ended(item)).collect();
        self.consult(None, plan, |inner, view, plan| inner.on_canceled(&items, view, plan));
    }

    fn on_stopped(&mut self, item: &Item<I>, _: &Items<I>, plan: &mut Plan) {
        if let Some(item) = self.stopping.remove(&item.id()) {
            self.consult(None, plan, |inner, view, plan| inner.on_stopped(&item, view, plan));
        }
    }

    fn on_wake(&mut self, _: &Items<I>, plan: &mut Plan) {
        self.consult(None, plan, |inner, view, plan| inner.on_wake(view, plan));
    }

    fn on_retry(&mut self, id: ItemId, _: &Items<I>, plan: &mut Plan) {
        self.consult(None, plan, |inner, view, plan| inner.on_retry(id, view, plan));
    }

    fn on_event(&mut self, event: Event, _: &Items<I>, plan: &mut Plan) {
        self.consult(None, plan, |inner, view, plan| inner.on_event(event, view, plan));
    }
}

impl<I, J, S: Clone> Clone for MapInput<I, J, S> {
    fn clone(&self) -> Self {
        Self { convert: self.convert.clone(), inner: self.inner.clone(), view: View::new(), stopping: BTreeMap::new() }
    }
}

impl<I, J, S: fmt::Debug> fmt::Debug for MapInput<I, J, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MapInput").field("inner", &self.inner).finish_non_exhaustive()
    }
}
