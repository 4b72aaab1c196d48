//! No library: a hash map and a sorted map, edited in place. It has no positions, so it remembers its page by date.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use super::{Counter, FOLDERS, List, Mail, PAGE, Row, digest, digest_counts};

pub struct Inbox {
    mails: HashMap<u64, Mail>,
    sorted: BTreeMap<Reverse<u64>, u64>,
    label: u32,
    first: usize,
    page: Vec<Row>,
    shown: u64,
}

impl Inbox {
    pub fn page(&self) -> &[Row] {
        &self.page
    }

    fn change(&mut self, old: Option<Mail>, (id, new): Row) {
        let (top, bottom) = (self.page[0].1.order(), self.page[self.page.len() - 1].1.order());
        let [old, new] = [old, Some(new)].map(|mail| mail.filter(|mail| mail.has(self.label)).map(|mail| mail.order()));
        old.map(|old| self.sorted.remove(&old));
        new.map(|new| self.sorted.insert(new, id));
        let is_above = |order: Option<_>| isize::from(order.is_some_and(|order| order < top));
        let shift = is_above(old) - is_above(new);
        if shift != 0 || [old, new].into_iter().flatten().any(|order| (top..=bottom).contains(&order)) {
            self.draw(top, shift);
        }
    }

    /// Shows the page that starts `shift` rows after the first one at or after `from`.
    fn draw(&mut self, from: Reverse<u64>, shift: isize) {
        let start = match shift {
            0.. => self.sorted.range(from..).nth(shift.unsigned_abs()),
            _ => self.sorted.range(..from).nth_back(shift.unsigned_abs() - 1),
        };
        let ids = self.sorted.range(start.expect("the page has rows").0..).take(PAGE);
        self.page.clear();
        self.page.extend(ids.map(|(_, id)| (*id, self.mails[id])));
        self.shown = digest(self.page.iter().map(|(id, mail)| (id, mail)));
    }
}

impl List for Inbox {
    fn load(rows: &[Row]) -> Self {
        let mails = rows.iter().copied().collect();
        let mut inbox = Self { mails, sorted: BTreeMap::new(), label: 0, first: 0, page: Vec::new(), shown: 0 };
        inbox.filter_by(0);
        inbox
    }

    fn set(&mut self, _: usize, row: Row) {
        let old = self.mails.insert(row.0, row.1);
        self.change(old, row);
    }

    fn exchange(&mut self, _: usize, gone: u64, row: Row) {
        let old = self.mails.remove(&gone);
        self.mails.insert(row.0, row.1);
        self.change(old, row);
    }

    fn scroll_to(&mut self, first: usize) {
        self.draw(self.page[0].1.order(), first as isize - self.first as isize);
        self.first = first;
    }

    fn filter_by(&mut self, label: u32) {
        self.label = label;
        self.sorted =
            self.mails.iter().filter(|(_, mail)| mail.has(label)).map(|(id, mail)| (mail.order(), *id)).collect();
        self.draw(Reverse(u64::MAX), self.first as isize);
    }

    fn shown(&self) -> u64 {
        self.shown
    }
}

pub struct Folders {
    mails: HashMap<u64, Mail>,
    counts: [usize; FOLDERS],
}

impl Counter for Folders {
    fn load(rows: &[Row]) -> Self {
        let mut folders = Self { mails: HashMap::with_capacity(rows.len()), counts: [0; FOLDERS] };
        rows.iter().for_each(|row| folders.set(*row));
        folders
    }

    fn set(&mut self, (id, mail): Row) {
        self.counts[mail.folder as usize] += 1;
        if let Some(old) = self.mails.insert(id, mail) {
            self.counts[old.folder as usize] -= 1;
        }
    }

    fn shown(&self) -> u64 {
        digest_counts((0..).zip(self.counts))
    }
}
