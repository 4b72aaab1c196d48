//! Readers come to a cache's entries, and leave them.

use seltzer::{CancelReason, Error};

use crate::{
    resource::server::{Server, State, show},
    support::{Log, hear_cell, ms, panic_of, virtual_time},
};

#[test]
fn the_first_reader_is_loading_at_once_and_a_later_one_joins_the_others() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let first = graph.transaction(|| hear_cell(&cache.get(1).map(show)));
    main.run_until_stalled();
    server.answer(1, "a");
    main.advance(ms(2000));
    let later = graph.transaction(|| hear_cell(&cache.get(1).map(show)));
    assert_eq!(first.take(), ["loading", "a", "a loading"]);
    assert_eq!(later.take(), ["a", "a loading"]);
}

#[test]
fn a_hundred_views_share_a_fetch_which_ends_with_the_last_of_them() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let views = (0..100).map(|_| graph.scope()).map(|scope| (scope.build(|| cache.get(1)), scope));
    let (states, mut scopes): (Vec<_>, Vec<_>) = views.unzip();
    scopes.truncate(1);
    main.run_until_stalled();
    assert_eq!((server.take_begun(), server.open()), (vec![1], vec![1]));
    scopes.clear();
    main.run_until_stalled();
    assert!(server.open().is_empty());
    assert!(states.iter().all(|state| !state.sample().is_loading()), "a closed reader is not left loading");
}

#[test]
fn one_that_leaves_as_another_comes_cancels_nothing() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let (swap, is_swapped) = graph.cell_sink(false);
    let _pair =
        [1, 2].map(|key| cache.follow(&is_swapped.map(move |swapped| Some(if *swapped { 3 - key } else { key }))));
    let (rebuilding, in_listener, kept) = (cache.clone(), cache.clone(), Log::new());
    let _rebuilt = is_swapped.map(move |_| rebuilding.get(3)).switch();
    let _listener = is_swapped.listen(move |_| {
        kept.take();
        kept.push(in_listener.get(4));
    });
    main.run_until_stalled();
    swap.send(true);
    main.run_until_stalled();
    assert_eq!((server.take_begun(), server.open()), (vec![1, 2, 3, 4], vec![1, 2, 3, 4]));
}

#[test]
fn a_reader_that_comes_in_a_child_instant_agrees_with_the_first() {
    let ((_main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let (select, selected) = graph.stream_sink();
    let (early, late) = (cache.follow(&selected.hold(None)), cache.follow(&selected.defer().hold(None)));
    let heard = hear_cell(&early.lift(&late, |early, late| format!("{}/{}", show(early), show(late))));
    select.send(Some(1));
    assert_eq!(heard.take(), ["/", "loading/", "loading/loading"]);
}

#[test]
fn one_readers_value_can_be_anothers_key() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let manager = cache.follow(&cache.get(1).map(|user| user.value().and_then(|(_, text)| text.parse().ok())));
    for (key, text) in [(1, "2"), (2, "Ada")] {
        main.run_until_stalled();
        server.answer(key, text);
    }
    main.run_until_stalled();
    assert_eq!(show(&manager.sample()), "Ada");
}

#[test]
fn fetches_over_the_limit_wait_as_loading_and_those_that_lose_their_reader_never_begin() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().at_once(1).run(server.fetcher());
    let [_first, second, third] = [1, 2, 3].map(|key| cache.get(key));
    main.run_until_stalled();
    assert_eq!((show(&third.sample()), server.open()), ("loading".into(), vec![1]));
    drop(second);
    server.answer(1, "a");
    main.run_until_stalled();
    assert_eq!(server.take_begun(), [1, 3]);
    assert!(panic_of(|| graph.cache::<u8, u8, ()>().at_once(0)).contains("at least one"));
}

#[test]
fn a_reader_or_a_call_keeps_the_cache_alive() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let reader = graph.cache().run(server.fetcher()).get(1);
    let call = graph.cache().run(server.fetcher()).fetch(2);
    main.run_until_stalled();
    server.answer(1, "a");
    server.answer(2, "b");
    assert_eq!(main.block_on(call), Ok((2, "b".into())));
    main.run_until_stalled();
    assert_eq!(show(&reader.sample()), "a");
    drop(reader);
    main.run_until_stalled();
    assert_eq!(graph.node_count(), 0);
}

#[test]
fn closing_the_caches_scope_ends_all_loading() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let scope = graph.scope();
    let cache = scope.build(|| graph.cache().run(server.fetcher()));
    let (reader, call) = (cache.get(1), cache.fetch(2));
    main.run_until_stalled();
    scope.close();
    cache.set(1, (1, "late".into()));
    for call in [call, cache.fetch(3)] {
        assert_eq!(main.block_on(call), Err(Error::Canceled(CancelReason::Disposed)));
    }
    main.run_until_stalled();
    assert_eq!([reader, cache.get(4)].map(|state| show(&state.sample())), ["", ""]);
    assert!(server.open().is_empty());
}

#[test]
fn a_graph_that_refuses_the_loading_fails_only_that_keys_fetch() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let _strict = cache.entries().map(|key, state: &State| assert!(*key != 2 || !state.is_loading()));
    let readers = graph.transaction(|| [1, 2].map(|key| cache.get(key)));
    main.run_until_stalled();
    assert_eq!(readers.each_ref().map(|state| show(&state.sample())), ["loading", "panicked"]);
    assert_eq!(server.open(), [1]);
}

#[test]
fn an_evicted_value_is_dropped() {
    let (main, graph) = virtual_time();
    let value = std::sync::Arc::new(());
    let cache = graph.cache().evict_after(ms(100)).run(|_: u8, _| async { Err(()) });
    cache.set(1, value.clone());
    main.advance(ms(99));
    assert_eq!(std::sync::Arc::strong_count(&value), 2);
    main.advance(ms(1));
    assert_eq!((std::sync::Arc::strong_count(&value), cache.entries().count().sample()), (1, 0));
}
