//! Each misuse panics at the caller's line, names the mend, and leaves the graph working.

use std::{
    cell::RefCell,
    panic::{self, Location, resume_unwind},
    pin::Pin,
    sync::Once,
    task::{Context, Waker},
};

use seltzer::{
    EventLoop, Graph,
    fiber::{Continuation, Fiber},
};

use crate::support::{Log, graph, hear, hear_cell, ms, panic_of, virtual_time, with};

thread_local! {
    /// Where this thread's first panic since the last check came from.
    static PANICKED_AT: RefCell<Option<(String, u32)>> = const { RefCell::new(None) };
    static BLAMED: RefCell<Option<(String, u32)>> = const { RefCell::new(None) };
}

/// Marks the line that the panic must name. Wrap the receiver or an argument of the offending call in it.
#[track_caller]
pub fn blame<T>(value: T) -> T {
    let here = Location::caller();
    BLAMED.set(Some((here.file().to_owned(), here.line())));
    value
}

#[track_caller]
pub fn assert_misuse<R>(graph: &Graph, words: &[&str], misuse: impl FnOnce() -> R) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let location = info.location().map(|at| (at.file().to_owned(), at.line()));
            let _ = PANICKED_AT.try_with(|first| first.replace_with(|first| first.take().or(location)));
            previous(info);
        }));
    });
    PANICKED_AT.take();
    let message = panic_of(misuse);
    let (location, blamed) = (PANICKED_AT.take(), BLAMED.take().expect("the test blames a line"));
    assert!(words.iter().all(|word| message.contains(word)), "expected {words:?} in: {message}");
    assert_eq!(location, Some(blamed), "{message}");

    graph.check_invariants();
    let (input, number) = graph.cell_sink(1);
    let heard = hear_cell(&number.lift(&number, |a, b| a + b));
    input.send(2);
    assert_eq!(heard.take(), [2, 4]);
}

#[test]
fn sending_from_an_operator_function() {
    let graph = graph();
    let ((input, numbers), (echo, _), (setter, set)) = (graph.stream_sink(), graph.stream_sink(), graph.cell_sink(0));
    let heard = hear(&numbers.map(move |&n| {
        match n {
            1 => blame(&echo).send(n),
            2 => blame(&setter).send(n),
            3 => blame(&setter).update(|n| *n += 1),
            _ => {}
        }
        n
    }));
    for n in 1..=3 {
        assert_misuse(&graph, &["operator", "post"], || input.send(n));
    }
    input.send(4);
    assert_eq!((heard.take(), set.sample()), (vec![4], 0));
}

#[test]
fn sending_from_a_first_value_from_combine_and_from_update() {
    let graph = graph();
    let (setter, number) = graph.cell_sink(0);
    let send = with!(setter => move || blame(&setter).send(1));
    assert_misuse(&graph, &["operator", "post"], || number.map(with!(send => move |_| send())));
    assert_misuse(&graph, &["operator", "post"], || setter.update(with!(send => move |_| send())));
    let (input, _) = graph.stream_sink_with(move |(), ()| send());
    assert_misuse(&graph, &["operator", "post"], || graph.transaction(|| [input.send(()), input.send(())]));
    assert_eq!(number.sample(), 0);
}

#[test]
fn sending_twice_to_a_stream_with_no_combine() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers);
    let twice = || {
        input.send(1);
        blame(&input).send(2);
    };
    assert_misuse(&graph, &["stream_sink_with"], || graph.transaction(twice));
    assert_misuse(&graph, &["stream_sink_with"], || graph.read(|| graph.transaction(twice)));
    input.send(3);
    assert_eq!(heard.take(), [3]);
}

#[test]
fn catching_a_panic_that_took_an_earlier_send_with_it() {
    let graph = graph();
    let (setter, number) = graph.cell_sink(0);
    let (input, _) = graph.stream_sink_with(|(), ()| resume_unwind(Box::new("in combine")));
    let bodies: [&dyn Fn(); 2] =
        [&|| (setter.send(1), panic_of(|| setter.update(|_| resume_unwind(Box::new("in update"))))).0, &|| {
            (setter.send(1), input.send(()), panic_of(|| input.send(()))).0
        }];
    for body in bodies {
        assert_misuse(&graph, &["earlier send", "outside the transaction"], || blame(&graph).transaction(body));
        assert_eq!(number.sample(), 0);
    }
}

