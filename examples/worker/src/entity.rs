//! What one transaction does to an entity: it applies each patch once, and none before the patch that it follows.

use std::collections::HashMap;

use anyhow::Result;
use deadpool_postgres::Transaction;
use tokio_postgres::{
    Row,
    types::{Json, ToSql},
};

use crate::{
    patch::{Fields, Patch},
    queue::Verdict,
};

/// The most waiting patches that one transaction applies, so that a long line of them cannot make it time out.
const RELEASES: usize = 100;

/// Creates the entity or locks it, and reads it.
const LOCK: &str = "
    INSERT INTO worker.entities (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET id = excluded.id
    RETURNING fields, last_patch";
const READ_VERDICTS: &str = "SELECT patch, refusal FROM worker.handled WHERE entity = $1 AND patch = ANY($2)";
const WRITE: &str = "
    WITH written AS (UPDATE worker.entities SET fields = $2, last_patch = $3 WHERE id = $1)
    INSERT INTO worker.handled (entity, patch, refusal) SELECT $1, * FROM unnest($4::text[], $5::text[])";
const ANY_WAITING: &str = "SELECT FROM worker.waiting WHERE entity = $1 LIMIT 1";
/// Returns a row only for a patch that has not been seen before. The row says whether its predecessor is still missing.
const ADD_WAITING: &str = "
    INSERT INTO worker.waiting (entity, patch, after, message) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING
    RETURNING NOT EXISTS (SELECT FROM worker.waiting WHERE entity = $1 AND patch = $3)";
const RELEASE: &str = "UPDATE worker.waiting SET state = 'ready' WHERE entity = $1 AND after = $2 AND state = 'early'";
const FIRST_READY: &str =
    "SELECT arrival, patch, message FROM worker.waiting WHERE entity = $1 AND state = 'ready' ORDER BY arrival LIMIT 1";
const MARK_REFUSED: &str = "UPDATE worker.waiting SET state = 'refused', refusal = $2 WHERE arrival = $1";
const READ_REFUSED: &str =
    "SELECT arrival, message, refusal FROM worker.waiting WHERE entity = $1 AND state = 'refused' ORDER BY arrival";

/// What became of a batch of patches.
pub(crate) struct Outcome {
    /// One for each patch.
    pub verdicts: Vec<Verdict>,
    pub dead_letters: Vec<DeadLetter>,
}

/// A patch that was refused after it had waited. It stays in the database until the broker has it again.
pub(crate) struct DeadLetter {
    pub arrival: i64,
    pub entity: String,
    pub message: Vec<u8>,
    pub reason: String,
}

/// Handles patches of one entity. `None` means that they released more waiting patches than one transaction applies.
/// The caller must then commit, and call this again with the same patches.
///
/// A worker that has lost the broker may still be writing when the next one begins. The entity's lock makes them take
/// turns, and each then sees the other's verdicts.
pub(crate) async fn apply(transaction: &Transaction<'_>, patches: &[Patch]) -> Result<Option<Outcome>> {
    let mut entity = Entity::lock(transaction, &patches[0].entity).await?;
    entity.read_verdicts(patches.iter().flat_map(|patch| patch.after.iter().chain([&patch.id])).collect()).await?;
    let mut verdicts = Vec::new();
    let mut caught_up = entity.apply_released().await?;
    for patch in patches {
        if !caught_up {
            break;
        }
        verdicts.push(entity.receive(patch).await?);
        caught_up = entity.apply_released().await?;
    }
    entity.write().await?;
    Ok(if caught_up { Some(Outcome { verdicts, dead_letters: entity.dead_letters().await? }) } else { None })
}

pub(crate) async fn delete_waiting(transaction: &Transaction<'_>, arrival: i64) -> Result<()> {
    transaction.execute("DELETE FROM worker.waiting WHERE arrival = $1", &[&arrival]).await?;
    Ok(())
}

/// An entity that this transaction has locked.
struct Entity<'a> {
    transaction: &'a Transaction<'a>,
    id: &'a str,
    fields: Fields,
    last_patch: Option<String>,
    /// The verdicts that have been read or given, by the patch's id: why it was refused, or `None` if it was applied.
    refusals: HashMap<String, Option<String>>,
    /// The ids of the patches that have had their verdicts in this transaction.
    newly_handled: Vec<String>,
    /// Whether it may have rows in `worker.waiting`. Usually it has none, and that table is not asked again.
    has_waiting: bool,
    releases_left: usize,
}

