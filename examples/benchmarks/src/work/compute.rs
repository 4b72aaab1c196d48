//! Computed values that find their own inputs, in the shapes of js-reactivity-benchmark: kairo's eight and cellx's one.
//! `layers` has that benchmark's rectangular graphs.

pub mod layers;

use std::{array, mem, sync::Arc, time::Instant};

use crate::{
    engines::{Computes, Reads},
    meter::{Figure, Meter, median},
    tally::{self, hear},
};

/// How many graphs `build_cellx` builds. It never frees them, because not every library can.
const BUILDS: usize = 15;

/// Adds a listener that stays for the rest of the process.
fn observe<E: Computes>(engine: &E, node: E::Node<u64>) {
    mem::forget(engine.listen(node, |value| hear(*value)));
}

fn plus<E: Computes>(engine: &E, node: E::Node<u64>, amount: u64) -> E::Node<u64> {
    engine.compute([node], move |inputs| inputs.get(0) + amount)
}

fn total<E: Computes>(engine: &E, nodes: Vec<E::Node<u64>>) -> E::Node<u64> {
    let count = nodes.len();
    engine.compute_from_many(nodes, move |inputs| (0..count).fold(0, |sum, index| inputs.get(index).wrapping_add(sum)))
}

/// Measures a graph that has one source, and is updated by setting that source to the number of the update.
fn with_one_source<E: Computes, I: IntoIterator<Item = u64>>(
    meter: &Meter,
    build: impl FnOnce(&E, E::Node<u64>),
    expected: impl Fn(u64) -> I,
) -> Figure {
    E::with(|engine| {
        let source = engine.source(0);
        build(engine, engine.read(&source));
        meter.updates(|step| engine.send(&source, step), expected)
    })
}

/// The second value of the chain never changes, so nothing after it may run.
pub fn avoidable<E: Computes>(meter: &Meter, _: u64) -> Figure {
    let build = |engine: &E, source| {
        let constant = engine.compute([plus(engine, source, 1)], |inputs| inputs.get(0).min(1));
        observe(engine, (1..=3).fold(constant, |node, amount| plus(engine, node, amount)));
    };
    with_one_source(meter, build, |_| [])
}

pub fn broad<E: Computes>(meter: &Meter, width: u64) -> Figure {
    let build = |engine: &E, source: E::Node<u64>| {
        for offset in 0..width {
            observe(engine, plus(engine, plus(engine, E::share(&source), offset), 1));
        }
    };
    with_one_source(meter, build, |step| step + 1..=step + width)
}

pub fn deep<E: Computes>(meter: &Meter, depth: u64) -> Figure {
    let build = |engine: &E, source| observe(engine, (0..depth).fold(source, |node, _| plus(engine, node, 1)));
    with_one_source(meter, build, |step| [step + depth])
}

pub fn diamond<E: Computes>(meter: &Meter, width: u64) -> Figure {
    let build = |engine: &E, source: E::Node<u64>| {
        let sides = (0..width).map(|_| plus(engine, E::share(&source), 1));
        observe(engine, total(engine, sides.collect()));
    };
    with_one_source(meter, build, |step| [(step + 1) * width])
}

/// A chain, and a sum of all its links.
pub fn triangle<E: Computes>(meter: &Meter, length: u64) -> Figure {
    let build = |engine: &E, source| {
        let mut links = vec![source];
        for index in 1..length as usize {
            links.push(plus(engine, E::share(&links[index - 1]), 1));
        }
        observe(engine, total(engine, links));
    };
    with_one_source(meter, build, |step| [(step..step + length).sum()])
}

/// One function reads the same source many times.
pub fn repeated<E: Computes>(meter: &Meter, reads: u64) -> Figure {
    let build = |engine: &E, source| {
        observe(engine, engine.compute([source], move |inputs| (0..reads).map(|_| inputs.get(0)).sum()));
    };
    with_one_source(meter, build, |step| [step * reads])
}

