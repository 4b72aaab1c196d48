//! The state of one fetched value.

use std::{fmt, sync::Arc};

use crate::{Error, Instant};

/// The state of one fetched value: its value, its error and whether it is loading. Cloning it copies neither the value
/// nor the error.
///
/// It can have a value while it is loading, as during a reload. It can have a value and an error, as after a failed
/// reload. It never has an error while it is loading. The default has no value and no error, and is not loading.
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
    /// A state with a value and no fetch under way. Use this, [`loading`](Self::loading) and [`failed`](Self::failed)
    /// to test a view, or to show a local value in it.
    pub fn ready(value: T) -> Self {
        Self { value: Some(Arc::new(value)), ..Self::default() }
    }

    /// A state with no value yet, and a fetch under way.
    pub fn loading() -> Self {
        Self { is_loading: true, ..Self::default() }
    }

    /// A state with no value, and with this error inside [`Error::Failed`].
    pub fn failed(error: E) -> Self {
        Self { error: Some(Error::Failed(Arc::new(error))), ..Self::default() }
    }

    /// The latest value, if there is one. It stays during a reload, and after a reload has failed.
    pub fn value(&self) -> Option<&T> {
        self.value.as_deref()
    }

    /// The error of the last fetch. It is cleared when the next fetch is requested.
    pub fn error(&self) -> Option<&Error<Arc<E>>> {
        self.error.as_ref()
    }

    /// True from the transaction that requests a fetch until that fetch ends, including any debounce, pause and
    /// retries.
    pub fn is_loading(&self) -> bool {
        self.is_loading
    }

    /// Whether the value belongs to an earlier key. See [`keep_previous`](super::ResourceBuilder::keep_previous).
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

    /// If this is still waiting for its first value, gives it the value of `earlier`.
    pub(super) fn or_previous(self, earlier: &Self) -> Self {
        if self.is_loading && self.value.is_none() && earlier.value.is_some() {
            Self { value: earlier.value.clone(), fetched_at: earlier.fetched_at, is_previous: true, ..self }
        } else {
            self
        }
    }

    /// Like `==`, but it compares the values by address.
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

/// Errors of type `E` are compared by identity, so `E` need not be `PartialEq`. [`fetched_at`](Load::fetched_at) is not
/// compared.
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
