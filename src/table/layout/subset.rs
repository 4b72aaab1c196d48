//! How a subset, such as a filter, keeps its members and its order up to date.

use super::{Change, Layout, PASS, Shape};
use crate::{
    engine::{
        Core,
        When::{self, After, Before},
    },
    table::{
        order::Order,
        storage::{Slot, SlotSet, side, slots_in_word},
    },
};

impl Layout {
    pub(super) fn list_subset(&self, core: &Core, when: When) -> Vec<Slot> {
        let wider = self.wider_order(core);
        if self.len(core, when) * 8 * PASS < wider.len(when) {
            let mut slots = self.members(core, when);
            wider.sort(&mut slots, when);
            return slots;
        }
        wider.select(&self.members.borrow()[side(when)], when)
    }

    /// Gives a new subset a row, in both versions.
    #[inline]
    pub(in crate::table) fn load(&self, slot: Slot) {
        if self.shape.get() == Shape::Subset {
            self.members.borrow_mut().iter_mut().for_each(|members| members.set(slot, true));
        }
    }

    /// Gives a new subset all its rows, in both versions.
    pub(in crate::table) fn load_all(&self, rows: SlotSet) {
        *self.members.borrow_mut() = [rows.clone(), rows];
    }

    #[inline(never)]
    pub(super) fn set_member(&self, slot: Slot, is_member: bool) {
        self.members.borrow_mut()[side(After)].set(slot, is_member);
    }

    /// Records which rows enter or leave a subset, given that it now keeps `kept` out of the `tested` rows. None of those
    /// may have a change yet.
    pub(in crate::table) fn record_results(&self, tested: &SlotSet, kept: &SlotSet) {
        let ([before, after], changes) = (&mut *self.members.borrow_mut(), &mut *self.changes.borrow_mut());
        let differences = tested.map_words(|index, word| word & before.word(index) ^ kept.word(index));
        changes.reserve(differences.len());
        // All the rows that leave come before those that enter, so that branches in the tables below are predictable.
        for is in [false, true] {
            for (index, differing) in differences.words() {
                let word = differing & if is { kept.word(index) } else { !kept.word(index) };
                after.update_word(index, |members| members ^ word);
                changes.extend(slots_in_word(index, word).map(|slot| Change::none(slot).in_subset(!is, is)));
            }
        }
    }

    #[inline]
    pub(in crate::table) fn update_order(&self, core: &Core) {
        if self.order.get().is_some() && self.order_is_behind.take() {
            self.apply_changes_to_order(core);
        }
    }

    fn apply_changes_to_order(&self, core: &Core) {
        let (changes, wider) = (self.changes(), self.wider_order(core));
        if changes.len() > PASS {
            let (len, work) = (self.own_order().borrow().len(After), changes.len() * PASS);
            if 4 * work > len && !changes.iter().any(|change| change.takes_a_place()) {
                // Rows have only left, so there is no need to read the input's order, which may be far longer.
                let old = Order::new(self.own_order().borrow(), false, Default::default());
                let slots = old.select(&self.members.borrow()[side(After)], After);
                drop(old);
                return self.own_order().borrow_mut().replace(&slots);
            }
            if work > len || 4 * work > len + wider.len(After) / 2 {
                let slots = self.list_subset(core, After);
                return self.own_order().borrow_mut().replace(&slots);
            }
        }
        let order = &mut *self.own_order().borrow_mut();
        changes.iter().filter(|change| change.leaves_its_place()).for_each(|change| _ = order.remove(change.slot));
        for &Change { slot, .. } in changes.iter().filter(|change| change.takes_a_place()) {
            // Unless the subset is sparse, one of the few rows just before this one is in the order already, and no
            // search is needed.
            let position = wider.position(slot, After);
            let near =
                wider.range(position.saturating_sub(8)..position, After).rfind(|other| order.contains(*other, After));
            let search = || order.search(|other| wider.prefetch(other), |other| wider.compare(other, slot).is_lt());
            order.insert(near.map_or_else(search, |near| order.spot_after(near).0), slot);
        }
    }

    #[inline]
    pub(super) fn settle_members(&self, keep: When) {
        self.order_is_behind.set(false);
        let changes = self.changes();
        if changes.iter().any(|change| change.was != change.is) {
            self.copy_members(&changes, keep);
        }
    }

    /// Makes the other version of a subset's members equal to the one that is kept.
    #[inline(never)]
    fn copy_members(&self, changes: &[Change], keep: When) {
        let [before, after] = &mut *self.members.borrow_mut();
        let (kept, other) = if keep == Before { (before, after) } else { (after, before) };
        if changes.len() > PASS && changes.len() * PASS > kept.len() {
            return other.clone_from(kept);
        }
        for change in changes.iter().filter(|change| change.was != change.is) {
            other.set(change.slot, if keep == Before { change.was } else { change.is });
        }
    }
}
