//! `map_async`, its strategies and its options.

mod authoring;
mod bursts;
mod cancellation;
mod construct;
mod exclusion;
mod execute;
mod failures;
mod fairness;
mod growth;
mod lifetimes;
mod misuse;
mod operations;
mod options;
mod policies;
mod protocol;
mod random;
#[cfg(panic = "unwind")]
mod recovery;
mod release;
mod runtimes;
mod shutdown;
mod spy;
mod state;
mod support;
mod tables;
mod transitions;
