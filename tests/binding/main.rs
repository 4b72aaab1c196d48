//! Between a graph and widgets: latest-value listeners, bindings, fields, child scopes and the operators for them.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate browser_test;

mod back_pressure;
mod chained;
mod child_scopes;
mod fields;
mod latest;
mod local;
mod own_clock;
#[allow(dead_code, reason = "it is shared with another test binary")]
#[path = "../suite/graph/support.rs"]
mod support;
mod time;
mod two_way;
