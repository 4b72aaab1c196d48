//! The typed functions and sinks through which the type-erased code publishes outcomes.

use std::any::Any;

use super::{
    erased::{Answer, Boxed, End, Failure, erase_failure, unbox},
    retry::BackOff,
};
use crate::{
    Error, Panic, Value,
    engine::{AnyHandle, Core, WeakNode},
    item::AnyItem,
};

/// Puts a value in a sink, in the body of the publishing transaction.
pub(super) type ToSink<T> = Box<dyn Fn(&Core, &T) + Send + Sync>;

/// Takes an item's number of failures and how its last attempt ended. Returns the wait before the retry, or `None` for
/// no retry.
pub(super) type RetryPolicy = Box<dyn Fn(u32, &End) -> Option<BackOff> + Send + Sync>;

pub(super) struct Outlet {
    /// The node of `outcomes`, once that has been added.
    pub(super) node: Option<WeakNode>,
    pub(super) result_sinks: Vec<ToSink<Boxed>>,
    /// The sinks of `errors_to`. Each sink is paired with its node, which tells whether anything reads the sink.
    pub(super) error_sinks: Vec<(AnyHandle, ToSink<Failure>)>,
    pub(super) retry: Option<RetryPolicy>,
    pub(super) clone_value: fn(&Boxed) -> Boxed,
    /// Converts the content of an [`End::Failed`] to a `Failure`.
    pub(super) share_error: fn(Boxed) -> Failure,
}

impl Outlet {
    pub(super) fn new<R: Value, E: Send + Sync + 'static>() -> Self {
        Self {
            node: None,
            result_sinks: Vec::new(),
            error_sinks: Vec::new(),
            retry: None,
            clone_value: |value| Box::new(value_of::<R>(value).clone()),
            share_error: |error| erase_failure(*unbox::<Error<E>>(error)),
        }
    }
}

pub(super) fn value_of<T: Any>(value: &Boxed) -> &T {
    value.downcast_ref().expect("a value does not have its pipeline's type")
}

/// An outcome that the body of a transaction has left for the `outcomes` node to fire.
pub(super) struct Published {
    pub(super) item: AnyItem,
    pub(super) answer: Answer,
    pub(super) on_errors: OnErrors,
}

/// What `errors` fires for a failed item. This differs from the item's error if an operator panicked while that error
/// was published.
#[derive(Clone)]
pub(super) enum OnErrors {
    TheError,
    Instead(Panic),
    Nothing,
}
