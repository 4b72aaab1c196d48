//! What `guide/nested-pipelines.md` says about timeouts and retries, against a server that is in trouble.

use seltzer::{pipeline::Retry, strategy::Queue};

use super::pipeline_server::{Server, TROUBLES, Trouble, seconds};
use crate::support::{virtual_time, with};

/// Imports one text, with a timeout and retries on the inner pipeline or on the outer one. Returns what was written.
fn import(trouble: Trouble, is_inner: bool) -> Vec<String> {
    let (main, graph) = virtual_time();
    let server = Server::new(main.clock(), trouble);
    let (mut inner, mut outer) = (graph.pipeline(Queue::new()), graph.pipeline(Queue::new()));
    if is_inner {
        inner = inner.timeout(seconds(5)).retry(Retry::exponential(10, seconds(1)));
    } else {
        outer = outer.timeout(seconds(5)).retry(Retry::exponential(10, seconds(60)));
    }
    let saver = inner.run(with!(server => move |text: String, _| server.clone().put(text)));
    let importer = outer.run(move |text: String, _| saver.execute(text));
    main.block_on(importer.execute("lime".into())).unwrap();
    server.written.take()
}

#[test]
fn a_timeout_and_retries_on_the_inner_pipeline_write_once() {
    for trouble in TROUBLES {
        assert_eq!(import(trouble, true), ["lime"], "{trouble:?}");
    }
}

#[test]
fn a_timeout_and_retries_on_the_outer_pipeline_write_twice() {
    assert_eq!(import(Trouble::Slow, false), ["lime", "lime"]);
}
