//! Calls the storage, one write at a time, and turns its errors and panics into messages.

use std::{
    future::{pending, ready},
    io,
    panic::AssertUnwindSafe,
};

use futures::FutureExt;

use super::{
    Change, Storage,
    format::{self, Batch, Encoder},
    machine::Machine,
    panics::Panics,
};
use crate::{Panic, executor::BoxFuture};

pub(super) struct Writer {
    /// Declared first, so that it is dropped before the storage.
    under_way: Option<BoxFuture<'static, io::Result<()>>>,
    storage: Box<dyn Storage>,
    /// Whether the `format` value may still be missing from the storage.
    is_new: bool,
    /// Whether the write that is under way includes the `format` value.
    writes_format: bool,
}

impl Writer {
    /// Loads a storage, and builds the machine from it. If that fails, nothing is written.
    pub(super) fn open<C: Change>(mut storage: Box<dyn Storage>) -> io::Result<(Self, Machine<C>)> {
        let mut panics = Panics::default();
        let loaded = format::decode(storage.load()?, &mut panics)?;
        let writer = Self { under_way: None, storage, is_new: loaded.is_new, writes_format: false };
        Ok((writer, Machine::new(loaded, panics)))
    }

    pub(super) fn storage(&self) -> &dyn Storage {
        &*self.storage
    }

    pub(super) fn is_writing(&self) -> bool {
        self.under_way.is_some()
    }

    pub(super) fn begin(&mut self, encoders: Vec<Encoder>) {
        let mut batch = Batch::new();
        for encode in encoders {
            encode(&mut batch);
        }
        self.writes_format = self.is_new && !batch.is_empty();
        if self.writes_format {
            format::encode_format(&mut batch);
        }
        self.under_way = Some(if batch.is_empty() {
            Box::pin(ready(Ok(())))
        } else {
            let write = Panic::catch(|| self.storage.write(batch.into_iter().collect()));
            write.unwrap_or_else(|panic| Box::pin(ready(Err(panicked(panic)))))
        });
    }

    /// Waits for the write that is under way to end. It never returns if there is none.
    pub(super) async fn ended(&mut self) -> Result<(), String> {
        let Some(write) = &mut self.under_way else { return pending().await };
        let result = AssertUnwindSafe(write).catch_unwind().await;
        self.under_way = None;
        let result = result.unwrap_or_else(|payload| Err(panicked(Panic::from_caught(payload))));
        self.is_new &= !(self.writes_format && result.is_ok());
        result.map_err(|error| error.to_string())
    }
}

fn panicked(panic: Panic) -> io::Error {
    io::Error::other(format!("the storage panicked: {panic}"))
}
