//! A whole stateful node, as the example for `guide/stateful-nodes.md`, and the tests that any such node should pass.

use std::{cell::RefCell, panic::Location, sync::Arc};

use super::{in_graph, panic_of};
use crate::{
    Cell, Graph, Stream,
    engine::{Action, Core, Cx, Fire, Guarded, Input, Operator, Role, Staged, WeakNode},
    sync::Mutex,
};

/// A log of lines. They come from a stream, from the user's calls and from finished work. Its cell has the last line.
#[derive(Clone)]
struct Log {
    /// Holding the cell keeps the node alive.
    last_line: Cell<String>,
    shared: Arc<Guarded<Shared>>,
}

/// What the handles and the operator share. The graph's lock guards it.
struct Shared {
    node: WeakNode,
    /// The lines as of the last commit.
    lines: RefCell<Vec<String>>,
    /// The lines that the open transaction adds.
    added: RefCell<Staged<Vec<String>>>,
}

impl Shared {
    /// In the body of a transaction.
    fn add(&self, core: &Core, line: String) {
        let mut line = Some(line);
        core.edit(&self.node, || self.added.borrow_mut().get_or_insert_with(Vec::new).extend(line.take()));
        // It is still here if the edit was not made.
        if let Some(line) = line {
            core.discard(line);
        }
    }
}

impl Log {
    #[track_caller]
    fn new(source: &Stream<String>, on_end: impl FnOnce() + Send + 'static) -> Self {
        let (origin, engine) = (Location::caller(), source.0.engine());
        let make = |node| {
            let shared = Shared { node, lines: RefCell::default(), added: RefCell::default() };
            let shared = Arc::new(Guarded::new(engine, shared));
            (LogNode { shared: shared.clone(), on_end: Some(Box::new(on_end)) }, shared)
        };
        // It is a `JOIN` because an edit and its input can both wake it in one transaction.
        let (cell, shared) =
            engine.transaction(|core| core.add_stateful(origin, Role::CELL | Role::JOIN, source.0.trigger(), make));
        Self { last_line: Cell(cell), shared }
    }

    /// A user's edit.
    #[track_caller]
    fn add(&self, line: &str) {
        let line = line.to_owned();
        self.last_line.0.engine().send(self, |core, log| log.shared.get(core).add(core, line));
    }

    /// The outcome of some work, which has no caller to hand a panic to.
    fn add_outcome(&self, line: &'static str) {
        let shared = self.shared.clone();
        self.last_line.0.engine().schedule(move |core| {
            let shared = shared.get(core);
            let is_shown = core.deliver(1, |refusal| match refusal {
                None => shared.add(core, line.to_owned()),
                Some(refusal) => shared.add(core, format!("error: {}", refusal.first.message())),
            });
            if !is_shown {
                let keep = || shared.added.borrow_mut().get_or_insert_with(Vec::new).push(line.to_owned());
                core.edit_unseen(&shared.node, keep);
            }
        });
    }

    fn lines(&self) -> Vec<String> {
        self.last_line.0.engine().enter(|core| self.shared.get(core).lines.borrow().clone())
    }
}

struct LogNode {
    shared: Arc<Guarded<Shared>>,
    on_end: Option<Box<dyn FnOnce() + Send>>,
}

impl Operator for LogNode {
    type Inputs = Input<String>;
    type Output = String;
    const KIND: &'static str = "log";

    fn first(&mut self, _: &Input<String>) -> Option<String> {
        Some(String::new())
    }

    fn run<'a>(&mut self, source: &'a Input<String>, cx: Cx<'a, String>) -> Fire<'a, String> {
        let added = &self.shared.get(cx.core()).added;
        // A clone can be user code, so it is made outside the `borrow_mut`.
        if let Some(line) = source.fired().cloned() {
            cx.watch_transaction();
            added.borrow_mut().get_or_insert_with(Vec::new).push(line);
        }
        Fire::value(added.borrow().get().and_then(|lines| lines.last().cloned()))
    }

