//! Tracks which rows a table has, in what order, and how the open transaction changes that. This module knows only
//! slots, and no keys or values.

mod change;
mod subset;

use std::cell::{Cell, OnceCell, Ref, RefCell};

pub(super) use self::change::Change;
use super::{
    order::{Margins, Order},
    stage::{Shared, unlink},
    storage::{Journal, Sequence, Slot, SlotMap, SlotSet, recycle, side},
};
use crate::engine::{
    Core,
    When::{self, After, Before},
};

/// How a table's rows relate to its input's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Same,
    Reversed,
    /// The table has some of its input's rows, in the same order.
    Subset,
    /// The table has a range of its input's positions. It stores only that range, and reads its input's order.
    Window,
    /// The table stores an order of its own, as a source or a sort does.
    Ordered,
}

pub(super) struct Layout {
    shape: Cell<Shape>,
    input: Option<Shared<Layout>>,
    /// A subset's rows, before the transaction and after it.
    members: RefCell<[SlotSet; 2]>,
    /// A subset builds its order only when something asks for its positions.
    order: OnceCell<RefCell<Sequence>>,
    /// This is true while a subset has recorded all its changes, but has not yet applied them to `order`.
    order_is_behind: Cell<bool>,
    /// A window's range, before the transaction and after it.
    margins: Cell<[Margins; 2]>,
    /// For each of a window's `changes`, the row's old and new positions in the window, where it has them.
    positions: RefCell<Vec<[u32; 2]>>,
    /// The rows that a source's edits have moved. They are collected here until they are recorded as changes.
    pub(super) moved: RefCell<Journal<()>>,
    changes: RefCell<Vec<Change>>,
    /// The index in `changes` of each slot. It is built at the first lookup in a long list of changes.
    places: RefCell<SlotMap<u32>>,
}

/// Handling one row by itself costs about as much as handling this many rows in a pass over the whole table.
pub(super) const PASS: usize = 16;

impl Layout {
    pub(super) fn new(shape: Shape, input: Option<Shared<Layout>>) -> Self {
        let order = if shape == Shape::Ordered { OnceCell::from(RefCell::default()) } else { OnceCell::new() };
        Self {
            shape: Cell::new(shape),
            input,
            members: RefCell::default(),
            order,
            order_is_behind: Cell::new(false),
            margins: Cell::default(),
            positions: RefCell::default(),
            moved: RefCell::default(),
            changes: RefCell::default(),
            places: RefCell::default(),
        }
    }

