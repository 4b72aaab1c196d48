//! Between a graph and widgets: two-way bindings, drafts and fields of a form, and values that cannot leave their thread.

mod draft;
mod field;
mod local;
mod seen;
mod writer;

use std::{
    cell::{self, RefCell},
    fmt,
    rc::Rc,
    sync::{Arc, Weak},
};

pub use draft::Draft;
pub use field::Field;
pub use local::Local;
use seen::Seen;

use crate::{Cell, EventLoop, Listener, Value, engine::is_in_any_graph, graph::latest::Latest};

/// Keeps a widget and a cell equal, in both directions. It comes from [`Cell::bind`] or [`Field::bind`].
///
/// A binding remembers the last value that its widget was given or that the user entered. At the start, and after each
/// change of the cell or edit, a job of the loop sets the widget if the cell's value differs from that. So nothing echoes,
/// typing is never overwritten by an older value, and an edit that the graph refuses or corrects is taken back.
///
/// An edit never replaces a value that the user has not seen: see [`edited`](Self::edited).
///
/// It belongs to the loop's thread, and ends when its last clone is dropped or the scope that built it closes. If the
/// widget's handler holds the binding and `show` holds the widget, neither is ever dropped, so build it in a scope.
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
    latest: Weak<Latest<Option<Arc<T>>>>,
    listener: Listener,
}

/// What is known of the widget.
struct Widget<T> {
    /// The value that the widget shows, or `None` if that is unknown.
    has: RefCell<Option<T>>,
    seen: Arc<Seen<T>>,
    is_being_set: cell::Cell<bool>,
    is_composing: cell::Cell<bool>,
    /// The number of the first update that is sure to include the last edit. Earlier updates leave the widget alone.
    up_to_date_from: cell::Cell<u64>,
}

impl<T: Value + PartialEq> Cell<T> {
    /// Binds a widget in both directions: `send` takes the widget's edits to the graph, and `show` sets the widget.
    ///
    /// This cell must have the edited value by the time [`Binding::edited`] returns, or the edit looks refused. So bind the
    /// cell that holds the edits, and debounce downstream of it.
    ///
    /// `send` runs under the graph's lock, so that no other thread can change the cell first. It may send and open
    /// transactions, but like a listener it must not wait for another thread or read another graph. `show` is called as
    /// [`listen_latest_on`](Self::listen_latest_on) calls its function, in the same job.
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
    /// ui.run_until_stalled();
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
        let seen = Arc::new(Seen::new());
        let widget = Rc::new(Widget {
            has: None.into(),
            seen: seen.clone(),
            is_being_set: false.into(),
            is_composing: false.into(),
            up_to_date_from: 0.into(),
        });
        let shown_in = widget.clone();
        let mut newest = None;
        let mut calls = 0;
        let latest = Latest::new(self.0.engine(), event_loop, move |changed: Option<Arc<T>>| {
            calls += 1;
            if changed.is_some() {
                newest = changed;
            }
            if let Some(value) = &newest
                && calls >= shown_in.up_to_date_from.get()
                && !shown_in.is_composing.get()
            {
                shown_in.set(value, &mut show);
            }
        });
        let weak = Arc::downgrade(&latest);
        let listener = Listener::latest(&self.0, latest, move |core, pending, value| {
            let value = Arc::new(value.clone());
            let _outdated = pending.replace(value.clone());
            seen.set_current(&value, core.visit_number());
        });
        Binding(Rc::new(Shared { send: Box::new(send), widget, latest: weak, listener }))
    }
}

impl<T: Value + PartialEq> Widget<T> {
    fn set(&self, value: &Arc<T>, show: &mut impl FnMut(&T)) {
        if self.has.borrow().as_ref() != Some(value) {
            // If `show` panics, the widget's value stays unknown.
            self.has.take();
            self.is_being_set.set(true);
            let _reset = OnDrop(|| self.is_being_set.set(false));
            show(value);
            self.has.replace(Some(T::clone(value)));
        }
        self.seen.set_shown(Some(value.clone()));
    }
}

impl<T: Value + PartialEq> Binding<T> {
    /// Says that the widget now has `value`, and sends that. Call it from the widget's change handler.
    ///
    /// If the cell has a value that the widget has not been shown yet, and that did not result from this binding's own
    /// edits, nothing is sent and the next update sets the widget. So a key that arrives just after a form has moved to
    /// another record cannot save the old record's text in the new one. The same goes for a key before the first update.
    /// While [`composing`](Self::composing) is on, every edit is sent.
    ///
    /// It does nothing while `show` is setting the widget, so a change event that `show` raises is ignored. If your toolkit
    /// raises that event later, call this only for the user's own changes. It also does nothing once the binding has ended.
    ///
    /// # Panics
    ///
    /// If `send` does. The widget is then set back to the cell's value.
    pub fn edited(&self, value: T) {
        let Shared { send, widget, .. } = &*self.0;
        let Some(latest) = self.latest_unless_setting() else { return };
        let before = widget.has.replace(Some(value.clone()));
        let is_sent = cell::Cell::new(false);
        let _update = OnDrop(|| {
            let call = latest.request_call();
            if is_sent.get() {
                widget.up_to_date_from.set(call);
            }
        });
        let send_if_seen = |visit: Option<u64>| {
            if widget.is_composing.get() || widget.seen.is_current_known(before.as_ref()) {
                is_sent.set(true);
                if let Some(visit) = visit {
                    widget.seen.begin_edit(visit);
                }
                send(value);
            }
        };
        let engine = latest.engine();
        if is_in_any_graph() && !engine.is_entered() {
            // A callback of another graph cannot take this one's lock. Its send waits until it has left that graph.
            send_if_seen(None);
        } else {
            engine.enter(|core| send_if_seen(Some(core.visit_number())));
        }
    }

    /// Says that an input method has started or ended a composition, or that a slider was grabbed or let go.
    ///
    /// While it is on, the binding does not set the widget, and sends every edit, even if the cell has changed
    /// meanwhile. When it ends, the next update sets the widget if the cell's value differs. So end the composition, as
    /// moving the focus does, before you point the form at another record.
    #[doc(alias = "ime", alias = "preedit", alias = "dragging")]
    pub fn composing(&self, is_composing: bool) {
        let was_composing = self.0.widget.is_composing.replace(is_composing);
        if let Some(latest) = self.0.latest.upgrade().filter(|_| was_composing && !is_composing) {
            latest.request_call();
        }
    }

    /// Makes the next update set the widget, even if the cell has not changed. A drop-down needs that when its options
    /// are replaced, since it then forgets its selection. Make the listener of the options before this binding, so that it
    /// runs first.
    ///
    /// Until that update the widget counts as not showing the cell's value, so [`edited`](Self::edited) sends nothing.
    /// Call this before you replace the options, and a change event that this raises is ignored. It does nothing while
    /// `show` is setting the widget.
    #[doc(alias = "refresh")]
    pub fn show_again(&self) {
        let Some(latest) = self.latest_unless_setting() else { return };
        self.0.widget.has.take();
        self.0.widget.seen.set_shown(None);
        latest.request_call();
    }

    /// `None` while `show` is setting the widget, and once the binding has ended.
    fn latest_unless_setting(&self) -> Option<Arc<Latest<Option<Arc<T>>>>> {
        self.0.latest.upgrade().filter(|latest| !latest.is_muted() && !self.0.widget.is_being_set.get())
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
