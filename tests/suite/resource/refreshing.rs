//! However often a value is asked for again, one comes, and the last fetch is the newest.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use seltzer::{Cache, Cell, EventLoop, Graph, pipeline::Retry};

use crate::{
    resource::server::{Reply, Server, show},
    support::{Log, hear_cell, ms, panic_of, virtual_time, with},
};

/// A cache whose fetches take `time` and give their own number, and the count of those.
fn slow_cache(main: &EventLoop, graph: &Graph, time: u64) -> (Cache<u8, u32, ()>, Arc<AtomicU32>) {
    let (clock, fetches) = (main.clock(), Arc::new(AtomicU32::new(0)));
    let cache = graph.cache().run(with!(fetches => move |_, _| {
        let (number, wait) = (fetches.fetch_add(1, SeqCst) + 1, clock.sleep(ms(time)));
        async move {
            wait.await;
            Ok(number)
        }
    }));
    (cache, fetches)
}

#[test]
fn polling_faster_than_the_server_answers_still_gives_values() {
    for (fetch_time, seconds) in [(1200, 3), (100_000, 300)] {
        let (main, graph) = virtual_time();
        let (cache, fetches) = slow_cache(&main, &graph, fetch_time);
        let reader = cache.get(1);
        for _ in 0..seconds {
            main.advance(ms(1000));
            cache.invalidate_where(|_| true);
        }
        assert!(reader.sample().value().is_some(), "nothing came of {fetches:?} fetches of {fetch_time} ms");
        let before_the_last_invalidation = fetches.load(SeqCst);
        main.advance(ms(2 * fetch_time));
        assert!(!reader.sample().is_loading() && reader.sample().value() > Some(&before_the_last_invalidation));
    }
}

#[test]
fn polling_a_dead_server_with_retries_shows_the_error_for_two_seconds_at_a_time() {
    let (main, graph) = virtual_time();
    let cache = graph.cache().retry(Retry::exponential(2, ms(1000))).run(|_: u8, _| async { Err::<(), _>("down") });
    let reader = cache.get(1);
    let has_error = (0..10).map(|_| {
        main.advance(ms(1000));
        cache.invalidate_where(|_| true);
        reader.sample().error().is_some()
    });
    assert_eq!(has_error.map(u8::from).collect::<Vec<_>>(), [0, 0, 0, 1, 1, 0, 0, 0, 1, 1]);
}

#[test]
fn a_replacement_that_hangs_is_replaced_after_thirty_seconds() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let _reader = cache.get(1);
    for _ in 0..2 {
        main.run_until_stalled();
        cache.invalidate(1);
    }
    main.advance(ms(29_999));
    assert_eq!(server.take_begun(), [1, 1]);
    main.advance(ms(1));
    assert_eq!((server.take_begun(), server.open()), (vec![1], vec![1]));
}

#[test]
fn an_update_during_the_first_fetch_brings_a_newer_value() {
    let (main, graph) = virtual_time();
    let (cache, _) = slow_cache(&main, &graph, 100);
    let reader = cache.get(1);
    main.advance(ms(50));
    cache.update(1, |_| unreachable!("there is no value"));
    main.advance(ms(1000));
    assert_eq!(reader.sample().value(), Some(&2));
}

#[test]
fn a_call_gets_the_first_value_that_is_newer_than_the_invalidations_before_it() {
    let (main, graph) = virtual_time();
    let (cache, _) = slow_cache(&main, &graph, 100);
    let mut calls = Vec::new();
    for _ in 0..3 {
        calls.push(cache.fetch(1));
        main.advance(ms(10));
        cache.invalidate(1);
    }
    assert_eq!(Vec::from_iter(calls.into_iter().map(|call| main.block_on(call).unwrap())), [2, 2, 3]);
}

#[test]
fn keys_that_wait_for_a_retry_hold_no_place() {
    let (main, graph) = virtual_time();
    let options = graph.cache().at_once(2).retry(Retry::exponential(100, ms(1000)));
    let cache = options.run(|key: u8, _| async move { if key < 3 { Err(()) } else { Ok(key) } });
    let readers = [1, 2, 3].map(|key| cache.get(key));
    main.run_until_stalled();
    assert_eq!(readers[2].sample().value(), Some(&3));
}

