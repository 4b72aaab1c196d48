//! A part of a cell's value that can be read and written.

use std::{fmt, sync::Arc};

use super::{Binding, writer::Writer};
use crate::{Cell, CellSink, EventLoop, Value};

/// A write to a field. It returns `false`, and changes nothing, if the field's part of the value is missing.
pub(super) type Change<T> = Box<dyn FnOnce(&mut T) -> bool + Send>;

/// A part of a cell's value that can be read and written, with no mention of the whole. So a widget for one entry of a
/// form need not know the form's type.
///
/// Each write clones the whole value, as [`CellSink::update`] does. Each change of the whole is compared with each of its
/// fields.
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
    /// The part of the cell's value that `read` and `write` both lead to. For a part that can disappear, use
    /// [`field_or`](Self::field_or).
    #[track_caller]
    pub fn field<U: Value + PartialEq>(
        &self,
        read: impl Fn(&T) -> &U + Send + Sync + 'static,
        write: impl Fn(&mut T) -> &mut U + Send + Sync + 'static,
    ) -> Field<U> {
        Field::whole(self.clone()).part(read, write)
    }

    /// A part that can disappear, such as a line of a map. While it is not there the field reads as `absent`, and
    /// writes do nothing.
    ///
    /// ```
    /// use std::collections::HashMap;
    ///
    /// let (set_order, order) = seltzer::Graph::new().cell_sink(HashMap::from([("tea", 2)]));
    /// let tea = set_order.field_or(0, |order| order.get("tea"), |order| order.get_mut("tea"));
    ///
    /// set_order.update(HashMap::clear);
    /// tea.send(3);
    /// assert_eq!((tea.cell().sample(), order.sample().len()), (0, 0));
    /// ```
    #[track_caller]
    pub fn field_or<U: Value + PartialEq>(
        &self,
        absent: U,
        read: impl Fn(&T) -> Option<&U> + Send + Sync + 'static,
        write: impl Fn(&mut T) -> Option<&mut U> + Send + Sync + 'static,
    ) -> Field<U> {
        Field::whole(self.clone()).optional_part(absent, read, write)
    }
}

/// The whole value as a field.
impl<T: Value + PartialEq> From<CellSink<T>> for Field<T> {
    fn from(whole: CellSink<T>) -> Self {
        Self::whole(whole)
    }
}

impl<T: Value> Field<T> {
    pub(super) fn from_parts(cell: Cell<T>, update: impl Fn(Change<T>) + Send + Sync + 'static) -> Self {
        Self { cell, update: Arc::new(update) }
    }

    fn whole(sink: CellSink<T>) -> Self {
        Self::from_parts(sink.cell(), move |change| sink.update_if(change))
    }

    #[track_caller]
    fn part<U: Value + PartialEq>(
        &self,
        read: impl Fn(&T) -> &U + Send + Sync + 'static,
        write: impl Fn(&mut T) -> &mut U + Send + Sync + 'static,
    ) -> Field<U> {
        self.with_part(self.cell.project(read), move |whole| Some(write(whole)))
    }

    #[track_caller]
    fn optional_part<U: Value + PartialEq>(
        &self,
        absent: U,
        read: impl Fn(&T) -> Option<&U> + Send + Sync + 'static,
        write: impl Fn(&mut T) -> Option<&mut U> + Send + Sync + 'static,
    ) -> Field<U> {
        self.with_part(self.cell.map(move |whole| read(whole).unwrap_or(&absent).clone()).dedup(), write)
    }

    /// A field that reads as `cell`, and whose writes go to the part that `write` leads to.
    fn with_part<U: Value>(
        &self,
        cell: Cell<U>,
        write: impl Fn(&mut T) -> Option<&mut U> + Send + Sync + 'static,
    ) -> Field<U> {
        let (update_whole, write) = (self.update.clone(), Arc::new(write));
        Field::from_parts(cell, move |change| {
            let write = write.clone();
            update_whole(Box::new(move |whole| write(whole).is_some_and(change)));
        })
    }
}

impl<T: Value + PartialEq> Field<T> {
    /// A field that shows `cell`, and whose writes call `send` with the new value. Use it when an edit is more than a send
    /// to one sink: an update of a table's row, a step of a [`History`](crate::History), or a push to an outbox.
    ///
    /// `send` runs in the transaction of the write, where cells still have their old values. It should make `cell` take the
    /// value in that transaction, or else the edit looks refused. If one transaction has several writes, `send` is called
    /// for each, with a value that includes the earlier ones. So it must not send to a sink that takes only one value in a
    /// transaction. Once the field's scope has closed, writes do nothing.
    ///
    /// ```
    /// let (edit_names, names) = seltzer::Graph::new().table_sink([(7, "Ada")]);
    /// let name = seltzer::Field::new(&names.get(7).map(|name| name.unwrap_or("")), move |name| edit_names.insert(7, name));
    ///
    /// name.send("Grace");
    /// assert_eq!(names.sample(), [(7, "Grace")]);
    /// ```
    #[track_caller]
    pub fn new(cell: &Cell<T>, send: impl Fn(T) + Send + Sync + 'static) -> Self {
        let writer = Writer::new(cell, send);
        Self::from_parts(cell.clone(), move |change| writer.write(change))
    }

    /// The field's value. For a part of a larger value, the cell changes only when that part differs.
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
        (self.update)(Box::new(|value| {
            change(value);
            true
        }));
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

    /// A part of this field that can disappear, as for [`CellSink::field_or`].
    #[track_caller]
    pub fn field_or<U: Value + PartialEq>(
        &self,
        absent: U,
        read: impl Fn(&T) -> Option<&U> + Send + Sync + 'static,
        write: impl Fn(&mut T) -> Option<&mut U> + Send + Sync + 'static,
    ) -> Field<U> {
        self.optional_part(absent, read, write)
    }

    /// [`Cell::bind`], with the widget's edits written to this field.
    #[track_caller]
    pub fn bind(&self, event_loop: &EventLoop, show: impl FnMut(&T) + 'static) -> Binding<T> {
        let field = self.clone();
        self.cell.bind(event_loop, move |value| field.send(value), show)
    }
}

impl<T: Value + PartialEq> Field<Option<T>> {
    /// The part that is there. While there is none it reads as `absent`, and writes do nothing.
    #[track_caller]
    #[must_use]
    pub fn or(&self, absent: T) -> Field<T> {
        self.optional_part(absent, Option::as_ref, Option::as_mut)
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
