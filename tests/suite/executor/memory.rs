//! The room that a burst took is given back.

use futures::StreamExt;

use crate::support::virtual_time;

const BURST: usize = 50_000;

#[track_caller]
fn leaves_little(burst: impl FnOnce()) {
    let left = allocation_counter::measure(burst).bytes_current;
    assert!(left < 200_000, "{left} bytes are left");
}

#[test]
fn a_scope_is_as_before_after_a_burst_of_tasks() {
    let (main, graph) = virtual_time();
    let scope = graph.scope();
    leaves_little(|| {
        for tasks in [BURST, 1, 1] {
            (0..tasks).for_each(|_| scope.keep(main.executor().execute(async {})));
            main.run_until_stalled();
        }
    });
}

#[test]
fn a_loop_with_a_lasting_task_is_as_before_after_a_burst_of_tasks_and_listeners() {
    let (main, graph) = virtual_time();
    let (_lasting, cell) = (main.spawn_local(std::future::pending::<()>()), graph.constant(0));
    let _listener = cell.listen_on(&main, |_| ());
    leaves_little(|| {
        (0..BURST).for_each(|_| main.spawn_local(async {}).detach());
        drop(Vec::from_iter((0..BURST).map(|_| cell.listen_on(&main, |_| ()))));
        main.run_until_stalled();
    });
}

#[test]
fn a_reader_that_never_quite_catches_up_gives_back_the_room_of_a_burst() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let mut waiting = numbers.to_async();
    leaves_little(|| {
        (0..BURST).for_each(|number| input.send(number));
        assert_eq!(main.block_on(waiting.by_ref().take(BURST - 1).count()), BURST - 1);
    });
}
