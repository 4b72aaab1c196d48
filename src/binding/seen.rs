//! Whether the user has seen the value that an edit would replace.

use std::sync::Arc;

use crate::sync::Mutex;

/// Shared by a binding and its listener in the graph. No user code runs under its lock.
pub(super) struct Seen<T>(Mutex<Values<T>>);

struct Values<T> {
    /// The cell's value now.
    current: Option<Arc<T>>,
    /// The last value of the cell that the widget was shown, or that resulted from the binding's own edit.
    known: Option<Arc<T>>,
    /// The visit (one holding of the graph's lock) in which the binding last sent an edit. Any change of the cell during
    /// that visit results from the edit.
    edit_visit: Option<u64>,
}

impl<T: PartialEq> Seen<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Values { current: None, known: None, edit_visit: None }))
    }

    /// Records that the binding sends an edit in this visit to the graph.
    pub(super) fn begin_edit(&self, visit: u64) {
        self.0.lock().edit_visit = Some(visit);
    }

    /// Records that the cell changed to `value` during this visit to the graph.
    pub(super) fn set_current(&self, value: &Arc<T>, visit: u64) {
        let mut values = self.0.lock();
        let _old_current = values.current.replace(value.clone());
        let _old_known = if values.edit_visit == Some(visit) { values.known.replace(value.clone()) } else { None };
        drop(values);
    }

    /// Records the value of the cell that the widget shows. `None` means that the widget's value is unknown.
    pub(super) fn set_shown(&self, value: Option<Arc<T>>) {
        let _old = std::mem::replace(&mut self.0.lock().known, value);
    }

    /// Whether the user knows the cell's value, given what the widget had before the edit.
    pub(super) fn is_current_known(&self, in_widget: Option<&T>) -> bool {
        let values = self.0.lock();
        let (current, known) = (values.current.clone(), values.known.clone());
        drop(values);
        let (Some(current), Some(known)) = (current, known) else { return false };
        // The pointers decide for a value that is not equal to itself, such as NaN.
        Arc::ptr_eq(&current, &known) || current == known || in_widget == Some(&*current)
    }
}
