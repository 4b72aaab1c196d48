//! What keeps a cache's entry, and what does not.

use std::time::Duration;

use seltzer::Cache;

use crate::{
    resource::server::{Server, Text},
    support::{hear_cell, ms, virtual_time},
};

fn keys(cache: &Cache<u8, Text, u8>) -> Vec<u8> {
    cache.entries().sample().into_iter().map(|(key, _)| key).collect()
}

#[test]
fn a_set_starts_the_eviction_time_again_and_an_update_does_not() {
    let (main, graph) = virtual_time();
    let cache = graph.cache().run(Server::default().fetcher());
    [1, 2].into_iter().for_each(|key| cache.set(key, (key, "a".into())));
    main.advance(Duration::from_secs(299));
    cache.set(1, (1, "b".into()));
    cache.update(2, |(_, text)| text.push('!'));
    main.advance(Duration::from_secs(2));
    assert_eq!(keys(&cache), [1]);
}

#[test]
fn an_entry_with_nothing_in_it_goes_with_its_last_reader() {
    let (main, graph) = virtual_time();
    let cache = graph.cache().run(Server::default().fetcher());
    drop(cache.get(1));
    main.run_until_stalled();
    assert!(keys(&cache).is_empty());
}

#[test]
fn a_fetch_whose_answer_is_dropped_ends_with_its_entry_or_its_cache() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().evict_after(ms(100)).run(server.fetcher());
    drop(cache.fetch(1));
    let with_callback = cache.fetch(2).map(|_| ()).cancel_handle();
    main.advance(ms(99));
    assert_eq!(server.open(), [1, 2]);
    main.advance(ms(1));
    assert_eq!((server.open(), keys(&cache)), (vec![2], vec![2]));

    with_callback.cancel();
    drop(cache.fetch(3));
    main.run_until_stalled();
    drop(cache);
    main.run_until_stalled();
    assert_eq!((server.open(), graph.node_count()), (vec![], 0));
}

#[test]
fn beyond_the_bound_the_entry_used_longest_ago_goes_in_the_same_transaction() {
    let (_main, graph) = virtual_time();
    let cache = graph.cache().max_unread(2).stale_after(Duration::MAX).run(Server::default().fetcher());
    let _reader = cache.get(0);
    let counts = hear_cell(&cache.entries().count());
    [1, 2].into_iter().for_each(|key| cache.set(key, (key, "a".into())));
    drop(cache.get(1));
    cache.set(3, (3, "a".into()));
    assert_eq!((keys(&cache), counts.take().into_iter().max()), (vec![0, 1, 3], Some(3)));
}

#[test]
fn a_seed_cancels_no_fetch_and_replaces_no_value() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let reader = cache.get(1);
    main.advance(ms(100));
    cache.seed(1, (1, "from a list".into()), ms(30));
    cache.seed(1, (1, "from a file".into()), Duration::MAX);
    cache.seed(2, (2, "from a file".into()), Duration::MAX);
    main.run_until_stalled();
    assert_eq!(reader.sample().value().unwrap().1, "from a list");
    assert_eq!(reader.sample().fetched_at(), Some(main.clock().now() - ms(30)));
    assert_eq!((server.take_begun(), server.open(), keys(&cache)), (vec![1], vec![1], vec![1, 2]));
}
