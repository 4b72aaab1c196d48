//! The same list in each library: the mails that a filter keeps, the newest first, of which a page is shown.

pub mod afresh;
pub mod by_hand;
pub mod eyeball_im;
pub mod futures_signals;
pub mod incremental_map;
pub mod seltzer;

use std::cmp::Reverse;

pub const PAGE: usize = 50;
pub const FOLDERS: usize = 100;
pub const SENDERS: u32 = 1 << 16;

/// With its id it is 40 bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mail {
    /// No two are the same.
    pub date: u64,
    pub folder: u32,
    pub sender: u32,
    pub labels: u64,
    pub size: u64,
}

pub type Row = (u64, Mail);

impl Mail {
    /// Half of all mails have any one label.
    pub fn has(&self, label: u32) -> bool {
        self.labels >> label & 1 == 1
    }

    pub fn order(&self) -> Reverse<u64> {
        Reverse(self.date)
    }
}

/// Stands for drawing a page. It depends on the rows and on their order.
pub fn digest<'a>(page: impl Iterator<Item = (&'a u64, &'a Mail)>) -> u64 {
    page.fold(0, |digest, (id, mail)| digest.rotate_left(1) ^ id.wrapping_add(mail.date))
}

/// Stands for drawing the sizes of the folders that have mails.
pub fn digest_counts(counts: impl Iterator<Item = (u32, usize)>) -> u64 {
    counts.fold(0, |digest, (folder, count)| digest + (u64::from(folder) + 1).pow(2) * count as u64)
}

/// It starts with label 0 and the first page. Each call returns once the page is up to date.
///
/// A library that has no keys is given the row's `index` in its list for nothing.
pub trait List {
    fn load(rows: &[Row]) -> Self;
    fn set(&mut self, index: usize, row: Row);
    /// Removes one row and inserts another.
    fn exchange(&mut self, index: usize, gone: u64, row: Row);
    fn scroll_to(&mut self, first: usize);
    fn filter_by(&mut self, label: u32);
    /// The [`digest`] of the page.
    fn shown(&self) -> u64;
}

/// How many mails each folder has.
pub trait Counter {
    fn load(rows: &[Row]) -> Self;
    fn set(&mut self, row: Row);
    /// The [`digest_counts`] of the folders.
    fn shown(&self) -> u64;
}
