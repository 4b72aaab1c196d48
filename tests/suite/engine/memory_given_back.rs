//! A graph gives back the memory that it no longer needs.

use allocation_counter::measure;
use seltzer::Graph;

use crate::support::{graph, hear, with};

const MANY: usize = 2_000;

/// Of what `work` allocates, less than four bytes for each of `MANY` may stay.
#[track_caller]
fn leaves_little(work: impl FnOnce()) {
    let left = measure(work).bytes_current;
    assert!(left < 4 * MANY as i64, "{left} bytes stay");
}

#[test]
fn a_graph_that_was_once_large_is_small_again() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink::<u32>();
    let (choose, chosen) = graph.cell_sink(graph.never::<u32>());
    leaves_little(|| {
        let row = |_| {
            let scope = graph.scope();
            let ends = scope.build(|| (numbers.defer(), chosen.switch()));
            (scope, ends)
        };
        let _rows: Vec<_> = graph.transaction(|| (0..MANY).map(row).collect());
        input.send(1);
        choose.send(numbers.clone());
    });
}

#[test]
fn a_burst_of_queued_sends_leaves_no_room_behind() {
    let graph = graph();
    let ((start, starts), (input, numbers)) = (graph.stream_sink(), graph.stream_sink());
    let _burst = starts.listen(with!(input => move |()| (0..MANY).for_each(|number| input.send(number))));
    leaves_little(|| {
        let heard = hear(&numbers);
        start.send(());
        assert_eq!(heard.take().len(), MANY);
    });
}

#[test]
fn closed_scopes_leave_nothing() {
    let graph = graph();
    leaves_little(|| (0..MANY).for_each(|_| drop(graph.scope().build(|| graph.constant(0)))));
}

#[test]
fn dropped_graphs_leave_nothing() {
    let use_once = |_| drop(Graph::new().constant(0));
    use_once(0);
    leaves_little(|| (0..MANY).for_each(use_once));
}
