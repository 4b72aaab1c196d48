//! Tables, through the public API.

mod generated;
#[allow(dead_code, unused_imports, unused_macros, reason = "shared with the suite")]
#[path = "../suite/graph/support.rs"]
mod support;
