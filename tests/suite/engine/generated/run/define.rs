//! Turns definitions into nodes, steering clear of misuse and of endless feedback.

use std::{ops::BitOr, sync::Arc};

use super::api::{Cell, Graph, Router, Stream, Value};
use crate::engine::generated::{
    program::{Definition, Kind, Operator, Pick},
    trace::{Function, Name, in_loop, name_of, trace},
};

/// How a node depends on the loops that were open when it was built. Each bit is one level of nesting.
#[derive(Clone, Copy, Default)]
pub struct Loops {
    /// With no delay: closing one of these loops with this node would be misuse.
    instantly: u32,
    at_all: u32,
}

impl Loops {
    fn delayed(self) -> Self {
        Loops { instantly: 0, ..self }
    }

    /// What a dependence on the loop `bit` comes to once that loop is closed with `definition`.
    fn closed(self, bit: u32, definition: Loops) -> Self {
        let replace = |mask: u32, with: u32| if mask & bit == 0 { mask } else { (mask | with) & !bit };
        Loops {
            instantly: replace(self.instantly, definition.instantly),
            at_all: replace(self.at_all, definition.at_all),
        }
    }
}

impl BitOr for Loops {
    type Output = Loops;

    fn bitor(self, other: Loops) -> Loops {
        Loops { instantly: self.instantly | other.instantly, at_all: self.at_all | other.at_all }
    }
}

/// The handles that definitions can pick, oldest first.
#[derive(Clone)]
pub struct Pool {
    pub graph: Graph,
    pub streams: Vec<(Stream<u8>, Loops)>,
    pub cells: Vec<(Cell<u8>, Loops)>,
    pub routers: Vec<(Router<u8, u8>, Loops)>,
    /// Only inside a scope may a closure hold a handle to its own loop, because nothing else would free that loop.
    pub scoped: bool,
    depth: u32,
    name: Name,
}

pub fn index<T>(handles: &[T], pick: Pick) -> Option<usize> {
    (!handles.is_empty()).then(|| handles.len() - 1 - usize::from(pick) % handles.len())
}

fn picked<T: Clone>(handles: &[(T, Loops)], pick: Pick, allowed: impl Fn(Loops) -> bool) -> Option<(T, Loops)> {
    let allowed: Vec<_> = handles.iter().filter(|(_, loops)| allowed(*loops)).collect();
    index(&allowed, pick).map(|index| allowed[index].clone())
}

/// Whether feedback through these definitions could go on in child transactions.
fn has_children(body: &[Definition]) -> bool {
    body.iter().any(|definition| match definition {
        Definition::Apply(operator, ..) => matches!(operator, Operator::Defer | Operator::Split),
        Definition::Switch { body, .. } | Definition::Loop { body, .. } => has_children(body),
    })
}

impl Pool {
    pub fn new(graph: Graph) -> Self {
        Pool { graph, streams: Vec::new(), cells: Vec::new(), routers: Vec::new(), scoped: false, depth: 0, name: 0 }
    }

    pub fn function(&mut self, label: &'static str, salt: u8) -> Function {
        self.name = name_of(self.name);
        Function::new(label, self.name, salt)
    }

    /// Names the functions from here on after `name`.
    pub fn rename(&mut self, name: Name) {
        self.name = name;
    }

    fn stream_where(&self, pick: Pick, allowed: impl Fn(Loops) -> bool) -> (Stream<u8>, Loops) {
        picked(&self.streams, pick, allowed).unwrap_or_else(|| (self.graph.never(), Loops::default()))
    }

    fn cell_where(&self, pick: Pick, allowed: impl Fn(Loops) -> bool) -> (Cell<u8>, Loops) {
        picked(&self.cells, pick, allowed).unwrap_or_else(|| (self.graph.constant(0), Loops::default()))
    }

    pub fn stream(&self, pick: Pick) -> (Stream<u8>, Loops) {
        self.stream_where(pick, |_| true)
    }

    pub fn cell(&self, pick: Pick) -> (Cell<u8>, Loops) {
        self.cell_where(pick, |_| true)
    }

