//! Listeners, loops, scopes and diagnostics.

mod child_scopes;
mod diagnostics;
mod listeners;
mod loops;
mod scopes;
#[cfg(not(target_family = "wasm"))]
mod value_errors;
