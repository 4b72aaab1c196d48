//! Each instant is all or nothing, and the graph outlives every panic.

use seltzer::Graph;

use crate::support::{Checked, Log, graph, hear, hear_cell, ms, panic_of, unlucky, with};

#[test]
fn a_panic_in_one_branch_changes_nothing_in_the_others() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let cells = [numbers.hold(0), numbers.map(unlucky).hold(0), numbers.fold(0, |sum, n| sum + n)];
    let (heard, watch) = (hear(&graph.lift_all(cells.clone(), <[i32]>::to_vec).updates()), cells[0].watch());
    assert_eq!(panic_of(|| input.send(13)), "unlucky");
    assert_eq!((cells.each_ref().map(|cell| cell.sample()), *watch.load()), ([0; 3], 0));
    input.send(1);
    assert_eq!(heard.take(), [[1, 1, 1]]);
}

#[test]
fn scan_once_and_dedup_forget_a_failed_instant() {
    let graph = graph();
    let ((input, numbers), (trip, trips)) = (graph.stream_sink(), graph.stream_sink());
    let outputs = [numbers.scan(0, |count, _| (count + 1, *count)), numbers.once(), numbers.dedup()];
    let _last = trips.or_else(&graph.merge_all(outputs.clone(), |l, _| *l)).map(unlucky);
    let heard = outputs.each_ref().map(hear);
    panic_of(|| graph.transaction(|| (input.send(5), trip.send(13))));
    input.send(5);
    assert_eq!(heard.map(|heard| heard.take()), [[0], [5], [5]]);
}

#[test]
fn switches_stay_where_they_were_after_a_failed_instant() {
    let graph = graph();
    let ((old, old_cell), (new, new_cell)) = (graph.cell_sink(1), graph.cell_sink(13));
    let (choose, chosen) = graph.cell_sink(old_cell);
    let (cells, streams) =
        (hear_cell(&chosen.switch().map(unlucky)), hear(&chosen.map(|cell| cell.updates()).switch()));
    panic_of(|| choose.send(new_cell));
    new.send(20);
    old.send(2);
    assert_eq!((cells.take(), streams.take()), (vec![1, 2], vec![2]));
}

#[test]
fn a_failed_body_loses_its_sends_and_keeps_its_posts() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers);
    let body = || {
        input.send(1);
        graph.post(with!(input => move || input.send(2)));
        panic!("in the body");
    };
    assert_eq!(panic_of(|| graph.transaction(body)), "in the body");
    assert_eq!(heard.take(), [2]);
}

#[test]
fn failed_propagation_discards_posts_and_children() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.defer());
    let _fragile = numbers.or_else(&numbers).map(unlucky);
    panic_of(|| graph.transaction(|| (graph.post(with!(input => move || input.send(2))), input.send(13))));
    input.send(3);
    assert_eq!(heard.take(), [3]);
}

#[test]
fn what_a_failed_instant_built_is_disconnected() {
    let graph = graph();
    let ((input, numbers), built) = (graph.stream_sink(), Log::new());
    let build = with!(numbers, built => move || built.push((numbers.hold(0), hear(&numbers))));
    let _fragile = numbers.filter(|n| *n == 13).map(with!(build => move |n| (build(), unlucky(n))));
    panic_of(|| graph.transaction(|| (build(), input.send(13))));
    panic_of(|| graph.transaction(|| (build(), unlucky(&13))));
    input.send(1);
    let seen: Vec<_> = built.take().iter().map(|(cell, heard)| (cell.sample(), heard.nothing())).collect();
    assert_eq!(seen, [(0, true); 3]);
}

#[test]
fn a_failed_child_does_not_stop_its_siblings_or_undo_its_parent() {
    let graph = graph();
    let (input, lists) = graph.stream_sink::<Vec<i32>>();
    let (length, heard) = (lists.map(Vec::len).hold(0), hear(&lists.split().map(unlucky)));
    assert_eq!(panic_of(|| input.send(vec![1, 13, 2])), "unlucky");
    assert_eq!((length.sample(), heard.take()), (3, vec![1, 2]));
}

