//! Changing a cache's entries, and optimistic writes.

use std::{
    hash::{Hash, Hasher},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
};

use seltzer::{Cache, CancelReason, Deferred, Error, EventLoop, Promise, strategy::Queue};

use crate::{
    resource::server::{Server, Text, show},
    support::{Log, hear_cell, ms, panic_of, virtual_time},
};

/// Appends `mark` to entry 1 while a write is under way.
fn write(main: &EventLoop, cache: &Cache<u8, Text, u8>, mark: char) -> (Promise<(), ()>, Deferred<(), ()>) {
    let (promise, write) = Promise::new(&main.executor());
    (promise, cache.optimistic(1, move |(_, text)| text.push(mark), || write))
}

#[test]
fn two_likes_show_as_one_and_two_and_never_three() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    cache.set(1, (1, String::new()));
    let likes = hear_cell(&cache.get(1).map(|state| state.value().unwrap().1.len()).dedup());
    for (promise, _) in [write(&main, &cache, '+'), write(&main, &cache, '+')] {
        main.run_until_stalled();
        assert!(server.open().is_empty(), "a value fetched now might hold a write already");
        promise.resolve(());
    }
    main.run_until_stalled();
    server.answer(1, "++");
    main.run_until_stalled();
    assert_eq!(likes.take(), [0, 1, 2]);
}

#[test]
fn the_answer_comes_after_the_entry_has_changed() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    cache.set(1, (1, "a".into()));
    let ((promise, answer), entry) = (write(&main, &cache, '+'), cache.entries().get(1));
    let seen = answer.then(move |end| Ok::<_, Error>((end, show(&entry.sample().unwrap()))));
    promise.reject(());
    assert_eq!(main.block_on(seen), Ok((Err(Error::Failed(())), "a".into())));
}

#[test]
fn dropping_the_answer_cancels_only_a_write_that_cancels_on_drop() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    cache.set(1, (1, "a".into()));
    let (plain, _) = write(&main, &cache, '+');
    let (fragile, write) = Promise::<(), ()>::new(&main.executor());
    drop(cache.optimistic(1, |(_, text)| text.push('!'), || write.cancel_on_drop()));
    main.run_until_stalled();
    assert_eq!((plain.is_canceled(), fragile.is_canceled()), (false, true));
    assert_eq!(show(&cache.entries().sample()[0].1), "a+");
}

#[test]
fn a_write_that_ends_before_its_turn_leaves_no_patch() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let (cache, (click, clicks), executor) =
        (graph.cache().run(server.fetcher()), graph.stream_sink(), main.executor());
    cache.set(1, (1, "a".into()));
    let (writing, kept) = (cache.clone(), Log::new());
    let _listener = clicks.listen(move |()| {
        let (promise, write) = Promise::<(), ()>::new(&executor);
        writing.optimistic(1, |(_, text)| text.push('+'), || write).cancel();
        kept.push(promise);
    });
    click.send(());
    let reader = cache.get(1);
    main.run_until_stalled();
    assert_eq!((show(&reader.sample()), server.open()), ("a loading".into(), vec![1]));
}

#[test]
fn a_patch_that_panics_at_a_new_value_fails_the_fetch() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let writes = graph.pipeline(Queue::new()).paused(&graph.constant(true)).run(server.fetcher());
    let (reader, write) = (cache.get(1), cache.optimistic(1, |_| panic!("patch"), || writes.execute(1)));
    main.run_until_stalled();
    server.answer(1, "a");
    main.run_until_stalled();
    assert_eq!(show(&reader.sample()), "panicked");
    write.cancel();
}

#[test]
fn changes_of_one_transaction_show_in_one_instant() {
    let ((_main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    let heard =
        hear_cell(&cache.entries().to_cell().map(|rows| rows.iter().map(|(_, row)| show(row)).collect::<String>()));
    graph.transaction(|| {
        cache.set(1, (1, "a".into()));
        cache.set(2, (2, "b".into()));
        cache.update(1, |(_, text)| text.push('!'));
    });
    assert_eq!(heard.take(), ["", "a!b"]);
}

#[test]
fn an_operators_function_cannot_change_an_entry() {
    let ((_main, graph), server) = (virtual_time(), Server::default());
    let cache = graph.cache().run(server.fetcher());
    assert!(panic_of(|| graph.constant(1).map(move |key| cache.invalidate(*key))).contains("cannot send"));
}

#[test]
fn a_write_still_answers_after_the_cache_has_closed() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let scope = graph.scope();
    let cache = scope.build(|| graph.cache().run(server.fetcher()));
    let (before, answer) = write(&main, &cache, '+');
    scope.close();
    let (after, late_answer) = write(&main, &cache, '+');
    before.resolve(());
    after.settle(Err(Error::Canceled(CancelReason::ByStrategy)));
    assert_eq!(main.block_on(answer), Ok(()));
    assert_eq!(main.block_on(late_answer), Err(Error::Canceled(CancelReason::ByStrategy)));
}

/// A key whose `Hash` panics once, when it has been called as often as the count says.
#[derive(Clone)]
struct Fragile(Arc<AtomicU32>);

impl Hash for Fragile {
    fn hash<H: Hasher>(&self, _: &mut H) {
        assert!(self.0.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) != Ok(1), "hash");
    }
}

impl PartialEq for Fragile {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Fragile {}

#[test]
fn an_entry_recovers_wherever_its_keys_hash_panics_as_a_write_ends() {
    for calls in 1..4 {
        let ((main, graph), key) = (virtual_time(), Fragile(Arc::default()));
        let cache = graph.cache().run(|_: Fragile, _| async { Ok::<_, ()>(5) });
        let (reader, (promise, write)) = (cache.get(key.clone()), Promise::<(), ()>::new(&main.executor()));
        main.run_until_stalled();
        drop(cache.optimistic(key.clone(), |likes| *likes += 1, || write));
        key.0.store(calls, SeqCst);
        promise.resolve(());
        main.advance(ms(2000));
        key.0.store(0, SeqCst);
        cache.invalidate(key);
        main.run_until_stalled();
        assert_eq!((reader.sample().value(), reader.sample().is_loading()), (Some(&5), false), "call {calls}");
    }
}
