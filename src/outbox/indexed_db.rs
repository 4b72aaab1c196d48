//! A storage in the browser, where each tab has a store of its own under a Web Lock.

mod connection;
mod database;
mod js;
mod locks;
mod page;

use std::{cell::RefCell, collections::HashMap, fmt, io, rc::Rc, sync::Arc};

use futures::channel::oneshot;

use self::{database::Database, locks::Lock};
use super::{Siblings, Storage, format::Values};
use crate::executor::BoxFuture;

/// A storage in the browser's IndexedDB, for a page or a worker. It exists only on `wasm32-unknown-unknown`.
///
/// Each tab has its own store of changes and replicas. It holds the store under a Web Lock, which the browser releases
/// even if the tab crashes. A new tab takes over a free store, so a reloaded page finds its changes again. An open
/// outbox also sends the changes of any store that has been free for ten seconds. There is no order between the changes
/// of two tabs.
///
/// The stores are in version 1 of the database `seltzer-outbox/NAME`, which packs many
/// [values](Storage#the-stored-format) into each record.
///
/// Writes ask for strict durability. A browser may still evict a site's data when its disk runs low, unless the page
/// has been granted `navigator.storage.persist()`.
///
/// ```ignore
/// let storage = IndexedDb::open(&format!("cards of {user}")).await?;
/// let outbox = graph.outbox(storage)?.run_local(&EventLoop::browser(), send);
/// ```
pub struct IndexedDb {
    id: StoreId,
    /// What the store held when it was opened, until `load` takes it.
    values: Option<Values>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct StoreId {
    /// The name that was given to `open`.
    outbox: String,
    store: String,
}

/// A store that this tab holds. Each operation on it keeps a reference, so the lock is released only after the last
/// operation has ended.
struct Held {
    database: Database,
    lock: Lock,
}

thread_local! {
    /// A `Storage` must be `Send`, and JavaScript's objects are not. So they are kept here.
    static HELD: RefCell<HashMap<StoreId, Rc<Held>>> = RefCell::default();
}

impl IndexedDb {
    /// Opens a store of the outbox with this name. Give each user a name of their own.
    ///
    /// It takes over a store that no tab holds, one with changes if there is any, and otherwise makes a new one.
    ///
    /// # Errors
    ///
    /// | cause | [`io::ErrorKind`] |
    /// | --- | --- |
    /// | there are no Web Locks, since the page is served neither over HTTPS nor from this machine | `Unsupported` |
    /// | the browser does not let the page store anything | `PermissionDenied` |
    /// | the database is damaged, is from a newer release, or is not an outbox. It is left as it is | `InvalidData` |
    pub async fn open(name: &str) -> io::Result<Self> {
        let outbox = name.to_owned();
        in_a_task(async move { Self::take_over_or_create(&outbox).await.map_err(explain("open", &outbox)) }).await
    }

    /// Deletes every store of the outbox with this name, with its unsent changes, as when its user signs out.
    ///
    /// Close this tab's outbox first. An outbox that is still open, here or in another tab, can no longer store
    /// anything, and reports that in its `status`.
    pub async fn delete(name: &str) -> io::Result<()> {
        let outbox = name.to_owned();
        in_a_task(async move { Database::delete(&outbox).await.map_err(explain("delete", &outbox)) }).await
    }

    async fn take_over_or_create(outbox: &str) -> io::Result<Self> {
        locks::check_support()?;
        // The store that this tab has just closed should be free to take again.
        locks::wait_for_releases().await;
        let database = Database::open_or_create(outbox).await?;
        for store in database.stores_with_changes_first().await? {
            if let Some(storage) = Self::claim(StoreId { outbox: outbox.into(), store }).await? {
                return Ok(storage);
            }
        }
        let id = StoreId { outbox: outbox.into(), store: uuid::Uuid::new_v4().to_string() };
        // The lock comes first, so that no other tab ever sees the new store as free.
        let lock = Lock::try_take(&id.lock_name()).await?.ok_or_else(|| io::Error::other("a new store is in use"))?;
        database.add_store(&id.store).await?;
        Ok(Self::hold(id, Held { database, lock }, Values::new()))
    }

