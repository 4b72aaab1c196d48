//! Rows as the server has them.

use std::sync::Arc;

/// Rows as the server has them, each with its version. They come from a feed, a fetch or an answer.
///
/// A key's version must never go down, even if its row is deleted and made again. If the server has no versions, give 0
/// for all, and the later news wins.
///
/// ```
/// use seltzer::outbox::News;
///
/// let from_feed = News::new().row("tea", 7, 2).gone("cola", 8).cursor("8");
/// let from_fetch: News<_, _> = [("tea", 7, 2), ("soda", 3, 1)].into_iter().collect();
/// ```
#[derive(Clone, Debug)]
#[must_use = "news does nothing until a replica takes it"]
pub struct News<K, V> {
    pub(super) rows: Vec<(K, Versioned<V>)>,
    pub(super) cursor: Option<String>,
}

/// One version of a row. It has no value if the row is gone.
#[derive(Clone, Debug)]
pub(super) struct Versioned<V> {
    pub(super) version: u64,
    pub(super) value: Option<Arc<V>>,
}

impl<K, V> News<K, V> {
    /// News of no rows.
    pub fn new() -> Self {
        Self { rows: Vec::new(), cursor: None }
    }

    /// Adds a row that the server has.
    pub fn row(mut self, key: K, version: u64, value: V) -> Self {
        self.rows.push((key, Versioned { version, value: Some(Arc::new(value)) }));
        self
    }

    /// Adds a row that the server has deleted.
    #[doc(alias = "deleted")]
    pub fn gone(mut self, key: K, version: u64) -> Self {
        self.rows.push((key, Versioned { version, value: None }));
        self
    }

    /// Says where the server's feed goes on after this news. Without it, a replica keeps its cursor.
    pub fn cursor(self, cursor: impl Into<String>) -> Self {
        Self { cursor: Some(cursor.into()), ..self }
    }
}

impl<K, V> Default for News<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

/// Each item is a key, a version and a value.
impl<K, V> FromIterator<(K, u64, V)> for News<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, u64, V)>>(rows: I) -> Self {
        rows.into_iter().fold(Self::new(), |news, (key, version, value)| news.row(key, version, value))
    }
}
