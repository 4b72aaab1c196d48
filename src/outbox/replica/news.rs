//! Versioned rows from the server.

use std::sync::Arc;

/// Rows that the server has reported, each with its version. News comes from a feed, a fetch or the answer to a change.
///
/// A key's version must never go down, even if its row is deleted and created again. If the server has no versions, use
/// 0 for every row. The news that arrives later then wins.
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

/// One version of a row. The value is `None` if the row has been deleted.
#[derive(Clone, Debug)]
pub(super) struct Versioned<V> {
    pub(super) version: u64,
    pub(super) value: Option<Arc<V>>,
}

impl<K, V> News<K, V> {
    /// Empty news, to add rows to.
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

    /// Sets the position from which the server's feed continues after this news. If the news has no cursor, the replica
    /// keeps its current one.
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
