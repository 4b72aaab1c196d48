//! Adapters for UI toolkits. Each is a module behind the feature of its name.
//!
//! | feature | for | the view |
//! | --- | --- | --- |
//! | `egui` | egui 0.38 | reads a `Snapshot` in each frame |
//! | `iced` | iced 0.14 | reads a `Snapshot` in `view`, or subscribes to cells and tables |
//! | `slint` | Slint 1.18 | has its properties and models set |
//! | `leptos` | Leptos 0.8 | reads signals |
//!
//! Keep the state in a *view model*: a struct of cells, tables and [fields](crate::Field) with no toolkit code in it. An
//! adapter gives you the [`Graph`](crate::Graph) to build it in, fills the first frame, and does nothing while the
//! program is idle.
//!
//! Slint has a licence of its own: the GPL, a royalty-free licence or a commercial one. It applies to a program that turns
//! on the feature `slint`. The feature `egui` needs Rust 1.95.
//!
//! # Quitting
//!
//! Dropping the `Adapter` of egui, iced or Slint lets the graph's saves finish, since the process is about to end. It
//! [flushes](crate::Pipeline::flush) every [write pipeline](crate::Pipeline#how-a-pipeline-ends), and blocks until their
//! items have ended and every outbox has stored its changes. It does not wait for a paused pipeline, and it gives up after
//! five seconds. It logs an error if one of these saves fails or is left unfinished. Make one adapter for the whole program.
//!
//! A value that still waits in a stream's [`debounce`](crate::Stream::debounce) has not reached a pipeline, and is lost. For
//! autosave, use [`strategy::Debounce`](crate::strategy::Debounce).
//!
//! To wait longer, or to ask the user about a save that has failed, call [`shutdown`](crate::Pipeline::shutdown) before
//! the window closes. A browser lets no page wait, so there only an outbox keeps the last edits.

#[cfg(feature = "egui")]
pub mod egui;
#[cfg(any(feature = "egui", feature = "iced", feature = "slint"))]
mod host;
#[cfg(feature = "iced")]
pub mod iced;
#[cfg(feature = "leptos")]
pub mod leptos;
#[cfg(feature = "slint")]
pub mod slint;
#[cfg(any(feature = "egui", feature = "iced"))]
mod snapshot;

#[cfg(any(feature = "egui", feature = "iced"))]
pub use snapshot::Snapshot;
