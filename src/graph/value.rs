//! The bound on what flows through a graph.

/// A type that streams and cells can carry. Every type that is `Clone + Send + Sync + 'static` implements this.
///
/// Functions and listeners borrow values, but a cell clones the value that it stores. So put a large value in an
/// [`Arc`](std::sync::Arc). Wrap a value that must stay on one thread, such as a widget, in a [`Local`](crate::Local).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot flow through a graph: a `Value` is `Clone + Send + Sync + 'static`",
    note = "if it lacks `Clone`, derive that, or put it in an `Arc`",
    note = "if it lacks `Send` or `Sync`, as a widget or an `Rc` does, wrap it in `seltzer::Local`"
)]
pub trait Value: Clone + Send + Sync + 'static {}
impl<T: bounds::Clone + bounds::Send + Sync + 'static> Value for T {}

/// Each is the standard trait of its name, wrapped so that the compiler prints the notes above when it is missing.
///
/// `Sync` is not wrapped. For a struct that contains an `Rc`, the compiler then prints two errors. The one for `Sync`
/// names the field, and the one for `Send` has the advice. The compiler cannot put both in one error.
mod bounds {
    pub trait Clone: std::clone::Clone {}
    #[diagnostic::do_not_recommend]
    impl<T: std::clone::Clone> Clone for T {}

    pub trait Send: std::marker::Send {}
    #[diagnostic::do_not_recommend]
    impl<T: std::marker::Send> Send for T {}
}
