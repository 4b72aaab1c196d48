//! Which issues the list shows.

use memchr::memmem::Finder;
use tracker_api::{Id, Status, text::fold};

use super::row::Row;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Each word must be somewhere in the title, the assignee or the id, whatever its case and accents. A number after
    /// a `#` must be the whole id.
    pub text: String,
    pub status: Option<Status>,
    pub assignee: Option<String>,
}

/// A filter that is ready to be tried on many rows.
#[derive(Clone, Debug)]
pub(super) struct Matcher {
    filter: Filter,
    ids: Vec<Id>,
    words: Vec<Finder<'static>>,
}

impl Matcher {
    pub fn new(filter: &Filter) -> Self {
        let (mut ids, mut words) = (Vec::new(), Vec::new());
        for word in fold(&filter.text).split_whitespace().filter(|word| *word != "#") {
            match word.strip_prefix('#').and_then(|number| number.parse().ok()) {
                Some(id) => ids.push(id),
                None => words.push(Finder::new(word).into_owned()),
            }
        }
        Matcher { filter: filter.clone(), ids, words }
    }

    /// Whether `wider` accepts every row that this accepts. It compares the parsed filters, because a longer text is not
    /// always narrower: `#12` finds an issue that `#1` does not.
    pub fn narrows(&self, wider: &Self) -> bool {
        let has_word = |part: &Finder<'_>| self.words.iter().any(|word| part.find(word.needle()).is_some());
        (wider.filter.status.is_none() || wider.filter.status == self.filter.status)
            && (wider.filter.assignee.is_none() || wider.filter.assignee == self.filter.assignee)
            && wider.ids.iter().all(|id| self.ids.contains(id))
            && wider.words.iter().all(has_word)
    }

    pub fn accepts(&self, row: &Row) -> bool {
        self.filter.status.is_none_or(|status| status == row.status)
            && self.filter.assignee.as_ref().is_none_or(|name| *name == row.assignee)
            && self.ids.iter().all(|id| row.id == Some(*id))
            && self.words.iter().all(|word| word.find(row.folded.as_bytes()).is_some())
    }
}
