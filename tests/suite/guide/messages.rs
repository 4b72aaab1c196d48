//! The page of pitfalls quotes the library's own messages.

use std::panic::{AssertUnwindSafe, catch_unwind};

use seltzer::Graph;

use super::read;

fn message<R>(misuse: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(|| drop(misuse()))).expect_err("misuse panics");
    let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    // The page quotes only the first line.
    text.unwrap().lines().next().unwrap().to_owned()
}

#[test]
fn each_quotation_is_what_its_misuse_says() {
    let (graph, other) = (Graph::new(), Graph::new());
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
        message(|| cell.lift(&foreign, |(), ()| ())),
    ];

    let page = read("guide/pitfalls.md");
    let quotations = page.split("\n\n").filter_map(|paragraph| paragraph.strip_prefix("> "));
    assert_eq!(quotations.map(|quotation| quotation.replace("\n> ", " ")).collect::<Vec<_>>(), said);
}