#[test]
fn sampling_an_open_loop() {
    let graph = graph();
    let words = ["loop", "snapshot"];
    assert_misuse(&graph, &words, || graph.loop_cell::<i32>(|cell| graph.constant(blame(cell).sample())));
    assert_misuse(&graph, &words, || graph.loop_cell::<i32>(|cell| graph.constant(blame(cell).with(|n| *n))));
    assert_misuse(&graph, &words, || graph.loop_cell::<i32>(|cell| graph.constant(blame(cell.map(|n| *n)).sample())));
}

#[test]
fn leaving_a_loop_open_in_a_body() {
    let graph = graph();
    assert_misuse(&graph, &["close"], || graph.transaction(|| blame(&graph).forward_stream::<i32>()));
    assert_misuse(&graph, &["close"], || graph.transaction(|| drop(blame(&graph).forward_cell::<i32>())));
}

#[test]
fn leaving_a_loop_open_in_a_function() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let _opener = numbers.map(with!(graph => move |()| graph.forward_cell::<i32>().1.map(|n| n + 1)));
    let opened = format!("{}:{}:", file!(), line!() - 1);
    assert_misuse(&graph, &["close", &opened], || blame(&input).send(()));
}

#[test]
fn closing_a_loop_after_its_transaction() {
    let graph = graph();
    let escaped = Log::new();
    panic_of(|| graph.transaction(|| escaped.push(graph.forward_stream())));
    let ((input, numbers), (close, forward)) = (graph.stream_sink(), escaped.take().remove(0));
    let heard = hear(&forward);
    close.close(&numbers);
    input.send(1);
    assert!(heard.nothing(), "what a failed transaction built stays disconnected");
}

#[test]
fn closing_a_loop_with_no_delay() {
    let graph = graph();
    let ((input, numbers), words) = (graph.stream_sink::<i32>(), ["cycle", "snapshot"]);
    assert_misuse(&graph, &words, || blame(&graph).loop_stream(|echo| numbers.or_else(echo)));
    assert_misuse(&graph, &words, || blame(&graph).loop_stream::<i32>(|echo| echo.clone()));
    assert_misuse(&graph, &words, || blame(&graph).loop_cell::<i32>(|cell| cell.map(|n| n + 1)));
    assert_misuse(&graph, &words, || blame(&graph).loop_cell::<i32>(|cell| cell.updates().hold(0)));
    assert_misuse(&graph, &words, || {
        graph.transaction(|| {
            let (close, forward) = graph.forward_stream();
            blame(close).close(&forward.or_else(&numbers));
        })
    });
    let heard = hear(&numbers);
    input.send(1);
    assert_eq!(heard.take(), [1]);
}

#[test]
fn pointing_a_cell_switch_at_its_own_output() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let (choose, chosen) = graph.cell_sink(number);
    let shown = chosen.switch();
    assert_misuse(&graph, &["cycle"], || blame(&choose).send(shown.clone()));
    assert_misuse(&graph, &["cycle"], || blame(&choose).send(shown.map(|n| n + 1)));
    input.send(2);
    assert_eq!(shown.sample(), 2);
}

#[test]
fn pointing_a_stream_switch_at_its_own_output() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let (choose, chosen) = graph.cell_sink(numbers.clone());
    let followed = chosen.switch();
    let heard = hear(&followed);
    assert_misuse(&graph, &["cycle"], || blame(&choose).send(followed.clone()));
    assert_misuse(&graph, &["cycle"], || blame(&choose).send(followed.or_else(&numbers)));
    input.send(1);
    assert_eq!(heard.take(), [1]);
}

#[test]
fn mixing_the_handles_of_two_graphs() {
    let (graph, other) = (graph(), graph());
    let (stream, cell) = (graph.never::<bool>(), graph.constant(true));
    let (foreign_stream, foreign_cell) = (other.never::<bool>(), other.constant(true));
    let words = ["graph"];
    assert_misuse(&graph, &words, || stream.merge(blame(&foreign_stream), |l, _| *l));
    assert_misuse(&graph, &words, || stream.or_else(blame(&foreign_stream)));
    assert_misuse(&graph, &words, || stream.snapshot(blame(&foreign_cell), |_, _| ()));
    assert_misuse(&graph, &words, || stream.gate(blame(&foreign_cell)));
    assert_misuse(&graph, &words, || stream.debounce_with(ms(1), &stream, blame(&foreign_stream)));
    assert_misuse(&graph, &words, || cell.lift(blame(&foreign_cell), |_, _| ()));
    assert_misuse(&graph, &words, || cell.lift3(&cell, blame(&foreign_cell), |_, _, _| ()));
    assert_misuse(&graph, &words, || graph.merge_all([blame(foreign_stream.clone())], |l, _| *l));
    assert_misuse(&graph, &words, || graph.lift_all([blame(foreign_cell.clone())], |_| ()));
    assert_misuse(&graph, &words, || graph.at(blame(&other.constant(None))));
    assert_misuse(&graph, &words, || blame(&graph).loop_stream(|_| foreign_stream.clone()));
    assert_misuse(&graph, &words, || blame(&graph).loop_cell(|_| foreign_cell.clone()));
    assert_misuse(&graph, &words, || blame(graph.constant(foreign_cell.clone())).switch());
    assert_misuse(&graph, &words, || blame(graph.constant(foreign_stream.clone())).switch());
}

