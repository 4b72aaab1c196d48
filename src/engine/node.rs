//! How a node lies in memory: one allocation, with a header that is the same for every type of node.

use std::{
    cell::{Cell, UnsafeCell},
    mem::{self, ManuallyDrop, MaybeUninit},
    ops::Deref,
    panic::Location,
    ptr::{self, NonNull},
};

use super::{Action, Choice, Core, Cx, Fire, Inputs, Operator, When, edge::Edge, region::Region};
use crate::sync::atomic::AtomicU32;

/// The bits of [`Header::flags`].
pub(super) mod flag {
    // What the node is.
    pub(crate) const CELL: u32 = 1;
    /// Waits in a bucket until all of lower rank has run.
    pub(crate) const JOIN: u32 = 1 << 1;
    pub(crate) const LISTENER: u32 = 1 << 2;
    pub(crate) const SWITCH: u32 = 1 << 3;
    pub(crate) const FORWARD: u32 = 1 << 4;
    /// Runs in the instant that builds it. A listener loses this with its first call.
    pub(crate) const RUNS_WHEN_BUILT: u32 = 1 << 5;
    /// Is disconnected along with its input.
    pub(crate) const ENDS_WITH_INPUT: u32 = 1 << 6;
    /// When nothing needs it, it still waits for the work that is queued by then.
    pub(crate) const OUTLIVES_QUEUE: u32 = 1 << 7;
    /// Its operator wakes the dependents that a firing is for.
    pub(crate) const ROUTES: u32 = 1 << 8;
    /// Its values have drop glue.
    pub(crate) const DROPS: u32 = 1 << 9;

    // Its slots.
    /// Which slot is current.
    pub(crate) const SIDE: u32 = 1 << 10;
    pub(crate) const HAS_CURRENT: u32 = 1 << 11;
    pub(crate) const HAS_SPARE: u32 = 1 << 12;

    // The open instant.
    /// Is on a work list, or has run. Its `link` is in use.
    pub(crate) const QUEUED: u32 = 1 << 13;
    /// Its `firing` is this instant's.
    pub(crate) const FIRED: u32 = 1 << 14;
    /// This is the instant that built it.
    pub(crate) const NEW: u32 = 1 << 15;
    /// A cell switch that has its input for this instant.
    pub(crate) const STEERED: u32 = 1 << 16;
    pub(crate) const INSTANT: u32 = QUEUED | FIRED | NEW | STEERED;
    pub(crate) const LATE: u32 = 1 << 17;
    pub(crate) const ENLISTED: u32 = 1 << 18;
    /// A sink with a send in the open batch.
    pub(crate) const BATCHED: u32 = 1 << 19;

    // Its life.
    /// Waits for a first value, or as a switch for a first input.
    pub(crate) const UNSTARTED: u32 = 1 << 20;
    pub(crate) const STARTING: u32 = 1 << 21;
    /// Disconnected: it has no inputs, and never runs again.
    pub(crate) const DEAD: u32 = 1 << 22;
    /// Its operator has been dropped. Implies `DEAD`.
    pub(crate) const STRIPPED: u32 = 1 << 23;
    /// The sweep will see whether it can be freed.
    pub(crate) const DOOMED: u32 = 1 << 24;
    /// A listener that owns its own handle.
    pub(crate) const DETACHED: u32 = 1 << 25;

    // The core's tables that it is in.
    pub(crate) const NAMED: u32 = 1 << 26;
    pub(crate) const HAS_WEAK: u32 = 1 << 27;
    pub(crate) const IN_RING: u32 = 1 << 28;
    pub(crate) const LOOSE: u32 = 1 << 29;
    /// For one search of the graph, which clears it again.
    pub(crate) const MARK: u32 = 1 << 30;
}

/// Aligned on every target, since an edge keeps its wiring in the low bits of a pointer to this.
#[repr(align(8))]
pub(super) struct Header {
    pub(super) vtable: &'static VTable,
    /// The next node on whichever [`List`] this one is on.
    pub(super) link: Cell<Option<Ptr>>,
    /// The first edge that this node triggers.
    pub(super) dependents: Cell<*const Edge>,
    /// The value fired: in the spare slot, or lent by an input.
    pub(super) firing: Cell<*const ()>,
    pub(super) flags: Cell<u32>,
    /// Above the ranks of its instantaneous inputs for a join, and no lower than its input's for any other node.
    pub(super) rank: Cell<u32>,
    pub(super) region: NonNull<Region>,
    pub(super) handles: AtomicU32,
    /// One for all the handles together, one for each edge from outside its ring, and one for each hold by queued work.
    pub(super) refs: Cell<u32>,
    /// Its neighbors in its region.
    pub(super) older: Cell<Option<Ptr>>,
    pub(super) newer: Cell<Option<Ptr>>,
    #[cfg(debug_assertions)]
    pub(super) made_at: &'static Location<'static>,
}