    fn may_capture(&self, loops: Loops) -> bool {
        self.scoped || loops.at_all == 0
    }

    /// Returns the kind of handle that it added.
    pub fn define(&mut self, definition: &Definition) -> Kind {
        match definition {
            Definition::Apply(operator, picks, salt) => self.apply(*operator, *picks, *salt),
            Definition::Switch { of, selector, captured, body } => self.switch(*of, *selector, *captured, body),
            Definition::Loop { of, body, kept } => self.feed_back(*of, body, *kept),
        }
    }

    fn add_stream(&mut self, stream: Stream<u8>, loops: Loops) -> Kind {
        self.streams.push((stream, loops));
        Kind::Stream
    }

    fn add_cell(&mut self, cell: Cell<u8>, loops: Loops) -> Kind {
        self.cells.push((cell, loops));
        Kind::Cell
    }

    fn apply(&mut self, operator: Operator, [a, b, c]: [Pick; 3], salt: u8) -> Kind {
        use Operator::*;
        let graph = self.graph.clone();
        match operator {
            Never => self.add_stream(graph.never(), Loops::default()),
            Constant => self.add_cell(graph.constant(salt), Loops::default()),
            Select if !self.routers.is_empty() => {
                let (router, loops) = picked(&self.routers, a, |_| true).expect("there is a router");
                self.add_stream(router.select(salt % 3), loops)
            }
            MergeAll => {
                let (streams, loops): (Vec<_>, Vec<_>) =
                    [a, b, c].iter().take(usize::from(salt % 4)).map(|&pick| self.stream(pick)).unzip();
                let f = self.function("merge_all", salt);
                let merged = graph.merge_all(streams, move |x, y| f.call(&[*x, *y]));
                self.add_stream(merged, loops.into_iter().fold(Loops::default(), Loops::bitor))
            }
            LiftAll => {
                let (cells, loops): (Vec<_>, Vec<_>) =
                    [a, b, c].iter().take(usize::from(salt % 4)).map(|&pick| self.cell(pick)).unzip();
                let f = self.function("lift_all", salt);
                let lifted = graph.lift_all(cells, move |all| f.call(all));
                self.add_cell(lifted, loops.into_iter().fold(Loops::default(), Loops::bitor))
            }
            Compute => {
                let [(a, a_loops), (b, b_loops), (c, c_loops)] =
                    [a, b, c].map(|pick| self.cell_where(pick, |loops| self.may_capture(loops)));
                let f = self.function("compute", salt);
                let computed = graph.compute(move |r| {
                    let x = r.get(&a);
                    match (x + salt) % 5 {
                        0 => f.call(&[x]),
                        1 => f.call(&[x, r.get(&b)]),
                        2 => f.call(&[x, r.get(&c), r.get(&b)]),
                        3 => f.call(&[x, r.get(&b), r.get(&a), r.get(&c)]),
                        _ => f.call(&[x, r.get(&c.dedup())]),
                    }
                });
                self.add_cell(computed, a_loops | b_loops | c_loops)
            }
            CellMap | Lift | Lift3 | CellDedup | Updates | Values => self.apply_to_cell(operator, [a, b, c], salt),
            _ => self.apply_to_stream(operator, [a, b, c], salt),
        }
    }

    fn apply_to_cell(&mut self, operator: Operator, [a, b, c]: [Pick; 3], salt: u8) -> Kind {
        let (input, loops) = self.cell(a);
        match operator {
            Operator::CellMap => {
                let f = self.function("cell map", salt);
                self.add_cell(input.map(move |x| f.call(&[*x])), loops)
            }
            Operator::Lift => {
                let ((b, b_loops), f) = (self.cell(b), self.function("lift", salt));
                self.add_cell(input.lift(&b, move |x, y| f.call(&[*x, *y])), loops | b_loops)
            }
            Operator::Lift3 => {
                let ((b, b_loops), (c, c_loops), f) = (self.cell(b), self.cell(c), self.function("lift3", salt));
                self.add_cell(input.lift3(&b, &c, move |x, y, z| f.call(&[*x, *y, *z])), loops | b_loops | c_loops)
            }
            Operator::CellDedup => self.add_cell(input.dedup(), loops),
            Operator::Updates => self.add_stream(input.updates(), loops),
            _ => self.add_stream(self.graph.transaction(|| input.values()), loops),
        }
    }

