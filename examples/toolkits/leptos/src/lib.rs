//! The page's entry point. `index.html` calls it.
#![cfg(target_family = "wasm")]

mod view;

use std::any::Any;

use contacts::Directory;
use leptos::{mount::mount_to, prelude::*};
use seltzer::Graph;
use view::App;
use wasm_bindgen::prelude::*;

/// The contact list in the document's body. The methods are for a test to call.
#[wasm_bindgen]
pub struct Page {
    mounted: Option<Box<dyn Any>>,
    graph: Graph,
    directory: Directory,
}

#[wasm_bindgen]
impl Page {
    pub fn open() -> Page {
        let (graph, directory) = (Graph::new(), Directory::default());
        let shared = (graph.clone(), directory.clone());
        let mounted = mount_to(document().body().expect("a body"), move || {
            provide_context(shared.0);
            view! { <App directory=shared.1 /> }
        });
        Page { mounted: Some(Box::new(mounted)), graph, directory }
    }

    pub fn close(&mut self) {
        self.mounted = None;
    }

    pub fn node_count(&self) -> usize {
        self.graph.node_count()
    }

    /// The name and the address of each contact that differs on the server.
    pub fn saved(&self) -> Vec<String> {
        self.directory.edited().into_iter().flat_map(|contact| [contact.name, contact.email]).collect()
    }
}