impl<'a> Entity<'a> {
    async fn lock(transaction: &'a Transaction<'a>, id: &'a str) -> Result<Self> {
        let locked = transaction.query_one(&transaction.prepare_cached(LOCK).await?, &[&id]).await?;
        let waiting = transaction.query_opt(&transaction.prepare_cached(ANY_WAITING).await?, &[&id]).await?;
        Ok(Self {
            transaction,
            id,
            fields: locked.try_get::<_, Json<Fields>>(0)?.0,
            last_patch: locked.try_get(1)?,
            refusals: HashMap::new(),
            newly_handled: Vec::new(),
            has_waiting: waiting.is_some(),
            releases_left: RELEASES,
        })
    }

    async fn query(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        Ok(self.transaction.query(&self.transaction.prepare_cached(sql).await?, parameters).await?)
    }

    async fn read_verdicts(&mut self, ids: Vec<&String>) -> Result<()> {
        let rows = self.query(READ_VERDICTS, &[&self.id, &ids]).await?;
        self.refusals.extend(rows.iter().map(|row| (row.get(0), row.get(1))));
        Ok(())
    }

    /// Handles a patch from the broker, or makes it wait if it has come before the one that it follows.
    async fn receive(&mut self, patch: &Patch) -> Result<Verdict> {
        if let Some(after) = &patch.after
            && !self.refusals.contains_key(&patch.id)
            && !self.refusals.contains_key(after)
            && self.last_patch.as_ref() != Some(after)
        {
            let added = self.query(ADD_WAITING, &[&self.id, &patch.id, after, &patch.message]).await?;
            if added.first().is_some_and(|row| row.get(0)) {
                eprintln!(
                    "patch {:?} of {:?} came before patch {after:?}, and waits for it in worker.waiting. If that one \
                     is lost, publish it again, or publish an empty patch with its id",
                    patch.id, self.id
                );
            }
            self.has_waiting = true;
            return Ok(Verdict::Early);
        }
        let refusal = self.handle(&patch.id, |fields| patch.applied_to(fields)).await?;
        Ok(refusal.map_or(Verdict::Applied, Verdict::Refused))
    }

    /// Gives a patch its verdict unless it has one, releases those that follow it, and returns its refusal.
    async fn handle(
        &mut self,
        id: &String,
        change: impl FnOnce(&Fields) -> Result<Fields, String>,
    ) -> Result<Option<String>> {
        if !self.refusals.contains_key(id) {
            let refusal = change(&self.fields).map(|changed| self.fields = changed).err();
            self.refusals.insert(id.clone(), refusal);
            self.newly_handled.push(id.clone());
            self.last_patch = Some(id.clone());
        }
        if self.has_waiting {
            self.query(RELEASE, &[&self.id, id]).await?;
        }
        Ok(self.refusals[id].clone())
    }

    /// Handles the waiting patches whose turn has come, and says whether it got through all of them.
    async fn apply_released(&mut self) -> Result<bool> {
        while self.has_waiting
            && let Some(row) = self.query(FIRST_READY, &[&self.id]).await?.pop()
        {
            if self.releases_left == 0 {
                return Ok(false);
            }
            self.releases_left -= 1;
            let (arrival, id, message): (i64, String, Vec<u8>) = (row.get(0), row.get(1), row.get(2));
            self.read_verdicts(vec![&id]).await?;
            match self.handle(&id, |fields| Patch::parse(&message)?.applied_to(fields)).await? {
                Some(refusal) => drop(self.query(MARK_REFUSED, &[&arrival, &refusal]).await?),
                None => delete_waiting(self.transaction, arrival).await?,
            }
        }
        Ok(true)
    }

    async fn write(&self) -> Result<()> {
        let refusals: Vec<_> = self.newly_handled.iter().map(|id| &self.refusals[id]).collect();
        self.query(WRITE, &[&self.id, &Json(&self.fields), &self.last_patch, &self.newly_handled, &refusals]).await?;
        Ok(())
    }

    async fn dead_letters(&self) -> Result<Vec<DeadLetter>> {
        if !self.has_waiting {
            return Ok(Vec::new());
        }
        let letter = |row: Row| DeadLetter {
            arrival: row.get(0),
            entity: self.id.into(),
            message: row.get(1),
            reason: row.get(2),
        };
        Ok(self.query(READ_REFUSED, &[&self.id]).await?.into_iter().map(letter).collect())
    }
}
