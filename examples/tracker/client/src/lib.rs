//! The state of the issue tracker's web client. It has no DOM code, so its tests run natively, in virtual time.
//! The program in `main.rs` shows it in a page.

pub mod model;
pub mod server;
