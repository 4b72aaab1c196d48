//! A save queue that survives the end of its program.

mod storage;

pub use storage::{Memory, Siblings, Storage};
