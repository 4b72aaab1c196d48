//! Between a graph and widgets.

mod fields;
mod local;
mod two_way;
