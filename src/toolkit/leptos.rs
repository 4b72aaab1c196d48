//! Shows a graph with Leptos.
//!
//! Call these functions in a component. What they make ends when the component's owner is cleaned up.
//!
//! | to | call |
//! | --- | --- |
//! | get a graph for the view model | [`graph()`] |
//! | show a cell | [`signal()`] |
//! | use a signal in the graph | [`cell()`] |
//! | edit a field with `bind:value` or `bind:checked` | [`bind()`] |
//! | show a table | [`list()`] |
//! | show a [`Load`] under `Suspense` | [`load()`] |
//!
//! The signals and lists of one graph are updated together, so Leptos's effects see one transaction at a time.
//!
//! The adapter is made for rendering in the browser. It compiles for a server too, where a signal keeps its first value, a
//! list is empty and nothing suspends.
//!
//! # Panics
//!
//! Every function panics if there is no current owner, since nothing would ever end what it makes.

mod list;

pub use list::list;
use reactive_graph::{
    computed::suspense::SuspenseContext,
    effect::Effect,
    graph::untrack,
    owner::{Owner, StoredValue, on_cleanup, provide_context, use_context},
    signal::RwSignal,
    traits::{Get, Set, WithValue},
    wrappers::{read::Signal, write::SignalSetter},
};

use crate::{Cell, EventLoop, Field, Graph, Load, Value};

/// The graph of the nearest component above that has called this, or else a new one, which the components below share.
/// It runs in the page's loop.
#[track_caller]
pub fn graph() -> Graph {
    assert_has_owner("graph");
    use_context().unwrap_or_else(|| {
        let graph = Graph::new();
        provide_context(graph.clone());
        graph
    })
}

/// A signal that follows a cell. It has the cell's value at once, and later values in a microtask after their transaction.
#[track_caller]
pub fn signal<T: Value>(cell: &Cell<T>) -> Signal<T> {
    assert_has_owner("signal");
    let signal = RwSignal::new(cell.sample());
    if let Some(page) = page_loop() {
        let listener = cell.listen_latest_on(&page, move |value| _ = signal.try_set(value.clone()));
        on_cleanup(move || drop(listener));
    }
    signal.into()
}

/// A cell of the component's [`graph()`] that follows the signals which `read` reads, as in `cell(move || page.get())`.
///
/// It is updated when Leptos next runs its effects, and only if the value differs. Each cell has transactions of its own,
/// so read signals that must change together in one closure.
#[track_caller]
pub fn cell<T: Value + PartialEq>(read: impl Fn() -> T + 'static) -> Cell<T> {
    assert_has_owner("cell");
    let (sink, cell) = graph().cell_sink(untrack(&read));
    let current = cell.clone();
    Effect::new(move || {
        let value = read();
        if current.with(|current| *current != value) {
            // The graph's listeners may read signals, which must not become inputs of this effect.
            untrack(|| sink.send(value));
        }
    });
    cell
}

/// A field for `bind:value` or `bind:checked`, as in `<input bind:value=bind(&name) />`.
///
/// The rules of [`Binding`](crate::Binding) apply: typing is never overwritten, a refused edit is taken back, and no edit
/// lands in a record that the user has not seen.
#[track_caller]
pub fn bind<T: Value + PartialEq>(field: &Field<T>) -> (Signal<T>, SignalSetter<T>) {
    assert_has_owner("bind");
    let shown = RwSignal::new(field.cell().sample());
    let Some(page) = page_loop() else { return (shown.into(), shown.into()) };
    let binding = StoredValue::new_local(field.bind(&page, move |value| _ = shown.try_set(value.clone())));
    let edited = move |value: T| {
        shown.try_set(value.clone());
        if let Some(binding) = binding.try_with_value(Clone::clone) {
            binding.edited(value);
        }
    };
    (shown.into(), SignalSetter::map(edited))
}

/// A signal that follows a [`Load`]. Reading it inside a `Suspense` or a `Transition` shows the fallback while it is loading
/// and has no value. A reload keeps its value, so it does not suspend.
#[track_caller]
pub fn load<T: Send + Sync + 'static, E: Send + Sync + 'static>(cell: &Cell<Load<T, E>>) -> Signal<Load<T, E>> {
    let load = signal(cell);
    Signal::derive(move || {
        let load = load.get();
        if load.is_loading()
            && load.value().is_none()
            && page_loop().is_some()
            && let Some(suspense) = use_context::<SuspenseContext>()
        {
            // The reader is cleaned up when it runs again, which it does when the load changes.
            let pending = suspense.task_id();
            on_cleanup(move || drop(pending));
        }
        load
    })
}

#[track_caller]
fn assert_has_owner(function: &str) {
    assert!(
        Owner::current().is_some(),
        "`seltzer::toolkit::leptos::{function}` needs an owner: call it in a component"
    );
}

/// `None` on a server.
fn page_loop() -> Option<EventLoop> {
    #[cfg(all(target_family = "wasm", target_os = "unknown"))]
    return Some(EventLoop::browser());
    #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
    None
}
