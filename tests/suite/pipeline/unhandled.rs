//! Failures and lost inputs go to `on_unhandled` once, unless the program hears of them.

use std::{error::Error as StdError, io};

use seltzer::{
    Deferred, EventLoop, Graph,
    promise::all,
    strategy::{IgnoreWhileBusy, KeepLatest, Parallel, Queue},
};

use super::support::*;

#[test]
fn an_error_that_nothing_reads_is_reported_once_after_its_last_retry() {
    let world = World::new();
    let (save, texts) = world.stream_sink();
    let options = texts.map_async_with(Queue::new()).timeout(ms(10));
    let saves = options.retry(seltzer::pipeline::Retry::exponential(1, ms(0))).run(world.operations.scripted());
    let _only_results = (hear(&saves.results()), hear(&saves.results_in_order()), saves.errors(), saves.stats());

    save.send("a");
    world.run();
    world.fail("a");
    assert_eq!(world.unhandled.take(), NONE);
    world.fail("a");
    assert_eq!(world.unhandled.take(), ["failed"]);
    save.send("b");
    world.advance(100);
    assert_eq!(world.unhandled.take(), ["TimedOut"]);
}

#[test]
fn each_way_to_read_an_error_counts_for_as_long_as_it_lasts() {
    let world = World::new();
    let (sink, forwarded) = world.stream_sink();
    let (save, texts) = world.stream_sink();
    let saves = texts.map_async_with(Parallel::new()).errors_to(&sink).run(world.operations.scripted());
    let fail_one = || {
        save.send("a");
        world.run();
        world.fail("a");
        world.unhandled.take()
    };

    let listener = saves.errors().listen(|_| ());
    assert_eq!(fail_one(), NONE);
    drop(listener);
    let count = saves.outcomes().fold(0, |count, _| count + 1);
    assert_eq!(fail_one(), NONE);
    drop(count);
    let listener = forwarded.listen(|_| ());
    assert_eq!(fail_one(), NONE);
    drop(listener);
    assert_eq!(fail_one(), ["failed"]);
}

#[test]
fn an_answer_is_heard_by_an_await_or_a_callback_and_reported_when_it_is_dropped_unread() {
    let world = World::new();
    let saves = world.pipeline(Parallel::new()).run(world.operations.scripted());
    let [mut awaited, chained, dropped, kept, mut given_up] = ["a", "b", "c", "d", "e"].map(|name| saves.execute(name));
    drop((chained.inspect(|_| ()), dropped));
    assert_eq!(world.answer(&mut given_up), "pending");
    drop(given_up);

    ["a", "b", "d"].into_iter().for_each(|name| world.fail(name));
    assert_eq!(world.answer(&mut awaited), "failed");
    drop(awaited);
    assert_eq!(world.unhandled.take(), NONE);
    ["c", "e"].into_iter().for_each(|name| world.fail(name));
    assert_eq!(world.unhandled.take(), ["failed", "failed"]);
    drop(kept);
    assert_eq!(world.unhandled.take(), ["failed"]);
}

#[test]
fn an_answer_inside_another_chain_is_heard_or_reported_with_that_chain() {
    let world = World::new();
    let saves = world.pipeline(Parallel::new()).run(world.operations.scripted());
    let after_another = |name| {
        let saves = saves.clone();
        Deferred::settled(&world.executor(), Ok(())).and_then(move |()| saves.execute(name))
    };
    let mut awaited = after_another("a");
    let mut gathered = all(&world.executor(), [saves.execute("b")]).map(|_| "ok");
    drop((after_another("c"), saves.execute("d").timeout(&world.clock(), HOUR)));
    world.run();

    ["a", "b"].into_iter().for_each(|name| world.fail(name));
    assert_eq!([world.answer(&mut awaited), world.answer(&mut gathered)], ["failed", "failed"]);
    assert_eq!(world.unhandled.take(), NONE);
    ["c", "d"].into_iter().for_each(|name| world.fail(name));
    assert_eq!(world.unhandled.take(), ["failed", "failed"]);
}

#[test]
fn a_full_queue_is_an_error_like_any_other() {
    let world = World::new();
    let saves = world.pipeline(Queue::new()).max_queued(0).run(world.operations.scripted());
    drop(["a", "b"].map(|name| saves.execute(name)));
    world.run();
    world.finish("a");
    assert_eq!(world.unhandled.take(), ["QueueFull"]);
}

#[test]
fn what_a_shutdown_lists_is_not_reported_and_what_comes_too_late_is() {
    let world = World::new();
    let (save, texts) = world.stream_sink();
    let saves = texts.map_async(Queue::new(), world.operations.scripted());
    ["a", "b", "c"].into_iter().for_each(|name| save.send(name));
    let left = saves.shutdown(ms(10));
    world.run();
    world.fail("a");
    save.send("late");
    assert_eq!(world.unhandled.take(), ["Disposed"]);

    let left = world.main.block_on(left).unwrap();
    assert_eq!((left.failed.len(), left.interrupted, left.never_begun), (1, vec!["b"], vec!["c"]));
    assert_eq!(world.answer(&mut saves.execute("awaited")), "Disposed");
    let _canceled = hear(&saves.canceled());
    save.send("read");
    assert_eq!(world.unhandled.take(), NONE);
}

