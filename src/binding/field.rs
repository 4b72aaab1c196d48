//! A part of a cell's value that can be read and written.

use std::{fmt, sync::Arc};

use super::Binding;
use crate::{Cell, CellSink, EventLoop, Value};

type Change<T> = Box<dyn FnOnce(&mut T) + Send>;

/// A part of a cell's value that can be read and written, with no mention of the whole. So a widget for one entry of a
/// form need not know the form's type.
///
/// Each write clones the whole value, as [`CellSink::update`] does.
///
/// ```
/// #[derive(Clone)]
/// struct Profile {
///     name: String,
///     age: u32,
/// }
///
/// let (set_profile, profile) = seltzer::Graph::new().cell_sink(Profile { name: "Ada".into(), age: 36 });
/// let age = set_profile.field(|profile| &profile.age, |profile| &mut profile.age);
///
/// age.update(|age| *age += 1);
/// assert_eq!((age.cell().sample(), profile.sample().age), (37, 37));
/// ```
#[doc(alias = "lens")]
pub struct Field<T> {
    cell: Cell<T>,
    update: Arc<dyn Fn(Change<T>) + Send + Sync>,
}

impl<T: Value> CellSink<T> {
    /// The part of the cell's value that `read` and `write` both lead to.
    #[track_caller]
    pub fn field<U: Value + PartialEq>(
        &self,
        read: impl Fn(&T) -> &U + Send + Sync + 'static,
        write: impl Fn(&mut T) -> &mut U + Send + Sync + 'static,
    ) -> Field<U> {
        Field::whole(self.clone()).part(read, write)
    }
}

/// The whole value as a field.
impl<T: Value + PartialEq> From<CellSink<T>> for Field<T> {
    fn from(whole: CellSink<T>) -> Self {
        Self::whole(whole)
    }
}

impl<T: Value> Field<T> {
    fn whole(sink: CellSink<T>) -> Self {
        Self { cell: sink.cell(), update: Arc::new(move |change| sink.update(change)) }
    }

    #[track_caller]
    fn part<U: Value + PartialEq>(
        &self,
        read: impl Fn(&T) -> &U + Send + Sync + 'static,
        write: impl Fn(&mut T) -> &mut U + Send + Sync + 'static,
    ) -> Field<U> {
        let (update_whole, write) = (self.update.clone(), Arc::new(write));
        let update = move |change: Change<U>| {
            let write = write.clone();
            update_whole(Box::new(move |whole| change(write(whole))));
        };
        Field { cell: self.cell.project(read), update: Arc::new(update) }
    }
}

impl<T: Value + PartialEq> Field<T> {
    /// The field's value. That of a part steps only when the part differs.
    pub fn cell(&self) -> Cell<T> {
        self.cell.clone()
    }

    /// Sets the field, and leaves the rest of the whole as it is. Writes to several fields in one transaction all take
    /// effect.
    ///
    /// # Panics
    ///
    /// As [`CellSink::update`] does.
    #[doc(alias = "set")]
    pub fn send(&self, value: T) {
        self.update(|field| *field = value);
    }

    /// Reads, changes and sends with no other thread in between.
    ///
    /// # Panics
    ///
    /// As [`CellSink::update`] does.
    pub fn update(&self, change: impl FnOnce(&mut T) + Send + 'static) {
        (self.update)(Box::new(change));
    }

    /// The part of this field that `read` and `write` both lead to.
    #[track_caller]
    pub fn field<U: Value + PartialEq>(
        &self,
        read: impl Fn(&T) -> &U + Send + Sync + 'static,
        write: impl Fn(&mut T) -> &mut U + Send + Sync + 'static,
    ) -> Field<U> {
        self.part(read, write)
    }

    /// [`Cell::bind`], with the widget's edits written to this field.
    #[track_caller]
    pub fn bind(&self, event_loop: &EventLoop, show: impl FnMut(&T) + 'static) -> Binding<T> {
        let field = self.clone();
        self.cell.bind(event_loop, move |value| field.send(value), show)
    }
}

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        Self { cell: self.cell.clone(), update: self.update.clone() }
    }
}

impl<T> fmt::Debug for Field<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cell.0.as_any().describe("Field", f)
    }
}