#[repr(C)]
struct Values<T> {
    header: Header,
    slots: [UnsafeCell<MaybeUninit<T>>; 2],
}

#[repr(C)]
struct Node<O: Operator> {
    values: Values<O::Output>,
    inputs: O::Inputs,
    operator: UnsafeCell<ManuallyDrop<O>>,
}

/// A pointer to a live node of the engine whose lock this thread holds (Locked, Live).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(super) struct Ptr(pub(super) NonNull<Header>);

impl Deref for Ptr {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: Locked and Live.
        unsafe { self.0.as_ref() }
    }
}

impl Header {
    /// Whether any of `flags` is set.
    #[inline]
    pub(super) fn is(&self, flags: u32) -> bool {
        self.flags.get() & flags != 0
    }

    #[inline]
    pub(super) fn set(&self, flags: u32) {
        self.flags.set(self.flags.get() | flags);
    }

    #[inline]
    pub(super) fn clear(&self, flags: u32) {
        self.flags.set(self.flags.get() & !flags);
    }

    /// Sets `flag`, and returns whether that changed it.
    #[inline]
    pub(super) fn claim(&self, flag: u32) -> bool {
        let before = self.flags.get();
        self.flags.set(before | flag);
        before & flag == 0
    }
}

#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// A cell's committed value. A stream has none.
    Current,
    /// What the node fires, until commit. After it, a cell's old value.
    Spare,
}

impl Slot {
    #[inline]
    fn full(self) -> u32 {
        match self {
            Slot::Current => flag::HAS_CURRENT,
            Slot::Spare => flag::HAS_SPARE,
        }
    }
}

/// For each `unsafe fn` with a `T`, that must be the type of the node's values, and a reference that it returns must
/// not be used after the next sweep.
impl Ptr {
    /// The node has one handle, and is in no list.
    #[cfg_attr(not(debug_assertions), expect(unused_variables))]
    pub(super) fn allocate<O: Operator>(
        operator: O,
        inputs: O::Inputs,
        flags: u32,
        region: NonNull<Region>,
        made_at: &'static Location<'static>,
    ) -> Self {
        let header = Header {
            vtable: &Node::<O>::VTABLE,
            link: Cell::new(None),
            dependents: Cell::new(ptr::null()),
            firing: Cell::new(ptr::null()),
            flags: Cell::new(flags | if mem::needs_drop::<O::Output>() { flag::DROPS } else { 0 }),
            rank: Cell::new(0),
            region,
            handles: AtomicU32::new(1),
            refs: Cell::new(1),
            older: Cell::new(None),
            newer: Cell::new(None),
            #[cfg(debug_assertions)]
            made_at,
        };
        let values = Values { header, slots: [const { UnsafeCell::new(MaybeUninit::uninit()) }; 2] };
        let node = Node { values, inputs, operator: UnsafeCell::new(ManuallyDrop::new(operator)) };
        Self(NonNull::from(Box::leak(Box::new(node))).cast())
    }

    #[inline]
    unsafe fn slot<T>(self, slot: Slot) -> *mut T {
        let index = usize::from(self.is(flag::SIDE) != matches!(slot, Slot::Spare));
        // SAFETY: every node begins with its `Values`, and the caller vouches for `T`.
        unsafe { self.0.cast::<Values<T>>().as_ref() }.slots[index].get().cast()
    }

    #[inline]
    pub(super) unsafe fn get<'a, T>(self, slot: Slot) -> Option<&'a T> {
        // SAFETY: the flag says that the slot is full.
        self.is(slot.full()).then(|| unsafe { &*self.slot(slot) })
    }

    /// The slot must be empty, or its value leaks.
    #[inline]
    pub(super) unsafe fn put<T>(self, slot: Slot, value: T) -> *const T {
        debug_assert!(!self.is(slot.full()));
        self.set(slot.full());
        // SAFETY: nothing borrows from an empty slot.
        unsafe {
            let place = self.slot::<T>(slot);
            place.write(value);
            place
        }
    }

    /// Nothing may borrow from the slot.
    #[inline]
    pub(super) unsafe fn take<T>(self, slot: Slot) -> Option<T> {
        self.is(slot.full()).then(|| {
            self.clear(slot.full());
            // SAFETY: the slot was full, and now counts as empty.
            unsafe { self.slot::<T>(slot).read() }
        })
    }

    #[inline]
    pub(super) unsafe fn fired<'a, T>(self) -> Option<&'a T> {
        // SAFETY: `firing` is set along with the flag, to a value that is Still.
        self.is(flag::FIRED).then(|| unsafe { &*self.firing.get().cast() })
    }

