//! `futures-signals`: a `MutableVec`, filtered and sorted. It has no window, so its diffs keep a whole vector.

use std::{
    pin::Pin,
    task::{Context, Poll, Waker},
};

use futures_signals::signal_vec::{MutableVec, SignalVec, SignalVecExt};

use super::{List, PAGE, Row, digest};

pub struct Inbox {
    rows: MutableVec<Row>,
    diffs: Pin<Box<dyn SignalVec<Item = Row>>>,
    sorted: Vec<Row>,
    first: usize,
}

fn view(rows: &MutableVec<Row>, label: u32) -> Pin<Box<dyn SignalVec<Item = Row>>> {
    let kept = rows.signal_vec().filter(move |(_, mail)| mail.has(label));
    kept.sort_by_cloned(|a, b| a.1.order().cmp(&b.1.order())).boxed_local()
}

impl Inbox {
    fn catch_up(&mut self) {
        while let Poll::Ready(Some(diff)) = self.diffs.as_mut().poll_vec_change(&mut Context::from_waker(Waker::noop()))
        {
            diff.apply_to_vec(&mut self.sorted);
        }
    }
}

impl List for Inbox {
    fn load(rows: &[Row]) -> Self {
        let rows = MutableVec::new_with_values(rows.to_vec());
        let mut inbox = Self { diffs: view(&rows, 0), rows, sorted: Vec::new(), first: 0 };
        inbox.catch_up();
        inbox
    }

    fn set(&mut self, index: usize, row: Row) {
        self.rows.lock_mut().set(index, row);
        self.catch_up();
    }

    fn exchange(&mut self, index: usize, _: u64, row: Row) {
        self.rows.lock_mut().remove(index);
        self.rows.lock_mut().insert(index, row);
        self.catch_up();
    }

    fn scroll_to(&mut self, first: usize) {
        self.first = first;
    }

    fn filter_by(&mut self, label: u32) {
        self.diffs = view(&self.rows, label);
        self.catch_up();
    }

    fn shown(&self) -> u64 {
        digest(self.sorted.iter().skip(self.first).take(PAGE).map(|(id, mail)| (id, mail)))
    }
}
