//! Between a graph and widgets.

mod drafts;
mod fields;
#[cfg(panic = "unwind")]
mod generated_drafts;
mod generated_widgets;
mod local;
mod two_way;
mod unseen_values;
mod updates;
