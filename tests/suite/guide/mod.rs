//! What the README and the guide say outside their Rust blocks, which run as doctests.

mod board;
mod fetched_state;
mod first_steps;
mod layers;
mod map_async;
mod messages;
mod nested_pipelines;
mod outbox;
mod pages;
mod pictures;
mod pipeline_server;
mod save_queues;
mod timeline;

use std::{
    fs,
    path::{Path, PathBuf},
};

fn in_project(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: impl AsRef<Path>) -> String {
    let path = in_project(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display())).replace("\r\n", "\n")
}
