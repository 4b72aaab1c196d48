//! Bodies, sends, posts and reads.

use crate::support::{Log, graph, hear, hear_cell, with};

#[test]
fn a_nested_transaction_joins_the_open_one() {
    let graph = graph();
    let ((first, a), (second, b)) = (graph.cell_sink(0), graph.cell_sink(0));
    let heard = hear(&a.lift(&b, |a, b| (*a, *b)).updates());
    let answer = graph.transaction(|| {
        graph.transaction(|| first.send(1));
        assert!(heard.nothing());
        second.send(2);
        42
    });
    assert_eq!((answer, heard.take()), (42, vec![(1, 2)]));
}

#[test]
fn in_transaction_is_true_in_a_body_and_in_a_function() {
    let graph = graph();
    let (input, inputs) = graph.stream_sink();
    let heard = hear(&inputs.map(with!(graph => move |()| graph.in_transaction())));
    input.send(());
    assert_eq!(heard.take(), [true]);
    assert!(graph.transaction(|| graph.in_transaction()));
    assert!(!graph.in_transaction());
}

#[test]
fn the_last_send_to_a_cell_wins_and_update_sees_earlier_ones() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let heard = hear_cell(&number);
    input.update(|n| *n += 1);
    graph.transaction(|| {
        input.send(3);
        input.send(4);
        input.update(|n| *n *= 10);
        input.update(|n| *n += 1);
    });
    assert_eq!(heard.take(), [1, 2, 41]);
}

#[test]
fn sends_to_a_stream_are_combined_in_order() {
    let graph = graph();
    let (input, texts) = graph.stream_sink_with(|earlier: String, later| format!("({earlier}{later})"));
    let heard = hear(&texts);
    graph.transaction(|| ["a", "b", "c"].map(|text| input.send(text.into())));
    input.send("d".into());
    assert_eq!(heard.take(), ["((ab)c)", "d"]);
}

#[test]
fn a_post_runs_at_once_with_no_transaction_open() {
    let graph = graph();
    let log = Log::new();
    graph.post(with!(log => move || log.push("post")));
    assert_eq!(log.take(), ["post"]);
}

#[test]
fn a_post_sees_the_committed_state() {
    let graph = graph();
    let ((input, number), log) = (graph.cell_sink(1), Log::new());
    graph.transaction(|| {
        graph.post(with!(log => move || log.push(number.sample())));
        input.send(2);
    });
    assert_eq!(log.take(), [2]);
}

#[test]
fn a_post_made_by_a_post_goes_to_the_back_of_the_queue() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers);
    graph.transaction(|| {
        graph.post(with!(graph, input => move || {
            input.send(1);
            graph.post(move || input.send(3));
        }));
        graph.post(with!(input => move || input.send(2)));
    });
    assert_eq!(heard.take(), [1, 2, 3]);
}

#[test]
fn a_function_sends_by_posting() {
    let graph = graph();
    let ((input, numbers), (echo, echoes)) = (graph.stream_sink::<i32>(), graph.stream_sink());
    let posting = numbers.map(with!(graph => move |&n| {
        graph.post(with!(echo => move || echo.send(-n)));
        n
    }));
    let heard = hear(&posting.or_else(&echoes));
    input.send(1);
    assert_eq!(heard.take(), [1, -1]);
}

#[test]
fn sends_and_posts_of_a_listener_share_one_queue() {
    let graph = graph();
    let ((input, inputs), (echo, echoes)) = (graph.stream_sink(), graph.stream_sink());
    let log = Log::new();
    let _echoes = echoes.listen(log.writer());
    let _listener = inputs.listen(with!(graph, log => move |()| {
        echo.send("first send");
        graph.post(with!(log => move || log.push("post")));
        echo.send("second send");
        log.push("listener returns");
    }));
    input.send(());
    assert_eq!(log.take(), ["listener returns", "first send", "post", "second send"]);
}

#[test]
fn a_transaction_in_a_listener_runs_its_body_at_once_and_queues_its_sends_as_one() {
    let graph = graph();
    let ((input, inputs), (first, a), (second, b)) = (graph.stream_sink(), graph.cell_sink(0), graph.cell_sink(0));
    let log = Log::new();
    let _sums = a.lift(&b, |a, b| a + b).updates().listen(log.writer());
    let _listener = inputs.listen(with!(graph, log => move |()| {
        let answer = graph.transaction(|| {
            first.send(1);
            second.send(2);
            second.update(|n| *n *= 10);
            -1
        });
        log.push(answer);
        log.push(a.sample());
    }));
    input.send(());
    assert_eq!(log.take(), [-1, 0, 21]);
}

#[test]
fn sends_inside_with_and_read_wait_until_they_return() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let heard = hear(&number.updates());
    number.with(|n| {
        input.send(n + 1);
        input.send(n + 2);
        assert_eq!((*n, number.sample()), (1, 1));
    });
    assert_eq!(heard.take(), [2, 3]);
    graph.read(|| {
        number.with(|n| input.send(n + 1));
        assert_eq!(number.sample(), 3);
    });
    assert_eq!(heard.take(), [4]);
}

#[test]
fn a_send_inside_with_inside_a_body_joins_that_transaction() {
    let graph = graph();
    let ((first, a), (second, b)) = (graph.cell_sink(1), graph.cell_sink(2));
    let heard = hear(&a.lift(&b, |a, b| (*a, *b)).updates());
    graph.transaction(|| {
        a.with(|a| second.send(*a));
        graph.read(|| first.send(b.sample()));
    });
    assert_eq!(heard.take(), [(2, 1)]);
}