    /// `None` if another tab holds the store, or has deleted it.
    async fn claim(id: StoreId) -> io::Result<Option<Self>> {
        let Some(lock) = Lock::try_take(&id.lock_name()).await? else { return Ok(None) };
        let database = Database::new(&id.outbox);
        let values = database.read(&id.store).await?;
        Ok(values.map(|values| Self::hold(id, Held { database, lock }, values)))
    }

    fn hold(id: StoreId, held: Held, values: Values) -> Self {
        HELD.with_borrow_mut(|all| all.insert(id.clone(), Rc::new(held)));
        Self { id, values: Some(values) }
    }
}

impl StoreId {
    fn lock_name(&self) -> String {
        format!("{}/{}", Database::full_name(&self.outbox), self.store)
    }

    fn held(&self) -> io::Result<Rc<Held>> {
        HELD.with_borrow(|all| all.get(self).cloned())
            .ok_or_else(|| io::Error::other("this tab does not hold the store"))
    }
}

impl Storage for IndexedDb {
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>> {
        self.values
            .take()
            .ok_or_else(|| explain("load", &self.id.outbox)(io::Error::other("it has been loaded before")))
    }

    fn write(&mut self, batch: Vec<(String, Option<Vec<u8>>)>) -> BoxFuture<'static, io::Result<()>> {
        let (id, held) = (self.id.clone(), self.id.held());
        in_a_task(async move { held?.database.write(&id.store, batch).await.map_err(explain("write", &id.outbox)) })
    }

    fn siblings(&self) -> Option<Arc<dyn Siblings>> {
        Some(Arc::new(OtherTabs { outbox: self.id.outbox.clone() }))
    }
}

impl Drop for IndexedDb {
    fn drop(&mut self) {
        if let Some(held) = HELD.with_borrow_mut(|all| all.remove(&self.id)) {
            held.lock.expect_release();
        }
    }
}

impl fmt::Debug for IndexedDb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IndexedDb")
            .field("name", &self.id.outbox)
            .field("store", &self.id.store)
            .finish_non_exhaustive()
    }
}

struct OtherTabs {
    outbox: String,
}

impl OtherTabs {
    fn id(&self, store: &str) -> StoreId {
        StoreId { outbox: self.outbox.clone(), store: store.into() }
    }
}

impl Siblings for OtherTabs {
    fn free(&self) -> BoxFuture<'static, io::Result<Vec<String>>> {
        let outbox = self.outbox.clone();
        in_a_task(async move {
            let mut stores = Database::new(&outbox).stores().await?;
            let held = locks::held_names().await?;
            stores
                .retain(|store| !held.contains(&StoreId { outbox: outbox.clone(), store: store.clone() }.lock_name()));
            Ok(stores)
        })
    }

    fn claim(&self, store: &str) -> BoxFuture<'static, io::Result<Option<Box<dyn Storage>>>> {
        let id = self.id(store);
        in_a_task(async move { Ok(IndexedDb::claim(id).await?.map(|storage| Box::new(storage) as Box<dyn Storage>)) })
    }

    fn delete(&self, store: &str) -> BoxFuture<'static, io::Result<()>> {
        let id = self.id(store);
        let held = id.held();
        in_a_task(async move { held?.database.delete_store(&id.store).await })
    }
}

/// Runs `work` to its end in a task of its own, even if the returned future is dropped.
///
/// The task is woken in a microtask. That matters, because IndexedDB commits a transaction unless its next request is
/// made before control returns to the browser's event loop, and the caller's executor may run later than that.
fn in_a_task<T: Send + 'static>(
    work: impl Future<Output = io::Result<T>> + 'static,
) -> BoxFuture<'static, io::Result<T>> {
    let (done, answer) = oneshot::channel();
    wasm_bindgen_futures::spawn_local(async move { _ = done.send(work.await) });
    Box::pin(async { answer.await.map_err(io::Error::other)? })
}

fn explain(action: &str, outbox: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {action} the outbox {outbox:?}: {error}"))
}
