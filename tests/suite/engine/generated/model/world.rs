//! The nodes, what each fires at the present instant, and which of them are still needed.

use std::{any::Any, cell::RefCell, collections::BTreeMap, mem, rc::Rc};

use super::{Listener, Value, transaction::Schedule};

pub type Id = usize;
pub type Erased = Rc<dyn Any>;
/// How often each operator or situation occurs.
pub type Census = BTreeMap<&'static str, usize>;
type Rule<T> = Option<Rc<dyn Fn(Id) -> T>>;
type Callback = Rc<RefCell<dyn FnMut(&Erased)>>;
type Combine = Rc<dyn Fn(&Erased, &Erased) -> Erased>;

#[derive(Default)]
pub struct Node {
    pub operator: &'static str,
    /// What this node keeps alive.
    pub inputs: Vec<Id>,
    /// What it fires. A cell's firing is its step. `None` once it is disconnected.
    pub rule: Rule<Option<Erased>>,
    /// A derived cell's first value, or `None` while that depends on an open loop.
    pub first: Rule<Option<Erased>>,
    /// What it will fire in the children of the present instant.
    pub children: Rule<Vec<Erased>>,
    pub callback: Option<Callback>,
    pub combine: Option<Combine>,
    pub is_cell: bool,
    /// Fires in the instant that built it, even if its inputs do not.
    pub greets: bool,
    /// A cell's committed value, or a stream's state.
    pub value: Option<Erased>,
    pub scope: Option<usize>,
    /// The instant that built it.
    pub birth: Option<usize>,
    /// Shared with each handle, wherever that is: in a variable, a closure or a cell's value.
    pub handles: Rc<()>,
    /// Shared with the children and queued transactions that have yet to run it.
    pub holds: Rc<()>,
    pub freed: bool,
}

#[derive(Default)]
pub struct World {
    pub nodes: Vec<Node>,
    /// What sinks and splits fire at this instant.
    pub given: BTreeMap<Id, Erased>,
    /// The answers so far at this instant.
    pub fired: BTreeMap<Id, Option<Erased>>,
    pub next_states: Vec<(Id, Erased)>,
    /// What each computed cell that has run at this instant has read.
    pub next_inputs: Vec<(Id, Vec<Id>)>,
    pub open_loops: usize,
    /// The scope that takes new nodes.
    pub scope: Option<usize>,
    /// The listeners that each scope keeps.
    pub scopes: Vec<Vec<Listener>>,
    /// In order of registration.
    pub listeners: Vec<Id>,
    pub schedule: Schedule,
    pub reached: Census,
}

thread_local! {
    static WORLD: RefCell<World> = RefCell::default();
}

pub fn world<R>(access: impl FnOnce(&mut World) -> R) -> R {
    WORLD.with_borrow_mut(access)
}

pub fn reach(situation: &'static str) {
    world(|world| *world.reached.entry(situation).or_default() += 1);
}

pub fn reach_if(condition: bool, situation: &'static str) {
    if condition {
        reach(situation);
    }
}

#[derive(Clone)]
pub struct Handle {
    pub id: Id,
    _count: Rc<()>,
}

impl Handle {
    fn to(id: Id) -> Self {
        Handle { id, _count: world(|world| world.nodes[id].handles.clone()) }
    }
}

pub fn erase<T: Value>(value: T) -> Erased {
    Rc::new(value)
}

pub fn typed<T: Value>(value: &Erased) -> T {
    value.downcast_ref::<T>().expect("a node has one type").clone()
}

impl Node {
    pub fn new<T: Value>(operator: &'static str, inputs: &[Id], rule: impl Fn(Id) -> Option<T> + 'static) -> Self {
        let rule = Rc::new(move |me| rule(me).map(erase));
        Node { operator, inputs: inputs.to_vec(), rule: Some(rule), ..Node::default() }
    }

    pub fn add(mut self) -> Handle {
        Handle::to(world(|world| {
            self.scope = world.scope;
            self.birth = world.schedule.instant();
            world.nodes.push(self);
            world.nodes.len() - 1
        }))
    }

    pub fn disconnect(&mut self) {
        self.inputs.clear();
        (self.rule, self.first, self.children, self.callback, self.combine) = (None, None, None, None, None);
    }
}

