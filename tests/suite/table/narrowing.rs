//! Filters that are told which queries narrow which.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::{
    support::{graph, panic_of, unlucky, with},
    table::mirror::keys,
};

#[test]
fn typing_and_deleting_test_only_the_rows_that_can_change() {
    // The filter's check of its shortcuts adds up to this many calls.
    let checked = if cfg!(debug_assertions) { 10_000 } else { 16 };
    let (graph, calls) = (graph(), Arc::new(AtomicUsize::new(0)));
    let ((_, numbers), (set_divisor, divisor)) =
        (graph.table_sink((0..60_000).map(|n| (n, ()))), graph.cell_sink(1_usize));
    let hits = numbers.filter_narrowing(
        &divisor,
        |narrow, wide| narrow.is_multiple_of(*wide),
        with!(calls => move |divisor, n: &usize, ()| (calls.fetch_add(1, Relaxed), n.is_multiple_of(*divisor)).1),
    );
    let page = hits.window(&graph.constant(1..3));

    let steps = [(2, 60_000), (4, 30_000), (40, 15_000), (40, 0), (4, 13_500), (6, 30_000), (3, 50_000), (5, 60_000)];
    for (divisor, tested) in steps {
        calls.store(0, Relaxed);
        set_divisor.send(divisor);
        assert!((tested..=tested + checked).contains(&calls.load(Relaxed)), "{calls:?} calls for {divisor}");
        assert_eq!((keys(&page), hits.count().sample()), (vec![divisor, 2 * divisor], 60_000 / divisor));
    }
}

#[test]
fn a_backspace_finds_the_rows_that_were_edited_or_rolled_back_meanwhile() {
    let graph = graph();
    let (edit, words) = graph.table_sink((0..).zip(["abc", "ab", "a", "ax"].into_iter().chain(["x"; 20])));
    let ((set_query, query), (set_luck, luck)) = (graph.cell_sink(""), graph.cell_sink(0));
    let hits =
        words.filter_narrowing(&query, |narrow, wide| narrow.contains(wide), |query, _, word| word.contains(query));
    let _last = hits.count().lift(&luck, |_, luck| unlucky(luck));

    set_query.send("a");
    graph.transaction(|| (set_query.send("ab"), edit.insert(4, "ay")));
    set_query.send("abc");
    edit.edit(|edit| edit.insert(5, "abz").remove(3));
    let failing =
        || graph.transaction(|| (edit.remove(1), edit.insert(6, "ab"), set_query.send("ab"), set_luck.send(13)));
    assert_eq!((panic_of(failing), keys(&hits)), ("unlucky".into(), vec![0]));

    set_query.send("ab");
    assert_eq!(keys(&hits), [0, 1, 5]);
    graph.transaction(|| (set_query.send("a"), edit.insert(0, "x"), edit.insert(30, "a")));
    assert_eq!(keys(&hits), [1, 2, 4, 5, 30]);
}

#[test]
fn a_wrong_claim_is_reported_and_shows_no_wrong_rows() {
    type Narrows = fn(&&str, &&str) -> bool;
    let claims: [(Narrows, _, _, _); 2] = [
        (|narrow, wide| wide.contains(narrow), "ab", r#"says that "a" narrows "ab""#, vec![2]),
        (|narrow, wide| narrow.len() > wide.len(), "xy", r#"says that "xy" narrows "a""#, vec![3]),
    ];
    for (narrows, next, complaint, expected) in claims {
        let graph = graph();
        let ((_, words), (set_query, query)) =
            (graph.table_sink([(1, "a"), (2, "ab"), (3, "xy")]), graph.cell_sink("a"));
        let hits = words.filter_narrowing(&query, narrows, |query, _, word| word.contains(query));
        if cfg!(debug_assertions) {
            let message = panic_of(|| set_query.send(next));
            assert!(message.contains(complaint) && message.contains("narrowing.rs"), "{message}");
            assert_eq!((query.sample(), keys(&hits)), ("a", vec![1, 2]));
        } else {
            set_query.send(next);
            assert_eq!(keys(&hits), expected);
        }
    }
}
