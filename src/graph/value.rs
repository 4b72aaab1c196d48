//! The bound on what flows through a graph.

/// What flows through a graph. Every type that is `Clone + Send + Sync + 'static` is one.
///
/// Functions and listeners borrow values. A cell clones what it holds, so put a large value in an
/// [`Arc`](std::sync::Arc). What must stay on one thread, such as a widget, can travel as a [`Local`](crate::Local).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot flow through a graph: a `Value` is `Clone + Send + Sync + 'static`",
    note = "if it lacks `Clone`, derive that, or put it in an `Arc`",
    note = "if it lacks `Send` or `Sync`, as a widget or an `Rc` does, wrap it in `seltzer::Local`"
)]
pub trait Value: Clone + Send + Sync + 'static {}
impl<T: bounds::Clone + bounds::Send + Sync + 'static> Value for T {}

/// Each is the standard trait of its name, wrapped so that the compiler prints the notes above when it is missing.
///
/// `Sync` is left as it is. For a struct with an `Rc` in it the compiler then gives two errors: the one for `Sync` traces
/// the field, and the one for `Send` has the advice. It cannot be made to put both in one.
mod bounds {
    pub trait Clone: std::clone::Clone {}
    #[diagnostic::do_not_recommend]
    impl<T: std::clone::Clone> Clone for T {}

    pub trait Send: std::marker::Send {}
    #[diagnostic::do_not_recommend]
    impl<T: std::marker::Send> Send for T {}
}
