//! Keys change on several threads while fetches end on others.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread,
};

use seltzer::{Cell, Graph, Load, resource::Page, strategy::Queue};

/// Counts the steps that show another key's value, and waits for `last` to have loaded.
fn follow_until(last: u32, key: &Cell<u32>, state: &Cell<Load<u32, ()>>, change_keys: impl FnOnce()) -> usize {
    let (wrong, (loaded, has_loaded)) = (Arc::new(AtomicUsize::new(0)), mpsc::channel());
    let count = wrong.clone();
    let _listener = key.lift(state, |key, state| (*key, state.clone())).listen(move |(key, state)| {
        count.fetch_add(state.value().is_some_and(|value| value != key).into(), Relaxed);
        if *key == last && state.value().is_some() && !state.is_loading() {
            _ = loaded.send(());
        }
    });
    change_keys();
    has_loaded.recv().unwrap();
    wrong.load(Relaxed)
}

#[test]
fn no_value_is_shown_for_another_key_and_the_last_always_loads() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let _inside = runtime.enter();
    let graph = Graph::new();
    let cache = graph.cache().run(|key: u32, _| async move { Ok(key) });
    thread::scope(|threads| {
        for uses_cache in [false, true, true] {
            let (cache, (select, key)) = (&cache, graph.cell_sink(0));
            let resource = key.resource(|key, _| async move { Ok(key) });
            let state = if uses_cache { cache.follow(&key.map(|key| Some(*key))) } else { resource.state() };
            threads.spawn(move || {
                let change_keys = || {
                    for step in 0..500 {
                        select.send(step % 7);
                        cache.invalidate(step % 5);
                    }
                    select.send(99);
                };
                assert_eq!(follow_until(99, &key, &state, change_keys), 0);
            });
        }
    });
}

#[test]
fn one_like_never_shows_as_two_while_fetches_end_on_other_threads() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let _inside = runtime.enter();
    let (graph, count) = (Graph::new(), Arc::new(AtomicUsize::new(0)));
    let (read, most) = (count.clone(), Arc::new(AtomicUsize::new(0)));
    let cache = graph.cache().run(move |(), _| std::future::ready(Ok::<_, ()>(read.load(Relaxed))));
    let writes = graph.never().map_async(Queue::new(), move |(), _| {
        count.fetch_add(1, Relaxed);
        async { Ok::<_, ()>(()) }
    });
    let seen = most.clone();
    let _listener = cache.get(()).listen(move |state| _ = seen.fetch_max(*state.value().unwrap_or(&0), Relaxed));
    for likes in 1..=500 {
        cache.invalidate(());
        runtime.block_on(cache.optimistic((), |likes| *likes += 1, || writes.execute(()))).unwrap();
        assert!(most.load(Relaxed) <= likes, "{likes} likes have shown as {most:?}");
    }
    assert_eq!(runtime.block_on(cache.fetch(())), Ok(500));
}

#[test]
fn a_first_page_that_comes_at_once_on_another_thread_is_in_the_rows() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let _inside = runtime.enter();
    let key = Graph::new().constant(());
    for _ in 0..200 {
        let page = |(), _: Option<()>, _| async { Ok::<_, ()>(Page { rows: vec![(1, 1)], next: None }) };
        let (pages, (loaded, has_loaded)) = (key.resource_with().run_paged(page), mpsc::channel());
        let _listener = pages.state().listen(move |state| _ = state.value().map(|_| loaded.send(())));
        has_loaded.recv().unwrap();
        assert_eq!(pages.rows().sample(), [(1, 1)]);
    }
}
