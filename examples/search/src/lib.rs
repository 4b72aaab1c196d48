//! Searches the contents of files as you type.
//!
//! Start reading at [`view_model`]: it holds all of the state, as a seltzer graph, and [`list`] is the tree of hits
//! in it. [`scan`] reads the files, and [`terminal`] and [`piped`] are two front ends for the same view model.
//!
//! # Keys
//!
//! | key | action |
//! | --- | --- |
//! | Up, Down, Page Up, Page Down | Moves the selection. |
//! | Tab | Folds or unfolds the selected folder or file. On a hit, it folds the hit's file. |
//! | Shift-Tab | Folds the file or folder that contains the selection. |
//! | Enter | On a hit, prints its `path:line` and exits with status 0. Elsewhere, it acts like Tab. |
//! | Esc | Stops the search and keeps its hits. If no search is running, it exits with status 1. |
//! | Ctrl-C | Exits with status 1. |
//! | Left, Right, Home, End, Ctrl-W, Ctrl-U | Edits the query. |
//!
//! If standard output is captured, as in `place=$(search src)`, the screen is drawn on standard error.
//!
//! # Reading from a pipe
//!
//! When standard input is not a terminal, each line replaces the query. The hits of the last query are printed as
//! `path:line:text`. A line on standard error says if that query was empty, if the cap on hits was reached, or if files
//! were skipped. The exit status is 0 whether or not there are hits, and 2 if the folder is missing or the query is
//! refused.
//!
//! # Files and limits
//!
//! - Like ripgrep, the search skips hidden files, symbolic links and the files that `.ignore` names. Inside a git
//!   repository it also obeys `.gitignore`.
//! - A file counts as binary from the block that has its first NUL byte, and the rest of it is skipped. The status line
//!   counts binary and unreadable files.
//! - Files are read as UTF-8, or as UTF-16 if they have a byte-order mark. Invalid bytes are shown as `�`, and the ASCII
//!   text around them is still found. Lines may end in LF, CRLF or CR.
//! - Control characters other than tabs, and characters that reorder text, are shown as marks such as `␛`. That applies
//!   to lines and to paths, also in piped output.
//! - A search stops at 1,000,000 hits and says so. After about 10,000 hits, further folders and files start folded.
//! - A long line is searched in full, which takes memory for the whole line. About 1,000 bytes around its first match
//!   are kept, with `…` at each cut.
//! - A query may have at most 1,000 characters.
//! - One thread reads the files in order of name, so the same query always gives the same list, even at the cap.

pub mod hit;
pub mod input;
pub mod list;
pub mod piped;
pub mod printable;
pub mod scan;
pub mod screen;
pub mod terminal;
pub mod view_model;
