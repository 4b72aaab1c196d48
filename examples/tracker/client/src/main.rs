//! Shows the view model in the page. Only the browser's build has anything to do.

#[cfg(target_family = "wasm")]
mod view;

#[cfg(target_family = "wasm")]
fn main() {
    wasm_bindgen_futures::spawn_local(view::start());
}

#[cfg(not(target_family = "wasm"))]
fn main() -> std::process::ExitCode {
    eprintln!("This program runs in a browser. To build it and serve it, run examples/tracker/serve.");
    std::process::ExitCode::FAILURE
}
