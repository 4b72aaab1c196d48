//! What the store and the view model both know about a note.

/// Names one note of a file for good: the id of a deleted note is never given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NoteId(pub(crate) i64);

impl NoteId {
    /// The id for the note created after this one.
    pub fn next(self) -> Self {
        NoteId(self.0 + 1)
    }
}

/// The start of the first line that is not blank.
pub fn title_of(text: &str) -> String {
    let line = text.trim_start().lines().next().unwrap_or("Untitled");
    line.trim_end().chars().take(80).collect()
}

/// Words that must all occur in a note, in any case and also inside longer words. No character is an operator.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    words: Vec<String>,
}

impl Query {
    /// Splits `text` into words.
    pub fn new(text: &str) -> Self {
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        Query { words: words.map(str::to_owned).collect() }
    }

    /// Whether there are no words, so that every note matches.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Whether `text` holds every word.
    pub fn matches(&self, text: &str) -> bool {
        let text = fold_case(text);
        self.words.iter().all(|word| text.contains(&fold_case(word)))
    }

    pub(crate) fn words(&self) -> &[String] {
        &self.words
    }
}

fn fold_case(text: &str) -> String {
    text.chars().map(fold_char).collect()
}

/// The small letter for `c`. It is one character for one, as in SQLite's index.
pub(crate) fn fold_char(c: char) -> char {
    match c.to_lowercase() {
        _ if c == 'ς' => 'σ',
        mut lower if lower.len() == 1 => lower.next().unwrap_or(c),
        _ => c,
    }
}
