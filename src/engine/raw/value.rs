//! A node's two slots for values. The *current* slot holds a cell's value. The *spare* slot holds the value that is
//! sent or fired. When a cell changes, the slots swap roles at the end of the transaction, so the spare one then holds
//! the old value.

use std::{any::TypeId, marker::PhantomData};

use super::{Node, flag, node::Values};

/// A borrowed node whose values are `T`.
pub(crate) struct Typed<'a, T>(Node<'a>, PhantomData<fn(T) -> T>);

impl<'a> Node<'a> {
    /// Returns `None` if the node's values are of another type.
    pub(crate) fn downcast<T: 'static>(self) -> Option<Typed<'a, T>> {
        // SAFETY: the type has been checked.
        (self.header().vtable.value_type == TypeId::of::<T>()).then(|| unsafe { Typed::new(self) })
    }
}

impl<T> Clone for Typed<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Typed<'_, T> {}

impl<'a, T> Typed<'a, T> {
    /// The node's values must be `T`.
    #[inline]
    pub(super) unsafe fn new(node: Node<'a>) -> Self {
        Self(node, PhantomData)
    }

    #[inline]
    pub(crate) fn node(self) -> Node<'a> {
        self.0
    }

    /// `slot` is `HAS_CURRENT` or `HAS_SPARE`.
    #[inline]
    pub(super) fn slot(self, slot: u64) -> *mut T {
        let index = usize::from(self.0.is(flag::SIDE) != (slot == flag::HAS_SPARE));
        // SAFETY: every node begins with its `Values` (Typed).
        unsafe { self.0.0.cast::<Values<T>>().as_ref() }.slots[index].get().cast()
    }

    #[inline]
    fn fill(self, slot: u64, value: T) {
        let (_, flags) = self.write(slot, value);
        self.0.store_flags(flags);
    }

    /// Moves a value into an empty slot. Returns where it is, and the flags that the caller must then store.
    #[inline]
    pub(super) fn write(self, slot: u64, value: T) -> (*const T, u64) {
        assert!(!self.0.is(slot));
        let (place, flags) = (self.slot(slot), self.0.flags() | slot);
        // SAFETY: nothing borrows from an empty slot.
        unsafe { place.write(value) };
        (place, flags)
    }

    /// What is in the current slot.
    #[inline]
    pub(crate) fn stored(self) -> Option<&'a T> {
        // SAFETY: the slot is full, and its value is Unmoved.
        self.0.is(flag::HAS_CURRENT).then(|| unsafe { &*self.slot(flag::HAS_CURRENT) })
    }

    #[inline]
    pub(crate) fn fired(self) -> Option<&'a T> {
        // SAFETY: `firing` is set along with the flag, to a `T` that is Unmoved.
        self.0.is(flag::FIRED).then(|| unsafe { &*self.0.header().firing.get().cast() })
    }

    /// Gives a cell its first value. Panics if it has one.
    #[inline]
    pub(crate) fn put_first(self, value: T) {
        self.fill(flag::HAS_CURRENT, value);
    }

    /// Panics if the slot is full.
    #[inline]
    pub(crate) fn put_spare(self, value: T) {
        self.fill(flag::HAS_SPARE, value);
    }

    /// Takes the value out of the spare slot. Returns `None` if the slot is empty or the node has fired.
    #[inline]
    pub(crate) fn take_spare(self) -> Option<T> {
        (self.0.flags() & (flag::HAS_SPARE | flag::FIRED) == flag::HAS_SPARE).then(|| {
            self.0.clear_reserved(flag::HAS_SPARE);
            // SAFETY: the slot was full, and now counts as empty. Its value was not lent (Unmoved).
            unsafe { self.slot(flag::HAS_SPARE).read() }
        })
    }
}
