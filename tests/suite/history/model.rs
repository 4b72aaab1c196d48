//! A history of one cell and one table, in plain values.

use std::collections::{BTreeMap, BTreeSet};

pub type Rows = Vec<(u8, u8)>;

#[derive(Clone, Debug)]
pub enum Send {
    Set(u8),
    Add(u8),
    Insert(u8, u8),
    Update(u8),
    Remove(u8),
    MoveBefore(u8, Option<u8>),
    MoveTo(u8, usize),
    RetainEvenValues,
    Clear,
    Replace(Rows),
    /// Appends to a cell that is not tracked. In an edit it is `record`ed.
    Append(u8),
}

#[derive(Clone, Default)]
pub struct Document {
    pub number: u8,
    pub rows: Rows,
    pub appended: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Step {
    pub label: &'static str,
    number: Option<u8>,
    /// The old value of each touched row, and whether the step left the row in the table.
    values: BTreeMap<u8, (Option<u8>, bool)>,
    /// The rows that the step may have moved.
    moved: BTreeSet<u8>,
    appended: Vec<u8>,
    /// The order before and after the step, unless something else changed it between the calls that the step joined.
    orders: Option<(Vec<u8>, Vec<u8>)>,
}

#[derive(Clone, Default)]
pub struct Model {
    pub document: Document,
    pub undo: Vec<Step>,
    pub redo: Vec<Step>,
    /// The time of the last change, if that was a merging edit.
    merged_at: Option<u64>,
}

/// What is known of the order after an undo or a redo.
pub enum Order {
    Exact,
    /// Something else has changed the order, so only the other rows have a known one.
    ExceptFor(BTreeSet<u8>),
}

impl Document {
    pub fn keys(&self) -> Vec<u8> {
        self.rows.iter().map(|(key, _)| *key).collect()
    }

    fn position(&self, key: u8) -> Option<usize> {
        self.rows.iter().position(|row| row.0 == key)
    }

    fn get(&self, key: u8) -> Option<u8> {
        self.position(key).map(|position| self.rows[position].1)
    }

    fn write(&mut self, key: u8, value: Option<u8>, step: &mut Step) {
        let old = self.get(key);
        match (self.position(key), value) {
            (None, None) => return,
            (None, Some(value)) => self.rows.push((key, value)),
            (Some(position), None) => _ = self.rows.remove(position),
            (Some(position), Some(value)) => self.rows[position].1 = value,
        }
        let earlier = step.values.get(&key).filter(|(first, is_left)| if *is_left { old } else { *first }.is_some());
        let first = earlier.map_or(old, |row| row.0);
        step.values.insert(key, (first, value.is_some()));
    }

    /// Applies a send, and notes it in `step`. Returns whether it counts as a change.
    pub fn send(&mut self, send: &Send, step: &mut Step) -> bool {
        let before = self.rows.clone();
        match *send {
            Send::Set(number) | Send::Add(number) => {
                step.number.get_or_insert(self.number);
                self.number = if matches!(send, Send::Set(_)) { number } else { self.number.wrapping_add(number) };
                return true;
            }
            Send::Append(number) => {
                self.appended.push(number);
                step.appended.push(number);
                return true;
            }
            Send::Insert(key, value) => {
                self.write(key, Some(value), step);
                return true;
            }
            Send::Update(key) => self.write(key, self.get(key).map(|value| value.wrapping_add(1)), step),
            Send::Remove(key) => self.write(key, None, step),
            Send::MoveBefore(key, other) => {
                let is_possible = other.is_none_or(|other| other != key && self.get(other).is_some());
                if let Some(from) = self.position(key).filter(|_| is_possible) {
                    let row = self.rows.remove(from);
                    self.rows.insert(other.and_then(|other| self.position(other)).unwrap_or(self.rows.len()), row);
                    step.moved.insert(key);
                }
            }
            Send::MoveTo(key, position) => {
                if let Some(from) = self.position(key) {
                    let row = self.rows.remove(from);
                    self.rows.insert(position.min(self.rows.len()), row);
                    step.moved.insert(key);
                }
            }
            Send::RetainEvenValues | Send::Clear => {
                for (key, _) in before.iter().filter(|(_, value)| value % 2 == 1 || matches!(send, Send::Clear)) {
                    self.write(*key, None, step);
                }
            }
            Send::Replace(ref rows) => {
                let mut new = Document::default();
                rows.iter().for_each(|(key, value)| new.write(*key, Some(*value), &mut Step::default()));
                for key in [self.keys(), new.keys()].concat() {
                    if self.get(key) != new.get(key) {
                        self.write(key, new.get(key), step);
                    }
                    step.moved.insert(key);
                }
                self.rows = new.rows;
            }
        }
        self.rows != before
    }
}

impl Model {
    /// Returns whether it joined the last step.
    pub fn edit(&mut self, label: &'static str, merging_at: Option<u64>, sends: &[Send], limit: usize) -> bool {
        let is_recent = merging_at.zip(self.merged_at).is_some_and(|(now, before)| now - before < 1000);
        let joined = self.undo.last().filter(|last| is_recent && last.label == label);
        let (joins, before) = (joined.is_some(), self.document.keys());
        let mut step = joined.cloned().unwrap_or(Step {
            label,
            orders: Some((before.clone(), before.clone())),
            ..Step::default()
        });
        if sends.iter().filter(|send| self.document.send(send, &mut step)).count() == 0 {
            return false;
        }
        let orders = step.orders.take().filter(|(_, after)| *after == before);
        step.orders = orders.map(|(first, _)| (first, self.document.keys()));
        self.undo.truncate(self.undo.len() - usize::from(joins));
        self.undo.push(step);
        self.undo.drain(..self.undo.len().saturating_sub(limit));
        self.redo.clear();
        self.merged_at = merging_at;
        joins
    }

    pub fn clear(&mut self) {
        *self = Self { document: self.document.clone(), ..Self::default() };
    }

    /// `None` if there was no step.
    pub fn replay(&mut self, is_undo: bool) -> Option<Order> {
        let (from, to) = if is_undo { (&mut self.undo, &mut self.redo) } else { (&mut self.redo, &mut self.undo) };
        let (step, document) = (from.pop()?, &mut self.document);
        let (before, mut affected) = (document.keys(), step.moved.clone());
        affected.extend(step.values.keys());
        let mut inverse = Step { label: step.label, moved: affected.clone(), ..Step::default() };
        if let Some(number) = step.number {
            document.send(&Send::Set(number), &mut inverse);
        }
        for (&key, &(old, is_left)) in &step.values {
            let is_restored = if is_left { document.get(key).is_some() } else { old.is_some() };
            if is_restored {
                document.write(key, old, &mut inverse);
            }
        }
        // Undoing appends the complement, so that the order of the calls shows.
        if is_undo {
            document.appended.extend(step.appended.iter().rev().map(|number| !number));
        } else {
            document.appended.extend(&step.appended);
        }
        inverse.appended = step.appended;
        let order = match step.orders.filter(|(_, after)| *after == before) {
            Some((old, _)) => {
                document.rows.sort_by_key(|(key, _)| old.iter().position(|other| other == key).unwrap());
                inverse.orders = Some((before, old));
                Order::Exact
            }
            None => Order::ExceptFor(affected),
        };
        to.push(inverse);
        self.merged_at = None;
        Some(order)
    }
}
