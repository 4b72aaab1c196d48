//! A handle that crosses threads, for a value that does not.

use std::{marker::PhantomData, rc::Rc};

use super::{EventLoop, LoopHandle, inbox::Job, runner::Runner};

/// The value stays with the loop, and is dropped on its thread: by a job that dropping this queues, or with the loop.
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

    /// `Some` on the loop's thread, while the loop lives.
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