#[test]
fn switching_to_another_graph() {
    let (graph, other) = (graph(), graph());
    let ((choose_cell, cells), (choose_stream, streams)) =
        (graph.cell_sink(graph.constant(1)), graph.cell_sink(graph.never::<i32>()));
    let (shown, _followed) = (cells.switch(), streams.switch());
    assert_misuse(&graph, &["graph"], || blame(&choose_cell).send(other.constant(2)));
    assert_misuse(&graph, &["graph"], || blame(&choose_stream).send(other.never()));
    assert_eq!(shown.sample(), 1);
}

#[test]
fn taking_another_graphs_lock_from_a_callback() {
    let (graph, other) = (graph(), graph());
    let ((input, numbers), foreign) = (graph.stream_sink(), other.constant(0));
    let _listener = numbers.listen(with!(other, foreign => move |n| match n {
        0 => drop(blame(&foreign).sample()),
        1 => drop(blame(&foreign).map(|n| *n)),
        2 => drop(blame(&foreign).listen(|_| ())),
        3 => drop(blame(&other).node_count()),
        4 => blame(&other).read(|| ()),
        _ => blame(&other).transaction(|| ()),
    }));
    for n in 0..=5 {
        assert_misuse(&graph, &["Watch"], || input.send(n));
    }
    assert_misuse(&other, &["Watch"], || graph.transaction(|| blame(&foreign).sample()));
}

#[test]
fn values_and_forward_references_with_no_transaction_open() {
    let graph = graph();
    assert_misuse(&graph, &["values", "transaction"], || blame(graph.constant(1)).values());
    assert_misuse(&graph, &["forward", "transaction"], || blame(&graph).forward_stream::<i32>());
    assert_misuse(&graph, &["forward", "transaction"], || blame(&graph).forward_cell::<i32>());
    assert_misuse(&graph, &["values", "transaction"], || graph.read(|| blame(graph.constant(1)).values()));
    let (input, inputs) = graph.stream_sink();
    let _listener = inputs.listen(with!(graph => move |()| drop(blame(graph.constant(1)).values())));
    assert_misuse(&graph, &["values", "transaction"], || input.send(()));
}

#[test]
fn an_interval_of_zero() {
    let graph = graph();
    assert_misuse(&graph, &["period"], || blame(&graph).interval(ms(0)));
}

#[test]
fn driving_the_loop_from_inside_itself() {
    let (main, graph) = virtual_time();
    type Drive = fn(&EventLoop);
    let drivers: [(&str, Drive); 4] = [
        ("run_until_stalled", |main| blame(main).run_until_stalled()),
        ("advance", |main| blame(main).advance(ms(1))),
        ("turn", |main| _ = blame(main).turn(ms(1))),
        ("block_on", |main| blame(main).block_on(async {})),
    ];
    for (name, drive) in drivers {
        assert_misuse(&graph, &[name, "inside the same loop", "await"], || main.block_on(async { drive(&main) }));
    }
    assert_eq!(main.block_on(main.handle().job()), Ok(()));
}

#[test]
fn advancing_a_loop_in_real_time() {
    assert_misuse(&graph(), &["with_virtual_time"], || blame(EventLoop::new()).advance(ms(1)));
}

#[test]
fn awaiting_a_new_fiber_and_starting_one_twice() {
    let (main, graph) = virtual_time();
    let (mut fiber, mut cx) = (Fiber::new(&graph.executor(), |_| async { 1 }), Context::from_waker(Waker::noop()));
    assert_misuse(&graph, &["call `start`"], || Pin::new(blame(&mut fiber)).poll(&mut cx));
    fiber.start();
    assert_misuse(&graph, &["twice", "unpark"], || blame(&mut fiber).start());
    assert_eq!(main.block_on(fiber), Ok(1));
}

#[test]
fn running_a_finished_continuation() {
    let mut continuation = Continuation::new(|_| async {});
    assert!(continuation.run().is_ready());
    assert_misuse(&graph(), &["finished", "stop once"], || blame(&mut continuation).run());
}
