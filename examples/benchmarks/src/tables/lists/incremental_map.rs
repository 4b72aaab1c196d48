//! `incremental-map`: a persistent map, folded into another by date. That has no positions, so a page is found by
//! walking from the top.

use std::{cmp::Reverse, collections::BTreeMap};

use im_rc::OrdMap;
use incremental::{Cutoff, IncrState, Observer, Var};
use incremental_map::prelude::*;

use super::{Counter, List, Mail, PAGE, Row, digest, digest_counts};

type Mails = Var<OrdMap<u64, Mail>>;
type Sorted = OrdMap<Reverse<u64>, Row>;

pub struct Inbox {
    state: IncrState,
    mails: Mails,
    first: Var<usize>,
    shown: Observer<u64>,
}

/// By default a node compares its old value with its new one, which for a map is O(n).
fn mails(state: &IncrState, rows: &[Row]) -> Mails {
    let mails = state.var(rows.iter().copied().collect());
    mails.set_cutoff(Cutoff::Never);
    mails
}

fn view(mails: &Mails, first: &Var<usize>, label: u32) -> Observer<u64> {
    let add = move |mut sorted: Sorted, id: &u64, mail: &Mail| {
        mail.has(label).then(|| sorted.insert(mail.order(), (*id, *mail)));
        sorted
    };
    let remove = move |mut sorted: Sorted, _: &u64, mail: &Mail| {
        mail.has(label).then(|| sorted.remove(&mail.order()));
        sorted
    };
    let sorted = mails.incr_unordered_fold(Sorted::new(), add, remove, false);
    sorted.set_cutoff(Cutoff::Never);
    sorted
        .map2(first, |sorted, first| digest(sorted.values().skip(*first).take(PAGE).map(|(id, mail)| (id, mail))))
        .observe()
}

impl List for Inbox {
    fn load(rows: &[Row]) -> Self {
        let state = IncrState::new();
        let (mails, first) = (mails(&state, rows), state.var(0));
        let shown = view(&mails, &first, 0);
        state.stabilise();
        Self { state, mails, first, shown }
    }

    fn set(&mut self, _: usize, (id, mail): Row) {
        self.mails.modify(|mails| _ = mails.insert(id, mail));
        self.state.stabilise();
    }

    fn exchange(&mut self, index: usize, gone: u64, row: Row) {
        self.mails.modify(|mails| _ = mails.remove(&gone));
        self.set(index, row);
    }

    fn scroll_to(&mut self, first: usize) {
        self.first.set(first);
        self.state.stabilise();
    }

    fn filter_by(&mut self, label: u32) {
        self.shown = view(&self.mails, &self.first, label);
        self.state.stabilise();
    }

    fn shown(&self) -> u64 {
        self.shown.value()
    }
}

pub struct Folders {
    state: IncrState,
    mails: Mails,
    shown: Observer<u64>,
}

impl Counter for Folders {
    fn load(rows: &[Row]) -> Self {
        let count = |change| {
            move |mut counts: BTreeMap<u32, usize>, _: &u64, mail: &Mail| {
                let count = counts.entry(mail.folder).or_default();
                *count = count.strict_add_signed(change);
                counts
            }
        };
        let state = IncrState::new();
        let mails = mails(&state, rows);
        let counts = mails.incr_unordered_fold(BTreeMap::new(), count(1), count(-1), false);
        counts.set_cutoff(Cutoff::Never);
        let shown =
            counts.map(|counts| digest_counts(counts.iter().map(|(folder, count)| (*folder, *count)))).observe();
        state.stabilise();
        Self { state, mails, shown }
    }

    fn set(&mut self, (id, mail): Row) {
        self.mails.modify(|mails| _ = mails.insert(id, mail));
        self.state.stabilise();
    }

    fn shown(&self) -> u64 {
        self.shown.value()
    }
}
