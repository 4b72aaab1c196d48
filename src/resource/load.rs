//! What is known of one fetched value.

use std::{fmt, sync::Arc};

use crate::{Error, Instant};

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
    pub(super) fetched_at: Option<Instant>,
}

impl<T, E> Load<T, E> {
    /// A value, with no fetch under way. This and the next two are for testing a view, or for showing a local value in it.
    pub fn ready(value: T) -> Self {
        Self { value: Some(Arc::new(value)), ..Self::default() }
    }

    /// No value yet, and a fetch under way.
    pub fn loading() -> Self {
        Self { is_loading: true, ..Self::default() }
    }

    /// No value, and this error inside [`Error::Failed`].
    pub fn failed(error: E) -> Self {
        Self { error: Some(Error::Failed(Arc::new(error))), ..Self::default() }
    }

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

    /// When the value arrived or was [set](super::Cache::set), by the graph's clock.
    ///
    /// It is `None` for a value that was made by [`ready`](Self::ready), or [seeded](super::Cache::seed) with an age
    /// that goes back further than the clock does.
    pub fn fetched_at(&self) -> Option<Instant> {
        self.fetched_at
    }

    /// Converts the value, and keeps the rest.
    pub fn map<U>(&self, f: impl FnOnce(&T) -> U) -> Load<U, E> {
        let Self { is_loading, is_previous, fetched_at, .. } = *self;
        Load {
            value: self.value().map(f).map(Arc::new),
            error: self.error.clone(),
            is_loading,
            is_previous,
            fetched_at,
        }
    }

    /// With the value of `earlier`, if this is waiting for its first.
    pub(super) fn or_previous(self, earlier: &Self) -> Self {
        if self.is_loading && self.value.is_none() && earlier.value.is_some() {
            Self { value: earlier.value.clone(), fetched_at: earlier.fetched_at, is_previous: true, ..self }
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
        Self { value: None, error: None, is_loading: false, is_previous: false, fetched_at: None }
    }
}

impl<T, E> Clone for Load<T, E> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), error: self.error.clone(), ..*self }
    }
}

/// Two errors of type `E` are equal if they are the same one. [`fetched_at`](Load::fetched_at) is not compared.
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
