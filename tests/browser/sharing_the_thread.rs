//! The loop leaves the browser its share of the thread. A test here that fails may do so by never ending.

use std::time::Duration;

use seltzer::{Clock, EventLoop, Executor, Graph, Instant, Task, fiber::yield_now};
use wasm_bindgen_test::wasm_bindgen_test;

use crate::js;

fn endless_work() -> Task<()> {
    Executor::new().execute(async {
        loop {
            yield_now().await;
        }
    })
}

/// Lets what earlier tests left behind run out.
async fn settle() {
    EventLoop::browser().handle().idle().await.unwrap();
    js::sleep(20).await;
}

#[wasm_bindgen_test]
async fn timers_and_frames_go_on_under_endless_work_and_it_asks_for_no_timer() {
    settle().await;
    let (watch, _work) = (js::watch_requests(), endless_work());
    for _ in 0..5 {
        js::sleep(1).await;
        js::next_frame().await;
    }
    let requests = js::stop_watching(watch);
    assert!(requests.iter().any(|request| request == "postMessage"));
    assert!(!requests.iter().any(|request| request.starts_with("setTimeout")), "{requests:?}");
}

#[wasm_bindgen_test]
async fn a_task_that_awaits_only_microtasks_does_not_hold_up_the_browser() {
    let _work = EventLoop::browser().spawn_local(async {
        loop {
            js::microtask().await;
        }
    });
    let start = Instant::now();
    js::sleep(10).await;
    assert!(start.elapsed() >= Duration::from_millis(9));
}

#[wasm_bindgen_test]
async fn the_loops_own_timers_fire_under_endless_work() {
    let (_work, graph) = (endless_work(), Graph::new());
    let ticks = graph.interval(Duration::from_millis(5));
    assert!(ticks.next().await.is_ok());
}

#[wasm_bindgen_test]
async fn an_idle_loop_asks_for_nothing() {
    settle().await;
    assert_eq!(js::requests_during(50).await.as_string().unwrap(), "");
}

#[wasm_bindgen_test]
async fn a_wait_too_long_for_the_browser_sets_one_timer_and_does_not_spin() {
    settle().await;
    let watch = js::watch_requests();
    let _year = Executor::new().execute(Clock::system().sleep(Duration::from_secs(365 * 24 * 3600)));
    settle().await;
    let mut requests = js::stop_watching(watch);
    requests.retain(|request| request.starts_with("setTimeout"));
    assert_eq!(requests, [format!("setTimeout {}", i32::MAX)]);
}
