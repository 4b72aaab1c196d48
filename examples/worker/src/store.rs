//! The connections to PostgreSQL, and the versions of the tables there.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use deadpool_postgres::{Manager, ManagerConfig, Object, Pool, RecyclingMethod, Runtime, Transaction};
use futures::{FutureExt, future::BoxFuture};
use tokio::time::timeout;
use tokio_postgres::{IsolationLevel, NoTls};

use crate::{
    entity::{self, DeadLetter, Outcome},
    patch::Patch,
    queue::WRITERS,
};

/// The first creates the tables of version 1, and each later one leads to the next version.
const MIGRATIONS: [&str; 2] = [include_str!("v1.sql"), include_str!("v2.sql")];

/// A commit is on disk before it returns, and a worker that freezes does not keep an entity locked. The server itself
/// ends a statement that waits or runs too long, since it would go on with one that the worker had merely given up.
const SETTINGS: &str = "
    SET LOCAL synchronous_commit = on;
    SET LOCAL idle_in_transaction_session_timeout = '30s';
    SET LOCAL lock_timeout = '1s';
    SET LOCAL statement_timeout = '20s'";
/// For what those settings do not cover: a server that is silent, or a commit that waits for a standby.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(30);

/// A pool of connections, which replaces those that break.
#[derive(Clone)]
pub struct Store(Pool);

impl Store {
    /// Connects, and creates the schema `worker` or brings it up to date.
    pub async fn open(url: &str) -> Result<Self> {
        let checks = ManagerConfig { recycling_method: RecyclingMethod::Verified };
        let patience = Some(Duration::from_secs(10));
        let pool = Pool::builder(Manager::from_config(url.parse()?, NoTls, checks)).runtime(Runtime::Tokio1);
        let store = Self(pool.max_size(WRITERS).create_timeout(patience).recycle_timeout(patience).build()?);
        store.migrate().await?;
        Ok(store)
    }

    async fn migrate(&self) -> Result<()> {
        let mut client = self.0.get().await?;
        let transaction = client.build_transaction().isolation_level(IsolationLevel::ReadCommitted).start().await?;
        // Workers often start together.
        let take_turns = "SET LOCAL lock_timeout = '30s'; SELECT pg_advisory_xact_lock(hashtext('worker.format'))";
        transaction.batch_execute(take_turns).await?;
        let version: i32 = match transaction.query_opt("SELECT FROM pg_namespace WHERE nspname = 'worker'", &[]).await?
        {
            Some(_) => transaction.query_one("SELECT version FROM worker.format", &[]).await?.try_get(0)?,
            None => 0,
        };
        let latest = MIGRATIONS.len() as i32;
        ensure!((0..=latest).contains(&version), "its format has version {version}, and this program knows {latest}");
        for migration in &MIGRATIONS[version as usize..] {
            transaction.batch_execute(migration).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Handles patches of one entity, and all the waiting ones that they release. A patch that has had a verdict
    /// before gets the same again.
    pub(crate) async fn apply(&self, patches: Vec<Patch>) -> Result<Outcome> {
        let patches: Arc<[Patch]> = patches.into();
        loop {
            let patches = patches.clone();
            let applied =
                self.transact(|transaction| async move { entity::apply(transaction, &patches).await }.boxed());
            if let Some(outcome) = applied.await? {
                return Ok(outcome);
            }
        }
    }

    /// Deletes a dead letter that the broker now has.
    pub(crate) async fn forget(&self, letter: &DeadLetter) -> Result<()> {
        let arrival = letter.arrival;
        self.transact(move |transaction| entity::delete_waiting(transaction, arrival).boxed()).await
    }

    /// Runs a transaction in a task of its own, which keeps its place in the pool until the server has answered, even
    /// if this future is dropped. So the server never works for more connections than the pool has.
    async fn transact<T: Send + 'static>(
        &self,
        work: impl for<'a> FnOnce(&'a Transaction<'a>) -> BoxFuture<'a, Result<T>> + Send + 'static,
    ) -> Result<T> {
        let mut client = self.0.get().await?;
        let task = async move {
            let run = async {
                let transaction =
                    client.build_transaction().isolation_level(IsolationLevel::ReadCommitted).start().await?;
                transaction.batch_execute(SETTINGS).await?;
                let result = work(&transaction).await?;
                transaction.commit().await?;
                Ok(result)
            };
            if let Ok(result) = timeout(LONGEST_TRANSACTION, run).await {
                return result;
            }
            let _ = timeout(Duration::from_secs(5), client.cancel_token().cancel_query(NoTls)).await;
            drop(Object::take(client));
            bail!("the database has not answered for {LONGEST_TRANSACTION:?}")
        };
        tokio::spawn(task).await?
    }
}
