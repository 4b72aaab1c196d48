//! What the scenarios share.

pub mod programs;
#[cfg(not(target_family = "wasm"))]
pub mod runtimes;
pub mod tasks;
#[cfg(panic = "unwind")]
pub mod transactions;

use std::{
    mem,
    ops::Deref,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use seltzer::{Cell, EventLoop, Graph, Listener, Stream, Value};

/// A graph that must be sound and empty at the end of the test. Declare it first, so that it is dropped last.
pub struct Checked(pub Graph);

pub fn graph() -> Checked {
    Checked(Graph::new())
}

pub fn virtual_time() -> (EventLoop, Checked) {
    let main = EventLoop::with_virtual_time();
    let graph = Checked(Graph::on(&main));
    (main, graph)
}

impl Deref for Checked {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.0
    }
}

impl Drop for Checked {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.check_invariants();
            assert_eq!(self.node_count(), 0, "nodes outlive the test:\n{}", self.to_dot());
        }
    }
}

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A list that closures can add to.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Log(self.0.clone())
    }
}

impl<T> Log<T> {
    pub fn new() -> Self {
        Log(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// What was added since the last call.
    pub fn take(&self) -> Vec<T> {
        mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T: Value> Log<T> {
    pub fn writer(&self) -> impl Fn(&T) + Send + use<T> {
        let log = self.clone();
        move |entry| log.push(entry.clone())
    }
}

/// A listener, and what it has heard.
pub struct Heard<T> {
    log: Log<T>,
    _listener: Listener,
}

impl<T> Heard<T> {
    pub fn take(&self) -> Vec<T> {
        self.log.take()
    }

    pub fn nothing(&self) -> bool {
        self.take().is_empty()
    }
}

pub fn hear<T: Value>(stream: &Stream<T>) -> Heard<T> {
    let log = Log::new();
    Heard { _listener: stream.listen(log.writer()), log }
}

pub fn hear_cell<T: Value>(cell: &Cell<T>) -> Heard<T> {
    let log = Log::new();
    Heard { _listener: cell.listen(log.writer()), log }
}

/// The message that `work` panics with.
#[track_caller]
pub fn panic_of<R>(work: impl FnOnce() -> R) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(work)) else { panic!("expected a panic") };
    match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(payload) => payload.downcast_ref::<&str>().expect("the payload is text").to_string(),
    }
}

/// Passes every number on, but panics at 13.
pub fn unlucky(number: &i32) -> i32 {
    assert!(*number != 13, "unlucky");
    *number
}

/// Runs `work` where recursion on the depth of a graph would overflow.
pub fn on_small_stack(work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().stack_size(256 * 1024).spawn(work).unwrap().join().unwrap();
}

/// Runs `work` while another thread is in the middle of `body`'s transaction.
pub fn during_a_transaction(graph: &Graph, body: impl FnOnce() + Send, work: impl FnOnce()) {
    let ((entered, has_entered), (done, is_done)) = (mpsc::channel(), mpsc::channel::<()>());
    thread::scope(|threads| {
        threads.spawn(move || {
            graph.transaction(|| {
                body();
                entered.send(()).unwrap();
                is_done.recv().unwrap_err();
            })
        });
        has_entered.recv().unwrap();
        work();
        drop(done);
    });
}

/// `with!(a, b => closure)` gives the closure clones of `a` and `b`.
macro_rules! with {
    ($($name:ident),+ => $closure:expr) => {{
        $(let $name = $name.clone();)+
        $closure
    }};
}
pub(crate) use with;
