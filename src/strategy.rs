//! Strategies, which decide when a pipeline's items run.
//!
//! A strategy only makes decisions. It is told what has happened, and writes what should follow into a [`Plan`].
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
//! To choose a strategy at run time, pass a `Box<dyn AsyncConcurrencyStrategy<I>>`. If a closure that you give to a
//! built-in strategy panics, only the input that it was called for fails.
//!
//! For an order that these cannot give, implement [`AsyncConcurrencyStrategy`]. To wrap other strategies, implement
//! [`Wrapper`]. A [`Harness`] tests either with no graph or executor.

mod batch;
mod bound;
mod call;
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
mod starts;
mod switch_latest;
mod wake;
mod wrapper;

use std::any::Any;

pub use batch::Batch;
pub(crate) use bound::Follower;
pub use call::Call;
pub use debounce::Debounce;
pub use fair_limit::FairLimit;
pub use ignore_while_busy::IgnoreWhileBusy;
pub use keep_latest::KeepLatest;
pub use limit::Limit;
pub use map_input::MapInput;
pub use parallel::Parallel;
pub use per_group::PerGroup;
pub use plan::Plan;
pub(crate) use plan::Step;
pub(crate) use profile::Profile;
pub use queue::Queue;
pub use queue_per_group::QueuePerGroup;
pub use rate_limit::RateLimit;
pub use starts::Starts;
pub use switch_latest::SwitchLatest;
pub use wrapper::{Wrapped, Wrapper};

pub use crate::pipeline::harness::Harness;
use crate::{
    Error,
    item::{Item, ItemId, items::Items},
};

/// Decides when each item of one pipeline starts, and which are canceled.
///
/// The strategy receives each item once in [`admit`](Self::admit), and once more in
/// [`on_completed`](Self::on_completed) or [`on_canceled`](Self::on_canceled). Within a transaction, completions come
/// first, then cancellations, then admissions. `queue` holds the items that are queued or running at the time of the
/// call.
///
/// The methods run under the graph's lock, so they must be quick. If one panics, the pipeline is disposed and the panic
/// goes to the graph's `on_panic`.
///
/// Do not forward these methods to another strategy yourself, since that needs every call, including those that later
/// versions add. Implement [`Wrapper`] instead.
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
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a strategy for inputs of type `{I}`",
    note = "a closure that is given to a strategy, such as the key of `PerGroup`, must take `&{I}`",
    note = "a `Wrapper` becomes a strategy with `Wrapped::new(wrapper, inner)`"
)]
pub trait AsyncConcurrencyStrategy<I>: Send + 'static {
    /// Called for a new item, which is not in `queue` yet. The item stays queued until a plan starts or cancels it.
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan);

    /// Called when an item has succeeded or failed, and is no longer in `queue`. Returns whether to publish its
    /// outcome.
    fn on_completed(
        &mut self,
        item: &Item<I>,
        completion: Completion<'_>,
        queue: &Items<I>,
        plan: &mut Plan,
    ) -> Publish;

    /// Called with all the items that were canceled together, even if this strategy canceled them. None of them is in
    /// `queue`.
    fn on_canceled(&mut self, items: &[Item<I>], queue: &Items<I>, plan: &mut Plan);

    /// Called when the work of an item that [was stopping](Item::is_stopping) has stopped.
    fn on_stopped(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {}

    /// Called when the clock reaches a time that was given to [`Plan::wake_at`]. One call covers all the times that
    /// have passed.
    fn on_wake(&mut self, queue: &Items<I>, plan: &mut Plan) {}

    /// Called when the wait for a retry is over and the failed attempt has stopped. The retry starts once a plan starts
    /// `id` again. The default does that at once.
    ///
    /// For a batch, `id` is that of its first item, even if that has been canceled and `queue` no longer holds it.
    fn on_retry(&mut self, id: ItemId, queue: &Items<I>, plan: &mut Plan) {
        plan.start_now(id);
    }

    /// Called for an [`Event`], which needs no decision.
    fn on_event(&mut self, event: Event, queue: &Items<I>, plan: &mut Plan) {}

    /// Only the library's own strategies override this.
    #[doc(hidden)]
    fn profile(&self) -> Profile {
        Profile::default()
    }
}

mod profile {
    /// What a pipeline needs to know of its strategy. The first two fields describe the innermost one.
    #[derive(Clone, Copy, Debug, Default)]
    #[expect(unnameable_types, reason = "only the library's own strategies make one")]
    pub struct Profile {
        /// Whether the strategy is meant for reads, which can be canceled when nothing wants their results.
        pub(crate) only_reads: bool,
        /// Whether it is known to be a `Batch`.
        pub(crate) makes_batches: bool,
        /// Whether the whole strategy, with its wrappers, is known to ignore `Event::AttemptBegun`. The pipeline can
        /// then save that call.
        pub(crate) ignores_attempts: bool,
    }
}

/// What [`AsyncConcurrencyStrategy::on_event`] receives. A batch is identified by the id of its first item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Event {
    /// A first attempt or a retry has started in the transaction that has just committed.
    AttemptBegun(ItemId),
    /// A pause came before the attempt's operation was called, so the attempt does not count. The item is still started,
    /// and begins again when the pause ends.
    AttemptRecalled(ItemId),
    /// An attempt has failed and its work has stopped. The item now waits for a retry.
    AttemptFailed(ItemId),
    /// The pipeline admits no more, so nothing is gained by waiting for inputs.
    Closed,
    /// [`flush`](crate::Pipeline::flush) was called, so the items that have been admitted should wait for no more inputs.
    Flush,
    /// The cell of a [limit](Limit::following) that applies to this item has changed.
    LimitChanged(ItemId),
}

/// Whether an item succeeded or failed. A strategy never sees the result's value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Completion<'a> {
    /// The operation returned `Ok`.
    Returned,
    /// The item failed. Downcast the content of `Error::Failed` to get the operation's own error.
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

#[inline(always)]
fn deliver_to_boxed<I, S>(strategy: &mut Box<S>, call: Call<'_, I>, queue: &Items<I>, plan: &mut Plan) -> Publish
where
    S: AsyncConcurrencyStrategy<I> + ?Sized,
{
    call.deliver(&mut **strategy, queue, plan)
}

/// Lets the strategy be chosen at run time.
impl<I, S: AsyncConcurrencyStrategy<I> + ?Sized> AsyncConcurrencyStrategy<I> for Box<S> {
    call::handle_calls_with!(deliver_to_boxed);

    fn profile(&self) -> Profile {
        (**self).profile()
    }
}
