//! The web client in Chromium, against the real server. `.ci/tracker` builds what these tests need, and runs them.

mod finding;
mod offline;
mod states;
#[path = "../support/mod.rs"]
mod support;
mod text;
mod using;
