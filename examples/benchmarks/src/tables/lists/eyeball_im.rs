//! `eyeball-im`: an `ObservableVector`, through the filter, sort, skip and head of `eyeball-im-util`.

use std::task::{Context, Poll, Waker};

use eyeball_im::{ObservableVector, Vector, VectorDiff};
use eyeball_im_util::vector::VectorObserverExt;
use futures::{
    StreamExt,
    channel::mpsc::{UnboundedSender, unbounded},
    stream::LocalBoxStream,
};

use super::{List, PAGE, Row, digest};

pub struct Inbox {
    rows: ObservableVector<Row>,
    view: View,
    first: usize,
}

struct View {
    scroll: UnboundedSender<usize>,
    diffs: LocalBoxStream<'static, VectorDiff<Row>>,
    page: Vector<Row>,
    shown: u64,
}

impl View {
    fn new(rows: &ObservableVector<Row>, label: u32, first: usize) -> Self {
        let (scroll, firsts) = unbounded();
        let sorted = rows.subscribe().filter(move |(_, mail)| mail.has(label)).sort_by_key(|(_, mail)| mail.order());
        let (page, diffs) = sorted.dynamic_skip_with_initial_count(first, firsts).head(PAGE);
        Self { scroll, diffs: diffs.boxed_local(), shown: digest(page.iter().map(|(id, mail)| (id, mail))), page }
    }

    fn catch_up(&mut self) {
        let mut has_changed = false;
        while let Poll::Ready(Some(diff)) = self.diffs.poll_next_unpin(&mut Context::from_waker(Waker::noop())) {
            diff.apply(&mut self.page);
            has_changed = true;
        }
        if has_changed {
            self.shown = digest(self.page.iter().map(|(id, mail)| (id, mail)));
        }
    }
}

impl List for Inbox {
    fn load(rows: &[Row]) -> Self {
        let rows = ObservableVector::from(rows.iter().copied().collect::<Vector<_>>());
        Self { view: View::new(&rows, 0, 0), rows, first: 0 }
    }

    fn set(&mut self, index: usize, row: Row) {
        self.rows.set(index, row);
        self.view.catch_up();
    }

    fn exchange(&mut self, index: usize, _: u64, row: Row) {
        self.rows.remove(index);
        self.rows.insert(index, row);
        self.view.catch_up();
    }

    fn scroll_to(&mut self, first: usize) {
        self.first = first;
        self.view.scroll.unbounded_send(first).expect("the view is open");
        self.view.catch_up();
    }

    fn filter_by(&mut self, label: u32) {
        self.view = View::new(&self.rows, label, self.first);
    }

    fn shown(&self) -> u64 {
        self.view.shown
    }
}
