//! Using a strategy for one type of input in a pipeline of another type.

use std::{collections::BTreeMap, fmt, sync::Arc};

use smallvec::SmallVec;

use super::{AsyncConcurrencyStrategy, Call, Item, ItemId, Items, Plan, Profile, Publish, call::handle_calls_with};
use crate::{Value, item::view::View};

/// Lets a pipeline with inputs of type `I` use a strategy that was written for `J`. Each input is converted once.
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
    /// `inner` sees what `convert` makes of each input. If that panics, the item fails.
    pub fn new(convert: impl Fn(&I) -> J + Send + Sync + 'static, inner: S) -> Self {
        Self { convert: Arc::new(convert), inner, view: View::new(), stopping: BTreeMap::new() }
    }
}

impl<I: Value, J, S: AsyncConcurrencyStrategy<J>> MapInput<I, J, S> {
    fn handle(&mut self, call: Call<'_, I>, _: &Items<I>, plan: &mut Plan) -> Publish {
        let converted: SmallVec<[Item<J>; 1]> = match call {
            Call::Admit(item) => plan.reject_on_panic(|| item.map(&*self.convert)).into_iter().collect(),
            _ => call.ended().iter().filter_map(|item| self.take_out(item)).collect(),
        };
        let call = match (call, converted.first()) {
            (Call::Admit(_), Some(item)) => Call::Admit(item),
            (Call::Completed(_, completion), Some(item)) => Call::Completed(item, completion),
            (Call::Canceled(_), Some(_)) => Call::Canceled(&converted),
            (Call::Stopped(_), Some(item)) => Call::Stopped(item),
            // The input could not be converted, so the inner strategy is never told of it.
            (Call::Admit(_) | Call::Completed(..) | Call::Canceled(_) | Call::Stopped(_), None) => return Publish::Yes,
            (Call::Wake, _) => Call::Wake,
            (Call::Retry(id), _) => Call::Retry(id),
            (Call::Event(event), _) => Call::Event(event),
        };
        let mark = plan.steps.len();
        let publish = call.deliver(&mut self.inner, &self.view, plan);
        if let Call::Admit(item) = call {
            self.view.insert(item.clone());
        }
        for step in &plan.steps[mark..] {
            self.view.follow(step);
        }
        publish
    }

    /// The converted form of an item that has ended or stopped.
    fn take_out(&mut self, item: &Item<I>) -> Option<Item<J>> {
        let converted = self.view.remove(item.id()).or_else(|| self.stopping.remove(&item.id()))?;
        if item.is_stopping() {
            self.stopping.insert(item.id(), converted.clone());
        }
        Some(converted)
    }
}

impl<I: Value, J: Value, S: AsyncConcurrencyStrategy<J>> AsyncConcurrencyStrategy<I> for MapInput<I, J, S> {
    handle_calls_with!(Self::handle);

    fn profile(&self) -> Profile {
        self.inner.profile()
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
