//! A value that stands for something that cannot leave its thread.

use std::{
    any::type_name,
    fmt,
    hash::{Hash, Hasher},
    rc::Rc,
    sync::Arc,
};

use crate::{EventLoop, event_loop::LoopLocal};

/// A [`Value`](crate::Value) that stands for something that is not `Send`, such as a widget or a texture.
///
/// The wrapped value stays on its loop's thread, and is dropped there: by a job of the loop once the last clone has gone, or with
/// the loop. Clones are equal to each other, and to nothing else.
///
/// ```
/// use std::rc::Rc;
/// use seltzer::{EventLoop, Graph, Local};
///
/// let ui = EventLoop::new();
/// let icon = Graph::on(&ui).constant(Local::new(&ui, Rc::new("a texture")));
/// assert_eq!(**icon.sample().get().unwrap(), "a texture");
///
/// std::thread::spawn(move || assert!(icon.sample().get().is_none())).join().unwrap();
/// ```
pub struct Local<T>(Arc<LoopLocal<T>>);

impl<T: 'static> Local<T> {
    /// Gives `value` to the loop to keep.
    pub fn new(event_loop: &EventLoop, value: T) -> Self {
        Self(Arc::new(LoopLocal::new(event_loop, value)))
    }

    /// `Some` on the loop's thread, inside a job or not, while the loop lives.
    ///
    /// An operator's function runs on whichever thread sent, so call this in a listener on the loop.
    pub fn get(&self) -> Option<Rc<T>> {
        self.0.get()
    }
}

impl<T> Clone for Local<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Local<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Local<T> {}

impl<T> Hash for Local<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl<T> fmt::Debug for Local<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Local<{}>({:p})", type_name::<T>(), self.0)
    }
}
