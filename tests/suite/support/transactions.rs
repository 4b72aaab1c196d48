//! For generated programs: the places from which a transaction can be opened, and the ways in which it can fail.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};

use proptest::prelude::*;
use seltzer::{Cell, CellSink, Graph, Listener, StreamSink};

#[derive(Clone, Copy, Debug)]
pub struct Place(Caller, End);

#[derive(Clone, Copy, Debug)]
enum Caller {
    Program,
    Listener,
    Read,
    PostedWork,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Commit,
    /// The body fails after it has made its sends.
    BodyFails,
    /// A node fails, before those of the test have run or after them.
    EarlyNodeFails,
    LateNodeFails,
}

pub fn place() -> impl Strategy<Value = Place> {
    let caller = prop::sample::select(&[Caller::Program, Caller::Listener, Caller::Read, Caller::PostedWork]);
    let failure = prop::sample::select(&[End::BodyFails, End::EarlyNodeFails, End::LateNodeFails]);
    (caller, prop_oneof![4 => Just(End::Commit), 1 => failure]).prop_map(|(caller, end)| Place(caller, end))
}

type Work = Arc<dyn Fn() + Send + Sync>;

pub struct Places {
    graph: Graph,
    to_listener: StreamSink<Work>,
    end: CellSink<End>,
    _kept: (Listener, Cell<End>),
}

/// Unwinds without a message.
fn fail_if(fails: bool) {
    if fails {
        resume_unwind(Box::new(Failure));
    }
}

struct Failure;

impl Places {
    pub fn new(graph: &Graph) -> Self {
        let ((to_listener, work), (end, ends)) = (graph.stream_sink::<Work>(), graph.cell_sink(End::Commit));
        let check = |failing| {
            move |end: &End| {
                fail_if(*end == failing);
                *end
            }
        };
        let deep = (0..5).fold(ends.map(check(End::EarlyNodeFails)), |deep, _| deep.lift(&ends, |end, _| *end));
        let _kept = (work.listen(|work| work()), deep.map(check(End::LateNodeFails)));
        Self { graph: graph.clone(), to_listener, end, _kept }
    }

    /// Runs `body` in a transaction, and returns whether that committed.
    pub fn run(&self, Place(caller, end): Place, body: impl Fn() + Send + Sync + 'static) -> bool {
        let (graph, send_end) = (self.graph.clone(), self.end.clone());
        let transaction = move || {
            graph.transaction(|| {
                send_end.send(end);
                body();
                fail_if(end == End::BodyFails);
            });
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| match caller {
            Caller::Program => transaction(),
            Caller::Listener => self.to_listener.send(Arc::new(transaction)),
            Caller::Read => self.graph.read(transaction),
            Caller::PostedWork => self.graph.transaction(|| self.graph.post(transaction)),
        }));
        match outcome {
            Err(payload) if !payload.is::<Failure>() => resume_unwind(payload),
            outcome => assert_eq!(outcome.is_ok(), end == End::Commit),
        }
        end == End::Commit
    }
}
