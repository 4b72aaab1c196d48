//! A resource follows its key.

use std::{rc::Rc, sync::mpsc};

use seltzer::{Error, EventLoop, Graph, Load, pipeline::Retry};

use crate::{
    resource::server::{Reply, Server, show},
    support::{Log, hear_cell, ms, panic_of, virtual_time},
};

#[test]
fn it_is_loading_from_its_first_value_and_from_the_instant_of_each_key() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let (select, key) = graph.cell_sink(1);
    let state = key.resource(server.fetcher()).state();
    let heard = hear_cell(&key.lift(&state, |key, state| format!("{key}: {}", show(state))));
    main.run_until_stalled();
    server.answer(1, "one");
    main.run_until_stalled();
    select.send(1);
    select.send(2);
    assert_eq!(heard.take(), ["1: loading", "1: one", "1: one", "2: loading"]);
}

#[test]
fn a_reload_joins_a_transaction_and_ends_the_debounce() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let (select, key) = graph.cell_sink(1);
    let resource = key.resource_with().debounce(ms(100)).run(server.fetcher());
    main.run_until_stalled();
    graph.transaction(|| {
        resource.reload();
        select.send(2);
        resource.reload();
    });
    main.run_until_stalled();
    assert_eq!((server.take_begun(), server.open()), (vec![1, 2], vec![2]));
}

#[test]
fn it_stays_loading_through_retries_and_shows_the_last_error() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let options = graph.constant(1).resource_with().timeout(ms(50)).retry(Retry::exponential(2, ms(10)));
    let heard = hear_cell(&options.run(server.fetcher()).state().map(show));
    main.run_until_stalled();
    server.reply(1, Reply::Error);
    main.advance(ms(1000));
    assert!(server.take_begun().len() > 1);
    assert_eq!(heard.take(), ["loading", "timed-out"]);
}

#[test]
fn closing_its_scope_ends_the_loading_and_the_fetch() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let scope = graph.scope();
    let resource = scope.build(|| graph.constant(1).resource(server.fetcher()));
    let heard = hear_cell(&resource.state().map(show));
    main.run_until_stalled();
    scope.close();
    resource.reload();
    main.run_until_stalled();
    assert_eq!((heard.take(), server.open()), (vec!["loading".into(), String::new()], vec![]));
}

#[test]
fn its_state_keeps_it_alive_and_freeing_that_cancels_the_fetch() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let state = graph.constant(1).resource(server.fetcher()).state();
    main.run_until_stalled();
    assert_eq!(server.open(), [1]);
    drop(state);
    main.run_until_stalled();
    assert_eq!((server.open(), graph.node_count()), (vec![], 0));
}

#[test]
fn one_that_a_failed_transaction_built_fetches_nothing() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let mut kept = None;
    panic_of(|| {
        graph.transaction(|| {
            kept = Some(graph.constant(1).resource(server.fetcher()));
            panic!("undone")
        })
    });
    main.run_until_stalled();
    assert!(server.take_begun().is_empty());
}

#[test]
fn rows_and_listeners_can_build_one() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let (edit, keys) = graph.table_sink([(1, 1)]);
    let (for_rows, for_listener, built) = (server.clone(), server.clone(), Log::new());
    let rows = keys.per_row(move |_, key| key.resource(for_rows.fetcher()).state().map(show)).flatten();
    let ((ask, asked), keep, of) = (graph.stream_sink(), built.clone(), graph.0.clone());
    let _builds = asked.listen(move |key| keep.push(of.constant(*key).resource(for_listener.fetcher())));
    edit.insert(2, 2);
    ask.send(3);
    main.run_until_stalled();
    server.answer(2, "two");
    edit.remove(1);
    main.run_until_stalled();
    assert_eq!((rows.sample(), server.open()), (vec![(2, "two".into())], vec![3]));
}

