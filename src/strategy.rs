//! When a pipeline's items run.
//!
//! A strategy is a plain decision: it is told what has happened, and writes what should follow into a [`Plan`].
//!
//! | strategy | a new item, while another is in flight |
//! | --- | --- |
//! | [`Parallel`] | runs beside it |
//! | [`Queue`] | waits its turn |
//! | [`SwitchLatest`] | cancels it |
//! | [`KeepLatest`] | waits, in place of any other that waits |
//! | [`IgnoreWhileBusy`] | is canceled |
//! | [`Batch`] | waits, and shares one attempt with the others that wait |
//!
//! These wrap another strategy, in any nesting:
//!
//! | wrapper | what it does |
//! | --- | --- |
//! | [`PerGroup`] | gives each key a strategy of its own |
//! | [`Limit`] | runs so many at once, oldest first |
//! | [`FairLimit`] | runs so many at once, and has groups take turns |
//! | [`RateLimit`] | begins so many attempts in a period |
//! | [`Debounce`] | waits for a pause in the inputs |
//! | [`MapInput`] | shows the inner strategy another type of input |
//!
//! All of them use only what this module makes public, so yours can do the same, and a [`Harness`] tests one with no
//! graph or executor.

mod batch;
mod debounce;
mod fair_limit;
mod ignore_while_busy;
mod keep_latest;
mod limit;
mod line;
mod map_input;
mod parallel;
mod per_group;
mod plan;
mod priorities;
mod queue;
mod queue_per_group;
mod rate_limit;
mod switch_latest;
mod wake;

use std::any::Any;

pub use batch::Batch;
pub use debounce::Debounce;
pub use fair_limit::FairLimit;
pub use ignore_while_busy::IgnoreWhileBusy;
pub use keep_latest::KeepLatest;
pub use limit::Limit;
pub use map_input::MapInput;
pub use parallel::Parallel;
pub use per_group::PerGroup;
pub use plan::{Plan, Step, Steps};
pub use queue::Queue;
pub use queue_per_group::QueuePerGroup;
pub use rate_limit::RateLimit;
pub use switch_latest::SwitchLatest;

use crate::{
    Error,
    item::{Item, ItemId, items::Items},
};
pub use crate::{item::view::View, pipeline::harness::Harness};

/// Decides when each item of one pipeline starts, and which are canceled.
///
/// It hears of each item once in [`admit`](Self::admit), and once more in [`on_completed`](Self::on_completed) or
/// [`on_canceled`](Self::on_canceled). `queue` holds the items that are queued or running at the time of the call.
///
/// The methods run under the graph's lock, so they should only decide. If one panics, the pipeline is disposed and the
/// graph's `on_panic` hears of it. A strategy that wraps another should pass on every call. One that leaves out
/// [`on_retry`](Self::on_retry) and [`on_event`](Self::on_event) still works: those inside it then neither hear of
/// retries nor cut their waits short for a drain.
///
/// ```
/// use seltzer::{
///     AsyncConcurrencyStrategy,
///     pipeline::{Item, Items},
///     strategy::{Completion, Plan, Publish},
/// };
///
/// /// Runs two at a time, and refuses the rest.
/// struct TwoAtMost;
///
/// impl<I> AsyncConcurrencyStrategy<I> for TwoAtMost {
///     fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
///         if queue.running() < 2 { plan.start(item.id()) } else { plan.cancel(item.id()) }
///     }
///
///     fn on_completed(&mut self, _: &Item<I>, _: Completion<'_>, _: &Items<I>, _: &mut Plan) -> Publish {
///         Publish::Yes
///     }
///
///     fn on_canceled(&mut self, _: &[Item<I>], _: &Items<I>, _: &mut Plan) {}
/// }
/// ```
#[expect(unused_variables, reason = "the names are documentation")]
pub trait AsyncConcurrencyStrategy<I>: Send + 'static {
    /// A new item, which `queue` does not hold yet. It stays queued until a plan starts or cancels it.
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan);

    /// An item has returned or failed, and `queue` no longer holds it. Says whether to publish that.
    fn on_completed(
        &mut self,
        item: &Item<I>,
        completion: Completion<'_>,
        queue: &Items<I>,
        plan: &mut Plan,
    ) -> Publish;

    /// All the items that one cancellation ended, even one of this strategy's own. `queue` holds none of them.
    fn on_canceled(&mut self, items: &[Item<I>], queue: &Items<I>, plan: &mut Plan);

    /// The work of an item that [was stopping](Item::is_stopping) when it ended is now really gone.
    fn on_stopped(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {}

    /// A time asked for with [`Plan::wake_at`] has come. One call stands for all the times that have.
    fn on_wake(&mut self, queue: &Items<I>, plan: &mut Plan) {}

    /// The wait for a retry is over, and the attempt that failed has stopped. The retry begins once a plan starts `id`
    /// again, as the default does at once.
    ///
    /// For a batch, `id` is that of its first item, even if that has been canceled and `queue` no longer holds it.
    fn on_retry(&mut self, id: ItemId, queue: &Items<I>, plan: &mut Plan) {
        plan.start_now(id);
    }

    /// Tells of something that needs no decision. A wrapper passes on every event, also those that it does not know.
    fn on_event(&mut self, event: Event, queue: &Items<I>, plan: &mut Plan) {}
}

/// What [`AsyncConcurrencyStrategy::on_event`] hears of. A batch goes by the id of its first item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Event {
    /// An attempt, first or later, has begun in the instant that is just over.
    AttemptBegun(ItemId),
    /// An attempt has failed and its work has stopped. The item now waits for a retry.
    AttemptFailed(ItemId),
    /// The pipeline admits no more, so nothing is gained by waiting for inputs.
    Closed,
}

/// How an item ended by itself. It never shows the result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Completion<'a> {
    /// The operation returned `Ok`.
    Returned,
    /// It did not. The operation's own error can be had by downcasting.
    Failed(Error<&'a (dyn Any + Send + Sync)>),
}

/// Whether a completion reaches the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Publish {
    /// Fire the result or the error.
    Yes,
    /// Fire neither. The item counts as canceled.
    No,
}

/// Lets the strategy be chosen at run time.
impl<I, S: AsyncConcurrencyStrategy<I> + ?Sized> AsyncConcurrencyStrategy<I> for Box<S> {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        (**self).admit(item, queue, plan);
    }

    fn on_completed(
        &mut self,
        item: &Item<I>,
        completion: Completion<'_>,
        queue: &Items<I>,
        plan: &mut Plan,
    ) -> Publish {
        (**self).on_completed(item, completion, queue, plan)
    }

    fn on_canceled(&mut self, items: &[Item<I>], queue: &Items<I>, plan: &mut Plan) {
        (**self).on_canceled(items, queue, plan);
    }

    fn on_stopped(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        (**self).on_stopped(item, queue, plan);
    }

    fn on_wake(&mut self, queue: &Items<I>, plan: &mut Plan) {
        (**self).on_wake(queue, plan);
    }

    fn on_retry(&mut self, id: ItemId, queue: &Items<I>, plan: &mut Plan) {
        (**self).on_retry(id, queue, plan);
    }

    fn on_event(&mut self, event: Event, queue: &Items<I>, plan: &mut Plan) {
        (**self).on_event(event, queue, plan);
    }
}
