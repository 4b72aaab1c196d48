//! Connections, transactions and requests of IndexedDB, as futures.

use std::io::{self, ErrorKind};

use js_sys::{Array, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{IdbDatabase, IdbFactory, IdbObjectStore, IdbRequest, IdbTransaction};

use super::js::{self, property, to_io};

/// The version of the object stores, and of the pages in them. The values have a version of their own.
const VERSION: u32 = 1;
const STORES: &str = "stores";
const PAGES: &str = "pages";

#[derive(Clone, Copy)]
pub(super) enum IfMissing {
    Create,
    Fail,
}

pub(super) struct Connection {
    database: IdbDatabase,
    /// Closes the connection when a tab wants to delete or upgrade the database, which would otherwise wait for ever.
    _on_version_change: Closure<dyn Fn()>,
}

impl Connection {
    pub(super) async fn open(name: &str, if_missing: IfMissing) -> io::Result<Self> {
        let request = factory()?.open_with_u32(name, VERSION).map_err(to_io)?;
        let upgrading = request.clone();
        let on_missing = Closure::<dyn Fn()>::new(move || {
            let create = || {
                let database: IdbDatabase = upgrading.result()?.unchecked_into();
                database.create_object_store(STORES).and_then(|_| database.create_object_store(PAGES))
            };
            if (matches!(if_missing, IfMissing::Fail) || create().is_err())
                && let Some(transaction) = upgrading.transaction()
            {
                let _ = transaction.abort();
            }
        });
        request.set_onupgradeneeded(Some(on_missing.as_ref().unchecked_ref()));
        let opened = result(Ok(request.clone().into())).await;
        let was_aborted = || matches!(request.error(), Ok(Some(error)) if error.name() == "AbortError");
        let database: IdbDatabase = match (opened, if_missing) {
            (Err(_), IfMissing::Fail) if was_aborted() => return Err(deleted()),
            (opened, _) => opened?.unchecked_into(),
        };

        let closing = database.clone();
        let on_version_change = Closure::<dyn Fn()>::new(move || closing.close());
        database.set_onversionchange(Some(on_version_change.as_ref().unchecked_ref()));
        let (names, connection) =
            (database.object_store_names(), Self { database, _on_version_change: on_version_change });
        if names.contains(STORES) && names.contains(PAGES) {
            Ok(connection)
        } else {
            Err(refusal("it is another program's database"))
        }
    }

    pub(super) fn begin(&self, mode: &str) -> io::Result<Transaction> {
        let (both, strict) = (Array::of2(&STORES.into(), &PAGES.into()), js::option("durability", "strict"));
        let inner =
            self.database.unchecked_ref::<js::WithOptions>().transaction(&both, mode, &strict).map_err(to_io)?;
        let ended = Promise::new(&mut |resolve, _| {
            inner.set_oncomplete(Some(&resolve));
            inner.set_onabort(Some(&resolve));
        });
        let object_store = |name| inner.object_store(name).map_err(to_io);
        Ok(Transaction { stores: object_store(STORES)?, pages: object_store(PAGES)?, inner, ended })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.database.set_onversionchange(None);
        self.database.close();
    }
}

/// A transaction on both object stores, which is rolled back if it is dropped before it has committed.
pub(super) struct Transaction {
    inner: IdbTransaction,
    pub(super) stores: IdbObjectStore,
    pub(super) pages: IdbObjectStore,
    /// Resolves to the event `complete` or `abort`.
    ended: Promise,
}

impl Transaction {
    pub(super) async fn stores(&self) -> io::Result<Vec<String>> {
        let keys: Array = result(self.stores.get_all_keys()).await?.unchecked_into();
        Ok(keys.iter().filter_map(|key| key.as_string()).collect())
    }

    pub(super) async fn has_store(&self, store: &str) -> io::Result<bool> {
        Ok(!result(self.stores.get_key(&store.into())).await?.is_undefined())
    }

    pub(super) async fn commit(self) -> io::Result<()> {
        let event = JsFuture::from(self.ended.clone()).await.map_err(to_io)?;
        if property(&event, "type")? == "complete" {
            return Ok(());
        }
        Err(self.inner.error().map_or_else(|| io::Error::other("the browser aborted the transaction"), to_io))
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // This fails, harmlessly, if the transaction has ended.
        let _ = self.inner.abort();
    }
}

pub(super) fn factory() -> io::Result<IdbFactory> {
    let factory = property(&js_sys::global(), "indexedDB")?;
    factory.dyn_into().map_err(|_| io::Error::new(ErrorKind::Unsupported, "there is no IndexedDB"))
}

/// Waits for a request's result.
pub(super) async fn result(request: Result<IdbRequest, JsValue>) -> io::Result<JsValue> {
    let request = request.map_err(to_io)?;
    let ended = Promise::new(&mut |resolve, _| {
        request.set_onsuccess(Some(&resolve));
        request.set_onerror(Some(&resolve));
    });
    JsFuture::from(ended).await.map_err(to_io)?;
    match request.error().map_err(to_io)? {
        Some(error) => Err(to_io(error)),
        None => request.result().map_err(to_io),
    }
}

pub(super) fn refusal(reason: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason)
}

pub(super) fn deleted() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "it has been deleted, by signing out or by clearing the site's data")
}
