//! Showing a cell's newest value on a loop.

use super::Cell;
use crate::{EventLoop, Listener, Value, graph::latest::Latest};

impl<T: Value> Cell<T> {
    /// Like [`listen_on`](Self::listen_on), but `f` receives only the newest value. A slow loop therefore never falls
    /// behind, and no values pile up for it.
    ///
    /// One job on the loop calls every such listener of the graph whose cell has been updated, and they all receive the
    /// values of the same transaction. It calls them in the order in which they were made. For example, make the
    /// listener that fills a drop-down before the one that selects an entry in it. The job never waits for the graph's
    /// lock.
    ///
    /// What `f` builds belongs to the [`Scope`](crate::Scope) that built this listener.
    ///
    /// ```
    /// use std::{cell::RefCell, rc::Rc};
    /// use seltzer::{EventLoop, Graph};
    ///
    /// let ui = EventLoop::new();
    /// let (set_progress, progress) = Graph::on(&ui).cell_sink(0);
    /// let drawn = Rc::new(RefCell::new(Vec::new()));
    /// let bar = drawn.clone();
    /// let _shown = progress.listen_latest_on(&ui, move |percent| bar.borrow_mut().push(*percent));
    ///
    /// (1..=100).for_each(|percent| set_progress.send(percent));
    /// ui.run_until_stalled();
    /// assert_eq!(*drawn.borrow(), [100]);
    /// ```
    #[track_caller]
    #[doc(alias = "conflate")]
    pub fn listen_latest_on(&self, event_loop: &EventLoop, mut f: impl FnMut(&T) + 'static) -> Listener {
        let latest = Latest::new(self.0.engine(), event_loop, move |newest: Option<T>| {
            if let Some(value) = &newest {
                f(value);
            }
        });
        Listener::latest(&self.0, latest, |_, newest, value| *newest = Some(value.clone()))
    }
}
