//! In a browser, what needs a thread fails, and the console says what to do instead.
//!
//! A panic there leaves things half done, so this has a binary of its own.

#![cfg(all(target_family = "wasm", target_os = "unknown"))]

use std::{future::pending, panic};

use seltzer::{EventLoop, Executor, Graph, strategy::Queue};
use wasm_bindgen::prelude::*;
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen(inline_js = r#"
export function errorsOf(work) {
    const [real, errors] = [console.error, []];
    console.error = (message) => errors.push(message);
    try { work(); } catch { } finally { console.error = real; }
    return errors.join("\n");
}
"#)]
extern "C" {
    /// What `work` logs as errors, until it returns or traps.
    #[wasm_bindgen(js_name = errorsOf)]
    fn errors_of(work: &dyn Fn()) -> String;
}

#[wasm_bindgen_test]
fn each_refusal_names_its_mend_on_the_console() {
    // The test runner's hook would count these panics as failures.
    panic::set_hook(Box::new(|_| {}));
    let refusals: [(&dyn Fn(), &str); 5] = [
        (&|| EventLoop::browser().block_on(async {}), "`EventLoop::block_on` is not for the loop that the browser"),
        (&|| EventLoop::browser().on_wake(|| {}), "use `spawn_local` or `post`"),
        (&|| drop(Executor::new().execute_blocking(|| {})), "make the work async"),
        (
            &|| drop(Graph::new().never().map_async_with(Queue::new()).run_blocking(|(): (), _| Ok::<(), ()>(()))),
            "`run_blocking` needs a thread",
        ),
        (&|| EventLoop::new().block_on(pending()), "await the work in `EventLoop::browser().spawn_local`"),
    ];
    for (misuse, expected) in refusals {
        let errors = errors_of(&|| misuse());
        assert!(errors.contains(expected), "expected {expected:?} in {errors:?}");
    }
}
