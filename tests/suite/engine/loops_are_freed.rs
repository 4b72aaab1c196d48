//! No operator keeps a handle to its own input, which would keep a loop through it alive for ever.

use seltzer::{Cell, EventLoop, Graph, Stream, Table, Value, strategy::Queue, table::Edit};

use crate::support::ms;

/// Feeds what `through` gives back into its input, with no scope, and returns how many nodes are left in the end.
fn nodes_left(through: fn(&Stream<u32>) -> Stream<()>) -> usize {
    let main = EventLoop::with_virtual_time();
    let graph = Graph::on(&main);
    let (input, numbers) = graph.stream_sink();
    let looped = graph.loop_stream(|all| numbers.or_else(&through(all).filter_map(|()| None).defer()));
    for number in 1..4 {
        input.send(number);
        main.advance(ms(5));
    }
    drop((input, numbers, looped));
    main.advance(ms(100));
    graph.check_invariants();
    graph.node_count()
}

fn table(numbers: &Stream<u32>) -> Table<u32, u32> {
    numbers.map(|n| Edit::new().insert(*n, *n)).to_table([(0, 0)])
}

fn key(numbers: &Stream<u32>) -> Cell<Option<u32>> {
    numbers.map(|n| Some(*n)).hold(None)
}

fn steps<T: Value>(cell: Cell<T>) -> Stream<()> {
    cell.updates().map_to(())
}

async fn work<A>(number: u32, _: A) -> Result<u32, ()> {
    Ok(number)
}

macro_rules! cases {
    ($($through:expr,)+) => { [$((stringify!($through), nodes_left($through))),+] };
}

#[test]
fn a_loop_through_any_operator_needs_no_scope() {
    let cases = cases![
        |n| steps(table(n).per_row(|_, value| value.map(|value| *value)).flatten().count()),
        |n| table(n).per_row(|_, value| value.updates()).merge_rows().map_to(()),
        |n| steps(table(n).per_row(|_, value| value.to_table(|n| vec![(*n, ())]).per_row(|_, _| ())).concat().count()),
        |n| steps(table(n).get(1)),
        |n| steps(table(n).follow(&key(n))),
        |n| steps(table(n).position(&key(n))),
        |n| steps(table(n).group_by(|key, _| key % 2).get(0).count()),
        |n| steps(table(n).group_by(|key, _| key % 2).count().to_cell()),
        |n| steps(table(n).join(&table(n), |key, _| Some(*key), |_, _, _| ()).count()),
        |n| steps(table(n).union(&table(n), |_, own, _| *own).flat_map(|_, _| vec![((), ())]).count()),
        |n| steps(table(n).overlay(&table(n).map(|key, _| Edit::new().remove(*key))).count()),
        |n| steps(table(n).sort_by_key(|_, n| *n).window(&n.map(|n| 0..*n as usize).hold(0..0)).count()),
        |n| steps(table(n).tree(|key, _| key.checked_sub(1)).visible(&table(n).map(|_, _| ())).count()),
        |n| steps(table(n).tree(|key, _| key.checked_sub(1)).roll_up(|_, n| *n, |a, b| a + b).count()),
        |n| n.snapshot_table(&table(n), |_, _| ()),
        |n| n.route(|n| n % 2).select(0).throttle(ms(1)).debounce(ms(1)).map_to(()),
        |n| steps(n.hold(0).draft(&key(n)).is_dirty()),
        |n| steps(n.hold(0).resource(work).state()),
        |n| steps(n.graph().cache().run(work).follow(&key(n))),
        |n| steps(n.graph().cache().refresh_on(&n.map_to(())).run(work).get(1)),
        |n| steps(n.map_async(Queue::new(), work).stats()),
        |n| n.map_async_with(Queue::new()).paused(&n.map_to(false).hold(false)).run(work).results().map_to(()),
    ];
    let leaks: Vec<_> = cases.iter().filter(|(_, nodes)| *nodes > 0).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}
