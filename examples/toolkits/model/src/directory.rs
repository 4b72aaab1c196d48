//! Stands in for a server. It keeps its contacts in memory, and takes its time to answer.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use seltzer::Clock;

/// How many contacts there are. Their ids count up from zero.
pub const CONTACTS: Id = 100_000;

const LATENCY: Duration = Duration::from_millis(300);

const COLORS: [&str; 25] = [
    "Amber", "Azure", "Beige", "Black", "Blue", "Brown", "Coral", "Cream", "Cyan", "Gold", "Gray", "Green", "Indigo",
    "Ivory", "Jade", "Lilac", "Lime", "Mauve", "Navy", "Olive", "Pink", "Red", "Silver", "Teal", "White",
];
const BIRDS: [&str; 40] = [
    "Auk", "Crane", "Crow", "Dove", "Duck", "Eagle", "Egret", "Emu", "Falcon", "Finch", "Goose", "Grebe", "Gull",
    "Hawk", "Heron", "Ibis", "Jay", "Kite", "Kiwi", "Lark", "Loon", "Magpie", "Oriole", "Osprey", "Owl", "Parrot",
    "Plover", "Puffin", "Quail", "Rail", "Raven", "Robin", "Rook", "Snipe", "Stork", "Swan", "Swift", "Tern", "Thrush",
    "Wren",
];

/// Names a contact.
pub type Id = i32;

/// An entry of the directory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contact {
    pub name: String,
    pub email: String,
}

impl Contact {
    /// The contact as it is before anyone has edited it.
    pub fn sample(id: Id) -> Self {
        let id = id as usize;
        let (color, bird, number) = (COLORS[id % 25], BIRDS[id / 25 % 40], id / 1000);
        let email = format!("{bird}.{color}{number:02}@example.com").to_lowercase();
        Contact { name: format!("{color} {bird} {number:02}"), email }
    }
}

/// The server. Clones share its contacts.
#[derive(Clone, Default)]
pub struct Directory {
    saved: Arc<Mutex<HashMap<Id, Contact>>>,
}

impl Directory {
    /// Every contact.
    pub fn all(&self) -> Vec<(Id, Contact)> {
        let saved = self.saved.lock().unwrap();
        (0..CONTACTS).map(|id| (id, saved.get(&id).cloned().unwrap_or_else(|| Contact::sample(id)))).collect()
    }

    /// The contacts that differ from their samples, in the order of their ids.
    pub fn edited(&self) -> Vec<Contact> {
        let mut saved = Vec::from_iter(self.saved.lock().unwrap().clone());
        saved.sort_by_key(|(id, _)| *id);
        saved.into_iter().filter(|(id, contact)| *contact != Contact::sample(*id)).map(|(_, contact)| contact).collect()
    }

    pub(crate) async fn save(self, clock: Clock, id: Id, contact: Contact) -> Result<(), Infallible> {
        clock.sleep(LATENCY).await;
        self.saved.lock().unwrap().insert(id, contact);
        Ok(())
    }

    /// Says whether mail to this address would arrive.
    pub(crate) async fn check(clock: Clock, email: String) -> Result<String, Infallible> {
        clock.sleep(LATENCY).await;
        let is_known = email.strip_suffix("@example.com").is_some_and(|user| !user.is_empty());
        Ok(if is_known { "This address works." } else { "This address does not exist." }.into())
    }
}
