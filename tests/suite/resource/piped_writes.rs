//! Optimistic writes that go through a pipeline to a server, from which the cache also fetches.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use seltzer::{
    Cache, EventLoop, Graph, Pipeline, Promise,
    pipeline::Retry,
    strategy::{Debounce, KeepLatest, Parallel, Queue},
};

use crate::support::{Log, hear_cell, ms, panic_of, virtual_time, with};

/// A count of likes. A fetch reads it after 100 ms. A like lands after 50 ms, and its answer takes 100 ms more.
fn likes(main: &EventLoop, graph: &Graph) -> (Cache<(), u32, ()>, Pipeline<(), u32, ()>) {
    let (clock, count) = (main.clock(), Arc::new(AtomicU32::new(0)));
    let cache = graph.cache().run(with!(clock, count => move |(), _| with!(clock, count => async move {
        clock.sleep(ms(100)).await;
        Ok(count.load(SeqCst))
    })));
    let writes = graph.never().map_async(Parallel::new(), move |(), _| {
        with!(clock, count => async move {
            clock.sleep(ms(50)).await;
            let likes = count.fetch_add(1, SeqCst) + 1;
            clock.sleep(ms(100)).await;
            Ok(likes)
        })
    });
    (cache, writes)
}

#[test]
fn a_first_fetch_that_overlaps_a_write_does_not_count_it_twice() {
    let (main, graph) = virtual_time();
    let (cache, writes) = likes(&main, &graph);
    let heard = hear_cell(&cache.get(()).map(|state| state.value().copied()).dedup());
    drop(cache.optimistic((), |likes| *likes += 1, || writes.execute(())));
    main.advance(ms(1000));
    assert_eq!(heard.take(), [None, Some(1)]);
}

#[test]
fn setting_a_writes_own_result_does_not_count_it_twice() {
    let (main, graph) = virtual_time();
    let (cache, writes) = likes(&main, &graph);
    let _stores = writes.results().listen(with!(cache => move |likes| cache.set((), *likes)));
    cache.set((), 0);
    let heard = hear_cell(&cache.get(()).map(|state| *state.value().unwrap()).dedup());
    drop(cache.optimistic((), |likes| *likes += 1, || writes.execute(())));
    main.advance(ms(1000));
    assert_eq!(heard.take(), [0, 1]);
}

#[test]
fn a_first_value_is_patched_while_the_write_has_not_begun() {
    let (main, graph) = virtual_time();
    let (cache, _) = likes(&main, &graph);
    let writes = graph.pipeline(Queue::new()).paused(&graph.constant(true)).run(|(), _| async { Ok::<_, ()>(()) });
    let (reader, like) = (cache.get(()), cache.optimistic((), |likes| *likes += 1, || writes.execute(())));
    main.advance(ms(1000));
    assert_eq!(reader.sample().value(), Some(&1));
    like.cancel();
    main.run_until_stalled();
}

#[test]
fn edits_of_three_fields_under_a_debounce_are_all_shown_and_saved() {
    let ((main, graph), server) = (virtual_time(), Arc::new(Mutex::new([0; 3])));
    let cache =
        graph.cache().run(with!(server => move |(), _| std::future::ready(Ok::<_, ()>(*server.lock().unwrap()))));
    let saves = graph.never().map_async(
        Debounce::new(ms(500), KeepLatest::new()),
        with!(server => move |record, _| {
            *server.lock().unwrap() = record;
            async { Ok::<_, ()>(()) }
        }),
    );
    let shown = cache.get(()).map(|state| state.value().copied().unwrap_or_default());
    let heard = hear_cell(&shown.dedup());
    for field in 0..3 {
        main.advance(ms(100));
        let mut record = shown.sample();
        record[field] = 1;
        drop(cache.optimistic((), move |record| record[field] = 1, || saves.execute(record)));
    }
    main.advance(ms(1000));
    assert_eq!(heard.take(), [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]]);
    assert_eq!(*server.lock().unwrap(), [1, 1, 1]);
}

#[test]
fn the_patches_of_writes_that_have_succeeded_are_not_kept() {
    let ((main, graph), alive) = (virtual_time(), Arc::new(()));
    let (cache, _) = likes(&main, &graph);
    cache.set((), 0);
    let mut last = None;
    for _ in 0..2000 {
        let (promise, write) = Promise::<(), ()>::new(&main.executor());
        drop(cache.optimistic(
            (),
            with!(alive => move |likes| *likes += u32::from(Arc::strong_count(&alive) > 0)),
            || write,
        ));
        assert!(Arc::strong_count(&alive) <= 3, "more than two patches are kept");
        last.replace(promise).into_iter().for_each(|earlier| earlier.resolve(()));
        main.run_until_stalled();
    }
    assert_eq!(cache.entries().sample()[0].1.value(), Some(&2000));
    last.unwrap().resolve(());
    main.run_until_stalled();
}

#[test]
fn a_write_that_times_out_but_lands_is_fetched_although_its_retry_is_refused() {
    let ((main, graph), count) = (virtual_time(), Arc::new(AtomicU32::new(0)));
    let options = graph.cache().stale_after(ms(60_000));
    let cache = options.run(with!(count => move |(), _| std::future::ready(Ok::<_, ()>(count.load(SeqCst)))));
    let options = graph.never().map_async_with(Queue::new()).timeout(ms(100)).retry(Retry::exponential(1, ms(10)));
    let writes = options.run(move |(), _| {
        let is_new = count.swap(1, SeqCst) == 0;
        async move { if is_new { std::future::pending().await } else { Err::<(), _>("liked already") } }
    });
    let reader = cache.get(());
    main.run_until_stalled();
    assert!(main.block_on(cache.optimistic((), |likes| *likes += 1, || writes.execute(()))).is_err());
    main.run_until_stalled();
    assert_eq!(reader.sample().value(), Some(&1));
}

