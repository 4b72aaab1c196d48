//! What the safe part of the engine records about each node.

use std::cell::Cell;

use super::{
    Wiring,
    raw::{Edge, Members, Node},
};

/// The bits of [`Node::flags`]. The module `raw` owns those that describe the node's slots and which list it is on. The
/// flags that every run tests are below bit 31, so that their masks fit in an instruction. In each comment below, "it"
/// is the node that has the flag.
pub(super) mod flag {
    pub(crate) use crate::engine::raw::flag::{FIRED, HAS_CURRENT, HAS_SPARE, LISTED, NO_OPERATOR, WAITING};

    // What the node is. These are set when it is built.

    /// It is a cell. Once it has started, it has a value between transactions.
    pub(crate) const CELL: u64 = 1 << 7;
    /// It waits to run until every node of lower rank has run, unless it has `HAS_ONE_READ`. Any node with several
    /// instantaneous inputs is a join.
    pub(crate) const JOIN: u64 = 1 << 8;
    /// It does not run during propagation, but is called after commit. Nothing reads it.
    pub(crate) const LISTENER: u64 = 1 << 9;
    /// Its inputs change: it has a `Follow` edge, or with `HAS_SET` a set of inputs. It is also a `JOIN`.
    pub(crate) const SWITCH: u64 = 1 << 10;
    /// A `SWITCH` that changes its inputs before it runs, and not at the end of the transaction.
    pub(crate) const SWITCHES_EARLY: u64 = 1 << 11;
    /// A `SWITCH` with an `InputSet`.
    pub(crate) const HAS_SET: u64 = 1 << 12;
    /// It runs in the transaction that builds it. A listener loses this flag with its first call.
    pub(crate) const RUNS_WHEN_BUILT: u64 = 1 << 13;
    /// It is disconnected along with its input.
    pub(crate) const ENDS_WITH_INPUT: u64 = 1 << 14;
    /// When nothing needs it any more, it is kept until the work that is queued by then has run. It loses this flag
    /// when that wait begins.
    pub(crate) const OUTLIVES_QUEUE: u64 = 1 << 15;
    /// Its firing runs only the dependents that its operator wakes.
    pub(crate) const ROUTES: u64 = 1 << 16;
    /// It is a forward reference. Every cycle has one.
    pub(crate) const FORWARD: u64 = 1 << 32;
    /// It is a sink that takes several sends in one transaction.
    pub(crate) const TAKES_MANY: u64 = 1 << 33;
    /// Its inputs are a `ReadSet`. It is also a `JOIN`.
    pub(crate) const COMPUTED: u64 = 1 << 39;
    /// It is `COMPUTED`, and every run so far has read the same single cell. So it is ready as soon as that cell has
    /// fired, and does not wait for its rank. It loses this flag for good when a run reads anything else.
    pub(crate) const HAS_ONE_READ: u64 = 1 << 29;

    // The node's part in the open transaction. None of these is set between transactions.

    /// It has `RUNS_WHEN_BUILT`, and this is the transaction that built it.
    pub(crate) const NEW: u64 = 1 << 17;
    /// It `SWITCHES_EARLY`, and has its inputs for this transaction.
    pub(crate) const SWITCHED: u64 = 1 << 18;
    /// It is in the list of nodes to visit once nothing else can fire.
    pub(crate) const LATE: u64 = 1 << 19;
    /// It is in the list of nodes to notify of the commit or rollback.
    pub(crate) const WATCHING: u64 = 1 << 20;
    /// It is a stream's sink with a send in the open batch, so a second send panics.
    pub(crate) const BATCHED: u64 = 1 << 34;
    /// It may be on a cycle that has not been looked for yet.
    pub(crate) const UNSEARCHED: u64 = 1 << 35;
    /// The current search of the graph has reached it. The search clears this flag again.
    pub(crate) const MARK: u64 = 1 << 36;
    /// Its run in this transaction has begun.
    pub(crate) const RAN: u64 = 1 << 28;
    /// A function built it in this transaction, so it may still have to run whatever its rank.
    pub(crate) const FRESH: u64 = 1 << 27;
    /// A read has found that it will not run in this transaction.
    pub(crate) const STAYS: u64 = 1 << 40;
    /// A computed cell's read is waiting for it, and it is waiting for one of its own inputs.
    pub(crate) const AWAITED: u64 = 1 << 41;

