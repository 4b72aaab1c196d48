//! Tracks the nodes that belong to each scope. A *region* is the engine's half of a scope, and the nodes of no scope
//! belong to the root region, whose members `unscoped.rs` keeps track of.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use slab::Slab;

use super::{
    Core, Restore, WeakNode,
    fault::FirstPanic,
    node::flag,
    raw::{Node, NodeRef, Nodes},
    transaction::Mode,
    unscoped::Unscoped,
};
use crate::{
    capacity::{Shrink, compact_if_sparse, smaller_capacity},
    platform::usage,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegionId(u64);

impl RegionId {
    /// Returns a new id. This needs no lock, because the region itself is made only when something is built in it.
    pub(crate) fn fresh() -> Self {
        usage::SCOPES.mark();
        // This atomic does not come from `sync`, because the order of threads does not matter to it, and it outlives an
        // explored schedule.
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Relaxed))
    }
}

/// The root region's index.
const ROOT: u32 = 0;

#[derive(Default)]
struct Region {
    /// `None` for the root.
    id: Option<RegionId>,
    /// The region's nodes, oldest first. The root lists none here. An entry is `None` if its node has been freed. Each
    /// node's reference here is the last one to be dropped.
    members: Vec<Option<NodeRef>>,
    gaps: usize,
    /// How many of `members`, from the start, were disconnected when the region was last closed.
    closed: usize,
    /// Data that the layer above attaches to the region. A new region inherits the label of the region that it is made
    /// in.
    label: Option<Arc<dyn Any + Send + Sync>>,
}

impl Region {
    fn members_from<'a>(&self, start: usize, nodes: &'a Nodes<'_>) -> impl Iterator<Item = Node<'a>> {
        self.members[start..].iter().flatten().map(|member| nodes.get(member))
    }

    #[cold]
    fn close_gaps(&mut self, nodes: &Nodes<'_>) {
        self.closed = self.members[..self.closed].iter().flatten().count();
        self.members.retain(Option::is_some);
        self.members.shrink_if_sparse();
        self.gaps = 0;
        self.members_from(0, nodes).zip(0..).for_each(|(node, place)| node.place.set(place));
    }
}

pub(super) struct Regions {
    /// The index of the region that new nodes join. It is the root whenever no transaction or listener is running.
    current: Cell<u32>,
    /// A region is removed when its last member is freed, or when it is closed while empty.
    all: RefCell<Slab<Region>>,
    indices: RefCell<HashMap<RegionId, u32>>,
    pub(super) unscoped: Unscoped,
}

impl Default for Regions {
    fn default() -> Self {
        let all = Slab::from_iter([(ROOT as usize, Region::default())]);
        Self {
            current: Cell::new(ROOT),
            all: RefCell::new(all),
            indices: RefCell::default(),
            unscoped: Unscoped::default(),
        }
    }
}

impl Regions {
    #[inline]
    pub(super) fn enter_root(&self) {
        self.current.set(ROOT);
    }

    #[inline]
    pub(super) fn enter_region_of(&self, node: Node<'_>) {
        self.current.set(node.region.get());
    }

    #[inline]
    pub(super) fn within_region_of<R>(&self, node: Node<'_>, build: impl FnOnce() -> R) -> R {
        let _current = Restore::set(&self.current, node.region.get());
        build()
    }

