//! The page of pitfalls quotes the library's own messages.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use seltzer::{EventLoop, Graph};

use super::read;

fn message<R>(misuse: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(|| drop(misuse()))).expect_err("misuse panics");
    let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    // The page has an ellipsis in place of a location, and quotes only the first line.
    let words =
        text.unwrap().lines().next().unwrap().split(' ').map(|word| if word.contains(".rs:") { "…" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_quotation_is_what_its_misuse_says() {
    let (graph, other, main) = (Graph::new(), Graph::new(), EventLoop::new());
    let (input, events) = graph.stream_sink::<()>();
    let (cell, foreign) = (graph.constant(()), other.constant(()));
    let said = [
        message(|| {
            let echo = input.clone();
            let _echoes = events.map(move |()| echo.send(()));
            input.send(());
        }),
        message(|| graph.transaction(|| [input.send(()), input.send(())])),
        message(|| graph.loop_stream(|again| events.or_else(again))),
        message(|| graph.loop_cell::<u32>(|open| graph.constant(open.sample()))),
        message(|| graph.transaction(|| graph.forward_stream::<()>())),
        message(|| graph.forward_stream::<()>()),
        message(|| cell.values()),
        message(|| cell.lift(&foreign, |(), ()| ())),
        message(|| graph.transaction(|| foreign.sample())),
        message(|| main.block_on(async { main.block_on(async {}) })),
        message(|| main.advance(Duration::ZERO)),
    ];

    let page = read("guide/pitfalls.md");
    let quotations = page.split("\n\n").filter_map(|paragraph| paragraph.strip_prefix("> "));
    assert_eq!(quotations.map(|quotation| quotation.replace("\n> ", " ")).collect::<Vec<_>>(), said);
}
