//! Between a graph and widgets: latest-value listeners, bindings, fields, child scopes and the operators for them.

mod child_scopes;
mod latest;
#[allow(dead_code, reason = "it is shared with another test binary")]
#[path = "../suite/graph/support.rs"]
mod support;