#[test]
fn a_call_never_answers_with_an_unconfirmed_patch() {
    let (main, graph) = virtual_time();
    let cache = graph.cache().stale_after(ms(1000)).run(|(), _| async { Ok::<u32, ()>(0) });
    let (promise, write) = Promise::<(), ()>::new(&main.executor());
    cache.set((), 0);
    drop(cache.optimistic((), |likes| *likes += 1, || write));
    assert_eq!(main.block_on(cache.fetch(())), Ok(0));
    promise.resolve(());
    main.run_until_stalled();
}

#[test]
fn one_write_patches_two_caches_and_ends_in_both_in_one_transaction() {
    let (main, graph) = virtual_time();
    let ((list, _), (pane, _)) = (likes(&main, &graph), likes(&main, &graph));
    let writes = graph.never().map_async(Queue::new(), |(), _| async { Err::<(), _>("refused") });
    [&list, &pane].into_iter().for_each(|cache| cache.set((), 0));
    let both = list.get(()).lift(&pane.get(()), |list, pane| (*list.value().unwrap(), *pane.value().unwrap()));
    let (heard, like) = (hear_cell(&both.dedup()), |likes: &mut u32| *likes += 1);
    let answer = list.optimistic((), like, || pane.optimistic((), like, || writes.execute(())));
    assert!(main.block_on(answer).is_err());
    assert_eq!(heard.take(), [(0, 0), (1, 1), (0, 0)]);
}

#[test]
fn the_patch_goes_if_starting_the_write_panics_even_where_that_is_caught() {
    let (main, graph) = virtual_time();
    let (cache, _) = likes(&main, &graph);
    cache.set((), 0);
    let like = || panic_of(|| cache.optimistic::<(), ()>((), |likes| *likes += 1, || panic!("no write")));
    assert_eq!((like(), graph.transaction(like)), ("no write".into(), "no write".into()));
    assert_eq!(cache.entries().sample()[0].1.value(), Some(&0));
}

#[test]
fn a_patch_that_the_graph_refuses_takes_its_write_with_it() {
    let (main, graph) = virtual_time();
    let (cache, writes) = likes(&main, &graph);
    cache.set((), 0);
    let strict = cache.get(()).map(|state| assert_eq!(state.value(), Some(&0)));
    panic_of(|| cache.optimistic((), |likes| *likes += 1, || writes.execute(())));
    drop(strict);
    main.advance(ms(1000));
    assert_eq!(main.block_on(cache.fetch(())), Ok(0));
}

#[test]
fn it_works_from_a_listener_of_this_graph_or_of_another() {
    let ((main, graph), other) = (virtual_time(), crate::support::graph());
    let (cache, writes) = likes(&main, &graph);
    cache.set((), 0);
    let heard = hear_cell(&cache.get(()).map(|state| *state.value().unwrap()).dedup());
    for (click, clicks) in [graph.stream_sink(), other.stream_sink()] {
        let like = with!(cache, writes => move |(): &()| drop(cache.optimistic((), |likes| *likes += 1, || writes.execute(()))));
        let _listener = clicks.listen(like);
        click.send(());
    }
    assert_eq!(heard.take(), [0, 1, 2]);
    main.advance(ms(1000));
    assert!(heard.nothing());
}

#[test]
fn an_error_that_nobody_hears_is_reported_once_however_many_caches_it_patched() {
    let (main, reports) = (EventLoop::with_virtual_time(), Log::new());
    let report = with!(reports => move |unhandled: &seltzer::Unhandled| reports.push(unhandled.to_string()));
    let graph = Graph::builder().executor(main.executor()).clock(main.clock()).on_unhandled(report).build();
    let ((list, _), (pane, _)) = (likes(&main, &graph), likes(&main, &graph));
    let writes = graph.pipeline(Queue::new()).run(|(), _| async { Err::<(), _>("refused") });
    let piped = || list.optimistic((), |_| (), || pane.optimistic((), |_| (), || writes.execute(())));
    let plain = || {
        let write = || seltzer::Deferred::spawn(&main.executor(), async { Err::<(), _>(7) });
        list.optimistic((), |_| (), || pane.optimistic((), |_| (), write))
    };
    assert!(main.block_on(piped()).is_err() && main.block_on(plain()).is_err());
    main.run_until_stalled();
    assert_eq!(reports.take(), [""; 0]);

    drop((piped(), plain()));
    main.run_until_stalled();
    let mut reports = reports.take();
    reports.sort();
    assert!(matches!(&reports[..], [a, b] if a.starts_with("the cache") && b.ends_with("refused")), "{reports:?}");
}

#[test]
fn a_backlog_of_writes_runs_each_patch_at_most_twice() {
    let ((main, graph), calls) = (virtual_time(), Arc::new(AtomicU32::new(0)));
    let (cache, _) = likes(&main, &graph);
    let writes = graph.pipeline(Queue::new()).run(|(), _| async { Ok::<_, ()>(()) });
    cache.set((), 0);
    for _ in 0..100 {
        let like = with!(calls => move |likes: &mut u32| {
            calls.fetch_add(1, SeqCst);
            *likes += 1;
        });
        drop(cache.optimistic((), like, || writes.execute(())));
    }
    main.run_until_stalled();
    assert_eq!((cache.entries().sample()[0].1.value(), calls.load(SeqCst) <= 200), (Some(&100), true));
}
