//! What dropping the adapter waits for.

use seltzer::{
    outbox::{Change, Failure, Memory},
    toolkit::slint::Adapter,
};

#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
struct Save(u32);

impl Change for Save {
    type Key = u32;
    type Answer = ();

    fn keys(&self) -> Vec<u32> {
        vec![self.0]
    }
}

/// Slint's loop never runs here, so only the adapter's drop can have stored the change.
pub(super) fn an_outbox_stores_its_last_change_though_the_server_is_away() {
    let adapter = Adapter::new().unwrap();
    let outbox = adapter.graph().outbox(Memory::new()).unwrap().run(|_, _| async { Err(Failure::retry("offline")) });
    let status = outbox.status();
    outbox.push(Save(1)).unwrap();
    assert_eq!(status.sample().unstored, 1);

    drop(adapter);
    assert_eq!((status.sample().pending, status.sample().unstored), (1, 0));
}
