//! What happens to values that are waiting for a timer when their scope closes.

use std::{convert::Infallible, time::Duration};

use seltzer::{
    EventLoop, Graph,
    strategy::{Debounce, KeepLatest},
};

use crate::support::{Log, with};

#[test]
fn closing_a_scope_loses_what_waits_in_a_stream_but_a_pipeline_still_saves_it() {
    let (main, second) = (EventLoop::with_virtual_time(), Duration::from_secs(1));
    let graph = Graph::on(&main);
    let (edit, edits) = graph.stream_sink();
    let (window, saved) = (graph.scope(), Log::new());
    let timed = window.build(|| {
        let save = with!(saved => move |text: &'static str, _| {
            saved.push(text);
            async { Ok::<_, Infallible>(()) }
        });
        window.keep(edits.map_async(Debounce::new(second, KeepLatest::new()), save));
        [edits.debounce(second), edits.throttle(second)]
    });
    let [debounced, throttled] = timed.map(|stream| stream.hold(""));

    edit.send("first");
    edit.send("last");
    window.close();
    main.advance(second * 5);
    assert_eq!((debounced.sample(), throttled.sample(), saved.take()), ("", "first", vec!["last"]));

    drop((edit, edits, debounced, throttled));
    assert_eq!(graph.node_count(), 0);
}
