//! The search's tests: one binary, with a module for each part.

mod command_line;
mod scan;
mod screen;
#[cfg(unix)]
mod signals;
mod view_model;

use std::fs;

use tempfile::TempDir;

/// A folder that holds these files.
fn tree(files: &[(&str, &[u8])]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    root
}
