//! The README and the guide's pages, so that their Rust blocks run as doctests.

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("../guide/architecture.md")]
mod architecture {}

#[doc = include_str!("../guide/back-pressure.md")]
mod back_pressure {}

#[doc = include_str!("../guide/browser.md")]
mod browser {}

#[doc = include_str!("../guide/cancellation.md")]
mod cancellation {}

#[doc = include_str!("../guide/coming-from.md")]
mod coming_from {}

#[doc = include_str!("../guide/constructed-results.md")]
mod constructed_results {}

#[doc = include_str!("../guide/custom-strategies.md")]
mod custom_strategies {}

#[doc = include_str!("../guide/diagnostics.md")]
mod diagnostics {}

#[doc = include_str!("../guide/engine.md")]
mod engine {}

#[doc = include_str!("../guide/event-loop.md")]
mod event_loop {}

#[doc = include_str!("../guide/executors.md")]
mod executors {}

#[doc = include_str!("../guide/fetched-state.md")]
mod fetched_state {}

#[doc = include_str!("../guide/fetching-internals.md")]
mod fetching_internals {}

#[doc = include_str!("../guide/fibers.md")]
mod fibers {}

#[doc = include_str!("../guide/first-steps.md")]
mod first_steps {}

#[doc = include_str!("../guide/forms.md")]
mod forms {}

#[doc = include_str!("../guide/guarantees.md")]
mod guarantees {}

#[doc = include_str!("../guide/lifetimes.md")]
mod lifetimes {}

#[doc = include_str!("../guide/loops-and-switches.md")]
mod loops_and_switches {}

#[doc = include_str!("../guide/map-async.md")]
mod map_async {}

#[doc = include_str!("../guide/nested-pipelines.md")]
mod nested_pipelines {}

#[doc = include_str!("../guide/notes-example.md")]
mod notes_example {}

#[doc = include_str!("../guide/outbox.md")]
mod outbox {}

#[doc = include_str!("../guide/performance.md")]
mod performance {}

#[doc = include_str!("../guide/pipeline.md")]
mod pipeline {}

#[doc = include_str!("../guide/pitfalls.md")]
mod pitfalls {}

#[doc = include_str!("../guide/promises.md")]
mod promises {}

#[doc = include_str!("../guide/save-queues.md")]
mod save_queues {}

#[doc = include_str!("../guide/search-example.md")]
mod search_example {}

#[doc = include_str!("../guide/stateful-nodes.md")]
mod stateful_nodes {}

#[doc = include_str!("../guide/strategies.md")]
mod strategies {}

#[doc = include_str!("../guide/streams-and-cells.md")]
mod streams_and_cells {}

#[doc = include_str!("../guide/tables.md")]
mod tables {}

#[doc = include_str!("../guide/testing.md")]
mod testing {}

#[doc = include_str!("../guide/time.md")]
mod time {}

#[doc = include_str!("../guide/tracker-example.md")]
mod tracker_example {}

#[doc = include_str!("../guide/transactions.md")]
mod transactions {}

#[doc = include_str!("../guide/ui-toolkits.md")]
mod ui_toolkits {}

#[doc = include_str!("../guide/worker-example.md")]
mod worker_example {}
