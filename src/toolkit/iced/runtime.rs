//! A tokio runtime that outlives iced's. iced shuts its own down before it drops the program, which would end every save
//! that is still under way.

use std::thread;

use futures::channel::oneshot;
use tokio::runtime::{Builder, Handle};

/// A runtime on a thread of its own, which ends when this is dropped.
#[derive(Debug)]
pub(super) struct OwnRuntime {
    pub(super) handle: Handle,
    _stop: oneshot::Sender<()>,
}

impl OwnRuntime {
    /// `None` if iced does not run on tokio, since the program's operations then cannot need it.
    pub(super) fn in_place_of_current() -> Option<Self> {
        Handle::try_current().ok()?;
        let runtime = Builder::new_current_thread().enable_all().build().expect("cannot start a tokio runtime");
        let ((_stop, stopped), handle) = (oneshot::channel(), runtime.handle().clone());
        thread::spawn(move || _ = runtime.block_on(stopped));
        Some(Self { handle, _stop })
    }
}