/// One function reads a different value after each update, many times over.
pub fn unstable<E: Computes>(meter: &Meter, reads: u64) -> Figure {
    let build = |engine: &E, source: E::Node<u64>| {
        let [if_even, if_odd] =
            [2, 1001].map(|factor| engine.compute([E::share(&source)], move |inputs| inputs.get(0) * factor));
        let sum = engine.compute([source, if_even, if_odd], move |inputs| {
            (0..reads).map(|_| inputs.get(1 + (inputs.get(0) % 2) as usize)).sum()
        });
        observe(engine, sum);
    };
    with_one_source(meter, build, |step| [step * reads * if step % 2 == 0 { 2 } else { 1001 }])
}

/// Many sources are gathered in one list, which is then split up again. An update changes one of them.
pub fn mux<E: Computes>(meter: &Meter, width: u64) -> Figure {
    let count = width as usize;
    E::with(|engine| {
        let sources: Vec<_> = (0..count).map(|_| engine.source(0)).collect();
        let nodes = sources.iter().map(|source| engine.read(source)).collect();
        let list: E::Node<Arc<[u64]>> =
            engine.compute_from_many(nodes, move |inputs| (0..count).map(|index| inputs.get(index)).collect());
        for index in 0..count {
            let entry = engine.compute([E::share(&list)], move |inputs| inputs.with(0, |list| list[index]));
            observe(engine, plus(engine, entry, 1));
        }
        meter.updates(|step| engine.send(&sources[step as usize % count], step), |step| [step + 1])
    })
}

/// Far enough apart that every value of the lattice changes in every update.
fn cellx_sources(step: u64) -> [u64; 4] {
    [step, step * 10, step * 100, step * 1000]
}

/// Every value of every layer, worked out without a library.
fn cellx_values(step: u64, layers: u64) -> impl Iterator<Item = u64> {
    let next = |layer: &mut [u64; 4], _| {
        let [a, b, c, d] = *layer;
        *layer = [b, a.wrapping_sub(c), b.wrapping_add(d), c];
        Some(*layer)
    };
    (0..layers).scan(cellx_sources(step), next).flatten()
}

/// Builds layers of four values, each with a listener, and returns the four sources.
fn cellx_graph<E: Computes>(engine: &E, layers: u64) -> [E::Source<u64>; 4] {
    let sources = cellx_sources(1).map(|initial| engine.source(initial));
    let mut layer = sources.each_ref().map(|source| engine.read(source));
    for _ in 0..layers {
        let [a, b, c, d] = layer;
        layer = [
            engine.compute([E::share(&b)], |inputs| inputs.get(0)),
            engine.compute([a, E::share(&c)], |inputs| inputs.get(0).wrapping_sub(inputs.get(1))),
            engine.compute([b, d], |inputs| inputs.get(0).wrapping_add(inputs.get(1))),
            engine.compute([c], |inputs| inputs.get(0)),
        ];
        for node in &layer {
            observe(engine, E::share(node));
        }
    }
    sources
}

fn update_cellx<E: Computes>(engine: &E, sources: &[E::Source<u64>; 4], step: u64) {
    engine.send_all(&array::from_fn::<_, 4, _>(|index| (&sources[index], cellx_sources(step)[index])));
}

pub fn cellx<E: Computes>(meter: &Meter, layers: u64) -> Figure {
    E::with(|engine| {
        let sources = cellx_graph(engine, layers);
        meter.updates(|step| update_cellx(engine, &sources, step), |step| cellx_values(step, layers))
    })
}

/// The median time to build the graph of `cellx`, until every listener has received its first value.
pub fn build_cellx<E: Computes>(_: &Meter, layers: u64) -> Figure {
    E::with(|engine| {
        let mut times = Vec::new();
        for _ in 0..BUILDS {
            tally::reset();
            let start = Instant::now();
            let sources = cellx_graph(engine, layers);
            times.push(start.elapsed().as_nanos() as f64);
            tally::check(cellx_values(1, layers))?;
            mem::forget(sources);
        }
        Ok(median(times))
    })
}

/// Many values on one source, of which only one in a hundred has a listener. A lazy library never computes the others.
pub fn mostly_unread<E: Computes>(meter: &Meter, width: u64) -> Figure {
    let build = |engine: &E, source: E::Node<u64>| {
        for offset in 0..width {
            let node = plus(engine, E::share(&source), offset);
            if offset % 100 == 0 { observe(engine, node) } else { mem::forget(node) }
        }
    };
    with_one_source(meter, build, |step| (step..step + width).step_by(100))
}
