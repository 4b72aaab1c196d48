//! A `Send` handle to a value that is not `Send`.

use std::{marker::PhantomData, rc::Rc};

use super::{EventLoop, LoopHandle, inbox::Job, runner::Runner};

/// A handle to a value that a loop stores. The value is always dropped on the loop's thread: dropping the handle queues
/// a job that drops it, and dropping the loop drops it too.
pub(crate) struct LoopLocal<T> {
    handle: LoopHandle,
    key: usize,
    value: PhantomData<fn(T) -> T>,
}

impl<T: 'static> LoopLocal<T> {
    pub(crate) fn new(event_loop: &EventLoop, value: T) -> Self {
        let key = event_loop.0.locals.borrow_mut().insert(Rc::new(value));
        Self { handle: event_loop.handle(), key, value: PhantomData }
    }

    /// Returns the value, or `None` if this is not the loop's thread or the loop has been dropped.
    pub(crate) fn get(&self) -> Option<Rc<T>> {
        let value = Runner::of(&self.handle.0)?.locals.borrow()[self.key].clone();
        value.downcast().ok()
    }
}

impl<T> Drop for LoopLocal<T> {
    fn drop(&mut self) {
        self.handle.0.push(Job::Release(self.key));
    }
}
