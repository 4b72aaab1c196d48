//! The page of the tests beside it: an outbox in IndexedDB, which the test drives through the class `Tab`.

#![cfg(target_family = "wasm")]

use std::time::Duration;

use seltzer::{
    EventLoop, Graph,
    outbox::{Change, Failure, IndexedDb, Outbox},
};
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// Defined by the page. It resolves to the answer's status.
    #[wasm_bindgen(catch)]
    async fn post(body: String) -> Result<JsValue, JsValue>;
}

/// Adds a number to a list that belongs to the tab that made the change.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Append {
    author: String,
    list: u32,
    number: u32,
}

impl Change for Append {
    type Key = (String, u32);
    type Answer = ();

    fn keys(&self) -> Vec<Self::Key> {
        vec![(self.author.clone(), self.list)]
    }
}

#[wasm_bindgen]
pub struct Tab {
    name: String,
    outbox: Outbox<Append>,
}

#[wasm_bindgen]
impl Tab {
    pub async fn open(name: String) -> Result<Tab, JsError> {
        let options = Graph::new().outbox(IndexedDb::open("lists").await?)?;
        let options = options.backoff(Duration::from_millis(50), Duration::from_millis(500));
        let sender = name.clone();
        let outbox = options.run_local(&EventLoop::browser(), move |change: Append, delivery| {
            let request = serde_json::json!({"sender": sender, "key": delivery.idempotency_key(), "change": change});
            async move {
                match post(request.to_string()).await {
                    Ok(status) if status == 200 => Ok(()),
                    failure => Err(Failure::retry(format!("{failure:?}"))),
                }
            }
        });
        Ok(Tab { name, outbox })
    }

    /// Resolves when the change is stored.
    pub async fn append(&self, list: u32, number: u32) -> Result<(), JsError> {
        Ok(self.outbox.push(Append { author: self.name.clone(), list, number })?.stored().await?)
    }

    pub fn pending(&self) -> usize {
        self.outbox.status().sample().pending
    }
}
