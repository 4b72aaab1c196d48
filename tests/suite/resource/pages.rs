//! A list that is fetched a page at a time.

use std::{
    io,
    ops::Range,
    rc::Rc,
    sync::{Arc, Mutex},
};

use futures::{channel::oneshot, future::BoxFuture};
use seltzer::{
    Attempt, Cell, EventLoop, Load, Stream, Table,
    pipeline::Retry,
    resource::{Extent, Page},
};

use crate::{
    resource::server::show_with,
    support::{Log, hear_cell, ms, virtual_time, with},
};

pub type SomePage = Page<u8, u8, u32>;
pub type Rows = Vec<(u8, u8)>;
type Request = (u8, Option<u32>);
type Answer = Result<SomePage, ()>;
type Open = (Request, oneshot::Sender<Answer>);

/// A server of pages, whose requests end when the test says.
#[derive(Clone, Default)]
pub struct Pager {
    open: Arc<Mutex<Vec<Open>>>,
    begun: Arc<Mutex<Vec<Request>>>,
}

impl Pager {
    pub fn fetcher(&self) -> impl Fn(u8, Option<u32>, Attempt) -> BoxFuture<'static, Answer> + Send + Sync + use<> {
        let server = self.clone();
        move |key, cursor, _| {
            let (reply, replied) = oneshot::channel();
            server.open.lock().unwrap().push(((key, cursor), reply));
            server.begun.lock().unwrap().push((key, cursor));
            Box::pin(async { replied.await.unwrap() })
        }
    }

    pub fn open(&self) -> Vec<Request> {
        let mut open = self.open.lock().unwrap();
        open.retain(|(_, reply)| !reply.is_canceled());
        open.iter().map(|(request, _)| *request).collect()
    }

    pub fn take_begun(&self) -> Vec<Request> {
        std::mem::take(&mut self.begun.lock().unwrap())
    }

    #[track_caller]
    pub fn reply(&self, answer: Answer) {
        assert_eq!(self.open().len(), 1, "one fetch runs at a time");
        self.open.lock().unwrap().remove(0).1.send(answer).unwrap();
    }

    /// Answers the request for this cursor.
    #[track_caller]
    fn serve(&self, main: &EventLoop, cursor: Option<u32>, rows: &[(u8, u8)], next: Option<u32>) {
        main.run_until_stalled();
        assert_eq!(Vec::from_iter(self.open().into_iter().map(|(_, cursor)| cursor)), [cursor]);
        self.reply(Ok(Page { rows: rows.to_vec(), next }));
        main.run_until_stalled();
    }
}

/// Such as `"2+ loading"`, for two pages that have a further one.
pub fn show(state: &Load<Extent, ()>) -> String {
    show_with(state, |extent| format!("{}{}", extent.pages, if extent.has_more { "+" } else { "" }))
}

#[test]
fn a_repeated_key_keeps_its_first_place_and_its_last_value() {
    let ((main, graph), server) = (virtual_time(), Pager::default());
    let pages = graph.constant(1).resource_with().run_paged(server.fetcher());
    let heard = hear_cell(&pages.state().lift(&pages.rows().count(), |state, rows| (show(state), *rows)));
    server.serve(&main, None, &[(1, 0), (2, 0)], Some(2));
    pages.load_more();
    pages.load_more();
    server.serve(&main, Some(2), &[(3, 0), (1, 5)], None);
    pages.load_more();
    assert_eq!(pages.rows().sample(), [(1, 5), (2, 0), (3, 0)]);
    let steps = [("loading", 0), ("1+", 2), ("1+ loading", 2), ("2", 3)];
    assert_eq!(heard.take(), steps.map(|(state, rows)| (state.to_owned(), rows)));
}

#[test]
fn a_reload_follows_fresh_cursors_and_touches_only_the_rows_that_differ_in_one_step() {
    let ((main, graph), server, touched) = (virtual_time(), Pager::default(), Log::new());
    let pages = graph.constant(1).resource_with().run_paged(server.fetcher());
    let _touches = pages.rows().map(with!(touched => move |key, _| touched.push(*key)));
    server.serve(&main, None, &[(1, 0), (2, 0)], Some(2));
    pages.load_more();
    server.serve(&main, Some(2), &[(3, 0), (4, 0)], Some(4));
    let heard = hear_cell(&pages.state().map(show));
    touched.take();

    // A row has come at the top, so with the old cursor row 2 would be in neither page.
    pages.reload();
    server.serve(&main, None, &[(0, 0), (1, 0)], Some(1));
    assert_eq!(pages.rows().count().sample(), 4);
    server.serve(&main, Some(1), &[(2, 0), (3, 7)], Some(3));
    assert_eq!(pages.rows().sample(), [(0, 0), (1, 0), (2, 0), (3, 7)]);
    assert_eq!((touched.take(), heard.take()), (vec![0, 3], ["2+", "2+ loading", "2+"].map(String::from).into()));
}