/// Runs `work` with `scope` taking the nodes that it builds.
pub fn within<R>(scope: Option<usize>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<usize>);
    impl Drop for Restore {
        fn drop(&mut self) {
            world(|world| world.scope = self.0);
        }
    }
    let _restore = Restore(world(|world| mem::replace(&mut world.scope, scope)));
    work()
}

/// Runs one of a node's rules, if it has that rule.
pub fn ask<T: Default>(id: Id, rule: impl FnOnce(&Node) -> &Rule<T>) -> T {
    let (rule, scope) = world(|world| (rule(&world.nodes[id]).clone(), world.nodes[id].scope));
    rule.map(|rule| within(scope, || rule(id))).unwrap_or_default()
}

pub fn fired_erased(id: Id) -> Option<Erased> {
    if let Some(answer) = world(|world| world.fired.get(&id).cloned()) {
        return answer;
    }
    let answer = ask(id, |node| &node.rule);
    reach_if(answer.is_some(), world(|world| world.nodes[id].operator));
    world(|world| world.fired.insert(id, answer.clone()));
    answer
}

/// What a stream fires, or a cell steps to, at this instant.
pub fn fired<T: Value>(id: Id) -> Option<T> {
    fired_erased(id).as_ref().map(typed)
}

pub fn given<T: Value>(id: Id) -> Option<T> {
    world(|world| world.given.get(&id).map(typed))
}

/// `None` for a cell that depends on an open loop.
pub fn try_before<T: Value>(id: Id) -> Option<T> {
    world(|world| world.nodes[id].value.as_ref().map(typed))
}

/// A cell's value, or a stream's state, before this instant.
pub fn before<T: Value>(id: Id) -> T {
    try_before(id).expect("the cell depends on an open loop")
}

/// A cell's value after this instant.
pub fn after<T: Value>(id: Id) -> T {
    fired(id).unwrap_or_else(|| before(id))
}

pub fn set_state<T: Value>(id: Id, state: T) {
    world(|world| world.next_states.push((id, erase(state))));
}

/// Whether the present instant built this node, and it has yet to greet.
pub fn is_new(id: Id) -> bool {
    world(|world| world.nodes[id].greets && world.nodes[id].birth == world.schedule.instant())
}

/// Gives a first value to every cell that can have one by now.
pub fn find_first_values() {
    let mut id = 0;
    while id < world(|world| world.nodes.len()) {
        // Taken out while it runs, because a function may build cells and so come back here.
        let (first, scope) = world(|world| (world.nodes[id].first.take(), world.nodes[id].scope));
        match first.as_ref().and_then(|first| within(scope, || first(id))) {
            Some(value) => {
                world(|world| world.nodes[id].value = Some(value));
                id = 0;
            }
            None => {
                world(|world| world.nodes[id].first = first);
                id += 1;
            }
        }
    }
}

/// A watch goes with its cell.
pub fn disconnect(doomed: impl Fn(&Node) -> bool) {
    world(|world| {
        for id in 0..world.nodes.len() {
            let node = &world.nodes[id];
            let orphaned = node.operator == "watch" && node.inputs.iter().any(|&cell| world.nodes[cell].rule.is_none());
            if orphaned || doomed(node) {
                world.nodes[id].disconnect();
            }
        }
    });
}

/// Frees each node that no handle or hold reaches.
pub fn free() {
    // Freeing a node drops its closure and its value, and with them more handles.
    while world(World::free_unreachable) {}
}

impl World {
    fn free_unreachable(&mut self) -> bool {
        let is_root = |node: &Node| Rc::strong_count(&node.handles) > 1 || Rc::strong_count(&node.holds) > 1;
        let mut work: Vec<Id> = (0..self.nodes.len()).filter(|&id| is_root(&self.nodes[id])).collect();
        let mut needed = vec![false; self.nodes.len()];
        while let Some(id) = work.pop() {
            if !mem::replace(&mut needed[id], true) {
                work.extend(&self.nodes[id].inputs);
            }
        }
        let mut any = false;
        for (_, node) in self.nodes.iter_mut().enumerate().filter(|(id, node)| !node.freed && !needed[*id]) {
            if node.operator.starts_with("forward") && node.rule.is_some() {
                *self.reached.entry("a loop is freed").or_default() += 1;
            }
            node.disconnect();
            (node.value, node.freed, any) = (None, true, true);
        }
        any
    }
}