    /// Listeners may read the lines, so they change here and not in `finish`.
    fn commit(&mut self, core: &Core) {
        let shared = self.shared.get(core);
        shared.lines.borrow_mut().extend(shared.added.borrow_mut().finish(true).into_iter().flatten());
    }

    fn finish(&mut self, core: &Core, _committed: bool) {
        // Anything that is still staged belongs to a transaction that failed.
        core.discard(self.shared.get(core).added.take());
    }

    fn before_close(&self) -> Option<Action> {
        let shared = self.shared.clone();
        Some(Box::new(move |core| _ = core.deliver(0, |_| shared.get(core).add(core, "closed".to_owned()))))
    }

    fn disconnected(&mut self, core: &Core) {
        if let Some(on_end) = self.on_end.take() {
            core.engine().schedule(|_| on_end());
        }
    }
}

fn refuse(words: &'static [&str]) -> impl Fn(&String) + Send {
    move |line| assert!(!words.iter().any(|word| line.contains(word)), "refused")
}

#[test]
fn edits_and_inputs_of_one_transaction_apply_in_order_and_listeners_see_them() {
    in_graph(|graph| {
        let (input, source) = graph.stream_sink();
        let (log, seen) = (Log::new(&source, || ()), Arc::new(Mutex::new(Vec::new())));
        let (same_log, saw) = (log.clone(), seen.clone());
        let _listener = log.last_line.updates().listen(move |line| {
            saw.lock().push(same_log.lines().len());
            if line == "c" {
                same_log.add("from a listener");
            }
        });
        graph.transaction(|| {
            input.send("c".to_owned());
            log.add("a");
            log.add("b");
            assert!(log.lines().is_empty());
        });
        assert_eq!(log.lines(), ["a", "b", "c", "from a listener"]);
        assert_eq!(*seen.lock(), [3, 4]);
    });
}

#[test]
fn a_failed_transaction_changes_nothing() {
    in_graph(|graph| {
        let log = Log::new(&graph.never(), || ());
        let _view = log.last_line.map(refuse(&["bad"]));
        panic_of(|| log.add("bad"));
        panic_of(|| {
            graph.transaction(|| {
                log.add("lost");
                panic!("in the body");
            })
        });
        log.add("good");
        assert_eq!(log.lines(), ["good"]);
    });
}

#[test]
fn a_refused_outcome_is_replaced_by_its_panic_or_else_kept_unseen() {
    let panics = Arc::new(Mutex::new(0));
    let count = panics.clone();
    let graph = Graph::builder().on_panic(move |_| *count.lock() += 1).build();
    let log = Log::new(&graph.never(), || ());
    let _view = log.last_line.map(refuse(&["bad"]));
    let _listener = log.last_line.listen(refuse(&["loud"]));

    log.add_outcome("bad");
    assert_eq!((log.lines(), *panics.lock()), (vec!["error: refused".to_owned()], 0));
    log.add_outcome("loud");
    assert_eq!((log.lines().len(), *panics.lock()), (2, 1), "a listener's panic undoes nothing");

    let _strict = log.last_line.map(refuse(&["error"]));
    log.add_outcome("bad again");
    assert_eq!((&*log.lines()[2], &*log.last_line.sample(), *panics.lock()), ("bad again", "loud", 2));
}

#[test]
fn it_is_notified_once_of_each_kind_of_end() {
    in_graph(|graph| {
        let ends = Arc::new(Mutex::new(0));
        let new_log = || {
            let ends = ends.clone();
            Log::new(&graph.never(), move || *ends.lock() += 1)
        };
        drop(new_log());
        assert_eq!(*ends.lock(), 1);

        let mut escaped = None;
        panic_of(|| {
            graph.transaction(|| {
                escaped = Some(new_log());
                panic!("in the body");
            })
        });
        assert_eq!(*ends.lock(), 2);

        let scope = graph.scope();
        let log = scope.build(new_log);
        scope.close();
        log.add("too late");
        assert_eq!((log.lines(), *ends.lock()), (vec!["closed".to_owned()], 3));
        drop((log, escaped));
        assert_eq!(*ends.lock(), 3);
    });
}