#[test]
fn load_more_follows_a_reload_that_cancels_it_and_the_state_stays_loading() {
    let ((main, graph), server) = (virtual_time(), Pager::default());
    let pages = graph.constant(1).resource_with().run_paged(server.fetcher());
    server.serve(&main, None, &[(1, 0)], Some(1));
    let heard = hear_cell(&pages.state().map(Load::is_loading).dedup());
    pages.load_more();
    main.run_until_stalled();
    pages.reload();
    server.serve(&main, None, &[(5, 0)], Some(5));
    server.serve(&main, Some(5), &[(6, 0)], None);
    assert_eq!((pages.rows().sample(), heard.take()), (vec![(5, 0), (6, 0)], vec![false, true, false]));
}

#[test]
fn a_failure_keeps_the_rows_and_stops_load_until_and_each_page_has_its_own_retries() {
    let ((main, graph), server) = (virtual_time(), Pager::default());
    let (scroll, until) = graph.cell_sink(3);
    let options = graph.constant(1).resource_with().timeout(ms(100)).retry(Retry::exponential(1, ms(10)));
    let pages = options.load_until(&until).run_paged(server.fetcher());
    main.advance(ms(110));
    server.serve(&main, None, &[(1, 0)], Some(1));
    main.advance(ms(1000));
    scroll.send(4);
    main.run_until_stalled();
    assert_eq!(server.take_begun(), [(1, None), (1, None), (1, Some(1)), (1, Some(1))]);
    assert_eq!((show(&pages.state().sample()), pages.rows().sample()), ("1+ timed-out".into(), vec![(1, 0)]));

    pages.load_more();
    server.serve(&main, Some(1), &[(1, 0), (2, 0), (3, 0)], Some(3));
    server.serve(&main, Some(3), &[(4, 0)], Some(4));
    assert_eq!(show(&pages.state().sample()), "3+");
}

#[test]
fn a_server_whose_cursors_go_round_is_not_followed_for_ever() {
    let (main, graph) = virtual_time();
    let options = graph.constant(()).resource_with().load_until(&graph.constant(usize::MAX));
    let step = Rc::new(1);
    let pages = options.run_paged_local(&main, move |(), cursor: Option<u8>, _| {
        let at = cursor.unwrap_or(0);
        std::future::ready(Ok(Page { rows: vec![(at, ())], next: Some((at + *step) % 3) }))
    });
    main.run_until_stalled();
    assert_eq!((show(&pages.state().sample()), pages.rows().count().sample()), ("4".into(), 3));
}

#[test]
fn closing_its_scope_ends_the_loading_and_keeps_the_rows() {
    let ((main, graph), server) = (virtual_time(), Pager::default());
    let scope = graph.scope();
    let pages =
        scope.build(|| graph.constant(1).resource_with().load_until(&graph.constant(9)).run_paged(server.fetcher()));
    server.serve(&main, None, &[(1, 0)], Some(1));
    scope.close();
    pages.load_more();
    main.run_until_stalled();
    assert_eq!((show(&pages.state().sample()), pages.rows().sample()), ("1+".into(), vec![(1, 0)]));
    assert!(server.open().is_empty());
}

async fn search(query: String, after: Option<u64>) -> io::Result<Page<u64, String, u64>> {
    let first = after.unwrap_or(0);
    Ok(Page { rows: (first..first + 25).map(|id| (id, format!("{query} {id}"))).collect(), next: Some(first + 25) })
}

fn endless_list(query: &Cell<String>, on_screen: &Cell<Range<usize>>, focused: &Stream<()>) -> Table<u64, String> {
    let options = query.resource_with().debounce(ms(150)).refresh_on(focused);
    let hits =
        options.load_until(&on_screen.map(|rows| rows.end + 20)).run_paged(|query, after, _| search(query, after));
    hits.rows().window(on_screen)
}

#[test]
fn a_window_alone_keeps_a_list_paging_as_it_is_scrolled() {
    let (main, graph) = virtual_time();
    let ((keys, query), (scroll, on_screen)) = (graph.cell_sink("tea".to_owned()), graph.cell_sink(0..1));
    let list = endless_list(&query, &on_screen, &graph.never());
    scroll.send(1000..1001);
    main.run_until_stalled();
    assert_eq!(list.sample(), [(1000, "tea 1000".into())]);
    keys.send("cola".into());
    assert!(list.sample().is_empty());
    main.advance(ms(150));
    assert_eq!(list.sample(), [(1000, "cola 1000".into())]);
}
