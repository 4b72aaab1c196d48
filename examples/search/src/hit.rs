//! A matching line.

use std::{ops::Range, path::Path, sync::Arc};

use crate::printable::printable;

/// A line with more bytes than this is cut down to the part around its first match.
pub const MAX_LINE: usize = 1_000;

/// A file that is searched. Its hits share it.
#[derive(Debug, PartialEq, Eq)]
pub struct File {
    /// The path as it is printed, which includes the folder that is searched. It is [`printable`].
    pub path: String,
    /// The part of the path below that folder. Two files may be printed alike, but differ in this.
    pub name: Arc<Path>,
}

impl File {
    /// `name` is the end of `path`.
    pub fn new(path: &Path, name: &Path) -> Arc<Self> {
        Arc::new(File { path: printable(&path.to_string_lossy()), name: name.into() })
    }
}

/// A line that holds the query. Its text is [`printable`].
#[derive(Debug, PartialEq, Eq)]
pub struct Hit {
    /// The file that it is in.
    pub file: Arc<File>,
    /// The line's number, from 1.
    pub line: u64,
    /// The line, without its ending.
    pub text: String,
    /// Where the first match lies in `text`.
    pub matched: Range<usize>,
}

impl Hit {
    /// Makes a hit from the raw `bytes` of a line, of which `matched` are the query.
    pub fn new(file: &Arc<File>, line: u64, bytes: &[u8], matched: Range<usize>) -> Self {
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let start = matched.start.saturating_sub(MAX_LINE / 4).min(bytes.len().saturating_sub(MAX_LINE));
        let kept = start_of_char(bytes, start)..start_of_char(bytes, bytes.len().min(start + MAX_LINE));
        let (from, to) = (matched.start.min(kept.end), matched.end.min(kept.end));
        let decode = |part: Range<usize>| printable(&String::from_utf8_lossy(&bytes[part]));

        let mut text = String::from(if kept.start > 0 { "…" } else { "" });
        text += &decode(kept.start..from);
        let match_start = text.len();
        text += &decode(from..to);
        let matched = match_start..text.len();
        text += &decode(to..kept.end);
        if kept.end < bytes.len() {
            text.push('…');
        }
        Hit { file: file.clone(), line, text, matched }
    }

    /// `path:line`, as editors take it.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file.path, self.line)
    }
}

/// Moves a cut back so that it does not fall inside a UTF-8 sequence.
fn start_of_char(bytes: &[u8], cut: usize) -> usize {
    let continues = |at: &usize| bytes.get(*at).is_some_and(|byte| byte & 0xc0 == 0x80);
    (cut.saturating_sub(3)..=cut).rev().find(|at| *at == 0 || !continues(at)).unwrap_or(cut)
}
