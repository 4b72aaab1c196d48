//! A view that applies a table's diffs to the page.

use std::{cell::RefCell, rc::Rc};

use reactive_graph::{owner::Owner, signal::RwSignal, traits::Set, wrappers::read::Signal};
use tachys::{
    dom::document,
    html::attribute::{Attribute, any_attribute::AnyAttribute},
    hydration::Cursor,
    renderer::{
        Rndr,
        types::{Element, Node, Placeholder},
    },
    view::{Mountable, Position, PositionState, Render, RenderHtml, add_attr::AddAnyAttr},
};

use super::{assert_has_owner, page_loop};
use crate::{Key, Listener, Table, Value, table::Diff};

/// A view of a table, in place of `<For>`. `row` is called once for each key that comes, with a signal of its value.
///
/// Only the rows that a transaction changes are visited. A row keeps its elements while it stays in the table, and one that
/// has the focus keeps it when it moves. A [reset](Diff::Reset) builds every row again. Every row is in the page, so show a
/// [`window`](Table::window) of a large table.
///
/// Each row has an owner of its own. Put attributes on the rows, since those on the list itself are ignored.
#[track_caller]
pub fn list<K: Key, V: Value, R: Render + 'static, F: Fn(K, Signal<V>) -> R + Send + 'static>(
    table: &Table<K, V>,
    row: F,
) -> impl RenderHtml + use<K, V, R, F> {
    assert_has_owner("list");
    List { table: table.clone(), row: Box::new(row) }
}

type RowView<K, V, R> = Box<dyn Fn(K, Signal<V>) -> R + Send>;

struct List<K, V: Value, R> {
    table: Table<K, V>,
    row: RowView<K, V, R>,
}

struct ListState<V, S> {
    rows: Rc<RefCell<ShownRows<V, S>>>,
    _listener: Option<Listener>,
}

struct ShownRows<V, S> {
    rows: Vec<Row<V, S>>,
    /// A comment that follows the last row.
    end: Placeholder,
    /// An owner remembers every child that it has ever had. So each row's owner is the child of one of these, which are
    /// cleaned up and used again, or else scrolling would leak.
    spare_parents: Vec<Owner>,
}

/// The view is dropped before its owner, as Leptos does it.
struct Row<V, S> {
    view: S,
    value: RwSignal<V>,
    _owner: Owner,
    parent: Owner,
}

impl<K: Key, V: Value, R: Render + 'static> List<K, V, R> {
    fn start(self, end: Placeholder) -> ListState<V, R::State> {
        let rows = Rc::new(RefCell::new(ShownRows { rows: Vec::new(), end, spare_parents: Vec::new() }));
        let (weak, parent, row_view) =
            (Rc::downgrade(&rows), Owner::current().expect("a view is built under an owner").downgrade(), self.row);
        let show = move |diffs: &[Diff<K, V>]| {
            let (Some(rows), Some(parent)) = (weak.upgrade(), parent.upgrade()) else { return };
            let build = |key: &K, value: &V, spare_parent: Option<Owner>| {
                let parent = spare_parent.unwrap_or_else(|| parent.child());
                let owner = parent.child();
                let value = owner.with(|| RwSignal::new(value.clone()));
                Row { view: owner.with(|| row_view(key.clone(), value.into()).build()), value, _owner: owner, parent }
            };
            diffs.iter().for_each(|diff| rows.borrow_mut().apply(diff, build));
        };
        ListState { rows, _listener: page_loop().map(|page| self.table.listen_latest_on(&page, show)) }
    }
}

impl<V: Value, S: Mountable> ShownRows<V, S> {
    fn apply<K>(&mut self, diff: &Diff<K, V>, build: impl Fn(&K, &V, Option<Owner>) -> Row<V, S>) {
        match *diff {
            Diff::Reset(ref rows) => {
                (0..self.rows.len()).rev().for_each(|at| self.remove(at));
                for (key, value) in rows {
                    let row = build(key, value, self.spare_parents.pop());
                    self.insert(self.rows.len(), row);
                }
            }
            Diff::Insert { at, ref key, ref value } => {
                let row = build(key, value, self.spare_parents.pop());
                self.insert(at, row);
            }
            Diff::Update { at, ref value, .. } => _ = self.rows[at].value.try_set(value.clone()),
            Diff::Remove { at, .. } => self.remove(at),
            // A browser takes the focus from an element that is moved, so the rows that this one passes move instead.
            Diff::Move { from, to, .. } if has_focus(&self.rows[from].view) => {
                (from..to).for_each(|at| self.move_row(at + 1, at));
                (to..from).rev().for_each(|at| self.move_row(at, at + 1));
            }
            Diff::Move { from, to, .. } => self.move_row(from, to),
        }
    }

