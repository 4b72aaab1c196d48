//! The adapter's own rules, on a bare context.

use std::{
    cell::RefCell,
    convert::Infallible,
    rc::Rc,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use eframe::egui::Context;
use seltzer::{
    Field,
    strategy::{Debounce, KeepLatest, Queue},
    toolkit::{Snapshot, egui::Adapter},
};

struct Bench {
    context: Context,
    adapter: Adapter,
}

impl Bench {
    fn new() -> Self {
        let context = Context::default();
        Bench { adapter: Adapter::new(&context), context }
    }

    fn pass(&self, mut body: impl FnMut()) {
        self.context.run_ui(Default::default(), |_| body()).drop_without_applying_deltas();
    }

    /// Draws until egui is idle.
    fn settle(&self, draw: impl Fn(&Snapshot)) {
        (0..4).for_each(|_| self.pass(|| self.adapter.frame(&draw)));
        assert!(!self.context.has_requested_repaint());
    }

    fn repaints_after(&self, change: impl FnOnce()) -> bool {
        change();
        self.context.has_requested_repaint()
    }
}

#[test]
fn only_a_change_of_what_the_last_frame_read_asks_for_a_repaint() {
    let bench = Bench::new();
    let graph = bench.adapter.graph();
    let ((set_a, a), (set_b, b)) = (graph.cell_sink(0), graph.cell_sink(0));
    let nodes = graph.node_count();

    bench.settle(|now| _ = now.get(&a));
    assert!(!bench.repaints_after(|| set_b.send(1)), "it was not read");
    assert!(!bench.repaints_after(|| set_a.send(0)), "it is equal");
    assert!(bench.repaints_after(|| set_a.send(1)));

    bench.settle(|now| now.with(&b, |_| ()));
    assert!(!bench.repaints_after(|| set_a.send(2)), "it is no longer read");
    assert!(bench.repaints_after(|| set_b.send(2)));

    bench.settle(|_| ());
    assert_eq!(graph.node_count(), nodes);
}

#[test]
fn a_window_repaints_when_its_rows_move_but_not_for_rows_out_of_sight() {
    let bench = Bench::new();
    let graph = bench.adapter.graph();
    let (edit, all) = graph.table_sink([(1, 'a'), (2, 'b'), (3, 'c')]);
    let (set_reversed, reversed) = graph.cell_sink(false);
    let page = all.window(&graph.constant(0..2));
    let page = page.sort_with(&reversed, |reversed, (a, _), (b, _)| if *reversed { b.cmp(a) } else { a.cmp(b) });

    bench.settle(|now| now.rows(&page, |_| ()));
    assert!(!bench.repaints_after(|| edit.insert(3, 'C')));
    assert!(bench.repaints_after(|| set_reversed.send(true)));
}

#[test]
fn two_snapshots_in_one_frame_both_keep_their_reads() {
    let bench = Bench::new();
    let cells = [0, 0].map(|value| bench.adapter.graph().cell_sink(value));
    for (sink, _) in &cells {
        (0..4).for_each(|_| {
            bench.pass(|| cells.iter().for_each(|(_, cell)| _ = bench.adapter.frame(|now| now.get(cell))))
        });
        assert!(!bench.context.has_requested_repaint());
        assert!(bench.repaints_after(|| sink.send(1)));
    }
}

#[test]
fn a_frame_sees_one_transaction_while_another_thread_sends() {
    let bench = Bench::new();
    let (set, number) = bench.adapter.graph().cell_sink(0);
    let (double, sender) =
        (number.map(|number| 2 * number), thread::spawn(move || (1..=20_000).for_each(|n| set.send(n))));
    while !sender.is_finished() {
        bench.pass(|| bench.adapter.frame(|now| assert_eq!(2 * now.get(&number), now.get(&double))));
    }
}

#[test]
fn an_edit_lands_in_the_record_that_the_frame_showed() {
    let bench = Bench::new();
    let graph = bench.adapter.graph();
    let (edit, notes) = graph.table_sink([(1, "one"), (2, "two")]);
    let (open, id) = graph.cell_sink(Some(1));
    let text =
        Field::new(&notes.follow(&id).map(|text| text.unwrap()), move |text| edit.insert(id.sample().unwrap(), text));

    bench.adapter.frame(|now| {
        open.send(Some(2));
        now.edit(&text, |text| *text = "one!");
    });
    assert_eq!(notes.sample(), [(1, "one!"), (2, "two")]);
}

#[test]
fn a_job_of_the_loop_asks_for_a_frame_and_runs_in_it() {
    let bench = Bench::new();
    let (send, events) = bench.adapter.graph().stream_sink();
    let log = Rc::new(RefCell::new(Vec::new()));
    let logged = log.clone();
    let _listener = events.listen_on(bench.adapter.event_loop(), move |event| logged.borrow_mut().push(*event));

    bench.settle(|_| ());
    assert!(bench.repaints_after(|| send.send(7)));
    bench.settle(|_| assert_eq!(*log.borrow(), [7]));
}

#[test]
fn dropping_the_adapter_saves_what_a_live_pipeline_was_putting_off() {
    let (Bench { adapter, .. }, (save, saved)) = (Bench::new(), mpsc::channel());
    let strategy = Debounce::new(Duration::from_secs(3600), KeepLatest::new());
    let saves = adapter.graph().pipeline(strategy).run_local(adapter.event_loop(), move |text: &str, _| {
        save.send(text).unwrap();
        async { Ok::<_, Infallible>(()) }
    });

    let _answer = saves.execute("lime");
    drop(adapter);
    assert_eq!(saved.try_recv(), Ok("lime"));
}

#[test]
fn dropping_the_adapter_does_not_wait_for_reads_or_for_a_pause() {
    let Bench { adapter, .. } = Bench::new();
    let graph = adapter.graph().clone();
    let never = |(), _| std::future::pending::<Result<(), Infallible>>();
    let read = graph.constant(()).resource(never);
    let paused = graph.pipeline(Queue::new()).paused(&graph.cell_sink(true).1).run(never);
    let _answer = paused.execute(());

    let start = Instant::now();
    drop(adapter);
    assert!(start.elapsed() < Duration::from_secs(5), "its patience ran out");
    assert!(read.state().sample().is_loading());
}

#[test]
fn a_send_while_egui_holds_its_own_lock_asks_for_a_repaint() {
    let bench = Bench::new();
    let (set, number) = bench.adapter.graph().cell_sink(0);
    bench.settle(|now| _ = now.get(&number));
    assert!(bench.repaints_after(|| bench.pass(|| bench.context.input(|_| set.send(1)))));
}

#[test]
fn a_field_that_is_not_a_number_is_not_an_edit_in_every_frame() {
    let bench = Bench::new();
    let field = Field::from(bench.adapter.graph().cell_sink(f32::NAN).0);
    bench.settle(|now| now.edit(&field, |_| ()));
    bench.adapter.frame(|now| now.edit(&field, |number| *number = 1.0));
    assert_eq!(field.cell().sample(), 1.0);
}
