//! No library: a vector that is filtered and sorted after each edit.

use super::{List, PAGE, Row, digest};

pub struct Inbox {
    rows: Vec<Row>,
    sorted: Vec<Row>,
    label: u32,
    first: usize,
}

impl List for Inbox {
    fn load(rows: &[Row]) -> Self {
        let mut inbox = Self { rows: rows.to_vec(), sorted: Vec::new(), label: 0, first: 0 };
        inbox.filter_by(0);
        inbox
    }

    fn set(&mut self, index: usize, row: Row) {
        self.rows[index] = row;
        self.filter_by(self.label);
    }

    fn exchange(&mut self, index: usize, _: u64, row: Row) {
        self.set(index, row);
    }

    fn scroll_to(&mut self, first: usize) {
        self.first = first;
    }

    fn filter_by(&mut self, label: u32) {
        self.label = label;
        self.sorted.clear();
        self.sorted.extend(self.rows.iter().filter(|(_, mail)| mail.has(label)));
        self.sorted.sort_unstable_by_key(|(_, mail)| mail.order());
    }

    fn shown(&self) -> u64 {
        digest(self.sorted.iter().skip(self.first).take(PAGE).map(|(id, mail)| (id, mail)))
    }
}
