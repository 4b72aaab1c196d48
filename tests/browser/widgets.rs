//! Widgets do not wait for the loop's next slice, since the browser may hand the page more input first.

use std::{cell::Cell, rc::Rc, time::Duration};

use seltzer::{EventLoop, Graph, Instant};
use wasm_bindgen_test::wasm_bindgen_test;

use crate::js;

/// The next slice cannot begin while the caller awaits only microtasks.
async fn use_up_the_slice() {
    EventLoop::browser().handle().idle().await.unwrap();
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(6) {}
}

#[wasm_bindgen_test]
async fn each_send_is_shown_in_a_microtask_while_other_jobs_wait_for_the_next_slice() {
    let page = EventLoop::browser();
    let (input, cell) = Graph::new().cell_sink(0);
    let shown = Rc::new(Cell::new(0));
    let widget = shown.clone();
    let _listener = cell.listen_latest_on(&page, move |number| widget.set(*number));
    // More in all than one slice allows.
    for _ in 0..3 {
        use_up_the_slice().await;
        let job = page.spawn_local(async {});
        for number in 1..=200 {
            input.send(number);
            js::microtask().await;
            assert_eq!(shown.get(), number);
        }
        assert!(!job.is_finished());
        job.await.unwrap();
    }
}

#[wasm_bindgen_test]
async fn a_widget_that_answers_each_value_with_another_does_not_hold_up_the_browser() {
    let (input, cell) = Graph::new().cell_sink(0);
    let _listener = cell.listen_latest_on(&EventLoop::browser(), move |&number| {
        let input = input.clone();
        js::in_a_microtask(move || input.send(number + 1));
    });
    js::sleep(10).await;
    assert!(cell.sample() > 1);
}