#[test]
fn a_cancellation_that_the_program_or_the_strategy_asked_for_is_no_loss() {
    let world = World::new();
    let (cancel, canceled) = world.stream_sink();
    let latest = world.pipeline(KeepLatest::new()).cancel_all(&canceled).run(world.operations.scripted());
    let busy = world.pipeline(IgnoreWhileBusy::new()).run(world.operations.scripted());
    drop(["a", "b", "c"].map(|name| latest.execute(name)));
    drop(["d", "e"].map(|name| busy.execute(name)));
    world.run();

    cancel.send(());
    busy.dispose();
    world.run();
    assert_eq!(world.dropped(), ["a", "d"]);
    assert_eq!(world.unhandled.take(), NONE);
}

#[test]
fn a_report_names_the_line_of_the_pipeline_and_shows_the_text_of_common_errors() {
    struct Opaque;

    fn report_of<E: Send + Sync + 'static>(error: fn() -> E) -> String {
        let (main, reports) = (EventLoop::new(), Log::new());
        let note = with!(reports => move |report: &seltzer::Unhandled| {
            reports.push((report.location().line(), report.to_string()));
        });
        let graph = Checked(Graph::builder().executor(main.executor()).on_unhandled(note).build());
        let options = graph.pipeline::<(), (), E>(Queue::new());
        let (saves, line) = (options.run(move |(), _| async move { Err(error()) }), line!());
        drop(saves.execute(()));
        main.run_until_stalled();

        let [(reported_line, text)] = reports.take().try_into().unwrap();
        assert_eq!(reported_line, line);
        assert!(text.starts_with(&format!("the pipeline built at {}:{line}:", file!())), "{text}");
        text.split_once("had an unhandled error: ").unwrap().1.to_owned()
    }

    assert_eq!(report_of(|| "full"), "full");
    assert_eq!(report_of(|| "full".to_owned()), "full");
    assert_eq!(report_of(|| io::Error::other("full")), "full");
    assert_eq!(report_of(|| Box::<dyn StdError + Send + Sync>::from("full")), "full");
    assert!(report_of(|| Opaque).ends_with("::Opaque"));
}

#[test]
#[cfg(panic = "unwind")]
fn the_handler_may_send_and_its_panic_goes_to_on_panic() {
    let (main, panics, banner) = (EventLoop::new(), Log::new(), Log::<seltzer::CellSink<bool>>::new());
    let graph = Graph::builder()
        .executor(main.executor())
        .on_panic(with!(panics => move |panic| panics.push(panic.message().to_owned())))
        .on_unhandled(with!(banner => move |_| {
            banner.take()[0].send(true);
            panic!("in the handler");
        }));
    let graph = Checked(graph.build());
    let (show, is_shown) = graph.cell_sink(false);
    banner.push(show);

    drop(graph.pipeline(Queue::new()).run(|(), _| async { Err::<(), _>("full") }).execute(()));
    main.run_until_stalled();
    assert!(is_shown.sample());
    assert_eq!(panics.take(), ["in the handler"]);
}

/// Fails a pipeline three times at once and once a minute later, another pipeline once, and a timer's transaction.
#[cfg(not(target_family = "wasm"))]
fn fail_with_the_default_handlers() {
    let (main, graph) = crate::support::virtual_time();
    let first = graph.pipeline(Queue::new()).run(|text: Name, _| async move { Err::<(), _>(text) });
    let second = graph.pipeline(Queue::new()).run(|text: Name, _| async move { Err::<(), _>(text) });
    drop([first.execute("a"), first.execute("b"), first.execute("c"), second.execute("\x1b[2J\nforged")]);
    main.advance(ms(60_000));
    drop(first.execute("d"));
    main.run_until_stalled();

    let (sink, _) = graph.stream_sink();
    let _misuse = graph.interval(ms(1)).map(move |_| sink.send(())).listen(|()| ());
    main.advance(ms(1));
}

#[cfg(not(target_family = "wasm"))]
fn assert_default_messages(output: &str, prefix: &str) {
    let lines: Vec<_> = output.lines().filter(|line| line.contains(prefix)).collect();
    let errors: Vec<_> = lines.iter().filter_map(|line| Some(line.split_once("unhandled error: ")?.1)).collect();
    assert_eq!(errors, ["a", r"\u{1b}[2J\nforged", "d (and 2 more since its last message)"], "{output}");
    assert!(lines[0].contains(file!()) && lines[3].contains("an operator's function cannot send"), "{output}");
}

#[test]
#[cfg(not(target_family = "wasm"))]
fn the_default_handler_gives_one_message_a_minute_for_each_line_on_standard_error_or_to_a_subscriber() {
    use std::{env, process::Command, thread};

    // A subscriber would change what other tests record, so each case has a process of its own.
    const CASE: &str = "SELTZER_TEST_SUBSCRIBES";
    if let Some(subscribes) = env::var_os(CASE) {
        if subscribes == "true" {
            tracing_subscriber::fmt().with_writer(io::stderr).init();
        }
        return fail_with_the_default_handlers();
    }
    for (subscribes, prefix) in [("false", "seltzer: "), ("true", "ERROR")] {
        let mut this_test = Command::new(env::current_exe().unwrap());
        this_test.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(CASE, subscribes);
        assert_default_messages(&String::from_utf8(this_test.output().unwrap().stderr).unwrap(), prefix);
    }
}
