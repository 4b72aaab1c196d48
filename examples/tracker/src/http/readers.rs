//! A small pool of connections for reading.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::store::{Reader, StoreError, Writer};

const CONNECTIONS: usize = 4;

pub(super) struct Readers {
    all: Arc<[Mutex<Reader>]>,
    turns: Arc<Semaphore>,
}

impl Readers {
    pub fn open(writer: &Writer) -> Result<Self, StoreError> {
        let all = (0..CONNECTIONS).map(|_| writer.reader().map(Mutex::new)).collect::<Result<_, _>>()?;
        Ok(Readers { all, turns: Arc::new(Semaphore::new(CONNECTIONS)) })
    }

    /// A request that waits for its turn holds no thread, and costs nothing more if its client leaves.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Reader) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (turn, all) = (self.turns.clone().acquire_owned().await, self.all.clone());
        let reading = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            // Holding a permit guarantees that a connection is free. One pass can still miss it, as other requests take
            // and release connections.
            let mut reader = all.iter().cycle().find_map(Mutex::try_lock).expect("the cycle has no end");
            read(&mut reader)
        });
        reading.await.map_err(|panic| StoreError::Io(panic.into()))?
    }
}