#[test]
fn a_listeners_panic_does_not_cost_the_value() {
    let (main, server, reports) = (EventLoop::new(), Server::default(), Log::new());
    let report = reports.clone();
    let graph = Graph::builder()
        .executor(main.executor())
        .clock(main.clock())
        .on_panic(move |panic| report.push(panic.to_string()))
        .build();
    let state = graph.constant(1).resource(server.fetcher()).state();
    let _listener = state.updates().listen(|_| panic!("heard"));
    main.run_until_stalled();
    server.answer(1, "one");
    main.run_until_stalled();
    assert_eq!((show(&state.sample()), reports.take()), ("one".into(), vec!["heard".into()]));
}

#[test]
fn loading_ends_when_the_executor_has_gone() {
    let main = EventLoop::new();
    let graph = Graph::on(&main);
    let state = graph.constant(1).resource(Server::default().fetcher()).state();
    main.run_until_stalled();
    drop(main);
    assert_eq!((state.sample().is_loading(), state.sample().error()), (false, Some(&Error::Abandoned)));
}

#[test]
fn a_fetch_can_block_or_be_local() {
    let main = EventLoop::new();
    let (key, shared) = (Graph::on(&main).constant(20), Rc::new(1));
    let local = key.resource_with().run_local(&main, move |key, _| std::future::ready(Ok::<_, ()>(key + *shared)));
    main.run_until_stalled();
    assert_eq!(local.state().sample().map(i32::to_string).value().unwrap(), "21");

    let (done, values) = mpsc::channel();
    let blocking = Graph::new().constant(20).resource_with().run_blocking(|key, _| Ok::<_, ()>(key * 2));
    let _listener = blocking.state().listen(move |state| _ = state.value().map(|value| done.send(*value)));
    assert_eq!(values.recv(), Ok(40));
}

#[test]
fn errors_are_equal_only_if_they_are_the_same_one() {
    let (main, graph) = virtual_time();
    let resource = graph.constant(1).resource(|_, _| async { Err::<u8, _>("down") });
    let failed = || {
        resource.reload();
        main.run_until_stalled();
        resource.state().sample()
    };
    let (first, second) = (failed(), failed());
    assert!(first == first.clone() && first != second);
}

#[test]
fn a_kept_value_is_the_keys_own_again_when_that_key_comes_back() {
    let ((main, graph), server) = (virtual_time(), Server::default());
    let (select, key) = graph.cell_sink(1);
    let heard = hear_cell(&key.resource_with().keep_previous().run(server.fetcher()).state().map(show));
    main.run_until_stalled();
    server.answer(1, "a");
    main.run_until_stalled();
    select.send(2);
    select.send(1);
    main.run_until_stalled();
    server.reply(1, Reply::Error);
    main.run_until_stalled();
    assert_eq!(heard.take(), ["loading", "a", "a loading previous", "a loading", "a failed"]);
}

#[test]
fn a_load_can_be_made_for_a_view() {
    let loads = [Load::ready((1, "a".into())), Load::loading(), Load::failed(1)];
    assert_eq!(loads.each_ref().map(show), ["a", "loading", "failed"]);
}

#[test]
fn a_resource_or_cache_that_pauses_itself_is_freed_with_its_last_handle() {
    for is_cached in [false, true] {
        for is_fetching in [false, true] {
            let ((main, graph), server) = (virtual_time(), Server::default());
            let state = graph.transaction(|| {
                let (close, has_failed) = graph.forward_cell();
                let state = match is_cached {
                    true => graph.cache().paused(&has_failed).run(server.fetcher()).get(1),
                    false => graph.constant(1).resource_with().paused(&has_failed).run(server.fetcher()).state(),
                };
                close.close(&state.updates().map(|state| state.error().is_some()).defer().hold(false));
                state
            });
            main.run_until_stalled();
            assert_eq!(server.open(), [1]);
            if !is_fetching {
                server.reply(1, Reply::Error);
                main.run_until_stalled();
            }
            drop(state);
            main.run_until_stalled();
            assert_eq!((server.open(), graph.node_count()), (vec![], 0), "{}", graph.to_dot());
        }
    }
}