    /// The node's operator must be an `O` that is not stripped, and no call of it may be under way.
    #[inline]
    pub(super) unsafe fn parts<'a, O: Operator>(self) -> (&'a mut O, &'a O::Inputs) {
        // SAFETY: by the above, this is the only reference to the operator.
        unsafe {
            let node = self.0.cast::<Node<O>>().as_ref();
            (&mut **node.operator.get(), &node.inputs)
        }
    }

    pub(super) fn each_edge(self, mut visit: impl FnMut(&Edge)) {
        // SAFETY: this is the node's own table.
        unsafe { (self.vtable.each_edge)(self, &mut visit) }
    }
}

type Visitor<'a> = &'a mut dyn FnMut(&Edge);

/// What the engine does to a node without knowing its type.
///
/// Each function takes a node that has this table. Those that call the operator need what [`Ptr::parts`] needs.
pub(super) struct VTable {
    pub(super) kind: &'static str,
    /// Returns whether the node fired.
    pub(super) run: unsafe fn(Ptr, &Core) -> bool,
    /// Returns whether the cell now has a value.
    pub(super) start: unsafe fn(Ptr) -> bool,
    pub(super) late: unsafe fn(Ptr, &Core),
    pub(super) commit: unsafe fn(Ptr, &Core),
    pub(super) finish: unsafe fn(Ptr, &Core, bool),
    pub(super) before_close: unsafe fn(Ptr) -> Option<Action>,
    pub(super) choice: unsafe fn(Ptr, When) -> Option<Choice<'static>>,
    each_edge: unsafe fn(Ptr, Visitor<'_>),
    /// Nothing may borrow from the slot.
    pub(super) drop_slot: unsafe fn(Ptr, Slot),
    /// Drops the operator. At most once.
    pub(super) strip: unsafe fn(Ptr),
    /// For a node that is stripped, empty, and known to nothing.
    pub(super) deallocate: unsafe fn(Ptr),
}

impl<O: Operator> Node<O> {
    // SAFETY: for each closure, the table is that of a `Node<O>`, and the caller keeps the terms on the field.
    const VTABLE: VTable = VTable {
        kind: O::KIND,
        run: Self::run,
        start: |node| unsafe {
            let (operator, inputs) = node.parts::<O>();
            operator.first(inputs).map(|value| node.put(Slot::Current, value)).is_some()
        },
        late: |node, core| unsafe {
            let (operator, inputs) = node.parts::<O>();
            operator.late(inputs, Cx::new(core, node));
        },
        commit: |node, core| unsafe { node.parts::<O>().0.commit(core) },
        finish: |node, core, committed| unsafe { node.parts::<O>().0.finish(core, committed) },
        before_close: |node| unsafe { node.parts::<O>().0.before_close() },
        choice: |node, when| unsafe { O::choice(&node.0.cast::<Self>().as_ref().inputs, when) },
        each_edge: |node, visit| unsafe { node.0.cast::<Self>().as_ref().inputs.each_edge(visit) },
        drop_slot: |node, slot| unsafe { drop(node.take::<O::Output>(slot)) },
        strip: |node| unsafe { ManuallyDrop::drop(&mut *node.0.cast::<Self>().as_ref().operator.get()) },
        deallocate: |node| unsafe { drop(Box::from_raw(node.0.cast::<Self>().as_ptr())) },
    };

    unsafe fn run(node: Ptr, core: &Core) -> bool {
        // SAFETY: the caller's terms. A node runs once in an instant, so its spare slot is empty unless it is a sink.
        // A passed reference came from an input, whose values are Still.
        unsafe {
            let (operator, inputs) = node.parts::<O>();
            let firing: *const O::Output = match operator.run(inputs, Cx::new(core, node)) {
                Fire::Nothing => return false,
                Fire::Value(value) => node.put(Slot::Spare, value),
                Fire::Pass(value) if node.is(flag::CELL) => node.put(Slot::Spare, value.clone()),
                Fire::Pass(value) => value,
                Fire::Sent(_) => match node.get::<O::Output>(Slot::Spare) {
                    Some(value) => value,
                    None => return false,
                },
            };
            node.firing.set(firing.cast());
        }
        node.set(flag::FIRED);
        true
    }
}

/// A first-in, first-out list through the nodes' own `link`, which needs no memory of its own.
#[derive(Default)]
pub(super) struct List {
    pub(super) head: Cell<Option<Ptr>>,
    /// Meaningless while `head` is `None`.
    tail: Cell<Option<Ptr>>,
}

impl List {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.head.get().is_none()
    }

    #[inline]
    pub(super) fn push(&self, node: Ptr) {
        node.link.set(None);
        match self.tail.replace(Some(node)) {
            Some(tail) if !self.is_empty() => tail.link.set(Some(node)),
            _ => self.head.set(Some(node)),
        }
    }

    #[inline]
    pub(super) fn pop(&self) -> Option<Ptr> {
        let node = self.head.get()?;
        self.head.set(node.link.get());
        Some(node)
    }
}
