//! The pictures in the guide are what `to_dot` draws.

use std::{
    convert::Infallible,
    fs,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use seltzer::{Cell, EventLoop, Graph, strategy::SwitchLatest};

use super::read;

#[test]
fn a_search_box() {
    let graph = Graph::on(&EventLoop::new());
    let (_keys, typed) = graph.stream_sink::<&str>();
    let window = graph.scope();
    window.build(|| {
        let queries = typed.named("keys").debounce(Duration::from_millis(100));
        let searches = queries.map_async(SwitchLatest::new(), |query, _| async move { Ok::<_, Infallible>(query) });
        let hits = searches.results().hold("").named("hits");
        let view = hits.lift(&searches.is_running(), |hits, busy| (*hits, *busy)).named("view");
        window.keep(view.listen(|_| ()));
    });
    assert_drawn(&graph, "graph");
}

#[test]
fn a_leak() {
    let graph = Graph::new();
    let (_, clicks) = graph.stream_sink::<()>();
    // The closure holds its loop through this, so that the test can end the leak after drawing it.
    let captured = Arc::new(Mutex::new(None));
    drop(graph.loop_cell(|count| {
        *captured.lock().unwrap() = Some(count.clone());
        let count = captured.clone();
        clicks.map(move |()| count.lock().unwrap().as_ref().map_or(0, Cell::sample) + 1).hold(0).named("count")
    }));
    assert_drawn(&graph, "leak");
    let count = captured.lock().unwrap().take();
    drop((count, clicks));
    assert_eq!(graph.node_count(), 0);
}

#[test]
fn a_virtual_list() {
    let graph = Graph::new();
    let (_edit, mails) = graph.table_sink([(1, "Hello")]);
    let (query, positions) = (graph.cell_sink("").1.named("query"), graph.cell_sink(0..50).1.named("scroll"));
    let sorted = mails.named("mails").sort_by_key(|id, _| *id);
    let hits = sorted.filter_with(&query, |query, _, subject| subject.contains(query)).named("hits");
    let _shown = (hits.count().named("total"), hits.window(&positions).listen(|_| ()));
    drop((sorted, hits));
    assert_drawn(&graph, "tables");
}

/// Compares labels and arrows, so that the test needs no Graphviz.
fn assert_drawn(graph: &Graph, name: &str) {
    let (dot, source) = (graph.to_dot(), Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.dot")));
    fs::write(&source, &dot).unwrap();
    let path = format!("guide/images/{name}.svg");
    let (svg, mend) = (read(&path), format!("run `dot -Tsvg {} -o {path}`", source.display()));

    let labels = dot.split("label=\"").skip(1).flat_map(|rest| rest.split('"').next().unwrap().split("\\n"));
    for label in labels.filter(|label| !label.contains(".rs:")) {
        assert!(svg.contains(&format!("{}</text>", label.trim())), "{label:?} is not in the picture: {mend}");
    }
    let arrows: Vec<_> = dot.lines().filter_map(|line| line.split(['[', ';']).next()?.split_once(" -> ")).collect();
    for (from, to) in &arrows {
        let title = format!("<title>{}&#45;&gt;{}</title>", from.trim(), to.trim());
        assert!(svg.contains(&title), "an arrow is not in the picture: {mend}");
    }
    assert_eq!(svg.matches(r#"class="edge""#).count(), arrows.len(), "{mend}");
}
