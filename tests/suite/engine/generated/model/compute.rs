//! Computed cells.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    rc::Rc,
};

use super::{
    Cell, Graph, Value,
    cell::Read,
    world::{Id, Node, before, fired_erased, reach_if, try_before, world},
};

pub struct Reader {
    read: Read,
    cells: RefCell<Vec<Id>>,
}

/// Ends a first run that has read a cell with no value yet. The run is tried again later.
struct TooEarly;

impl Reader {
    pub fn get<T: Value>(&self, cell: &Cell<T>) -> T {
        if try_before::<T>(cell.id()).is_none() {
            resume_unwind(Box::new(TooEarly));
        }
        self.cells.borrow_mut().push(cell.id());
        self.read.cell(cell.id())
    }
}

impl Graph {
    pub fn compute<T: Value + PartialEq>(&self, f: impl Fn(&Reader) -> T + 'static) -> Cell<T> {
        let run = Rc::new(move |read| {
            let reader = Reader { read, cells: RefCell::default() };
            (f(&reader), reader.cells.take())
        });
        let run_again = run.clone();
        let step = move |me: Id| {
            let old_reads = world(|world| world.nodes[me].inputs.clone());
            old_reads.iter().find_map(|&cell| fired_erased(cell))?;
            let (value, reads) = run_again(Read::After);
            reach_if(reads != old_reads, "a computed cell changes what it reads");
            let is_new_and_steps = |cell: &Id| !old_reads.contains(cell) && fired_erased(*cell).is_some();
            reach_if(reads.iter().any(is_new_and_steps), "a computed cell newly reads a cell that steps");
            reach_if(value == before(me), "a computed cell keeps its value");
            world(|world| world.next_inputs.push((me, reads)));
            Some(value).filter(|value| *value != before(me))
        };
        let first = move |me: Id| {
            let waits = world(|world| world.open_loops > 0);
            reach_if(waits, "a computed cell waits for a loop");
            if waits {
                return None;
            }
            match catch_unwind(AssertUnwindSafe(|| run(Read::Before))) {
                Ok((value, reads)) => {
                    world(|world| world.nodes[me].inputs = reads);
                    Some(value)
                }
                Err(payload) if payload.is::<TooEarly>() => None,
                Err(payload) => resume_unwind(payload),
            }
        };
        Cell::derived(first, Node::new("compute", &[], step))
    }
}
