//! What works with no set-up.

use std::{cell::RefCell, rc::Rc, time::Duration};

use seltzer::{
    Clock, Error, EventLoop, Executor, Graph, Instant,
    strategy::{Queue, SwitchLatest},
};
use wasm_bindgen_test::wasm_bindgen_test;

use crate::js;

const PAUSE: Duration = Duration::from_millis(20);

#[wasm_bindgen_test]
async fn a_debounce_and_a_pipeline_need_only_a_new_graph() {
    let (keys, typed) = Graph::new().stream_sink::<&str>();
    let searches = typed
        .debounce(PAUSE)
        .map_async(SwitchLatest::new(), |query, _| async move { Ok::<_, ()>(format!("hits for {query}")) });
    let (first, start) = (searches.results().next(), Instant::now());
    keys.send("l");
    keys.send("lime");
    assert_eq!(first.await.unwrap(), "hits for lime");
    assert!(start.elapsed() >= PAUSE);
}

#[wasm_bindgen_test]
async fn the_default_executor_is_the_browsers_loop() {
    let ran_on = Executor::new().execute(async { EventLoop::current().map(|current| current.handle()) });
    assert_eq!(ran_on.await, Ok(Some(EventLoop::browser().handle())));
}

#[wasm_bindgen_test]
async fn a_local_operation_awaits_javascript() {
    let doubler = Graph::new().never().map_async_with(Queue::new()).run_local(
        &EventLoop::browser(),
        |number: u32, _| async move {
            js::sleep(1).await;
            Ok::<_, ()>(2 * number)
        },
    );
    let (first, second) = (doubler.execute(1), doubler.execute(2));
    assert_eq!((first.await, second.await), (Ok(2), Ok(4)));
}

#[wasm_bindgen_test]
async fn an_operation_times_out() {
    let options = Graph::new().never().map_async_with(Queue::new()).timeout(PAUSE);
    let stuck = options.run(|(): (), _| std::future::pending::<Result<(), ()>>());
    assert_eq!(stuck.execute(()).await, Err(Error::TimedOut));
}

#[wasm_bindgen_test]
async fn an_earlier_deadline_replaces_a_later_one() {
    let _far = Executor::new().execute(Clock::system().sleep(Duration::from_secs(3600)));
    js::sleep(1).await;
    let start = Instant::now();
    Clock::system().sleep(PAUSE).await;
    assert!(start.elapsed() >= PAUSE);
}

#[wasm_bindgen_test]
async fn a_listener_on_the_loop_hears_before_the_browsers_next_task() {
    let (set, count) = Graph::new().cell_sink(0);
    let heard = Rc::new(RefCell::new(Vec::new()));
    let log = heard.clone();
    let _listener = count.listen_latest_on(&EventLoop::browser(), move |count| log.borrow_mut().push(*count));
    EventLoop::browser().handle().idle().await.unwrap();
    js::sleep(20).await;
    set.send(1);
    set.send(2);
    js::microtask().await;
    assert_eq!(*heard.borrow(), [0, 2]);
}
