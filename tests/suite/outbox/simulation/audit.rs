//! What must be true of the screen and of the server, worked out from what the user did.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    client::{Frame, Options},
    server::{Kind, Op, Server, Tag},
};

struct Push {
    op: Op,
    /// The first tag of its transaction.
    transaction: Tag,
    /// The changes that were pending when it was pushed, and that conflict with it.
    behind: Vec<Tag>,
    is_reported_stored: bool,
    /// A discarded change may be applied or not, and at any time.
    is_discarded: bool,
}

pub struct Audit {
    options: Options,
    pushes: BTreeMap<Tag, Push>,
    /// For each row, the tags that it must have whenever it is shown.
    expected: BTreeMap<u8, BTreeSet<Tag>>,
    /// The rows that must stay deleted, each with the tag that deletes it.
    deleted: BTreeSet<(u8, Tag)>,
    /// The rows that may vanish, since someone has tried to delete them.
    deletable: BTreeSet<u8>,
    /// The rows that have been shown, and that have been confirmed, since the client started.
    shown: BTreeSet<u8>,
    had: BTreeSet<u8>,
    /// Changes that were pending when the replica first had their row, and so may count twice in it.
    excused: BTreeSet<(u8, Tag)>,
    pub has_used_an_excuse: bool,
}

impl Audit {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            pushes: BTreeMap::new(),
            expected: BTreeMap::new(),
            deleted: BTreeSet::new(),
            deletable: BTreeSet::new(),
            shown: BTreeSet::new(),
            had: BTreeSet::new(),
            excused: BTreeSet::new(),
            has_used_an_excuse: false,
        }
    }

    pub fn pushed(&mut self, op: &Op, transaction: Tag, pending: &[Op]) {
        let behind =
            pending.iter().filter(|earlier| earlier.conflicts_with(op)).flat_map(|op| op.tags.clone()).collect();
        let push = Push { op: op.clone(), transaction, behind, is_reported_stored: false, is_discarded: false };
        self.pushes.insert(op.tags[0], push);
        self.expect(op);
    }

    fn expect(&mut self, op: &Op) {
        for &tag in op.tags.iter().filter(|tag| !self.pushes[tag].is_discarded) {
            for key in op.rows() {
                if op.kind == Kind::Delete {
                    self.deletable.insert(key);
                    self.deleted.insert((key, tag));
                } else {
                    self.expected.entry(key).or_default().insert(tag);
                }
            }
        }
    }

    pub fn reported_stored(&mut self, tag: Tag) {
        self.pushes.get_mut(&tag).unwrap().is_reported_stored = true;
    }

    pub fn discarded(&mut self, op: &Op) {
        for tag in &op.tags {
            self.pushes.get_mut(tag).unwrap().is_discarded = true;
            self.deleted.retain(|(_, by)| by != tag);
            self.expected.values_mut().for_each(|tags| _ = tags.remove(tag));
        }
        if op.kind == Kind::Create {
            self.deletable.extend(op.rows());
        }
    }

    pub fn deleted_by_another(&mut self, key: u8) {
        self.deletable.insert(key);
    }

    /// A crash may take back what was not stored, which for a replica that is not stored is all that the server said.
    pub fn restarted(&mut self, first: &Frame) {
        self.expected.clear();
        self.deleted.clear();
        self.shown.clear();
        self.had = first.confirmed.iter().copied().collect();
        let stored = self.pushes.values().filter(|push| push.is_reported_stored && self.options.stores_rows);
        for op in stored.map(|push| push.op.clone()).collect::<Vec<_>>().iter().chain(&first.pending) {
            self.expect(op);
        }
    }

    pub fn check_frame(&mut self, frame: &Frame) {
        if !self.options.has_versions {
            return;
        }
        for &key in frame.confirmed.iter().filter(|key| self.had.insert(**key)) {
            let editing = frame.pending.iter().filter(|op| op.rows().any(|row| row == key));
            self.excused.extend(editing.flat_map(|op| &op.tags).map(|tag| (key, *tag)));
        }
        for (key, tag) in &self.deleted {
            assert!(!frame.rows.contains_key(key), "taken back: row {key} is shown, and {tag} has deleted it");
        }
        for key in self.shown.iter().filter(|key| !self.deletable.contains(key)) {
            assert!(frame.rows.contains_key(key), "taken back: row {key} has vanished");
        }
        for (&key, row) in &frame.rows {
            self.shown.insert(key);
            let mut tags = BTreeSet::new();
            for &tag in row.iter().filter(|tag| !tags.insert(**tag)) {
                assert!(self.excused.contains(&(key, tag)), "shown twice: {tag} in row {key}, {row:?}");
                self.has_used_an_excuse = true;
            }
            // Without its creation, a row can be shown only if that arrives after all, and then without later changes.
            let creation = self.pushes.values().find(|push| push.op.kind == Kind::Create && push.op.keys == [key]);
            if creation.is_some_and(|creation| creation.is_discarded) {
                continue;
            }
            let expected = self.expected.entry(key).or_default();
            assert!(expected.is_subset(&tags), "taken back: row {key} is {row:?}, and should have {expected:?}");
            expected.extend(tags.iter().filter(|tag| !self.pushes.contains_key(tag)));
        }
    }

    /// When nothing is pending or on its way any more.
    pub fn check_server(&self, server: &Server) {
        let applied: Vec<(Tag, &Op)> =
            server.applied.iter().flat_map(|op| op.tags.iter().map(move |tag| (*tag, op))).collect();
        let count = |tag: Tag| applied.iter().filter(|(applied, _)| *applied == tag).count();
        let is_kept = |tag: &Tag| !self.pushes[tag].is_discarded;
        for (&tag, push) in &self.pushes {
            assert!(count(tag) <= 1, "applied twice: {tag}");
            assert!(count(tag) == 1 || !push.is_reported_stored || push.is_discarded, "lost: {tag}");
            if is_kept(&tag) && is_kept(&push.transaction) {
                assert_eq!(count(tag), count(push.transaction), "torn: the transaction of {tag}");
            }
        }
        let applied: Vec<_> = applied.into_iter().filter(|(tag, _)| is_kept(tag)).collect();
        for (index, &(tag, op)) in applied.iter().enumerate() {
            for &(earlier, other) in &applied[..index] {
                assert!(earlier < tag || !op.conflicts_with(other), "out of order: {earlier} was applied before {tag}");
            }
            for earlier in self.pushes[&tag].behind.iter().filter(|tag| is_kept(tag)) {
                assert!(op.based_on.contains(earlier) || op.tags.contains(earlier), "not rebased: {tag} on {earlier}");
            }
        }
    }
}
