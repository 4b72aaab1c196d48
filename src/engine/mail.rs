//! The mailbox. A thread that must not wait for the lock, as in a drop, leaves a message here for the thread that holds
//! it.
//!
//! A visit reads the mailbox when it begins and when it ends. Each time it processes at most [`MESSAGES_PER_READ`]
//! messages from other threads, so that threads which drop things in a loop cannot keep a caller busy for ever. A task
//! on the executor processes the rest.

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

pub(super) const MESSAGES_PER_READ: usize = 256;

enum Message {
    /// The node's last handle has been dropped.
    Release(NodeRef),
    Job(Action),
}

#[derive(Default)]
pub(super) struct Mailbox {
    unread: Mutex<Unread>,
    /// Whether there are any messages.
    has_mail: AtomicBool,
    /// Whether a [`Backlog`] exists.
    has_reader: AtomicBool,
}

#[derive(Default)]
struct Unread {
    /// Oldest first, each with the thread that left it.
    messages: VecDeque<(usize, Message)>,
    /// The threads that may have a message in the list.
    senders: SmallVec<[usize; 4]>,
}

impl Mailbox {
    #[inline]
    pub(super) fn has_mail(&self) -> bool {
        self.has_mail.load(SeqCst)
    }

    fn add(&self, message: Message) {
        let (sender, mut unread) = (this_thread(), self.unread.lock());
        unread.messages.push_back((sender, message));
        if !unread.senders.contains(&sender) {
            unread.senders.push(sender);
        }
        self.has_mail.store(true, SeqCst);
    }

    /// Takes up to `most` of the oldest messages, and also every other message that the thread `sender` left.
    fn take(&self, most: usize, sender: Option<usize>) -> VecDeque<(usize, Message)> {
        let mut unread = self.unread.lock();
        let count = most.min(unread.messages.len());
        let mut taken: VecDeque<_> = unread.messages.drain(..count).collect();
        if let Some(place) = unread.senders.iter().position(|known| Some(*known) == sender) {
            unread.senders.swap_remove(place);
            for message in mem::take(&mut unread.messages) {
                if Some(message.0) == sender { taken.push_back(message) } else { unread.messages.push_back(message) }
            }
        }
        if unread.messages.is_empty() {
            *unread = Unread::default();
            self.has_mail.store(false, Relaxed);
        }
        taken
    }
}

impl Engine {
    /// Like [`Self::schedule`], but it never waits for the lock. If the lock is taken, `job` goes to the mailbox.
    pub(crate) fn schedule_without_waiting(&self, job: impl FnOnce(&Core) + Send + 'static) {
        if self.is_entered() {
            self.with_core(None, |core| core.queue_work(Work::Job(Box::new(job))));
        } else if let Some(key) = self.key_for_delivery() {
            self.visit_and_report(key, |core| core.queue_work(Work::Job(Box::new(job))));
        } else {
            self.leave_mail(Message::Job(Box::new(job)));
        }
    }

    /// Releases a node whose last handle was dropped by a thread that does not hold this graph's lock.
    #[inline]
    pub(super) fn last_handle_dropped(&self, node: NodeRef) {
        match self.key_for_delivery() {
            Some(key) => _ = self.visit_and_report(key, |core| core.last_handle_dropped(node)),
            None => self.leave_mail(Message::Release(node)),
        }
    }

    /// Takes the lock if it is free and no earlier message waits. The caller can then do its work at once, without a
    /// message.
    #[inline]
    fn key_for_delivery(&self) -> Option<Key<'_>> {
        if is_in_any_graph() || self.shared.mailbox.has_mail() { None } else { self.try_lock() }
    }

    #[inline(never)]
    fn leave_mail(&self, message: Message) {
        self.shared.mailbox.add(message);
        self.read_mail_if_unlocked();
    }

    /// Processes some messages if the lock is free. If it is not, the holder will find them, because it checks the
    /// mailbox after unlocking.
    fn read_mail_if_unlocked(&self) {
        let engine = self.share();
        super::after_unlock(move || {
            fence(SeqCst);
            if let Some(key) = engine.try_lock() {
                engine.visit_and_report(key, |_| ());
            }
        });
    }

    /// Leaves the remaining messages to a task. The calling thread has unlocked, and has processed as many as it
    /// should.
    pub(super) fn hand_over_mail(&self) {
        if !self.shared.mailbox.has_reader.swap(true, SeqCst) {
            (self.shared.on_backlog)(Backlog { engine: self.share(), is_read: false });
        }
    }
}

impl Core {
    /// Processes messages, and returns how many. No transaction may be open.
    #[cold]
    pub(super) fn read_mail(&self, most: usize, sender: Option<usize>) -> usize {
        let messages = self.engine().shared.mailbox.take(most, sender);
        let count = messages.len();
        messages.into_iter().for_each(|(_, message)| self.open(message));
        self.report_first(self.run_queue());
        count
    }

    /// Processes every message, so that a count of nodes includes none that were dropped. No transaction may be open.
    pub(super) fn read_all_mail(&self) {
        if self.engine().shared.mailbox.has_mail() {
            self.read_mail(usize::MAX, None);
        }
    }

    #[inline(always)]
    fn open(&self, message: Message) {
        match message {
            Message::Release(node) => self.last_handle_dropped(node),
            Message::Job(job) => self.queue_work(Work::Job(job)),
        }
    }
}

/// The job of processing the messages that visits have left unread. An engine has at most one at a time.
pub(crate) struct Backlog {
    engine: Arc<Engine>,
    is_read: bool,
}

impl Backlog {
    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Processes as many messages as one visit may. If more are left, the end of that visit makes a new `Backlog`.
    pub(crate) async fn read(mut self) {
        let engine = self.engine.clone();
        let mark_read = |_: &Core| {
            self.is_read = true;
            drop(self);
        };
        engine.visit_async(mark_read).await;
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.engine.shared.mailbox.has_reader.store(false, SeqCst);
        if !self.is_read {
            // The executor dropped the task. The messages must still be processed, because they may hold results that
            // callers wait for.
            self.engine.read_mail_if_unlocked();
        }
    }
}
