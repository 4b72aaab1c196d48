//! Between a graph and widgets: two-way bindings, fields of a form, and values that cannot leave their thread.

mod field;
mod local;

use std::{
    cell::{self, RefCell},
    fmt,
    rc::Rc,
    sync::{Arc, Weak},
};

pub use field::Field;
pub use local::Local;

use crate::{Cell, EventLoop, Listener, Value, graph::latest::Latest};

/// Keeps a widget and a cell equal, in both directions. It comes from [`Cell::bind`] or [`Field::bind`].
///
/// It remembers what the widget has: the last value edited or shown. At first, and after each step or edit, a job of the
/// loop shows the cell's newest value if that differs. So nothing echoes, typing is never overwritten by an older value,
/// and an edit that the graph refuses or corrects is taken back.
///
/// It belongs to the loop's thread, and ends with its last clone, or when the scope that built it closes.
///
/// ```compile_fail,E0277
/// let ui = seltzer::EventLoop::new();
/// let binding = seltzer::Graph::on(&ui).constant(1).bind(&ui, |_| (), |_| ());
/// std::thread::spawn(move || binding.edited(2));
/// ```
#[must_use = "dropping the last clone of a binding ends it"]
pub struct Binding<T>(Rc<Shared<T>>);

struct Shared<T> {
    send: Box<dyn Fn(T)>,
    widget: Rc<Widget<T>>,
    /// Weak, so that closing the scope frees a `show` that holds the binding by way of its widget.
    latest: Weak<Latest<Option<T>>>,
    listener: Listener,
}

/// What is known of the widget.
struct Widget<T> {
    has: RefCell<Option<T>>,
    is_being_set: cell::Cell<bool>,
    /// The number of the first call that is sure to bring what came of the last edit. Earlier ones show nothing.
    up_to_date_from: cell::Cell<u64>,
}

impl<T: Value + PartialEq> Cell<T> {
    /// Binds a widget in both directions: `send` takes the widget's edits to the graph, and `show` sets the widget.
    ///
    /// This cell must have taken an edit by the time `send` returns, or the edit looks refused. So bind the cell that
    /// holds the edits, and debounce downstream of it. `show` is called as [`listen_latest_on`](Self::listen_latest_on)
    /// calls its function, in the same job.
    ///
    /// ```
    /// use std::{cell::RefCell, rc::Rc};
    /// use seltzer::{EventLoop, Graph};
    ///
    /// let ui = EventLoop::new();
    /// let (type_in, typed) = Graph::on(&ui).stream_sink::<String>();
    /// let digits = typed.filter(|text| text.bytes().all(|byte| byte.is_ascii_digit())).hold("12".into());
    ///
    /// let entry = Rc::new(RefCell::new(String::new())); // Stands for a widget.
    /// let widget = entry.clone();
    /// let binding = digits.bind(&ui, move |text| type_in.send(text), move |text| widget.borrow_mut().clone_from(text));
    ///
    /// entry.replace("12x".into());
    /// binding.edited("12x".into()); // In the widget's change handler.
    /// ui.run_until_stalled();
    /// assert_eq!(*entry.borrow(), "12");
    /// ```
    #[track_caller]
    pub fn bind(
        &self,
        event_loop: &EventLoop,
        send: impl Fn(T) + 'static,
        mut show: impl FnMut(&T) + 'static,
    ) -> Binding<T> {
        let widget = Rc::new(Widget { has: None.into(), is_being_set: false.into(), up_to_date_from: 0.into() });
        let (shown_in, mut newest, mut calls) = (widget.clone(), None, 0);
        let latest = Latest::new(self.0.engine(), event_loop, move |step: Option<T>| {
            calls += 1;
            if step.is_some() {
                newest = step;
            }
            if let Some(value) = newest.as_ref().filter(|_| calls >= shown_in.up_to_date_from.get()) {
                shown_in.set(value, &mut show);
            }
        });
        let weak = Arc::downgrade(&latest);
        let listener = Listener::latest(&self.0, latest, |_, step, value| *step = Some(value.clone()));
        Binding(Rc::new(Shared { send: Box::new(send), widget, latest: weak, listener }))
    }
}

impl<T: Value + PartialEq> Widget<T> {
    fn set(&self, value: &T, show: &mut impl FnMut(&T)) {
        if self.has.borrow().as_ref() != Some(value) {
            // If `show` panics, the widget may have anything.
            self.has.take();
            self.is_being_set.set(true);
            let _reset = OnDrop(|| self.is_being_set.set(false));
            show(value);
            self.has.replace(Some(value.clone()));
        }
    }
}

impl<T: Value + PartialEq> Binding<T> {
    /// Says that the widget now has `value`, and sends that. It is for the widget's change handler.
    ///
    /// It does nothing while `show` is setting the widget, or once the binding has ended.
    ///
    /// # Panics
    ///
    /// If `send` does. The widget is then set back to the cell's value.
    pub fn edited(&self, value: T) {
        let Shared { send, widget, latest, .. } = &*self.0;
        let Some(latest) = latest.upgrade().filter(|latest| !latest.is_muted() && !widget.is_being_set.get()) else {
            return;
        };
        widget.has.replace(Some(value.clone()));
        let _check = OnDrop(|| widget.up_to_date_from.set(latest.request_call()));
        send(value);
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl<T> Clone for Binding<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Binding<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Binding").field(&self.0.listener).finish()
    }
}
