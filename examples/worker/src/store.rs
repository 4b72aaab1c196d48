//! The entities in PostgreSQL.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, ensure};
use deadpool_postgres::{Manager, ManagerConfig, Pool, RecyclingMethod, Runtime};
use tokio_postgres::{IsolationLevel, NoTls, types::Json};

use crate::{
    patch::{Fields, Patch},
    queue::{Verdict, WRITERS},
};

const FORMAT_VERSION: i32 = 1;

/// A commit is on disk before it returns, and a worker that freezes does not keep an entity locked.
const SETTINGS: &str = "SET LOCAL synchronous_commit = on; SET LOCAL idle_in_transaction_session_timeout = '30s'";
/// Creates the entity or locks it, and reads it.
const LOCK: &str =
    "INSERT INTO worker.entities (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING fields";
const READ_VERDICTS: &str = "SELECT patch, refusal FROM worker.handled WHERE entity = $1 AND patch = ANY($2)";
const WRITE: &str = "
    WITH written AS (UPDATE worker.entities SET fields = $2 WHERE id = $1)
    INSERT INTO worker.handled (entity, patch, refusal) SELECT $1, * FROM unnest($3::text[], $4::text[])";

/// A pool of connections, which replaces those that break.
#[derive(Clone)]
pub struct Store(Pool);

impl Store {
    /// Connects, and creates the schema `worker` if it is not there.
    pub async fn open(url: &str) -> Result<Self> {
        let checks = ManagerConfig { recycling_method: RecyclingMethod::Verified };
        let patience = Some(Duration::from_secs(10));
        let pool = Pool::builder(Manager::from_config(url.parse()?, NoTls, checks)).runtime(Runtime::Tokio1);
        let store = Self(pool.max_size(WRITERS).create_timeout(patience).recycle_timeout(patience).build()?);
        store.prepare().await?;
        Ok(store)
    }

    async fn prepare(&self) -> Result<()> {
        let mut client = self.0.get().await?;
        let transaction = client.transaction().await?;
        // Workers often start together.
        transaction.batch_execute("SELECT pg_advisory_xact_lock(hashtext('worker.format'))").await?;
        if transaction.query_opt("SELECT FROM pg_namespace WHERE nspname = 'worker'", &[]).await?.is_none() {
            transaction.batch_execute(include_str!("v1.sql")).await?;
        }
        let version: i32 = transaction.query_one("SELECT version FROM worker.format", &[]).await?.try_get(0)?;
        ensure!(version == FORMAT_VERSION, "its format has version {version}, and this program knows {FORMAT_VERSION}");
        Ok(transaction.commit().await?)
    }

    /// Applies patches of one entity in one transaction. A patch that has had a verdict before gets the same again.
    ///
    /// A worker that has lost the broker may still be writing when the next one begins. The entity's lock makes them
    /// take turns, and each then sees the other's verdicts.
    pub async fn apply(self, patches: Vec<Patch>) -> Result<Vec<Verdict>> {
        let entity = &patches[0].entity;
        let ids: Vec<_> = patches.iter().map(|patch| &patch.id).collect();
        let mut client = self.0.get().await?;
        let transaction = client.build_transaction().isolation_level(IsolationLevel::ReadCommitted).start().await?;
        transaction.batch_execute(SETTINGS).await?;

        let locked = transaction.query_one(&transaction.prepare_cached(LOCK).await?, &[entity]).await?;
        let Json::<Fields>(mut fields) = locked.try_get(0)?;
        let earlier = transaction.query(&transaction.prepare_cached(READ_VERDICTS).await?, &[entity, &ids]).await?;
        let mut refusals: HashMap<&str, Option<String>> = earlier.iter().map(|row| (row.get(0), row.get(1))).collect();

        let (mut new_ids, mut new_refusals) = (Vec::new(), Vec::new());
        for patch in &patches {
            refusals.entry(&patch.id).or_insert_with(|| {
                let refusal = patch.applied_to(&fields).map(|after| fields = after).err();
                new_ids.push(&patch.id);
                new_refusals.push(refusal.clone());
                refusal
            });
        }
        let write = transaction.prepare_cached(WRITE).await?;
        transaction.execute(&write, &[entity, &Json(&fields), &new_ids, &new_refusals]).await?;
        transaction.commit().await?;
        Ok(ids.iter().map(|id| refusals[id.as_str()].clone().map_or(Verdict::Applied, Verdict::Refused)).collect())
    }
}
