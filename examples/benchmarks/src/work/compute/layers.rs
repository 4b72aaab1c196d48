//! Rectangular graphs, in which each value adds up some neighboring values of the layer before.
//!
//! A *dynamic* value leaves out one of its inputs whenever its first input is odd. An update changes one source, and
//! one listener receives the sum of those values of the last layer that are read.

use std::{cell::RefCell, mem};

use super::{observe, total};
use crate::{
    engines::{Computes, Reads},
    meter::{Figure, Meter},
};

#[derive(Clone, Copy)]
pub struct Shape {
    pub width: usize,
    /// The sources count as a layer.
    pub layers: usize,
    /// How many inputs each value has.
    pub inputs: usize,
    pub percent_dynamic: usize,
    /// One in this many values of the last layer is read.
    pub read_one_in: usize,
}

impl Shape {
    /// Scatters the dynamic values over the graph, in the same places for every library.
    fn is_dynamic(self, layer: usize, column: usize) -> bool {
        (layer * 61 + column * 37) % 100 < self.percent_dynamic
    }

    fn input_column(self, column: usize, input: usize) -> usize {
        (column + input) % self.width
    }

    /// The column of the source that an update changes, and its new value. Each source is odd and even by turns.
    fn change(self, step: u64) -> (usize, u64) {
        let (round, column) = (step / self.width as u64, step % self.width as u64);
        (column as usize, column + round + 1)
    }
}

/// The function of one value, which reads its inputs through `get`.
#[inline]
fn add_up(inputs: usize, is_dynamic: bool, get: impl Fn(usize) -> u64) -> u64 {
    let first = get(0);
    let left_out = if is_dynamic && first % 2 == 1 { 1 + (first % (inputs as u64 - 1)) as usize } else { 0 };
    let mut sum = first;
    for input in 1..inputs {
        if input != left_out {
            sum = sum.wrapping_add(get(input));
        }
    }
    sum
}

/// The same graph in plain vectors, to check the answers.
struct Reference {
    shape: Shape,
    values: Vec<Vec<u64>>,
}

impl Reference {
    fn new(shape: Shape) -> Self {
        let mut reference = Self { shape, values: vec![(0..shape.width as u64).collect(); shape.layers] };
        for layer in 1..shape.layers {
            for column in 0..shape.width {
                reference.compute(layer, column);
            }
        }
        reference
    }

    fn compute(&mut self, layer: usize, column: usize) {
        let shape = self.shape;
        let get = |input| self.values[layer - 1][shape.input_column(column, input)];
        self.values[layer][column] = add_up(shape.inputs, shape.is_dynamic(layer, column), get);
    }

    fn sum(&self) -> u64 {
        let read = self.values[self.shape.layers - 1].iter().step_by(self.shape.read_one_in);
        read.fold(0, |sum, value| value.wrapping_add(sum))
    }

    /// Makes one update, and returns the new sum if it differs.
    fn update(&mut self, step: u64) -> Option<u64> {
        let (shape, before) = (self.shape, self.sum());
        let (changed, value) = shape.change(step);
        self.values[0][changed] = value;
        for layer in 1..shape.layers {
            let affected = (layer * (shape.inputs - 1) + 1).min(shape.width);
            for distance in 0..affected {
                self.compute(layer, (changed + shape.width - distance) % shape.width);
            }
        }
        Some(self.sum()).filter(|after| *after != before)
    }
}

/// The work for one shape. It ignores the size of its case, since the shape has two.
pub fn work<E: Computes>(shape: Shape) -> impl Fn(&Meter, u64) -> Figure {
    move |meter, _| {
        let [width, layers] = [shape.width, shape.layers].map(|full| meter.size(full as u64) as usize);
        measure::<E>(meter, Shape { width, layers, ..shape })
    }
}

fn measure<E: Computes>(meter: &Meter, shape: Shape) -> Figure {
    E::with(|engine| {
        let sources: Vec<_> = (0..shape.width as u64).map(|initial| engine.source(initial)).collect();
        let mut nodes: Vec<_> = sources.iter().map(|source| engine.read(source)).collect();
        for layer in 1..shape.layers {
            let node = |column| {
                let (count, is_dynamic) = (shape.inputs, shape.is_dynamic(layer, column));
                let inputs = (0..count).map(|input| E::share(&nodes[shape.input_column(column, input)])).collect();
                engine.compute_from_many(inputs, move |inputs| add_up(count, is_dynamic, |input| inputs.get(input)))
            };
            nodes = (0..shape.width).map(node).collect();
        }
        observe(engine, total(engine, nodes.iter().step_by(shape.read_one_in).map(E::share).collect()));
        // Seltzer would otherwise free the values that nothing reads, and so skip them.
        mem::forget(nodes);

        let update = |step| {
            let (column, value) = shape.change(step);
            engine.send(&sources[column], value);
        };
        // The meter makes the first update without checking it, and asks about the others in order.
        let reference = RefCell::new(Reference::new(shape));
        reference.borrow_mut().update(1);
        meter.updates(update, |step| reference.borrow_mut().update(step))
    })
}
