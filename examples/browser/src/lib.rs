//! A search as you type, for `index.html`: a debounce and a pipeline on `Graph::new()`.

use std::{convert::Infallible, time::Duration};

use seltzer::{Graph, Listener, StreamSink, strategy::SwitchLatest};
use wasm_bindgen::prelude::wasm_bindgen;

const FLAVORS: [&str; 6] = ["cherry", "ginger", "grapefruit", "lemon", "lime", "mandarin"];

#[wasm_bindgen]
extern "C" {
    /// The page's function that shows the hits.
    fn show(hits: &str);
}

/// The search, which runs for as long as the page keeps this.
#[wasm_bindgen]
pub struct Search {
    keys: StreamSink<String>,
    _shown: Listener,
}

#[wasm_bindgen]
impl Search {
    /// Builds the graph.
    pub fn start() -> Self {
        let (keys, typed) = Graph::new().stream_sink::<String>();
        // A key cancels the search under way at once, so the hits of an older query never come after it.
        let paused = typed.debounce(Duration::from_millis(150));
        let searches = paused.map_async_with(SwitchLatest::new()).cancel_all(&typed).run(|query, _| find(query));
        Self { keys, _shown: searches.results().listen(|hits| show(hits)) }
    }

    /// Takes the text of the search box.
    pub fn typed(&self, text: String) {
        self.keys.send(text);
    }
}

async fn find(query: String) -> Result<String, Infallible> {
    let query = query.to_ascii_lowercase();
    let hits: Vec<_> = FLAVORS.into_iter().filter(|flavor| flavor.contains(&query)).collect();
    Ok(if hits.is_empty() { "No such flavor".into() } else { hits.join(", ") })
}
