//! A pipeline of names in virtual time, whose every attempt takes 10 ms.

use std::sync::{Arc, Mutex};

use seltzer::{
    AsyncConcurrencyStrategy, Deferred, Error, EventLoop, Listener, Pipeline, StreamSink,
    pipeline::{Builder, ItemId},
};

pub(crate) use crate::support::with;
pub use crate::support::{Checked, Log, hear, hear_cell, ms, panic_of, virtual_time};

/// The group of "a1" is 'a'. Each '!' in a name fails one attempt that it is in, and a '?' fails that input alone.
pub type Name = &'static str;
pub type Options = Builder<Name, Name, Name>;

pub fn letter(name: &Name) -> char {
    name.chars().next().unwrap()
}

pub struct Rig {
    pub sink: StreamSink<Name>,
    pub pipeline: Pipeline<Name, Name, Name>,
    calls: Log<String>,
    ends: Log<String>,
    ids: Arc<Mutex<Vec<(Name, ItemId)>>>,
    _listeners: [Listener; 3],
    _graph: Checked,
    pub main: EventLoop,
}

impl Rig {
    pub fn new(strategy: impl AsyncConcurrencyStrategy<Name>) -> Self {
        Self::with(strategy, |options, _| options)
    }

    pub fn with(
        strategy: impl AsyncConcurrencyStrategy<Name>,
        options: impl FnOnce(Options, &Checked) -> Options,
    ) -> Self {
        let (main, graph) = virtual_time();
        let ((sink, source), calls, ends) = (graph.stream_sink(), Log::new(), Log::new());
        let (clock, ids) = (graph.clock(), Arc::<Mutex<Vec<_>>>::default());
        let start = clock.now();
        let pipeline =
            options(source.map_async_with(strategy), &graph).run_batched(with!(calls => move |names, attempt| {
                calls.push(format!("{} at {}", names.join("+"), (clock.now() - start).as_millis()));
                let work = clock.sleep(ms(10));
                async move {
                    work.await;
                    if names.iter().any(|name| name.matches('!').count() >= attempt.number() as usize) {
                        return Err("failed");
                    }
                    Ok(names.into_iter().map(|name| if name.contains('?') { Err("bad") } else { Ok(name) }).collect())
                }
            }));
        let _listeners = [
            pipeline.outcomes().listen(with!(ends => move |outcome| {
                ends.push(format!("{} {}", outcome.input(), describe(outcome.result().map(|_| "ok"))));
            })),
            pipeline.canceled().listen(with!(ends => move |items| {
                items.iter().for_each(|(item, reason)| ends.push(format!("{} {reason:?}", item.input())));
            })),
            pipeline
                .transitions()
                .listen(with!(ids => move |change| ids.lock().unwrap().push((*change.input(), change.id())))),
        ];
        Self { sink, pipeline, calls, ends, ids, _listeners, _graph: graph, main }
    }

    /// Sends each name in a transaction of its own, and lets the loop work after each.
    pub fn send<const N: usize>(&self, names: [Name; N]) -> &Self {
        for name in names {
            self.sink.send(name);
            self.advance(0);
        }
        self
    }

    pub fn advance(&self, milliseconds: u64) -> &Self {
        self.main.advance(ms(milliseconds));
        self.pipeline.check_invariants();
        self
    }

    pub fn cancel(&self, name: Name) -> &Self {
        let id = self.ids.lock().unwrap().iter().rfind(|known| known.0 == name).expect("it has been admitted").1;
        self.pipeline.cancel(id);
        self.advance(0)
    }

    /// The calls of the operation since this was last asked: "a at 0, b+c at 10".
    pub fn calls(&self) -> String {
        self.calls.take().join(", ")
    }

    /// The ends since this was last asked: "a ok, b failed, c Requested".
    pub fn ends(&self) -> String {
        self.ends.take().join(", ")
    }

    /// What `deferred` has settled with, once nothing is ready.
    pub fn answer<T: Send + 'static, E: Send + 'static>(
        &self,
        deferred: &mut Deferred<T, E>,
    ) -> Option<Result<T, Error<E>>> {
        self.advance(0);
        futures::FutureExt::now_or_never(deferred)
    }
}

pub fn describe(end: Result<&str, &Error<Arc<Name>>>) -> String {
    match end {
        Ok(value) => value.into(),
        Err(Error::Failed(error)) => error.to_string(),
        Err(Error::Panicked(panic)) => format!("Panicked({panic})"),
        Err(Error::Canceled(reason)) => format!("{reason:?}"),
        Err(other) => format!("{other:?}"),
    }
}

/// A rig whose pipeline is paused until the sink says otherwise.
pub fn paused(
    strategy: impl AsyncConcurrencyStrategy<Name>,
    options: impl FnOnce(Options) -> Options,
) -> (Rig, seltzer::CellSink<bool>) {
    let mut pause = None;
    let rig =
        Rig::with(strategy, |builder, graph| options(builder).paused(&pause.insert(graph.cell_sink(true).0).cell()));
    (rig, pause.unwrap())
}