#[test]
fn a_key_that_is_invalidated_while_it_waits_for_a_place_keeps_its_turn() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().at_once(1).run(server.fetcher());
    let _readers = [1, 2, 3].map(|key| cache.get(key));
    main.run_until_stalled();
    cache.invalidate(2);
    server.answer(1, "a");
    main.run_until_stalled();
    assert_eq!(server.take_begun(), [1, 2]);
}

#[test]
fn a_view_that_appears_when_its_key_has_loaded_causes_no_loop() {
    let (main, graph) = virtual_time();
    let (cache, fetches) = slow_cache(&main, &graph, 10);
    let (nothing, inner) = (graph.constant(None), cache.clone());
    let view = cache.get(1).map(move |state| -> Cell<Option<u32>> {
        if state.is_loading() { nothing.clone() } else { inner.get(1).map(|state| state.value().copied()) }
    });
    let view = view.switch();
    main.advance(ms(10_000));
    assert_eq!((fetches.load(SeqCst), view.sample()), (1, Some(1)));
}

#[test]
fn a_view_that_appears_on_an_error_causes_no_loop_either() {
    let ((main, graph), server, views) = (virtual_time(), Server::default(), Log::new());
    let cache = graph.cache().run(server.fetcher());
    let _listener = cache.get(1).listen(with!(cache, views => move |state| {
        views.push(state.error().map(|_| cache.get(1)));
    }));
    main.run_until_stalled();
    server.reply(1, Reply::Error);
    main.advance(ms(10_000));
    assert_eq!(server.take_begun(), [1]);
    views.take();
}

#[test]
fn the_period_runs_from_the_end_of_the_last_fetch_and_only_while_there_is_a_reader() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().refresh_every(ms(100)).run(server.fetcher());
    let reader = cache.get(1);
    main.advance(ms(1000));
    server.answer(1, "a");
    main.run_until_stalled();
    assert_eq!(reader.sample().fetched_at(), Some(main.clock().now()));
    main.advance(ms(99));
    assert_eq!(server.take_begun(), [1]);
    main.advance(ms(1));
    server.answer(1, "b");
    main.run_until_stalled();
    drop(reader);
    main.advance(ms(1000));
    assert_eq!(server.take_begun(), [1]);
    assert!(panic_of(|| graph.cache::<u8, u8, ()>().refresh_every(ms(0))).contains("longer period"));
}

#[test]
fn a_refresh_skips_what_is_fresh_or_unread_and_shows_as_loading_during_a_pause() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let ((focus, focused), (pause, paused)) = (graph.stream_sink(), graph.cell_sink(true));
    let cache = graph.cache().stale_after(ms(100)).refresh_on(&focused).paused(&paused).run(server.fetcher());
    for (key, age) in [(1, 0), (2, 60), (3, 60)] {
        cache.seed(key, (key, "old".into()), ms(age));
    }
    let readers = [1, 2].map(|key| cache.get(key));
    main.advance(ms(50));
    focus.send("the window");
    main.run_until_stalled();
    assert_eq!(readers.each_ref().map(|state| show(&state.sample())), ["old", "old loading"]);
    assert!(server.take_begun().is_empty());
    pause.send(false);
    main.run_until_stalled();
    assert_eq!(server.take_begun(), [2]);
}

#[test]
fn a_resource_goes_on_refreshing_after_the_graph_has_refused_one_refresh() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let state = graph.constant(1).resource_with().refresh_every(ms(100)).run(server.fetcher()).state();
    let heard = hear_cell(&state.map(show));
    let strict = state.map(|state| assert!(state.value().is_none() || !state.is_loading()));
    main.run_until_stalled();
    server.answer(1, "a");
    main.advance(ms(100));
    drop(strict);
    main.advance(ms(100));
    assert_eq!(heard.take(), ["loading", "a", "a panicked", "a loading"]);
}
