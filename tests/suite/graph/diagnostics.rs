//! What `to_dot` draws, and what `Debug` shows.

use std::fmt::Debug;

use seltzer::{Graph, strategy::Queue};

use crate::support::{Log, during_a_transaction, graph, ms, on_small_stack, virtual_time, with};

/// The graph's DOT text, taken apart. It insists that each label is one quoted string, on a line of its own.
struct Picture {
    /// Each node's id, the lines of its label short of the origin, and whether it is in a scope's frame.
    nodes: Vec<(String, Vec<String>, bool)>,
    edges: Vec<String>,
}

impl Picture {
    fn of(graph: &Graph) -> Self {
        let (dot, mut nodes, mut edges, mut framed) = (graph.to_dot(), Vec::new(), Vec::new(), false);
        assert!(dot.starts_with("digraph seltzer {\n") && dot.ends_with("}\n"), "{dot}");
        for line in dot.lines().map(str::trim) {
            let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
            match word {
                "subgraph" | "}" => framed = word == "subgraph",
                "digraph" | "graph" | "node" | "edge" | "label=\"scope\";" => {}
                _ if rest.starts_with("->") => edges.push(line.to_owned()),
                _ => nodes.push((word.to_owned(), label(rest.strip_prefix("[label=\"").expect(line)), framed)),
            }
        }
        Picture { nodes, edges }
    }

    fn labels(&self) -> Vec<String> {
        self.nodes.iter().map(|(_, lines, _)| lines.join(", ")).collect()
    }

    /// Each as `source -> target`, by the first lines of their labels, and then the arrow's own label.
    fn arrows(&self) -> Vec<String> {
        let title = |id: &str| &self.nodes.iter().find(|node| node.0 == id).expect("an arrow joins two nodes").1[0];
        let arrow = |line: &String| {
            let words: Vec<_> = line.trim_end_matches(';').split(' ').collect();
            format!("{} -> {}{}", title(words[0]), title(words[2]), line.split('"').nth(1).unwrap_or(""))
        };
        self.edges.iter().map(arrow).collect()
    }
}

/// Reads a label as Graphviz does, up to its closing quote.
fn label(text: &str) -> Vec<String> {
    let (mut characters, mut shown) = (text.chars(), String::new());
    loop {
        match characters.next().expect("the label ends on its line") {
            '"' => break,
            '\\' => match characters.next() {
                Some('n') => shown.push('\n'),
                Some(plain @ ('"' | '\\')) => shown.push(plain),
                other => panic!("Graphviz would act on the escape {other:?} in {text}"),
            },
            character => shown.push(character),
        }
    }
    assert!(characters.as_str().starts_with(", style=") && !shown.replace("&amp;", "").contains('&'), "{text}");
    shown.replace("&amp;", "&").split('\n').filter(|line| !line.contains(".rs:")).map(str::to_owned).collect()
}

#[test]
fn an_empty_graph_is_an_empty_picture() {
    let picture = Picture::of(&graph());
    assert!(picture.nodes.is_empty() && picture.edges.is_empty());
}

#[test]
fn a_node_shows_its_name_its_kind_and_its_handles() {
    let graph = graph();
    let (_input, numbers) = graph.stream_sink::<i32>();
    let total = numbers.map(|n| n + 1).named("successors").fold(0, |sum, n| sum + n).named("total");
    let _listener = total.listen(|_| ());
    let picture = Picture::of(&graph);
    assert_eq!(picture.labels(), ["sink, 2 handles", "successors, map", "total, fold, 1 handle", "listen, 1 handle"]);
    assert_eq!(picture.arrows(), ["sink -> successors", "successors -> total", "total -> listen"]);
}

#[test]
fn a_debug_build_shows_the_line_that_made_each_node() {
    let (_main, graph) = virtual_time();
    let first = line!() + 1;
    let (_input, numbers) = graph.stream_sink::<i32>();
    let last = numbers.hold(0);
    let _quiet = numbers.debounce(ms(1));
    let _watch = last.watch();
    let dot = graph.to_dot();
    for (kind, line) in ["sink", "hold", "debounce", "watch"].into_iter().zip(first..) {
        assert_eq!(dot.contains(&format!("\"{kind}\\n{}:{line}\\n", file!())), cfg!(debug_assertions), "{dot}");
    }
    assert_eq!(format!("{last:?}").contains(&format!("{}:{}:", file!(), first + 1)), cfg!(debug_assertions));
}

#[test]
fn an_arrow_says_how_its_target_uses_its_source() {
    let graph = graph();
    let (clicks, open) = (graph.never::<()>().named("clicks"), graph.constant(true).named("open"));
    let _followed = graph.constant(clicks.gate(&open)).named("selector").switch();
    let arrows = ["clicks -> gate", "open -> gate reads", "selector -> switch delayed", "gate -> switch follows"];
    assert_eq!(Picture::of(&graph).arrows(), arrows);
}

