//! Ways to watch the browser from outside the library.

use wasm_bindgen::prelude::*;

#[wasm_bindgen(inline_js = r#"
export const microtask = () => Promise.resolve();
export const nextFrame = () => new Promise((resolve) => requestAnimationFrame(resolve));
const realTimeout = setTimeout;
export const unwatchedSleep = (milliseconds) => new Promise((resolve) => realTimeout(resolve, milliseconds));

export function watchRequests() {
    const requests = [];
    const undo = [[globalThis, "setTimeout"], [globalThis, "queueMicrotask"], [MessagePort.prototype, "postMessage"]]
        .map(([owner, name]) => {
            const real = owner[name];
            owner[name] = function (...values) {
                requests.push(name === "setTimeout" ? `${name} ${values[1]}` : name);
                return real.apply(this, values);
            };
            return () => owner[name] = real;
        });
    return { requests, undo };
}

export function stopWatching({ requests, undo }) {
    undo.forEach((restore) => restore());
    return requests;
}

export async function requestsDuring(milliseconds) {
    const watch = watchRequests();
    await unwatchedSleep(milliseconds);
    return stopWatching(watch).join();
}
"#)]
extern "C" {
    /// Waits on the browser's own timer, which is never counted as a request.
    #[wasm_bindgen(js_name = unwatchedSleep)]
    pub async fn sleep(milliseconds: u32);

    pub async fn microtask();

    #[wasm_bindgen(js_name = nextFrame)]
    pub async fn next_frame();

    /// Starts to record the timers, microtasks and messages that are asked for.
    #[wasm_bindgen(js_name = watchRequests)]
    pub fn watch_requests() -> JsValue;

    #[wasm_bindgen(js_name = stopWatching)]
    pub fn stop_watching(watch: JsValue) -> Vec<String>;

    /// What is asked for in that time, as one string. It leaves out the microtask that then wakes the caller.
    #[wasm_bindgen(js_name = requestsDuring)]
    pub async fn requests_during(milliseconds: u32) -> JsValue;
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = queueMicrotask)]
    fn queue_microtask(callback: JsValue);
}

pub fn in_a_microtask(call: impl FnOnce() + 'static) {
    queue_microtask(Closure::once_into_js(call));
}
