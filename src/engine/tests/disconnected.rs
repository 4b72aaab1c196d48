//! A node that is disconnected while it waits for its turn keeps its operator until the sweep. The operator must not be
//! called meanwhile.

use std::panic::Location;

use super::in_graph;
use crate::{
    Graph, Stream,
    engine::{Cx, Fire, Input, InputSet, Operator, Role, When, WireSet, Wiring},
};

/// Does nothing but start.
struct Untouchable;

impl Operator for Untouchable {
    type Inputs = (Input<()>, InputSet<()>);
    type Output = ();
    const KIND: &'static str = "untouchable";

    fn rewire(&mut self, _: &Self::Inputs, when: When) -> bool {
        assert!(when == When::Before, "`rewire` is called");
        true
    }

    fn run<'a>(&mut self, _: &'a Self::Inputs, _: Cx<'a, ()>) -> Fire<'a, ()> {
        panic!("`run` is called")
    }

    fn late(&mut self, _: &Self::Inputs, _: Cx<'_, ()>) {
        panic!("`late` is called")
    }
}

/// Builds the node on a stream that has just fired, in a scope that has closed.
fn build_and_disconnect(graph: &Graph, role: Role, wiring: Wiring) {
    let (scope, (input, ticks)) = (graph.scope(), graph.stream_sink::<()>());
    let (closed, fired) = (scope.build(|| graph.never::<()>()), ticks.clone());
    scope.close();
    let _built = ticks.map(move |()| {
        Stream(fired.0.engine().transaction(|core| {
            let wires = (fired.0.wire(wiring), WireSet::new());
            core.in_scope_of(closed.0.as_any(), || core.add(Location::caller(), role, wires, Untouchable))
        }))
    });
    input.send(());
}

#[test]
fn it_is_not_run() {
    in_graph(|graph| build_and_disconnect(graph, Role::STREAM, Wiring::Trigger));
}

#[test]
fn it_is_not_called_late() {
    in_graph(|graph| build_and_disconnect(graph, Role::STREAM, Wiring::Late));
}

#[test]
fn it_is_not_asked_for_its_inputs() {
    in_graph(|graph| build_and_disconnect(graph, Role::SET_BEFORE_RUN, Wiring::Trigger));
    in_graph(|graph| build_and_disconnect(graph, Role::SET_AT_END, Wiring::Late));
}