#[test]
fn the_picture_shows_what_keeps_a_leaked_loop_alive() {
    let graph = graph();
    let (clicks, scope) = (graph.never::<()>().named("clicks"), graph.scope());
    scope.build(|| {
        _ = graph.loop_cell::<u32>(|count| clicks.map(with!(count => move |()| count.sample() + 1)).hold(0));
        clicks.listen(|()| ()).detach();
    });
    let picture = Picture::of(&graph);
    assert_eq!(picture.labels(), ["clicks, never, 1 handle", "loop, 1 handle", "map", "hold", "listen, detached"]);
    assert_eq!(picture.arrows(), ["hold -> loop", "clicks -> map", "map -> hold", "clicks -> listen"]);
    assert!(picture.nodes.iter().all(|(_, lines, framed)| *framed == (lines[0] != "clicks")));
    scope.close();
    assert_eq!(Picture::of(&graph).labels(), ["clicks, never, 1 handle"]);
}

#[test]
fn what_outlives_its_scope_is_drawn_as_disconnected() {
    let graph = graph();
    let last = graph.scope().build(|| graph.never::<i32>().hold(0));
    assert_eq!(Picture::of(&graph).labels(), ["hold, 1 handle, disconnected"]);
    assert!(format!("{last:?}").contains("connected: false"));
}

#[test]
fn a_name_stays_text() {
    let graph = graph();
    let unchanged = [r#""]; n0 -> n0 [URL="x"#, "ends with \\", r"\N \G \l \n", "&lt; &#10; <b>{a|b}</b>", "größe 水"];
    let controls = [("a\u{1b}[2J\0", r"a\u{1b}[2J\u{0}"), ("tab\tand\r", r"tab\tand\r"), ("two\n}", "two, }")];
    for (name, shown) in unchanged.map(|name| (name, name)).into_iter().chain(controls) {
        let stream = graph.never::<()>().named(name);
        let picture = Picture::of(&graph);
        assert_eq!((picture.labels(), picture.edges.len()), (vec![format!("{shown}, never, 1 handle")], 0));
        assert!(!format!("{stream:?}").contains(char::is_control));
    }
}

#[test]
fn a_deep_graph_is_drawn_without_recursion() {
    on_small_stack(|| {
        let graph = graph();
        let _end = (0..20_000).fold(graph.never::<u32>(), |chain, _| chain.map(|n| n + 1));
        let picture = Picture::of(&graph);
        assert_eq!((picture.nodes.len(), picture.edges.len()), (20_001, 20_000));
    });
}

#[test]
fn debug_shows_the_kind_and_the_name_also_in_a_callback() {
    let graph = graph();
    let ((input, number), log) = (graph.cell_sink(1), Log::new());
    let double = number.map(|n| 2 * n).named("double");
    let shown = format!("{double:?}");
    assert!(shown.starts_with(r#"Cell { kind: "map", name: "double", "#) && shown.ends_with("connected: true }"));
    let describe = with!(log => move |_: &i32| log.push(format!("{double:?}")));
    let _callbacks = (number.updates().map(describe.clone()), number.updates().listen(describe));
    input.send(2);
    assert_eq!(log.take(), [shown.as_str(); 2]);
    assert!(format!("{:?}", *graph).ends_with("nodes: 6 }"));
}

#[test]
fn debug_leaves_out_what_it_would_have_to_wait_for() {
    let ((_main, graph), other) = (virtual_time(), graph());
    let ((input, numbers), (setter, number)) = (graph.stream_sink::<u8>(), graph.cell_sink(0));
    let pipeline = numbers.map_async(Queue::new(), |n, _| async move { Ok::<_, ()>(n) });
    let (watch, router, listener) = (number.watch(), numbers.route(|n| *n), numbers.listen(|_| ()));
    let (monitor, status, scope) = (pipeline.monitor(), pipeline.status(), graph.scope());
    let handles: [&dyn Debug; 11] =
        [&*graph, &input, &numbers, &setter, &number, &watch, &router, &listener, &pipeline, &monitor, &status];
    let are_partial = || handles.map(|handle| format!("{handle:?}").ends_with(" .. }"));

    assert_eq!(are_partial(), [false; 11]);
    assert_eq!(other.transaction(are_partial), [true; 11]);
    let while_locked = || {
        assert_eq!(are_partial(), [true; 11]);
        assert_eq!(format!("{scope:?}"), "Scope { closed: false, kept: 0 }");
    };
    during_a_transaction(&graph, || (), while_locked);
}
