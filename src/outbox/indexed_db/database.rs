//! The IndexedDB database that holds all the stores of one outbox.
//!
//! Its object store `stores` has a key for each store, and `pages` has the [pages](page) of their values. A page's key
//! is the bytes of `<store>/<bound>`. The page holds the names that are above the previous page's bound and not above
//! its own. So one request finds the page for a name. The bound of the last page may be the byte 255, which is above
//! every name.

use std::{cell::RefCell, io, rc::Rc};

use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::IdbKeyRange;

use super::{
    connection::{Connection, IfMissing, Transaction, deleted, factory, refusal, result},
    js::to_io,
    page::{self, Entry},
};
use crate::outbox::format::{CHANGE_PREFIX, Values};

const LAST_BOUND: &[u8] = &[255];

/// Connects when it is first used, and again if the browser has closed the connection.
pub(super) struct Database {
    name: String,
    connection: RefCell<Option<Rc<Connection>>>,
}

impl Database {
    pub(super) fn full_name(outbox: &str) -> String {
        format!("seltzer-outbox/{outbox}")
    }

    /// A database that is expected to exist. If it has been deleted, using it fails and does not bring it back.
    pub(super) fn new(outbox: &str) -> Self {
        Self { name: Self::full_name(outbox), connection: RefCell::new(None) }
    }

    pub(super) async fn open_or_create(outbox: &str) -> io::Result<Self> {
        let name = Self::full_name(outbox);
        let connection = Connection::open(&name, IfMissing::Create).await?;
        Ok(Self { name, connection: RefCell::new(Some(Rc::new(connection))) })
    }

    pub(super) async fn delete(outbox: &str) -> io::Result<()> {
        let request = factory()?.delete_database(&Self::full_name(outbox)).map_err(to_io)?;
        result(Ok(request.into())).await.map(drop)
    }

    pub(super) async fn stores(&self) -> io::Result<Vec<String>> {
        self.begin("readonly").await?.stores().await
    }

    pub(super) async fn stores_with_changes_first(&self) -> io::Result<Vec<String>> {
        let transaction = self.begin("readonly").await?;
        let (mut with_changes, mut without) = (Vec::new(), Vec::new());
        for store in transaction.stores().await? {
            // The names of changes sort before all others, so only the first page needs to be read.
            let (_, page) = page_for(&transaction, &store, CHANGE_PREFIX).await?;
            let has_changes = entries(&page)?.iter().any(|(name, _)| name.starts_with(CHANGE_PREFIX));
            if has_changes { with_changes.push(store) } else { without.push(store) }
        }
        with_changes.append(&mut without);
        Ok(with_changes)
    }

    pub(super) async fn add_store(&self, store: &str) -> io::Result<()> {
        let transaction = self.begin("readwrite").await?;
        transaction.stores.put_with_key(&JsValue::TRUE, &store.into()).map_err(to_io)?;
        transaction.commit().await
    }

    pub(super) async fn delete_store(&self, store: &str) -> io::Result<()> {
        let transaction = self.begin("readwrite").await?;
        transaction.stores.delete(&store.into()).map_err(to_io)?;
        transaction.pages.delete(&keys_from(store, "")?).map_err(to_io)?;
        transaction.commit().await
    }

    /// `None` if there is no such store.
    pub(super) async fn read(&self, store: &str) -> io::Result<Option<Values>> {
        let transaction = self.begin("readonly").await?;
        if !transaction.has_store(store).await? {
            return Ok(None);
        }
        let pages: Array = result(transaction.pages.get_all_with_key(&keys_from(store, "")?)).await?.unchecked_into();
        let mut values = Values::new();
        for page in pages {
            values.extend(entries(&bytes(page)?)?.into_iter().map(|(name, value)| (name.into(), value.into())));
        }
        Ok(Some(values))
    }

    pub(super) async fn write(&self, store: &str, mut batch: Vec<(String, Option<Vec<u8>>)>) -> io::Result<()> {
        batch.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        let transaction = self.begin("readwrite").await?;
        // If the store has been deleted, fail. These changes would be stored without the earlier ones that they depend
        // on, in a store that no tab would ever open.
        if !transaction.has_store(store).await? {
            return Err(deleted());
        }
        let mut rest = &batch[..];
        while let Some((name, _)) = rest.first() {
            let (bound, page) = page_for(&transaction, store, name).await?;
            let edits;
            (edits, rest) = rest.split_at(rest.partition_point(|(name, _)| name.as_bytes() <= &bound[..]));
            replace_page(&transaction, store, &bound, &page::edit(entries(&page)?, edits)).await?;
        }
        transaction.commit().await
    }

    async fn begin(&self, mode: &str) -> io::Result<Transaction> {
        let connection = self.connection.borrow().clone();
        if let Some(Ok(transaction)) = connection.map(|connection| connection.begin(mode)) {
            return Ok(transaction);
        }
        let connection = Rc::new(Connection::open(&self.name, IfMissing::Fail).await?);
        self.connection.replace(Some(connection.clone()));
        connection.begin(mode)
    }
}

/// The bound and the content of the page that a name belongs in.
async fn page_for(transaction: &Transaction, store: &str, name: &str) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let range = keys_from(store, name)?;
    let key = transaction.pages.get_key(&range).map_err(to_io)?;
    // Requests end in the order in which they were made.
    let page = result(transaction.pages.get(&range)).await?;
    let key = key.result().map_err(to_io)?;
    if key.is_undefined() {
        return Ok((LAST_BOUND.into(), Vec::new()));
    }
    Ok((Uint8Array::new(&key).to_vec().split_off(store.len() + 1), bytes(page)?))
}

/// Replaces the page that has this bound with as many as the entries need, which may be none.
async fn replace_page(transaction: &Transaction, store: &str, bound: &[u8], entries: &[Entry<'_>]) -> io::Result<()> {
    let put =
        |bound, part| transaction.pages.put_with_key(&Uint8Array::from(&page::encode(part)[..]), &key(store, bound));
    let parts = page::split(entries);
    let Some((last, earlier)) = parts.split_last() else {
        return transaction.pages.delete(&key(store, bound)).map(drop).map_err(to_io);
    };
    for part in earlier {
        let (last_name, _) = part[part.len() - 1];
        // Awaiting each page lets the browser's event loop run during a large write.
        result(put(last_name.as_bytes(), part)).await?;
    }
    put(bound, last).map(drop).map_err(to_io)
}

fn key(store: &str, bound: &[u8]) -> JsValue {
    Uint8Array::from(&[store.as_bytes(), b"/", bound].concat()[..]).into()
}

/// The keys of a store's pages, from the one that this name belongs in to the last.
fn keys_from(store: &str, name: &str) -> io::Result<JsValue> {
    IdbKeyRange::bound(&key(store, name.as_bytes()), &key(store, LAST_BOUND)).map(JsValue::from).map_err(to_io)
}

fn bytes(page: JsValue) -> io::Result<Vec<u8>> {
    page.dyn_ref().map(Uint8Array::to_vec).ok_or_else(|| refusal("it is damaged: a page is not a `Uint8Array`"))
}

fn entries(page: &[u8]) -> io::Result<Vec<Entry<'_>>> {
    page::decode(page).ok_or_else(|| refusal("it is damaged: a page cannot be read"))
}