    /// Makes a region the current one, until the guard is dropped.
    pub(super) fn enter(&self, id: RegionId) -> Restore<'_, u32> {
        let make = || {
            let all = &mut *self.all.borrow_mut();
            let label = all[self.current.get() as usize].label.clone();
            all.insert(Region { id: Some(id), label, ..Region::default() }) as u32
        };
        let index = *self.indices.borrow_mut().entry(id).or_insert_with(make);
        Restore::set(&self.current, index)
    }

    pub(super) fn current_id(&self) -> Option<RegionId> {
        self.all.borrow()[self.current.get() as usize].id
    }

    pub(super) fn id_of(&self, node: Node<'_>) -> Option<RegionId> {
        self.all.borrow()[node.region.get() as usize].id
    }

    /// Makes a new node a member of the current region.
    #[inline]
    pub(super) fn add(&self, node: Node<'_>, has_fixed_source: bool) {
        if self.current.get() == ROOT {
            return self.unscoped.add(node, has_fixed_source);
        }
        self.add_to_scope(node);
    }

    #[inline(never)]
    fn add_to_scope(&self, node: Node<'_>) {
        let members = &mut self.all.borrow_mut()[self.current.get() as usize].members;
        node.region.set(self.current.get());
        node.place.set(members.len().try_into().expect("a scope has more than four billion nodes"));
        members.push(Some(node.to_ref()));
    }

    /// Removes a node that is about to be freed, and returns the last reference to it. Only a sweep may call this,
    /// because it can move and remove regions.
    #[inline]
    pub(super) fn remove(&self, node: Node<'_>, nodes: &Nodes<'_>) -> NodeRef {
        if node.is(flag::FOUND_BY_SOURCE) {
            return node.to_ref();
        }
        self.remove_listed(node, nodes)
    }

    #[inline(never)]
    fn remove_listed(&self, node: Node<'_>, nodes: &Nodes<'_>) -> NodeRef {
        if node.region.get() == ROOT {
            return self.unscoped.remove(node, nodes);
        }
        let index = node.region.get();
        let place = node.place.get() as usize;
        let mut all = self.all.borrow_mut();
        let region = &mut all[index as usize];
        let member = if place + 1 == region.members.len() && place >= region.closed {
            region.members.pop().flatten()
        } else {
            region.gaps += 1;
            region.members[place].take()
        };
        let count = region.members.len() - region.gaps;
        if count == 0 {
            self.remove_region(index, &mut all, nodes);
        } else if smaller_capacity::<Option<NodeRef>>(count, region.members.capacity()).is_some() {
            region.close_gaps(nodes);
        }
        member.expect("a node is missing from its region")
    }

    #[inline(never)]
    fn remove_region(&self, index: u32, all: &mut Slab<Region>, nodes: &Nodes<'_>) {
        usage::SCOPES.assert_used();
        assert!(self.current.get() == ROOT);
        let mut indices = self.indices.borrow_mut();
        if let Some(id) = all.remove(index as usize).id {
            indices.remove(&id);
        }
        compact_if_sparse(all, |region, _, to| {
            region.members_from(0, nodes).for_each(|node| node.region.set(to as u32));
            indices.extend(region.id.zip(Some(to as u32)));
        });
        indices.shrink_if_sparse();
    }

    /// Returns every node, grouped by region and oldest first within each.
    pub(super) fn all_nodes<'a>(&self, nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        let scoped: Vec<_> = self.all.borrow().iter().flat_map(|(_, region)| region.members_from(0, nodes)).collect();
        [self.unscoped.all(&scoped, nodes), scoped].concat()
    }

    /// Returns the members that were added since the region was last closed.
    fn unclosed_members<'a>(&self, id: RegionId, nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        let Some(&index) = self.indices.borrow().get(&id) else { return Vec::new() };
        let region = &self.all.borrow()[index as usize];
        region.members_from(region.closed, nodes).collect()
    }

    fn mark_closed(&self, id: RegionId, nodes: &Nodes<'_>) {
        let Some(index) = self.indices.borrow().get(&id).copied() else { return };
        let mut all = self.all.borrow_mut();
        let region = &mut all[index as usize];
        region.closed = region.members.len();
        if region.members.is_empty() {
            self.remove_region(index, &mut all, nodes);
        }
    }

    pub(super) fn check(&self, core: &Core, nodes: &Nodes<'_>) {
        let (all, indices) = (self.all.borrow(), self.indices.borrow());
        assert!(self.current.get() == ROOT && indices.len() + 1 == all.len());
        for (index, region) in all.iter() {
            assert_eq!(region.id.map_or(ROOT, |id| indices[&id]) as usize, index);
            assert_eq!(region.gaps, region.members.iter().filter(|member| member.is_none()).count());
            for (place, member) in region.members.iter().enumerate() {
                let Some(node) = member.as_ref().map(|member| nodes.get(member)) else { continue };
                assert_eq!((node.region.get() as usize, node.place.get() as usize), (index, place));
            }
        }
        self.unscoped.check(nodes);
        assert_eq!(self.all_nodes(nodes).len(), core.live_nodes(), "every node is in one region");
    }
}

impl Core {
    /// Runs `build`, and puts the nodes that it adds in the given region. A transaction must be open.
    pub(crate) fn within<R>(&self, id: RegionId, build: impl FnOnce() -> R) -> R {
        assert!(self.is_in_transaction());
        let _current = self.regions.enter(id);
        build()
    }

    /// Runs `build`, and puts the nodes that it adds in no scope.
    pub(crate) fn outside_scopes<R>(&self, build: impl FnOnce() -> R) -> R {
        let _current = Restore::set(&self.regions.current, ROOT);
        build()
    }

    /// Returns the label of the current region.
    pub(crate) fn region_label(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.regions.all.borrow()[self.regions.current.get() as usize].label.clone()
    }

    /// Labels the current region. Dropping the label must run no user code.
    pub(crate) fn set_region_label(&self, label: Arc<dyn Any + Send + Sync>) {
        self.regions.all.borrow_mut()[self.regions.current.get() as usize].label = Some(label);
    }

    /// Runs `build`, and puts the nodes that it adds in the region of the given node. If that node is disconnected,
    /// they join the current region.
    pub(crate) fn within_scope_of<R>(&self, weak: &WeakNode, build: impl FnOnce() -> R) -> R {
        assert!(self.is_in_transaction());
        match self.reach(weak, &self.nodes()) {
            Some(node) => self.regions.within_region_of(node, build),
            None => build(),
        }
    }

    /// Runs the `before_close` actions of the region's nodes, and then disconnects them. No transaction may be open.
    pub(crate) fn close_region(&self, id: RegionId) {
        assert!(self.mode.get() == Mode::Idle);
        let (mut panic, mut actions) = (FirstPanic::default(), Vec::new());
        self.read(|| {
            for node in self.regions.unclosed_members(id, &self.nodes()) {
                if !node.is(flag::DISCONNECTED) {
                    panic.catch(|| actions.extend(node.call_before_close()));
                }
            }
        });
        for action in actions {
            panic.catch(|| action(self));
        }
        let nodes = self.nodes();
        self.disconnect(self.regions.unclosed_members(id, &nodes));
        self.regions.mark_closed(id, &nodes);
        self.owners.close(id);
        panic.resume();
    }
}
