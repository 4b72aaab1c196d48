//! Resources and caches whose changes meet in one instant, or wait their turn behind a listener.

use seltzer::{Error, EventLoop, Promise};

use crate::{
    resource::server::{Server, show},
    support::{Log, hear_cell, panic_of, unlucky, virtual_time, with},
};

#[test]
fn a_listener_that_closes_one_view_and_builds_another_cancels_nothing() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let (cache, (click, clicks), old) = (graph.cache().run(server.fetcher()), graph.stream_sink(), graph.scope());
    let (first, made) = (old.child(), Log::new());
    let _reader = first.build(|| cache.get(1));
    let _swap = clicks.listen(with!(made => move |()| {
        old.close();
        made.push(cache.get(1));
    }));
    main.run_until_stalled();
    click.send(());
    main.run_until_stalled();
    assert_eq!((server.take_begun(), server.open()), (vec![1], vec![1]));
    assert_eq!(show(&made.take()[0].sample()), "loading");
}

#[test]
fn a_row_that_goes_as_another_comes_for_the_same_entry_cancels_nothing() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let (cache, (edit, senders)) = (graph.cache().run(server.fetcher()), graph.table_sink([('a', 1)]));
    let pictures = senders.per_row(move |_, sender| cache.follow(&sender.map(|id| Some(*id)))).flatten();
    main.run_until_stalled();
    edit.edit(|edit| edit.remove('a').insert('b', 1));
    main.run_until_stalled();
    server.answer(1, "face");
    main.run_until_stalled();
    assert_eq!((server.take_begun(), show(&pictures.sample()[0].1)), (vec![1], "face".into()));
}

#[test]
fn a_key_that_leaves_and_returns_in_child_instants_keeps_a_caches_fetch_and_restarts_a_resources() {
    let ((main, graph), for_cache, for_resource) = (virtual_time(), Server::default(), Server::default());
    let (input, scripts) = graph.stream_sink::<Vec<u8>>();
    let key = scripts.split().hold(1);
    let cached = graph.cache().run(for_cache.fetcher()).follow(&key.map(|key| Some(*key)));
    let fetched = key.resource(for_resource.fetcher()).state();
    main.run_until_stalled();
    input.send(vec![2, 1]);
    main.run_until_stalled();
    assert_eq!((for_cache.take_begun(), for_resource.take_begun()), (vec![1], vec![1, 1]));
    for_cache.answer(1, "a");
    for_resource.answer(1, "b");
    main.run_until_stalled();
    assert_eq!((show(&cached.sample()), show(&fetched.sample())), ("a".into(), "b".into()));
}

#[test]
fn a_write_whose_executor_has_gone_loses_its_patch_and_lets_the_entry_fetch() {
    let ((main, graph), server, other) = (virtual_time(), Server::default(), EventLoop::new());
    let cache = graph.cache().run(server.fetcher());
    cache.set(1, (1, "a".into()));
    let (promise, write) = Promise::<(), ()>::new(&other.executor());
    drop(cache.optimistic(1, |(_, text)| text.push('+'), || write));
    let heard = hear_cell(&cache.get(1).map(show));
    drop(other);
    promise.resolve(());
    main.run_until_stalled();
    assert_eq!((heard.take(), server.open()), (vec!["a+ loading".into(), "a loading".into()], vec![1]));
}

#[test]
fn a_reader_can_close_its_own_scope_when_its_value_comes() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let (scope, log) = (graph.scope(), Log::new());
    scope.build(|| {
        let cache = graph.cache().run(server.fetcher());
        let both = cache.get(1).lift(&cache.get(2), |one, two| (show(one), show(two)));
        let hear = with!(scope, log => move |both: &(String, String)| {
            log.push(both.clone());
            if both.0 == "a" {
                scope.close();
            }
        });
        both.listen(hear).detach();
    });
    main.run_until_stalled();
    server.answer(1, "a");
    main.run_until_stalled();
    assert_eq!((log.take().pop(), server.open()), (Some(("a".into(), String::new())), vec![]));
}

#[test]
fn a_reader_loads_although_the_transaction_that_made_the_caches_first_has_failed() {
    let ((main, graph), server, kept) = (virtual_time(), Server::default(), Log::new());
    let (cache, (click, clicks), (trip, tripped)) =
        (graph.cache().run(server.fetcher()), graph.stream_sink(), graph.stream_sink());
    let (_fails, inner) = (tripped.map(unlucky), graph.0.clone());
    let _listener = clicks.listen(with!(kept => move |()| {
        inner.transaction(|| {
            kept.push(cache.get(1));
            trip.send(13);
        });
        kept.push(cache.get(2));
    }));
    panic_of(|| click.send(()));
    main.run_until_stalled();
    server.answer(2, "b");
    main.run_until_stalled();
    assert_eq!((show(&kept.take()[1].sample()), server.take_begun()), ("b".into(), vec![2]));
}

#[test]
fn a_call_is_answered_and_the_entry_fetches_again_although_the_graph_refuses_every_end() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let (reader, call) = (cache.get(1), cache.fetch(1));
    let strict = reader.map(|state| assert!(state.is_loading()));
    main.run_until_stalled();
    server.answer(1, "a");
    assert!(matches!(main.block_on(call), Err(Error::Panicked(_))));
    drop(strict);
    cache.invalidate(1);
    main.run_until_stalled();
    server.answer(1, "b");
    main.run_until_stalled();
    assert_eq!(show(&reader.sample()), "b");
}
