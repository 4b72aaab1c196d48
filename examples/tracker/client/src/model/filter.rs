//! Which issues the list shows.

use memchr::memmem::Finder;
use tracker_api::Status;

use super::row::{Row, fold_case};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Each word must be somewhere in the title, the assignee or the `#id`, in any case.
    pub text: String,
    pub status: Option<Status>,
    pub assignee: Option<String>,
}

/// A filter that is ready to be tried on many rows.
#[derive(Clone)]
pub(super) struct Matcher {
    filter: Filter,
    words: Vec<Finder<'static>>,
}

impl Matcher {
    pub fn new(filter: &Filter) -> Self {
        let words = fold_case(&filter.text).split_whitespace().map(|word| Finder::new(word).into_owned()).collect();
        Matcher { filter: filter.clone(), words }
    }

    pub fn accepts(&self, row: &Row) -> bool {
        self.filter.status.is_none_or(|status| status == row.status)
            && self.filter.assignee.as_ref().is_none_or(|name| *name == row.assignee)
            && self.words.iter().all(|word| word.find(row.folded.as_bytes()).is_some())
    }
}