    /// The nearest layout with a `wanted` shape, starting at this one and going up the chain. The flag says whether
    /// this layout's order is the reverse of that one's.
    #[inline]
    fn nearest<'a>(&'a self, core: &'a Core, wanted: impl Fn(Shape) -> bool) -> (&'a Self, bool) {
        let (mut layout, mut reversed) = (self, false);
        while !wanted(layout.shape.get()) {
            reversed ^= layout.shape.get() == Shape::Reversed;
            layout = layout.input.as_ref().expect("a source layout is not ordered").get(core);
        }
        (layout, reversed)
    }

    /// The nearest layout that decides which rows this table has.
    #[inline]
    fn deciding_layout<'a>(&'a self, core: &'a Core) -> (&'a Self, bool) {
        self.nearest(core, |shape| matches!(shape, Shape::Subset | Shape::Window | Shape::Ordered))
    }

    #[inline]
    pub(super) fn own_order(&self) -> &RefCell<Sequence> {
        self.order.get().expect("the layout is not ordered")
    }

    /// An order that has this table's rows and possibly others. It can compare two rows, but its positions are not this
    /// table's.
    #[inline]
    pub(super) fn wider_order<'a>(&'a self, core: &'a Core) -> Order<'a> {
        let (layout, reversed) = self.nearest(core, |shape| matches!(shape, Shape::Window | Shape::Ordered));
        match layout.shape.get() {
            Shape::Window => layout.window_order(core, reversed),
            _ => Order::new(layout.own_order().borrow(), reversed, Default::default()),
        }
    }

    /// The order of exactly this table's rows. With `After` it is valid for both versions, and with `Before` only for
    /// that one. The first call for a subset costs O(n).
    #[inline(always)]
    pub(super) fn order<'a>(&'a self, core: &'a Core, when: When) -> Order<'a> {
        let (layout, reversed) = self.deciding_layout(core);
        if layout.shape.get() == Shape::Window {
            return layout.window_order(core, reversed);
        }
        let order = layout.order.get_or_init(|| RefCell::new(Sequence::of(&layout.list_subset(core, Before))));
        if when == After {
            layout.update_order(core);
        }
        Order::new(order.borrow(), reversed, Default::default())
    }

    /// The order of a window. The window's node has already made sure that its input's order exists and is up to date.
    fn window_order<'a>(&'a self, core: &'a Core, mut reversed: bool) -> Order<'a> {
        let (mut layout, mut margins) = (self, [Margins::default(); 2]);
        loop {
            match layout.shape.get() {
                Shape::Same => {}
                Shape::Reversed => {
                    reversed = !reversed;
                    margins = margins.map(|Margins { front, back }| Margins { front: back, back: front });
                }
                Shape::Window => {
                    for (total, own) in margins.iter_mut().zip(layout.margins.get()) {
                        *total = Margins { front: total.front + own.front, back: total.back + own.back };
                    }
                }
                Shape::Subset | Shape::Ordered => return Order::new(layout.own_order().borrow(), reversed, margins),
            }
            layout = layout.input.as_ref().expect("a source layout is not ordered").get(core);
        }
    }

    pub(super) fn len(&self, core: &Core, when: When) -> usize {
        let (layout, _) = self.deciding_layout(core);
        match layout.shape.get() {
            Shape::Subset => layout.members.borrow()[side(when)].len(),
            Shape::Window => layout.window_order(core, false).len(when),
            _ => layout.own_order().borrow().len(when),
        }
    }

    #[inline]
    pub(super) fn contains(&self, core: &Core, slot: Slot, when: When) -> bool {
        let (layout, _) = self.deciding_layout(core);
        match layout.shape.get() {
            Shape::Subset => layout.members.borrow()[side(when)].contains(slot),
            Shape::Window => layout.window_order(core, false).find(slot, when).is_some(),
            _ => layout.own_order().borrow().contains(slot, when),
        }
    }

    /// The rows, in the order that is quickest to read.
    pub(super) fn members(&self, core: &Core, when: When) -> Vec<Slot> {
        let (layout, mut slots) = (self.deciding_layout(core).0, Vec::with_capacity(self.len(core, when)));
        match layout.shape.get() {
            Shape::Subset => layout.members.borrow()[side(when)].iter().for_each(|slot| slots.push(slot)),
            Shape::Window => layout.window_order(core, false).read(0..self.len(core, when), when, &mut slots),
            _ => layout.own_order().borrow().tree(when).members(when).for_each(|slot| slots.push(slot)),
        }
        slots
    }

    pub(super) fn member_set(&self, core: &Core, when: When) -> SlotSet {
        let (layout, _) = self.deciding_layout(core);
        match layout.shape.get() {
            Shape::Subset => layout.members.borrow()[side(when)].clone(),
            Shape::Window => layout.members(core, when).into_iter().collect(),
            _ => layout.own_order().borrow().tree(when).member_set(when),
        }
    }

    /// The slots of `set` that are rows of the table after the transaction.
    pub(super) fn intersect(&self, core: &Core, set: &SlotSet) -> SlotSet {
        if set.len() * PASS < self.len(core, After) {
            return set.filtered(|slot| self.contains(core, slot, After));
        }
        let members = self.member_set(core, After);
        set.map_words(|index, word| word & members.word(index))
    }

    /// The rows for which the open transaction has no change.
    pub(super) fn unchanged_rows(&self, core: &Core) -> SlotSet {
        let mut rows = self.member_set(core, After);
        self.changes().iter().for_each(|change| rows.set(change.slot, false));
        rows
    }

    /// The rows in order. Unlike [`Self::order`], this does not make a subset keep an order from now on.
    pub(super) fn list(&self, core: &Core, when: When) -> Vec<Slot> {
        let (layout, reversed) = self.deciding_layout(core);
        match layout.order.get().filter(|_| when == Before || !layout.order_is_behind.get()) {
            Some(order) => Order::new(order.borrow(), reversed, Default::default()).to_vec(when),
            None if layout.shape.get() == Shape::Window => layout.window_order(core, reversed).to_vec(when),
            None => {
                let mut slots = layout.list_subset(core, when);
                if reversed {
                    slots.reverse();
                }
                slots
            }
        }
    }

    /// Sets a window's range after the transaction or, with `Before`, in both versions.
    #[inline]
    pub(super) fn set_margins(&self, when: When, margins: Margins) {
        self.margins.update(|[before, _]| [if when == Before { margins } else { before }, margins]);
    }

    /// Records a change of a window, with the row's old and new positions.
    #[inline]
    pub(super) fn record_in_window(&self, change: Change, positions: [u32; 2]) {
        self.changes.borrow_mut().push(change);
        self.positions.borrow_mut().push(positions);
    }

    /// Records that consecutive rows, starting at the position `first`, are in a window only in the version `when`.
    pub(super) fn record_run_in_window(&self, slots: &[Slot], first: u32, when: When) {
        self.changes.borrow_mut().extend(slots.iter().map(|slot| Change::only(*slot, when)));
        self.positions.borrow_mut().extend((first..first + slots.len() as u32).map(|position| [position; 2]));
    }

    /// The old and new positions of the rows in [`Self::changes`]. It is empty unless the table is a window.
    #[inline]
    pub(super) fn positions(&self) -> Ref<'_, [[u32; 2]]> {
        Ref::map(self.positions.borrow(), Vec::as_slice)
    }

    /// Records the input's changes as those of a sort. The rows that stay also count as moved if `moves` returns true. It
    /// is called for each touched row.
    #[inline]
    pub(super) fn record_all(&self, changes: &[Change], mut moves: impl FnMut(&Change) -> bool) {
        // Only the nodes below this one read the list, so user code that reads the table cannot find it borrowed.
        let list = &mut *self.changes.borrow_mut();
        list.reserve(changes.len());
        for change in changes {
            list.push(*change);
            if change.touched && moves(change) && change.was && change.is {
                list.last_mut().expect("the change that was just pushed is missing").moved = true;
            }
        }
    }

    /// Records a change, unless it changes nothing, and updates the members of a subset. A transaction may record only
    /// one change for each slot.
    #[inline]
    pub(super) fn record(&self, change: Change) {
        if change.touched || change.moved {
            self.changes.borrow_mut().push(change);
        }
        if change.was != change.is && self.shape.get() == Shape::Subset {
            self.set_member(change.slot, change.is);
        }
    }

    /// The changes so far in the open transaction.
    #[inline]
    pub(super) fn changes(&self) -> Ref<'_, [Change]> {
        Ref::map(self.changes.borrow(), Vec::as_slice)
    }

    /// The change of one row. Call this only after all the changes have been recorded.
    #[inline]
    pub(super) fn change_of(&self, slot: Slot) -> Option<Change> {
        let changes = self.changes();
        if changes.len() <= 8 {
            return changes.iter().find(|change| change.slot == slot).copied();
        }
        let places = &mut *self.places.borrow_mut();
        if places.len() == 0 {
            (0..).zip(&*changes).for_each(|(place, change)| _ = places.insert(change.slot, place));
        }
        places.get(slot).map(|place| changes[*place as usize])
    }

    /// Is called after all the changes have been recorded. Returns whether there are any.
    #[inline]
    pub(super) fn finish_changes(&self, core: &Core) -> bool {
        let has_changed = !self.changes().is_empty();
        if has_changed && self.shape.get() == Shape::Subset {
            self.order_is_behind.set(true);
            self.update_order(core);
        }
        has_changed
    }

    #[inline(always)]
    pub(super) fn settle(&self, keep: When) {
        match self.shape.get() {
            Shape::Subset => self.settle_members(keep),
            Shape::Window => {
                self.margins.update(|margins| [margins[side(keep)]; 2]);
                recycle(&mut self.positions.borrow_mut());
            }
            _ => {}
        }
        recycle(&mut self.changes.borrow_mut());
        self.places.borrow_mut().clear();
        if let Some(order) = self.order.get() {
            order.borrow_mut().settle(keep);
        }
    }

    /// Makes the layout independent of its input. The table must never change again, and `slots` must be its rows.
    pub(super) fn detach(&self, slots: &[Slot]) {
        self.order.get_or_init(|| RefCell::new(Sequence::of(slots)));
        self.shape.set(Shape::Ordered);
    }

    /// Frees the rows of a layout that nothing will read again.
    pub(super) fn clear(&self) {
        self.members.take();
        if let Some(order) = self.order.get() {
            order.take();
        }
    }
}

impl Drop for Layout {
    fn drop(&mut self) {
        unlink(self.input.take(), |layout| layout.input.take());
    }
}
