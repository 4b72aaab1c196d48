//! Draws a graph with egui.
//!
//! ```
//! use seltzer::{Field, toolkit::egui::Adapter};
//!
//! let context = egui::Context::default(); // With eframe, this is `creation.egui_ctx`.
//! let adapter = Adapter::new(&context);
//! let (set_name, name) = adapter.graph().cell_sink(String::from("Ada"));
//! let (entry, greeting) = (Field::from(set_name), name.map(|name| format!("Hello, {name}")));
//!
//! let draw = |ui: &mut egui::Ui| {
//!     adapter.frame(|now| {
//!         now.edit(&entry, |text| ui.text_edit_singleline(text));
//!         ui.label(now.get(&greeting));
//!     })
//! };
//! for _ in 0..3 {
//!     context.run_ui(Default::default(), draw).drop_without_applying_deltas();
//! }
//! assert!(!context.has_requested_repaint());
//!
//! entry.send("Grace".into());
//! assert!(context.has_requested_repaint());
//! ```

use std::sync::Arc;

use egui::{Context, ViewportId};

use super::{Snapshot, host::Host, snapshot::Reads};
use crate::{EventLoop, Graph, sync::Mutex};

/// Connects a graph to an egui viewport. Dropping it [lets the graph's saves finish](super#quitting).
#[derive(Debug)]
pub struct Adapter {
    reads: Reads,
    context: Context,
    viewport: ViewportId,
    host: Host,
}

impl Adapter {
    /// Makes a graph for the context's current viewport.
    ///
    /// egui can only run code by drawing a frame. So the graph's timers and operations run where [`Graph::new`] puts them,
    /// and they neither cause frames nor wait for one.
    pub fn new(context: &Context) -> Self {
        Self::with_graph(context, Graph::new())
    }

    /// Uses a graph that you have made, for example with handlers of your own or in virtual time.
    pub fn with_graph(context: &Context, graph: Graph) -> Self {
        let (viewport, event_loop) = (context.viewport_id(), EventLoop::new());
        let repaint = repainter(context, viewport);
        event_loop.on_wake(repaint.clone());
        Self { reads: Reads::new(repaint), context: context.clone(), viewport, host: Host { graph, event_loop } }
    }

    /// The graph to build the view model in.
    pub fn graph(&self) -> &Graph {
        &self.host.graph
    }

    /// A loop on egui's thread, for `listen_on`, `run_local` and [`Local`](crate::Local). Each of its jobs costs a frame.
    pub fn event_loop(&self) -> &EventLoop {
        &self.host.event_loop
    }

    /// Calls `draw` with the graph's current state. egui repaints when something that `draw` has read changes.
    ///
    /// Call it in each frame. The sends that `draw` makes are applied, in order, when it returns.
    ///
    /// # Panics
    ///
    /// As [`Graph::read`] does.
    #[track_caller]
    pub fn frame<R>(&self, draw: impl FnOnce(&Snapshot<'_>) -> R) -> R {
        self.turn();
        self.reads.record(self.graph(), self.context.cumulative_pass_nr_for(self.viewport), draw)
    }

    /// Runs the jobs of the [loop](Self::event_loop), as [`frame`](Self::frame) does before it draws. A hidden window has
    /// no frames, so if you use the loop, also call this from eframe's `App::logic`.
    pub fn turn(&self) {
        if let Some(wait) = self.host.turn() {
            self.context.request_repaint_after_for(wait, self.viewport);
        }
    }
}

/// Returns a function that asks for a repaint. During a pass it leaves that to the end of the pass, because the program may
/// be sending from inside `Context::input`, which holds the context's lock.
fn repainter(context: &Context, viewport: ViewportId) -> impl Fn() + Clone + Send + Sync + use<> {
    #[derive(Default)]
    struct Passes {
        /// The passes of viewports can be nested.
        open: u32,
        wants_repaint: bool,
    }

    let passes = Arc::new(Mutex::new(Passes::default()));
    let (at_begin, at_end) = (passes.clone(), passes.clone());
    context.on_begin_pass("seltzer", Arc::new(move |_| at_begin.lock().open += 1));
    let end_pass = move |ui: &mut egui::Ui| {
        let mut passes = at_end.lock();
        passes.open = passes.open.saturating_sub(1);
        let wants_repaint = std::mem::take(&mut passes.wants_repaint);
        drop(passes);
        if wants_repaint {
            ui.ctx().request_repaint_of(viewport);
        }
    };
    context.on_end_pass("seltzer", Arc::new(end_pass));

    let context = context.clone();
    move || {
        let mut passes = passes.lock();
        if passes.open > 0 {
            passes.wants_repaint = true;
        } else {
            drop(passes);
            context.request_repaint_of(viewport);
        }
    }
}
