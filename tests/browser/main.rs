//! The loop that a browser drives, in real time. `.ci/browser` runs this in a page and in a worker.

#![cfg(all(target_family = "wasm", target_os = "unknown"))]

mod defaults;
mod indexed_db;
mod js;
mod sharing_the_thread;
mod widgets;
