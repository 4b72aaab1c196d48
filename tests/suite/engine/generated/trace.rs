//! What a run of a program shows, and the injection of panics.
//!
//! The library may call the functions of one instant in any order, so nothing here depends on that order. A call is
//! named after its function, its arguments and the last event, and a function after the call that built it.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

pub type Name = u64;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Step(usize),
    /// The cells are those that the listener could sample.
    Heard {
        listener: usize,
        value: u8,
        cells: Vec<u8>,
    },
    Posted,
    Sampled(u8),
    Injected,
    Ended {
        panicked: bool,
        cells: Vec<u8>,
        watches: Vec<u8>,
    },
    Live {
        nodes: usize,
        functions: BTreeSet<Name>,
    },
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Call {
    /// How many times the run had moved on: to another step, listener or post, or past a panic.
    pub period: usize,
    pub label: &'static str,
    pub function: Name,
    pub arguments: Vec<u8>,
    /// How many equal calls came before it in this period.
    pub repeat: usize,
}

#[derive(Default)]
pub struct Trace {
    pub events: Vec<Event>,
    pub calls: BTreeMap<Name, Call>,
    /// The calls that panic. The library's run picks them with `fuse`, and the model's is given them.
    pub doomed: BTreeSet<Name>,
    /// The periods that ended in an injected panic, and so after an unspecified part of their calls.
    pub cut_short: BTreeSet<usize>,
    /// The periods that began with a panic inside a loop, whose closing may go on to find other first values.
    pub overrun: BTreeSet<usize>,
    pub fuse: Option<u8>,
    pub step: usize,
    pub functions: BTreeSet<Name>,
    period: usize,
    loops: usize,
}

/// The payload of an injected panic, which tells it from one of the library's.
pub struct Injected;

thread_local! {
    static TRACE: RefCell<Trace> = RefCell::default();
}

pub fn trace<R>(access: impl FnOnce(&mut Trace) -> R) -> R {
    TRACE.with_borrow_mut(access)
}

/// Returns the trace of `run`.
pub fn traced(doomed: BTreeSet<Name>, run: impl FnOnce()) -> Trace {
    trace(|trace| *trace = Trace { doomed, ..Trace::default() });
    run();
    trace(mem::take)
}

pub fn log(event: Event) {
    trace(|trace| {
        trace.period += usize::from(!matches!(event, Event::Sampled(_)));
        trace.events.push(event);
    });
}

pub fn inject() -> ! {
    trace(|trace| trace.cut_short.insert(trace.period));
    log(Event::Injected);
    trace(|trace| trace.overrun.extend((trace.loops > 0).then_some(trace.period)));
    resume_unwind(Box::new(Injected))
}

/// Runs `build`, which makes and closes a loop.
pub fn in_loop(build: impl FnOnce()) {
    trace(|trace| trace.loops += 1);
    let outcome = catch_unwind(AssertUnwindSafe(build));
    trace(|trace| trace.loops -= 1);
    outcome.unwrap_or_else(|payload| resume_unwind(payload));
}

pub fn name_of(parts: impl Hash) -> Name {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

/// Captured by each closure of a program, to record its calls and how long it lives.
pub struct Function {
    label: &'static str,
    name: Name,
    salt: u8,
}

impl Function {
    pub fn new(label: &'static str, name: Name, salt: u8) -> Self {
        trace(|trace| trace.functions.insert(name));
        Function { label, name, salt }
    }

    /// Records a call, which may be the one to panic, and returns its name.
    pub fn enter(&self, arguments: &[u8]) -> Name {
        let (name, doomed) = trace(|trace| {
            let (label, function, arguments) = (self.label, self.name, arguments.to_vec());
            let mut call = Call { period: trace.period, label, function, arguments, repeat: 0 };
            while trace.calls.contains_key(&name_of(&call)) {
                call.repeat += 1;
            }
            let name = name_of(&call);
            trace.calls.insert(name, call);
            if trace.fuse == Some(0) {
                trace.doomed.insert(name);
            }
            trace.fuse = trace.fuse.and_then(|left| left.checked_sub(1));
            (name, trace.doomed.contains(&name))
        });
        if doomed {
            inject();
        }
        name
    }

    /// The result depends on each argument and on their order. There are few results, so that repeats are common.
    pub fn call(&self, arguments: &[u8]) -> u8 {
        self.enter(arguments);
        arguments.iter().fold(self.salt, |sum, argument| (sum * 2 + argument) % 11)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // A failed run leaves closures behind, which may outlive the trace when the thread ends.
        let _ = TRACE.try_with(|trace| trace.borrow_mut().functions.remove(&self.name));
    }
}