    fn apply_to_stream(&mut self, operator: Operator, [a, b, c]: [Pick; 3], salt: u8) -> Kind {
        let (input, loops) = self.stream(a);
        let f = self.function("a stream operator", salt);
        let (output, loops) = match operator {
            Operator::Hold => return self.add_cell(input.hold(salt), loops),
            Operator::Fold => return self.add_cell(input.fold(salt, move |sum, x| f.call(&[*sum, *x])), loops),
            Operator::Map => (input.map(move |x| f.call(&[*x])), loops),
            Operator::MapSampling => {
                let (cell, cell_loops) = self.cell_where(b, |loops| self.may_capture(loops));
                (input.map(move |x| f.call(&[*x, cell.sample()])), loops | cell_loops.delayed())
            }
            Operator::MapTo => (input.map_to(salt), loops),
            Operator::Filter => (input.filter(move |x| f.call(&[*x]) > 2), loops),
            Operator::FilterMap => (input.filter_map(move |x| f.call(&[*x]).checked_sub(3)), loops),
            Operator::Merge => {
                let (other, other_loops) = self.stream(b);
                (input.merge(&other, move |x, y| f.call(&[*x, *y])), loops | other_loops)
            }
            Operator::OrElse => {
                let (other, other_loops) = self.stream(b);
                (input.or_else(&other), loops | other_loops)
            }
            Operator::Snapshot => {
                let (cell, cell_loops) = self.cell(b);
                (input.snapshot(&cell, move |x, y| f.call(&[*x, *y])), loops | cell_loops.delayed())
            }
            Operator::Snapshot2 => {
                let ((b, b_loops), (c, c_loops)) = (self.cell(b), self.cell(c));
                (input.snapshot2(&b, &c, move |x, y, z| f.call(&[*x, *y, *z])), loops | (b_loops | c_loops).delayed())
            }
            Operator::Gate => {
                let (cell, cell_loops) = self.cell(b);
                (input.gate(&cell.map(move |x| f.call(&[*x]) > 2)), loops | cell_loops.delayed())
            }
            Operator::Scan => (input.scan(salt, move |state, x| (f.call(&[*state, *x]), *state)), loops),
            Operator::Dedup => (input.dedup(), loops),
            Operator::Once => (input.once(), loops),
            Operator::Defer => (input.defer(), loops.delayed()),
            Operator::Split => {
                let lists = input.map(move |x| (0..f.call(&[*x]) % 4).map(|n| (x + n) % 11).collect::<Vec<_>>());
                (lists.split(), loops.delayed())
            }
            _ => {
                let router = input.route(move |x| f.call(&[*x]) % 3);
                let selected = router.select(salt % 3);
                self.routers.push((router, loops));
                (selected, loops)
            }
        };
        self.add_stream(output, loops)
    }

    fn switch(&mut self, of: Kind, selector: (Kind, Pick), captured: [Pick; 2], body: &[Definition]) -> Kind {
        let allowed = |loops| self.may_capture(loops);
        let inner = Pool {
            graph: self.graph.clone(),
            streams: captured.map(|pick| self.stream_where(pick, allowed)).into(),
            cells: captured.map(|pick| self.cell_where(pick, allowed)).into(),
            routers: picked(&self.routers, captured[0], allowed).into_iter().collect(),
            ..*self
        };
        let streams = inner.streams.iter().map(|(_, loops)| *loops);
        let cells = inner.cells.iter().map(|(_, loops)| *loops);
        let routers = inner.routers.iter().map(|(_, loops)| *loops);
        let loops = streams.chain(cells).chain(routers).fold(Loops::default(), Loops::bitor);

        let (initial_stream, initial_cell) = (inner.stream(0).0, inner.cell(0).0);
        let (f, body) = (self.function("the selector of a switch", 0), Arc::<[_]>::from(body));
        let build = move |value: u8| {
            let mut pool = inner.clone();
            pool.rename(f.enter(&[value]));
            for definition in body.iter() {
                pool.define(definition);
            }
            pool
        };
        match of {
            Kind::Stream => {
                let (outer, outer_loops) = self.selector(selector, initial_stream, move |x| build(*x).stream(x % 2).0);
                self.add_stream(outer.switch(), loops | outer_loops.delayed())
            }
            Kind::Cell => {
                let (outer, outer_loops) = self.selector(selector, initial_cell, move |x| build(*x).cell(x % 2).0);
                self.add_cell(outer.switch(), loops | outer_loops)
            }
        }
    }

