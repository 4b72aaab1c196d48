//! Which spans an operation runs in. A binary of its own, since a subscriber changes what every thread records.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use seltzer::{EventLoop, Graph, Pipeline, strategy::Parallel};
use tracing::{Level, Span};
use tracing_subscriber::{Registry, filter::LevelFilter, layer::SubscriberExt, registry::LookupSpan};

/// The names of the spans that the caller is in, outermost first.
fn spans() -> Vec<&'static str> {
    let names = |(id, dispatch): (&tracing::Id, &tracing::Dispatch)| {
        let registry: &Registry = dispatch.downcast_ref().unwrap();
        registry.span(id).unwrap().scope().from_root().map(|span| span.name()).collect()
    };
    Span::current().with_subscriber(names).unwrap_or_default()
}

fn at_level<R>(level: Level, work: impl FnOnce() -> R) -> R {
    tracing::subscriber::with_default(Registry::default().with(LevelFilter::from_level(level)), work)
}

/// The spans of the last of 300 operations, each of which sends or executes the next input.
fn last_of_a_chain(executes: bool) -> Vec<&'static str> {
    let main = EventLoop::new();
    let (sink, source) = Graph::on(&main).stream_sink::<u32>();
    let (own, next) = (Arc::new(Mutex::new(None::<Pipeline<_, _, _>>)), sink.clone());
    let shared = own.clone();
    let pipeline = source.map_async(Parallel::new(), move |left, _| {
        let seen = spans();
        let _step = tracing::info_span!("step").entered();
        match left {
            0 => {}
            _ if executes => drop(shared.lock().unwrap().as_ref().unwrap().execute(left - 1)),
            _ => next.send(left - 1),
        }
        async move { Ok::<_, Infallible>(seen) }
    });
    let last = pipeline.results().hold(Vec::new());
    *own.lock().unwrap() = Some(pipeline);
    tracing::info_span!("click").in_scope(|| sink.send(300));
    main.run_until_stalled();
    own.lock().unwrap().take();
    last.sample()
}

/// One test, since the level that is in force is the highest of any thread's.
#[test]
fn spans_do_not_nest_without_end_and_a_caller_lends_its_own() {
    assert_eq!(at_level(Level::DEBUG, || last_of_a_chain(false)), ["click", "item"]);
    for level in [Level::DEBUG, Level::INFO] {
        assert!(at_level(level, || last_of_a_chain(true)).len() < 20);
    }

    at_level(Level::INFO, || {
        let main = EventLoop::new();
        let pipeline =
            Graph::on(&main).never().map_async(Parallel::new(), |(), _| async { Ok::<_, Infallible>(spans()) });
        let answer = tracing::info_span!("request").in_scope(|| pipeline.execute(()));
        assert_eq!(main.block_on(answer), Ok(vec!["request"]));
    });
}
