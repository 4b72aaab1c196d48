//! Shows a graph with Slint, which has a licence of its own.
//!
//! An [`Adapter`] runs a graph in Slint's event loop. [`Adapter::connect`] ties cells and fields to the properties of a
//! window, and [`Adapter::model`] makes a model of a table.

mod list;
mod model;

use std::{
    any::Any,
    fmt,
    future::poll_fn,
    rc::{Rc, Weak},
    sync::Arc,
    task::Poll,
    time::Duration,
};

use futures::task::AtomicWaker;
pub use model::TableModel;
use slint::{ComponentHandle, EventLoopError, Timer, TimerMode};

use super::host::Host;
use crate::{Cell, EventLoop, Field, Graph, Key, Table, Value};

/// Runs a graph in Slint's event loop. Dropping it [lets the graph's saves finish](super#quitting).
pub struct Adapter(Rc<Driver>);

struct Driver {
    host: Host,
    /// Gives the loop its next turn, when it has work left or a timer of its own.
    timer: Timer,
    /// Wakes a future of Slint's that gives the loop a turn. That is how other threads reach this one.
    waker: Arc<AtomicWaker>,
}

impl Adapter {
    /// Makes a graph whose timers and operations run in Slint's event loop. Call it on the thread of that loop.
    ///
    /// Operations that need tokio cannot run there. For those, pass a graph on tokio to [`with_graph`](Self::with_graph).
    ///
    /// # Errors
    ///
    /// If Slint has no platform with an event loop.
    pub fn new() -> Result<Self, EventLoopError> {
        let event_loop = EventLoop::new();
        Self::start(Host { graph: Graph::on(&event_loop), event_loop })
    }

    /// Uses a graph that you have made, and runs only the updates of widgets in Slint's event loop.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new).
    pub fn with_graph(graph: Graph) -> Result<Self, EventLoopError> {
        Self::start(Host { graph, event_loop: EventLoop::new() })
    }

    fn start(host: Host) -> Result<Self, EventLoopError> {
        let waker = Arc::new(AtomicWaker::new());
        let driver = Rc::new(Driver { host, timer: Timer::default(), waker: waker.clone() });
        driver.host.event_loop.on_wake(move || waker.wake());
        let weak = Rc::downgrade(&driver);
        slint::spawn_local(poll_fn(move |cx| {
            let Some(driver) = weak.upgrade() else { return Poll::Ready(()) };
            driver.waker.register(cx.waker());
            driver.turn();
            Poll::Pending
        }))?;
        Ok(Self(driver))
    }

    /// The graph to build the view model in.
    pub fn graph(&self) -> &Graph {
        &self.0.host.graph
    }

    /// The loop that Slint drives, for `listen_on`, `run_local` and [`Local`](crate::Local).
    pub fn event_loop(&self) -> &EventLoop {
        &self.0.host.event_loop
    }

    /// Begins to tie cells and fields to a window's properties.
    pub fn connect<C: ComponentHandle + 'static>(&self, window: &C) -> Connection<C> {
        Connection { window: window.as_weak(), event_loop: self.event_loop().clone(), kept: Vec::new() }
    }

    /// A model of the table's rows, which `convert` turns into the type that the `.slint` file declares. Wrap it in a
    /// `ModelRc`. It is filled at once, and follows the table for as long as it lives.
    #[track_caller]
    pub fn model<K: Key, V: Value, D>(
        &self,
        table: &Table<K, V>,
        convert: impl Fn(&K, &V) -> D + 'static,
    ) -> TableModel<K, V, D> {
        TableModel::new(self.event_loop(), table, Box::new(convert))
    }
}

impl Driver {
    fn turn(self: &Rc<Self>) {
        let Some(wait) = self.host.turn() else { return self.timer.stop() };
        // Slint rounds down to milliseconds, and a timer that came early would come again at once.
        let wait = if wait.is_zero() { wait } else { wait + Duration::from_millis(1) };
        let weak = Rc::downgrade(self);
        self.timer.start(TimerMode::SingleShot, wait, move || {
            if let Some(driver) = weak.upgrade() {
                driver.turn();
            }
        });
    }
}

impl Drop for Driver {
    /// Lets Slint's future end.
    fn drop(&mut self) {
        self.waker.wake();
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Adapter").field(&self.0.host).finish()
    }
}

/// Keeps the properties of a window up to date until it is dropped. It does not keep the window alive.
///
/// Each property is set at once, so the first frame is filled. After that, all the properties and models of a graph are
/// updated together, and show the same transaction.
#[must_use = "dropping a connection stops the updates of its window"]
pub struct Connection<C: ComponentHandle> {
    window: slint::Weak<C>,
    event_loop: EventLoop,
    /// Listeners and bindings.
    kept: Vec<Box<dyn Any>>,
}

impl<C: ComponentHandle + 'static> Connection<C> {
    /// Shows a cell in a property, as in `show(&title, Window::set_title)`. For a conversion that `Into` does not make,
    /// or a property of a global, pass a closure.
    #[track_caller]
    pub fn show<T: Value + Into<P>, P: 'static>(mut self, cell: &Cell<T>, set: impl Fn(&C, P) + 'static) -> Self {
        let show = self.setter(set);
        show(&cell.sample());
        self.kept.push(Box::new(cell.listen_latest_on(&self.event_loop, show)));
        self
    }

    /// Keeps a field and an `in-out` property equal, as in `bind(&name, Window::set_name, Window::on_name_edited)`.
    ///
    /// Slint does not tell Rust when a property changes. So declare a callback, and have the widget call it with the new
    /// value, as in `edited(text) => { root.name-edited(text); }`. The rules of [`Binding`](crate::Binding) apply: typing is
    /// never overwritten, a refused edit is taken back, and no edit lands in a record that the user has not seen.
    #[track_caller]
    pub fn bind<T: Value + PartialEq + Into<P>, P: Into<T> + 'static>(
        mut self,
        field: &Field<T>,
        set: impl Fn(&C, P) + 'static,
        on_edited: impl FnOnce(&C, Box<dyn FnMut(P)>),
    ) -> Self {
        let show = self.setter(set);
        show(&field.cell().sample());
        let binding = Rc::new(field.bind(&self.event_loop, show));
        if let Some(window) = self.window.upgrade() {
            let binding = Rc::downgrade(&binding);
            let edited = move |value: P| {
                if let Some(binding) = Weak::upgrade(&binding) {
                    binding.edited(value.into());
                }
            };
            on_edited(&window, Box::new(edited));
        }
        self.kept.push(Box::new(binding));
        self
    }

    fn setter<T: Clone + Into<P>, P, F: Fn(&C, P)>(&self, set: F) -> impl Fn(&T) + use<C, T, P, F> {
        let window = self.window.clone();
        move |value| {
            if let Some(window) = window.upgrade() {
                set(&window, value.clone().into());
            }
        }
    }
}

impl<C: ComponentHandle> fmt::Debug for Connection<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("properties", &self.kept.len()).finish_non_exhaustive()
    }
}