    fn selector<T: Value>(&self, (kind, pick): (Kind, Pick), initial: T, f: impl super::Choose<T>) -> (Cell<T>, Loops) {
        match kind {
            Kind::Stream => {
                let (stream, loops) = self.stream(pick);
                (stream.map(f).hold(initial), loops)
            }
            Kind::Cell => {
                let (cell, loops) = self.cell(pick);
                (cell.map(f), loops)
            }
        }
    }

    fn feed_back(&mut self, of: Kind, body: &[Definition], (kind, pick): (Kind, Pick)) -> Kind {
        let bit = 1 << self.depth;
        let own = Loops { instantly: bit, at_all: bit };
        let mut inner = Pool { depth: self.depth + 1, ..self.clone() };
        inner.rename(self.function("a loop", 0).enter(&[]));
        let mut closing = Loops::default();
        let (graph, outside) = (self.graph.clone(), self.stream(pick));
        let mut define = |inner: &mut Pool| {
            let newest = body.iter().fold(of, |_, definition| inner.define(definition));
            let (definition, loops) = inner.delayed_definition(newest, bit, has_children(body), &outside);
            closing = loops;
            definition
        };
        match of {
            Kind::Stream => in_loop(|| {
                drop(graph.loop_stream(|forward| {
                    inner.streams.push((forward.clone(), own));
                    define(&mut inner)
                }))
            }),
            Kind::Cell => in_loop(|| {
                drop(graph.loop_cell(|forward| {
                    inner.cells.push((forward.clone(), own));
                    let steps = define(&mut inner);
                    // A derived definition has no value of its own to start from.
                    if pick % 2 == 0 { steps.hold(pick) } else { steps.hold(pick).map(|x| (x + 1) % 11) }
                }))
            }),
        }
        match kind {
            Kind::Stream => {
                let (stream, loops) = inner.stream(pick);
                self.add_stream(stream, loops.closed(bit, closing))
            }
            Kind::Cell => {
                let (cell, loops) = inner.cell(pick);
                self.add_cell(cell, loops.closed(bit, closing))
            }
        }
    }

    /// Makes a stream of the newest handle that is fit to close the loop `bit`, and that `outside` can set going.
    fn delayed_definition(
        &mut self,
        newest: Kind,
        bit: u32,
        mut has_children: bool,
        (outside, outside_loops): &(Stream<u8>, Loops),
    ) -> (Stream<u8>, Loops) {
        let f = self.function("the definition of a loop", 1);
        let (mut stream, loops) = match newest {
            Kind::Cell => {
                let (cell, loops) = self.cell(0);
                (outside.snapshot(&cell, move |x, y| f.call(&[*x, *y])), loops.delayed())
            }
            Kind::Stream => {
                let (mut stream, mut loops) = self.stream(0);
                if loops.instantly & bit != 0 {
                    (stream, loops, has_children) = (stream.defer(), loops.delayed(), true);
                }
                (stream.merge(outside, move |x, y| f.call(&[*x, *y])), loops)
            }
        };
        if has_children {
            stream = rationed(&stream);
        }
        (stream, loops | *outside_loops)
    }
}

/// Lets three firings through in each step of the program.
fn rationed(stream: &Stream<u8>) -> Stream<u8> {
    let numbered = stream.scan((0, 0), |&(step, count), value| {
        let now = trace(|trace| trace.step);
        let count = if step == now { count + 1 } else { 1 };
        ((now, count), (count <= 3).then_some(*value))
    });
    numbered.filter_map(|value| *value)
}
