//! What depends on time, tested with no toolkit. The views' common test is the package `contacts-scenario`.

use std::time::Duration;

use seltzer::{EventLoop, Graph};

use crate::{Contacts, Directory};

#[test]
fn typing_is_checked_saved_and_undone_as_one_edit() {
    let (time, directory) = (EventLoop::with_virtual_time(), Directory::default());
    let graph = Graph::on(&time);
    let contacts = Contacts::new(&graph, &directory);
    let shown = || [&contacts.verdict, &contacts.status].map(|cell| cell.sample());
    time.advance(Duration::from_secs(1));
    assert_eq!(shown(), ["This address works.", "All saved"]);

    for typed in ["a", "au", "auk"] {
        contacts.email.send(typed.into());
        time.advance(Duration::from_millis(100));
        assert_eq!(shown(), ["Checking…", "Saving…"]);
    }
    time.advance(Duration::from_secs(1));
    assert_eq!(shown(), ["This address does not exist.", "All saved"]);
    assert_eq!(directory.edited()[0].email, "auk");

    contacts.undo();
    assert!(!contacts.can_undo.sample());
    drop(contacts);
    time.advance(Duration::from_secs(1));
    assert_eq!((directory.edited(), graph.node_count()), (vec![], 0));
}
