//! `split`, `defer` and the order of child transactions.

use crate::support::{Log, graph, hear, with};

#[test]
fn two_splits_fire_their_elements_pairwise() {
    let graph = graph();
    let ((left, lefts), (right, rights)) = (graph.stream_sink::<Vec<&str>>(), graph.stream_sink::<Vec<&str>>());
    let (lefts, rights) = (lefts.split().map(|l| l.to_string()), rights.split().map(|r| r.to_string()));
    let heard = hear(&lefts.merge(&rights, |l, r| format!("{l}{r}")));
    graph.transaction(|| {
        left.send(vec!["a", "b"]);
        right.send(vec!["x", "y", "z"]);
    });
    assert_eq!(heard.take(), ["ax", "by", "z"]);
}

#[test]
fn defer_fires_with_the_first_element_of_a_split() {
    let graph = graph();
    let (input, lists) = graph.stream_sink::<Vec<i32>>();
    let heard = hear(&lists.split().merge(&lists.map_to(100).defer(), |l, r| l + r));
    input.send(vec![1, 2]);
    input.send(vec![]);
    assert_eq!(heard.take(), [101, 2, 100]);
}

#[test]
fn the_children_of_a_child_come_before_its_sibling() {
    let graph = graph();
    let (input, tables) = graph.stream_sink::<Vec<Vec<i32>>>();
    let rows = tables.split();
    let heard = hear(&rows.map(|row| -row[0]).or_else(&rows.split()));
    input.send(vec![vec![1, 2], vec![3, 4]]);
    assert_eq!(heard.take(), [-1, 1, 2, -3, 3, 4]);
}

#[test]
fn a_child_sees_what_its_parent_and_elder_siblings_committed() {
    let graph = graph();
    let (input, lists) = graph.stream_sink::<Vec<usize>>();
    let items = lists.split();
    let (length, sum) = (lists.map(Vec::len).hold(0), items.fold(0, |sum, n| sum + n));
    let heard = hear(&items.snapshot2(&length, &sum, |_, length, sum| (*length, *sum)));
    input.send(vec![5, 6, 7]);
    assert_eq!(heard.take(), [(3, 0), (3, 5), (3, 11)]);
}

#[test]
fn listeners_come_first_then_children_then_queued_work() {
    let graph = graph();
    let ((input, inputs), (echo, echoes)) = (graph.stream_sink(), graph.stream_sink());
    let log = Log::new();
    let _listeners = [
        inputs.listen(move |()| echo.send("queued send")),
        echoes.listen(log.writer()),
        inputs.defer().map_to("child").listen(log.writer()),
        inputs.map_to("listener").listen(log.writer()),
    ];
    graph.transaction(|| {
        graph.post(with!(log => move || log.push("post")));
        input.send(());
    });
    assert_eq!(log.take(), ["listener", "child", "post", "queued send"]);
}

#[test]
fn a_node_built_in_a_child_takes_nothing_of_the_parent() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let deferred = numbers.defer();
    let built = hear(&deferred.map(with!(deferred => move |_| (numbers.hold(0), deferred.hold(0)))));
    input.send(7);
    let (of_parent, of_child) = built.take().remove(0);
    assert_eq!((of_parent.sample(), of_child.sample()), (0, 7));
}

#[test]
fn a_split_built_by_a_function_takes_the_instant_that_built_it() {
    let graph = graph();
    let (input, lists) = graph.stream_sink::<Vec<i32>>();
    let heard = hear(&lists.map(with!(lists => move |_| lists.split())).hold(graph.never()).switch());
    input.send(vec![1, 2]);
    assert_eq!(heard.take(), [1, 2]);
}
