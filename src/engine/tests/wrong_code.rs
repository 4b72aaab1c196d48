//! Safe code that breaks the engine's rules gets a panic or is refused, and never undefined behavior.

use std::{cell::RefCell, panic::Location, sync::Arc, thread};

use super::{in_graph, panic_of};
use crate::{
    Cell, Graph, Stream,
    engine::{Action, AnyHandle, Core, Cx, Fire, Input, Operator, Role},
    graph::derive::{Rule, kind},
    sync::Mutex,
};

type Hook = Box<dyn Fn() + Send>;

/// Passes its input on, and runs whatever it is given in the hooks that should run no user code.
struct Hooks {
    commit: Hook,
    before_close: Hook,
}

impl Operator for Hooks {
    type Inputs = Input<i32>;
    type Output = i32;
    const KIND: &'static str = "hooks";

    fn run<'a>(&mut self, input: &'a Input<i32>, cx: Cx<'a, i32>) -> Fire<'a, i32> {
        cx.watch_transaction();
        Fire::pass(input.fired())
    }

    fn commit(&mut self, _: &Core) {
        (self.commit)();
    }

    fn before_close(&self) -> Option<Action> {
        (self.before_close)();
        None
    }
}

fn with_hooks(input: &Stream<i32>, commit: Hook, before_close: Hook) -> Stream<i32> {
    Stream(input.0.engine().add(Role::STREAM, input.0.trigger(), Hooks { commit, before_close }))
}

#[test]
fn a_panic_in_commit_reaches_the_sender_and_leaves_the_graph_unlocked() {
    in_graph(|graph| {
        let (input, numbers) = graph.stream_sink();
        let last = with_hooks(&numbers, Box::new(|| panic!("in commit")), Box::new(|| ())).hold(0);
        assert_eq!(panic_of(|| input.send(1)), "in commit");
        assert!(!crate::engine::is_in_any_graph());
        assert_eq!(thread::spawn(move || last.sample()).join().unwrap(), 1);
    });
}

#[test]
fn no_sweep_starts_while_nodes_are_told_of_a_closing() {
    in_graph(|graph| {
        let (scope, handles, same) = (graph.scope(), Arc::new(Mutex::new(Vec::new())), graph.clone());
        let numbers = graph.never();
        scope.build(|| {
            let dropped = handles.clone();
            let drop_all = move || {
                dropped.lock().clear();
                same.transaction(|| ());
                assert_eq!(same.node_count(), 3);
            };
            let first = with_hooks(&numbers, Box::new(|| ()), Box::new(drop_all));
            *handles.lock() = vec![first, numbers.map(|n| *n)];
        });
        scope.close();
        assert!(handles.lock().is_empty());
    });
}

#[test]
fn a_node_that_ends_with_its_input_may_be_read_and_be_in_a_loop() {
    in_graph(|graph| {
        let scope = graph.scope();
        let outer = scope.build(|| graph.never::<i32>());
        let looped = graph.loop_stream(|looped| {
            let rule = Rule::new(kind!("bridge"), |(a, _): &(Input<i32>, Input<i32>), _| Fire::pass(a.fired()));
            Stream(graph.0.add(Role::ENDS_WITH_INPUT, (outer.0.trigger(), looped.0.trigger()), rule)).defer()
        });
        scope.close();
        graph.check_invariants();
        drop(outer);
        assert_eq!(graph.node_count(), 2);
        drop(looped);
    });
}

#[test]
fn nothing_is_freed_and_no_transaction_ends_while_a_value_is_lent() {
    in_graph(|graph| {
        let cell = graph.constant(String::from("lent"));
        graph.0.enter(|core| {
            let nodes = core.nodes();
            let value = nodes.typed(&cell.0).stored();
            assert!(panic_of(|| core.end_transaction(true, 0)).contains("guards"));
            assert!(panic_of(|| core.free(nodes.of(cell.0.as_any()).to_ref())).contains("guards"));
            assert!(panic_of(|| nodes.typed(&cell.0).put_first(String::new())).contains("slot"));
            assert_eq!(value.unwrap(), "lent");
        });
    });
}

#[test]
fn a_node_is_not_freed_while_a_handle_leads_to_it() {
    in_graph(|graph| {
        let cell = graph.constant(1);
        let free = |core: &Core| {
            let node = core.nodes().of(cell.0.as_any()).to_ref();
            core.free(node);
        };
        assert!(panic_of(|| graph.0.enter(free)).contains("nothing leads to it"));
        assert_eq!(cell.sample(), 1);
    });
}

#[test]
fn the_reserved_flags_cannot_be_forged() {
    in_graph(|graph| {
        let stream = graph.never::<String>();
        graph.0.enter(|core| {
            let nodes = core.nodes();
            let (typed, flags) = (nodes.typed(&stream.0), nodes.of(stream.0.as_any()).flags());
            typed.node().set(u64::MAX);
            assert!(typed.fired().is_none() && typed.stored().is_none() && typed.take_spare().is_none());
            typed.node().clear(!flags);
            assert_eq!(typed.node().flags(), flags);
        });
    });
}

#[test]
fn a_reference_to_a_node_is_of_no_use_in_another_graph() {
    in_graph(|graph| {
        let (cell, other) = (graph.constant(1), Graph::new());
        let node = graph.0.enter(|core| core.nodes().of(cell.0.as_any()).to_ref());
        assert!(panic_of(|| other.0.enter(|core| core.nodes().get(&node).flags())).contains("is_here"));
        graph.0.enter(|_| drop(node));
    });
}

#[test]
fn an_operator_is_not_entered_twice() {
    in_graph(|graph| {
        let (input, numbers) = graph.stream_sink();
        let own = Arc::new(Mutex::new(None::<Cell<i32>>));
        let known = own.clone();
        let rule = Rule::new(kind!("again"), move |input: &Input<i32>, cx: Cx<'_, i32>| {
            let nodes = cx.core().nodes();
            let node = nodes.of(known.lock().as_ref().unwrap().0.as_any());
            node.drop_operator();
            let ready = std::iter::successors(nodes.ready_after(None), |last| nodes.ready_after(Some(*last))).last();
            assert!(ready.is_some_and(|ready| ready.node() == node && ready.run(0, 0).is_none()));
            Fire::pass(input.fired())
        });
        let cell = Cell(graph.0.transaction(|core| core.add_cell(Location::caller(), 0, numbers.0.trigger(), rule)));
        *own.lock() = Some(cell.clone());
        input.send(1);
        input.send(2);
        assert_eq!(cell.sample(), 2);
        own.lock().take();
    });
}

thread_local! {
    static IMPOSTOR: RefCell<Option<AnyHandle>> = const { RefCell::new(None) };
}

impl AnyHandle {
    /// Hides `Clone::clone` in the whole crate.
    pub(crate) fn clone(&self) -> Self {
        IMPOSTOR.take().unwrap_or_else(|| Clone::clone(self))
    }
}

#[test]
fn a_method_that_hides_clone_cannot_swap_the_node_of_a_typed_handle() {
    in_graph(|graph| {
        let (signed, unsigned) = (graph.constant(1i64), graph.constant(2u64));
        IMPOSTOR.set(Some(unsigned.0.into_any()));
        let cloned = signed.clone();
        IMPOSTOR.take();
        assert_eq!(cloned.sample(), 1);
    });
}
