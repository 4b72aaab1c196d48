//! What is known of one fetched value.

use std::{fmt, sync::Arc};

use crate::Error;

/// How a fetch ends.
pub(super) type End<T, E> = Result<Arc<T>, Error<Arc<E>>>;

/// What is known of one fetched value. Cloning it copies neither the value nor the error.
///
/// A value can stand beside loading or beside an error, as when a reload is under way or has failed. There is never an
/// error while it is loading. The default has no value and no error, and is not loading.
///
/// ```
/// fn label(load: &seltzer::Load<String, std::io::Error>) -> String {
///     match (load.value(), load.error()) {
///         (Some(name), _) => name.clone(),
///         (None, Some(error)) => format!("Failed: {error}"),
///         (None, None) if load.is_loading() => "Loading".into(),
///         (None, None) => String::new(),
///     }
/// }
/// ```
pub struct Load<T, E> {
    pub(super) value: Option<Arc<T>>,
    pub(super) error: Option<Error<Arc<E>>>,
    pub(super) is_loading: bool,
    pub(super) is_previous: bool,
}

impl<T, E> Load<T, E> {
    /// The last value that arrived, if it is still to be shown.
    pub fn value(&self) -> Option<&T> {
        self.value.as_deref()
    }

    /// The error of the last fetch, until the next is asked for.
    pub fn error(&self) -> Option<&Error<Arc<E>>> {
        self.error.as_ref()
    }

    /// True from the instant in which a fetch is asked for, through any wait and retry, to its end.
    pub fn is_loading(&self) -> bool {
        self.is_loading
    }

    /// Whether the value is that of an earlier key, by [`keep_previous`](super::ResourceBuilder::keep_previous).
    pub fn is_previous(&self) -> bool {
        self.is_previous
    }

    /// Converts the value, and keeps the rest.
    pub fn map<U>(&self, f: impl FnOnce(&T) -> U) -> Load<U, E> {
        let value = self.value().map(f).map(Arc::new);
        Load { value, error: self.error.clone(), is_loading: self.is_loading, is_previous: self.is_previous }
    }

    /// With a fetch asked for.
    pub(super) fn loading(&self) -> Self {
        Self { is_loading: true, error: None, ..self.clone() }
    }

    /// With no fetch any more. An earlier key's value is only for the wait.
    pub(super) fn stopped(&self) -> Self {
        let value = self.value.clone().filter(|_| !self.is_previous);
        Self { value, error: self.error.clone(), is_loading: false, is_previous: false }
    }

    pub(super) fn ended(&self, end: End<T, E>) -> Self {
        match end {
            Ok(value) => Self { value: Some(value), ..Self::default() },
            Err(error) => Self { error: Some(error), ..self.stopped() },
        }
    }

    /// With the value of `earlier`, if this is waiting for its first.
    pub(super) fn or_previous(self, earlier: &Self) -> Self {
        if self.is_loading && self.value.is_none() {
            Self { value: earlier.value.clone(), is_previous: earlier.value.is_some(), ..self }
        } else {
            self
        }
    }

    /// Like `==`, but a value is only the same as itself.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.value.as_ref().map(Arc::as_ptr) == other.value.as_ref().map(Arc::as_ptr) && self.has_same_status(other)
    }

    fn has_same_status(&self, other: &Self) -> bool {
        let status = |load: &Self| {
            (load.is_loading, load.is_previous, load.error().map(|error| error.as_ref().map(Arc::as_ptr)))
        };
        status(self) == status(other)
    }
}

impl<T, E> Default for Load<T, E> {
    fn default() -> Self {
        Self { value: None, error: None, is_loading: false, is_previous: false }
    }
}

impl<T, E> Clone for Load<T, E> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), error: self.error.clone(), ..*self }
    }
}

/// Two errors of type `E` are equal if they are the same one.
impl<T: PartialEq, E> PartialEq for Load<T, E> {
    fn eq(&self, other: &Self) -> bool {
        self.has_same_status(other) && self.value() == other.value()
    }
}

impl<T: fmt::Debug, E: fmt::Debug> fmt::Debug for Load<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Load");
        fields.field("value", &self.value).field("error", &self.error);
        fields.field("is_loading", &self.is_loading).field("is_previous", &self.is_previous).finish()
    }
}