#[test]
fn failed_queued_work_does_not_stop_the_rest() {
    let graph = graph();
    let ((input, inputs), (echo, echoes)) = (graph.stream_sink(), graph.stream_sink());
    let heard = hear(&echoes.map(unlucky));
    let _listener = inputs.listen(with!(graph => move |()| {
        echo.send(13);
        graph.post(|| panic!("in a post"));
        echo.send(2);
    }));
    assert_eq!(panic_of(|| input.send(())), "unlucky");
    assert_eq!(heard.take(), [2]);
}

#[test]
fn a_panicking_listener_stops_nothing_and_the_first_panic_reaches_the_sender() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let _failing = ["first", "second"].map(|which| numbers.listen(move |n| assert!(*n != 13, "{which}")));
    let (last, heard, children) = (numbers.hold(0), hear(&numbers), hear(&numbers.defer()));
    assert_eq!(panic_of(|| input.send(13)), "first");
    assert_eq!((last.sample(), heard.take(), children.take()), (13, vec![13], vec![13]));
    assert_eq!(panic_of(|| input.send(13)), "first");
}

#[test]
fn a_panic_in_combine_or_update_fails_the_transaction() {
    let graph = graph();
    let ((input, numbers), (setter, list)) =
        (graph.stream_sink_with(|a, b| unlucky(&(a + b))), graph.cell_sink(vec![1]));
    let heard = hear(&numbers);
    panic_of(|| graph.transaction(|| (setter.send(vec![2]), input.send(6), input.send(7))));
    panic_of(|| {
        setter.update(|list| {
            list.clear();
            panic!("half way");
        })
    });
    input.send(1);
    assert_eq!((heard.take(), list.sample()), (vec![1], vec![1]));
}

#[test]
fn a_panic_in_a_first_value_reaches_the_builder() {
    let graph = graph();
    let (input, number) = graph.cell_sink(13);
    assert_eq!(panic_of(|| number.map(unlucky)), "unlucky");
    input.send(1);
    assert_eq!(number.map(unlucky).sample(), 1);
}

#[test]
fn a_panic_inside_with_still_lets_its_sends_through() {
    let graph = graph();
    let (input, number) = graph.cell_sink(13);
    assert_eq!(panic_of(|| number.with(|n| (input.send(1), unlucky(n)))), "unlucky");
    assert_eq!(number.sample(), 1);
}

#[test]
fn a_panic_in_a_timers_transaction_goes_to_on_panic() {
    let (main, reports) = (seltzer::EventLoop::with_virtual_time(), Log::new());
    let report = with!(reports => move |panic: &seltzer::Panic| reports.push(panic.message().to_owned()));
    let graph = Checked(Graph::builder().executor(main.executor()).clock(main.clock()).on_panic(report).build());
    let (input, numbers) = graph.stream_sink();
    let checked = numbers.delay(ms(10)).map(unlucky);
    let (_failing, heard) = (checked.listen(|n| assert!(*n != 1, "in a listener")), hear(&checked));
    [13, 1, 2].into_iter().for_each(|n| input.send(n));
    main.advance(ms(10));
    assert_eq!(reports.take(), ["unlucky", "in a listener"]);
    assert_eq!(heard.take(), [1, 2]);
}

#[test]
fn a_caught_panic_in_one_first_value_leaves_the_other_cells_of_a_loop_whole() {
    let graph = graph();
    let (input, number) = graph.cell_sink(13);
    let copies = graph.transaction(|| {
        let (close, forward) = graph.forward_cell();
        let (before, _failing, after) = (forward.map(|n| *n), forward.map(unlucky), forward.map(|n| *n));
        assert_eq!(panic_of(|| close.close(&number)), "unlucky");
        before.lift(&after, |before, after| (*before, *after))
    });
    let heard = hear_cell(&copies);
    input.send(1);
    assert_eq!(heard.take(), [(13, 13), (1, 1)]);
}

#[test]
fn a_caught_panic_in_an_update_that_follows_no_send_fails_nothing() {
    let graph = graph();
    let ((setter, number), (other_setter, other)) = (graph.cell_sink(13), graph.cell_sink(0));
    graph.transaction(|| {
        other_setter.send(1);
        assert_eq!(panic_of(|| setter.update(|n| *n = unlucky(n) + 1)), "unlucky");
    });
    assert_eq!((number.sample(), other.sample()), (13, 1));
}
