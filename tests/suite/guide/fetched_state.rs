//! The recipes of "Fetched state", against a server that is slow, fails and restarts.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::BoxFuture;
use seltzer::{Clock, Error, pipeline::Retry, resource::Page, strategy::QueuePerGroup};

use crate::support::{ms, virtual_time};

const SECOND: Duration = Duration::from_secs(1);

/// It has a sorted list of numbers, or `None` while it is down. Each response takes a second.
#[derive(Clone)]
struct Server(Clock, Arc<Mutex<Option<Vec<u32>>>>);

impl Server {
    fn new(clock: Clock, rows: &[u32]) -> Self {
        Server(clock, Arc::new(Mutex::new(Some(rows.to_vec()))))
    }

    fn stop(&self) {
        *self.1.lock().unwrap() = None;
    }

    fn restart(&self, rows: &[u32]) {
        *self.1.lock().unwrap() = Some(rows.to_vec());
    }

    fn call<T: Send + 'static>(&self, handle: impl FnOnce(&mut Vec<u32>) -> T) -> BoxFuture<'static, Result<T, ()>> {
        let (result, response) = (self.1.lock().unwrap().as_mut().map(handle).ok_or(()), self.0.sleep(SECOND));
        Box::pin(async move {
            response.await;
            result
        })
    }
}

#[test]
fn a_search_never_shows_a_slow_answer_for_a_newer_query_and_retries_through_a_restart() {
    let (main, graph) = virtual_time();
    let (server, (set_query, query)) = (Server::new(graph.clock(), &[10, 20]), graph.cell_sink(0));
    let options = query.resource_with().debounce(ms(150)).keep_previous().retry(Retry::exponential(1, SECOND));
    let client = server.clone();
    let search = options.run(move |index, _| client.call(|rows| rows[index]));
    let shown = || search.state().with(|hits| (hits.value().copied(), hits.is_previous(), hits.error().is_some()));

    main.advance(ms(900));
    set_query.send(1);
    main.advance(ms(900));
    assert_eq!(shown(), (None, false, false));
    main.advance(SECOND);
    assert_eq!(shown(), (Some(20), false, false));

    server.stop();
    set_query.send(0);
    main.advance(2 * SECOND);
    assert_eq!(shown(), (Some(20), true, false));
    main.advance(2 * SECOND);
    assert_eq!(shown(), (None, false, true));

    search.reload();
    main.advance(SECOND);
    server.restart(&[11]);
    main.advance(2 * SECOND);
    assert_eq!(shown(), (Some(11), false, false));
}

#[test]
fn pages_keep_their_rows_through_a_failure_and_lose_none_when_the_cursors_move() {
    let (main, graph) = virtual_time();
    let (server, (scroll, wanted)) = (Server::new(graph.clock(), &[10, 20, 30, 40, 50]), graph.cell_sink(4));
    let client = server.clone();
    let pages = graph.constant(()).resource_with().load_until(&wanted).run_paged(move |(), after: Option<u32>, _| {
        client.call(|all| {
            let rows = Vec::from_iter(all.iter().filter(|id| Some(**id) > after).take(2).map(|id| (*id, ())));
            Page { next: rows.get(1).map(|(id, ())| *id), rows }
        })
    });
    let ids = || Vec::from_iter(pages.rows().sample().into_iter().map(|(id, ())| id));
    main.advance(2 * SECOND);

    server.stop();
    scroll.send(6);
    main.advance(5 * SECOND);
    assert_eq!((ids(), pages.state().sample().error().is_some()), (vec![10, 20, 30, 40], true));

    // The new row pushes 20 from the first page into the second.
    server.restart(&[5, 10, 20, 30, 40, 50]);
    pages.reload();
    main.advance(SECOND);
    assert_eq!(ids(), [10, 20, 30, 40]);
    main.advance(2 * SECOND);
    assert_eq!(ids(), [5, 10, 20, 30, 40, 50]);
}

#[test]
fn an_optimistic_edit_stays_through_a_slow_write_and_is_undone_by_a_failed_one() {
    let (main, graph) = virtual_time();
    let server = Server::new(graph.clock(), &[10]);
    let (reader, writer) = (server.clone(), server.clone());
    let cache = graph.cache().run(move |index: usize, _| reader.call(|rows| rows[index]));
    let likes = graph.pipeline(QueuePerGroup::new(|index: &usize| *index));
    let likes = likes.run(move |index, _| writer.call(|rows| rows[index] += 1));
    let (state, like) = (cache.get(0), || cache.optimistic(0, |count| *count += 1, || likes.execute(0)));
    let shown = || state.with(|load| (load.value().copied(), load.error().is_some()));
    main.advance(SECOND);

    drop(like());
    for _ in 0..6 {
        assert_eq!(shown(), (Some(11), false));
        main.advance(ms(500));
    }

    server.stop();
    let failed = like();
    assert_eq!(shown(), (Some(12), false));
    assert!(matches!(main.block_on(failed), Err(Error::Failed(_))));
    main.advance(SECOND);
    assert_eq!(shown(), (Some(11), true));

    server.restart(&[30]);
    cache.invalidate(0);
    main.advance(SECOND);
    assert_eq!(shown(), (Some(30), false));
}
