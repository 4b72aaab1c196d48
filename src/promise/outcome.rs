//! Erases the types of a chain's values, so that callbacks of different types fit in one queue.

use std::any::Any;

use crate::Error;

type Erased = Box<dyn Any + Send>;

/// Only the value and the error inside `Failed` are erased. A chain can therefore create the other errors, such as
/// `Canceled`, without knowing its own types.
pub(super) type Outcome = Result<Erased, Error<Erased>>;

pub(super) fn erase<T: Send + 'static, E: Send + 'static>(outcome: Result<T, Error<E>>) -> Outcome {
    match outcome {
        Ok(value) => Ok(Box::new(value)),
        Err(error) => Err(error.map(|error| Box::new(error) as Erased)),
    }
}

pub(super) fn restore<T: 'static, E: 'static>(outcome: Outcome) -> Result<T, Error<E>> {
    outcome.map(unbox).map_err(|error| error.map(unbox))
}

fn unbox<T: 'static>(value: Erased) -> T {
    *value.downcast().expect("a `Deferred` does not have the types of its chain's last callback")
}