    fn remove(&mut self, at: usize) {
        let Row { mut view, parent, .. } = self.rows.remove(at);
        view.unmount();
        drop(view);
        parent.cleanup();
        self.spare_parents.push(parent);
    }

    fn move_row(&mut self, from: usize, to: usize) {
        let row = self.rows.remove(from);
        self.insert(to, row);
    }

    /// While the list is not in the page, this finds no place for the row's elements, and `mount` adds them later.
    fn insert(&mut self, at: usize, mut row: Row<V, S>) {
        if !self.rows[at..].iter().any(|next| next.view.insert_before_this(&mut row.view)) {
            Rndr::try_mount_before(&mut row.view, &self.end);
        }
        self.rows.insert(at, row);
    }
}

fn has_focus(view: &impl Mountable) -> bool {
    document().active_element().is_some_and(|focused| view.elements().iter().any(|part| part.contains(Some(&focused))))
}

impl<V, S: Mountable> Mountable for ListState<V, S> {
    fn unmount(&mut self) {
        let ShownRows { rows, end, .. } = &mut *self.rows.borrow_mut();
        rows.iter_mut().for_each(|row| row.view.unmount());
        end.unmount();
    }

    fn mount(&mut self, parent: &Element, marker: Option<&Node>) {
        let ShownRows { rows, end, .. } = &mut *self.rows.borrow_mut();
        rows.iter_mut().for_each(|row| row.view.mount(parent, marker));
        end.mount(parent, marker);
    }

    fn insert_before_this(&self, child: &mut dyn Mountable) -> bool {
        let ShownRows { rows, end, .. } = &*self.rows.borrow();
        rows.iter().any(|row| row.view.insert_before_this(child)) || end.insert_before_this(child)
    }

    fn elements(&self) -> Vec<Element> {
        self.rows.borrow().rows.iter().flat_map(|row| row.view.elements()).collect()
    }
}

impl<K: Key, V: Value, R: Render + 'static> Render for List<K, V, R> {
    type State = ListState<V, R::State>;

    fn build(self) -> Self::State {
        self.start(Rndr::create_placeholder())
    }

    fn rebuild(self, state: &mut Self::State) {
        let mut new = self.build();
        state.insert_before_this(&mut new);
        state.unmount();
        *state = new;
    }
}

impl<K: Key, V: Value, R: Render + 'static> AddAnyAttr for List<K, V, R> {
    type Output<A: Attribute> = Self;

    fn add_any_attr<A: Attribute>(self, _: A) -> Self::Output<A> {
        self
    }
}

/// As HTML the list is only its closing comment, like the empty view. The browser adds the rows.
impl<K: Key, V: Value, R: Render + 'static> RenderHtml for List<K, V, R> {
    type AsyncOutput = Self;
    type Owned = Self;

    const MIN_LENGTH: usize = <() as RenderHtml>::MIN_LENGTH;

    fn dry_resolve(&mut self) {}

    async fn resolve(self) -> Self {
        self
    }

    fn to_html_with_buf(
        self,
        html: &mut String,
        position: &mut Position,
        escape: bool,
        mark_branches: bool,
        attributes: Vec<AnyAttribute>,
    ) {
        ().to_html_with_buf(html, position, escape, mark_branches, attributes);
    }

    fn hydrate<const FROM_SERVER: bool>(self, cursor: &Cursor, position: &PositionState) -> Self::State {
        self.start(RenderHtml::hydrate::<FROM_SERVER>((), cursor, position))
    }

    fn into_owned(self) -> Self {
        self
    }
}
