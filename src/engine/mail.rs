//! Mail: what a thread leaves for the holder of the lock when it must not wait, as in a drop.
//!
//! A visit reads the mail when it begins and when it ends, but at most [`LETTERS_PER_READ`] letters of other threads
//! each time, so that threads which drop things in a loop cannot keep a caller busy. The executor reads the rest.

use std::{collections::VecDeque, mem, sync::Arc};

use smallvec::SmallVec;

use super::{
    Action, Core, Engine, is_in_any_graph,
    queue::Work,
    raw::{Key, NodeRef, this_thread},
};
use crate::sync::{
    Mutex,
    atomic::{
        AtomicBool,
        Ordering::{Relaxed, SeqCst},
        fence,
    },
};

pub(super) const LETTERS_PER_READ: usize = 256;

enum Letter {
    /// The node's last handle has been dropped.
    Release(NodeRef),
    Job(Action),
}

#[derive(Default)]
pub(super) struct Mailbox {
    pile: Mutex<Pile>,
    /// Whether the pile is not empty.
    has_mail: AtomicBool,
    /// Whether a [`Backlog`] exists.
    has_reader: AtomicBool,
}

#[derive(Default)]
struct Pile {
    /// Oldest first, each with the thread that left it.
    letters: VecDeque<(usize, Letter)>,
    /// The threads that may have a letter in the pile.
    authors: SmallVec<[usize; 4]>,
}

impl Mailbox {
    #[inline]
    pub(super) fn has_mail(&self) -> bool {
        self.has_mail.load(SeqCst)
    }

    fn add(&self, letter: Letter) {
        let (author, mut pile) = (this_thread(), self.pile.lock());
        pile.letters.push_back((author, letter));
        if !pile.authors.contains(&author) {
            pile.authors.push(author);
        }
        self.has_mail.store(true, SeqCst);
    }

    /// Takes the oldest letters, up to `most`, and beyond those all that `author` left.
    fn take(&self, most: usize, author: Option<usize>) -> VecDeque<(usize, Letter)> {
        let mut pile = self.pile.lock();
        let count = most.min(pile.letters.len());
        let mut taken: VecDeque<_> = pile.letters.drain(..count).collect();
        if let Some(place) = pile.authors.iter().position(|known| Some(*known) == author) {
            pile.authors.swap_remove(place);
            for letter in mem::take(&mut pile.letters) {
                if Some(letter.0) == author { taken.push_back(letter) } else { pile.letters.push_back(letter) }
            }
        }
        if pile.letters.is_empty() {
            *pile = Pile::default();
            self.has_mail.store(false, Relaxed);
        }
        taken
    }
}

impl Engine {
    /// Like [`Self::schedule`], but it never waits for the lock: if that is taken, `job` is left as mail.
    pub(crate) fn schedule_without_waiting(&self, job: impl FnOnce(&Core) + Send + 'static) {
        if self.is_entered() {
            self.with_core(None, |core| core.queue_work(Work::Job(Box::new(job))));
        } else if let Some(key) = self.key_for_delivery() {
            self.visit_and_report(key, |core| core.queue_work(Work::Job(Box::new(job))));
        } else {
            self.leave_mail(Letter::Job(Box::new(job)));
        }
    }

    /// For a thread that is not in this graph.
    #[inline]
    pub(super) fn last_handle_dropped(&self, node: NodeRef) {
        match self.key_for_delivery() {
            Some(key) => _ = self.visit_and_report(key, |core| core.last_handle_dropped(node)),
            None => self.leave_mail(Letter::Release(node)),
        }
    }

    /// There is no need for a letter if the lock is free and no earlier one waits.
    #[inline]
    fn key_for_delivery(&self) -> Option<Key<'_>> {
        if is_in_any_graph() || self.shared.mailbox.has_mail() { None } else { self.try_lock() }
    }

    #[inline(never)]
    fn leave_mail(&self, letter: Letter) {
        self.shared.mailbox.add(letter);
        self.see_to_mail();
    }

    /// Reads a share of the mail if the lock is free. If not, its holder finds the mail, since it looks after unlocking.
    fn see_to_mail(&self) {
        let engine = self.share();
        super::after_unlock(move || {
            fence(SeqCst);
            if let Some(key) = engine.try_lock() {
                engine.visit_and_report(key, |_| ());
            }
        });
    }

    /// For a thread that has left, and has read its share.
    pub(super) fn hand_over_mail(&self) {
        if !self.shared.mailbox.has_reader.swap(true, SeqCst) {
            (self.shared.on_backlog)(Backlog { engine: self.share(), is_read: false });
        }
    }
}

impl Core {
    /// With no transaction open. Returns how many letters it read.
    #[cold]
    pub(super) fn read_mail(&self, most: usize, author: Option<usize>) -> usize {
        let letters = self.engine().shared.mailbox.take(most, author);
        let count = letters.len();
        letters.into_iter().for_each(|(_, letter)| self.open(letter));
        self.report_first(self.run_queue());
        count
    }

    /// For counting nodes, which must not find any that were dropped. With no transaction open.
    pub(super) fn read_all_mail(&self) {
        if self.engine().shared.mailbox.has_mail() {
            self.read_mail(usize::MAX, None);
        }
    }

    #[inline(always)]
    fn open(&self, letter: Letter) {
        match letter {
            Letter::Release(node) => self.last_handle_dropped(node),
            Letter::Job(job) => self.queue_work(Work::Job(job)),
        }
    }
}

/// The duty to read mail that visits have left unread. An engine has one at a time.
pub(crate) struct Backlog {
    engine: Arc<Engine>,
    is_read: bool,
}

impl Backlog {
    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Reads one visit's share. If more is left, the end of that visit hands it over again.
    pub(crate) async fn read(mut self) {
        let engine = self.engine.clone();
        let give_up_duty = |_: &Core| {
            self.is_read = true;
            drop(self);
        };
        engine.visit_async(give_up_duty).await;
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.engine.shared.mailbox.has_reader.store(false, SeqCst);
        if !self.is_read {
            // The executor is gone, and the mail may hold the ends that callers wait for.
            self.engine.see_to_mail();
        }
    }
}