    // The node's life cycle.

    /// It waits for a first value, or as a switch for a first input, and does not run until then.
    pub(crate) const UNSTARTED: u64 = 1 << 23;
    /// It is computing that first value or input. If the function panics, this flag stays set and the node never
    /// starts.
    pub(crate) const STARTING: u64 = 1 << 24;
    /// It has lost its inputs for good, and never runs again. The next sweep drops its operator.
    pub(crate) const DISCONNECTED: u64 = 1 << 25;
    /// It is in the list of nodes that the next sweep frees, unless they are needed again by then.
    pub(crate) const UNNEEDED: u64 = 1 << 26;
    /// It is a listener that counts as needed, with no handle, until it is disconnected.
    pub(crate) const DETACHED: u64 = 1 << 38;
    /// It is a computed cell whose first run has been put off until no loop is open. It stays set.
    pub(crate) const DEFERRED: u64 = 1 << 42;

    // These flags describe how the node was built. They matter only in the transaction that built it.

    /// It is a part of a table's row that this transaction adds.
    pub(crate) const IN_NEW_ROW: u64 = 1 << 43;
    /// The sixteen bits from this one up hold its generation.
    pub(crate) const GENERATION_SHIFT: u32 = 48;

    // These flags say which of the engine's maps have an entry for the node.

    /// It has a name, for pictures.
    pub(crate) const NAMED: u64 = 1 << 37;
    /// A `WeakNode` leads to it. It loses this flag when it is disconnected.
    pub(crate) const HAS_WEAK: u64 = 1 << 44;
    /// It belongs to no scope and is in no list of nodes, because it can be found through its source.
    pub(crate) const FOUND_BY_SOURCE: u64 = 1 << 45;
    /// It is a member of a cycle.
    pub(crate) const IN_CYCLE: u64 = 1 << 30;
}

/// A [`Node`] dereferences to this.
#[derive(Default)]
pub(crate) struct Bookkeeping {
    /// A join's rank is above the ranks of its instantaneous inputs. Any other node's rank is at least that of its
    /// input.
    pub(super) rank: Cell<u32>,
    /// How many things need the node. All its handles together count as one. Each edge from it counts as one, unless
    /// the edge is `Weak` or is an inner edge of a cycle. So does each piece of pending work that has retained it.
    pub(super) needs: Cell<u32>,
    /// The index of its region, and its place among that region's members. `unscoped.rs` explains the place of a
    /// node in the root region.
    pub(super) region: Cell<u32>,
    pub(super) place: Cell<u32>,
}

impl Wiring {
    /// Whether a firing of the source runs the target in the same transaction.
    #[inline]
    pub(crate) fn is_instantaneous(self) -> bool {
        !matches!(self, Wiring::Late | Wiring::Read)
    }

    /// Whether such an edge can be an inner edge of a cycle: it keeps its source alive, and never moves.
    #[inline]
    pub(super) fn can_be_inner(self) -> bool {
        !matches!(self, Wiring::Follow | Wiring::Member | Wiring::Weak)
    }
}

impl<'a> Node<'a> {
    /// Sets `flag`, and returns whether that changed it.
    #[inline]
    pub(super) fn claim(self, flag: u64) -> bool {
        let was_clear = !self.is(flag);
        self.set(flag);
        was_clear
    }

    /// Returns whether exactly `flags` are set, looking only at the bits in `among`.
    #[inline]
    pub(super) fn has_only(self, flags: u64, among: u64) -> bool {
        self.flags() & among == flags
    }

    #[inline]
    pub(super) fn members(self) -> Option<&'a Members> {
        if self.is(flag::HAS_SET) { self.inputs().members() } else { None }
    }

    /// Visits the edges of its inputs, those of its set included.
    #[inline(always)]
    pub(super) fn each_edge(self, mut visit: impl FnMut(Edge<'a>)) {
        self.each_fixed_edge(&mut visit);
        if let Some(members) = self.members() {
            members.each_edge(&mut visit);
        }
    }
}
