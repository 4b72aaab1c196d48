//! The open issue's form, and undoing what the user has done.

use std::rc::Rc;

use seltzer::{Cell, CellSink, Draft, EventLoop, History, Resource, Stream};
use tracker_api::Field;

use super::{
    Address, IssueName, Key, TIMEOUT,
    change::Action,
    issues::{Issues, description_of},
};
use crate::server::{Failure, Server};

const MOST_UNDO_STEPS: usize = 200;

/// The text of each [`Field`].
type Form = [String; Field::ALL.len()];

/// Whether the open issue's description can be edited. Typing before it has loaded would overwrite text that the user
/// has not seen.
#[derive(Clone, Debug, PartialEq)]
pub enum Description {
    Loading,
    Failed(String),
    Ready,
}

pub struct Editor {
    pub description: Cell<Description>,
    pub history: History,
    /// The draft differs from the issue only while an input method composes text, which is saved when it is complete.
    draft: Draft<Form>,
    fetch: Resource<(), Failure>,
    selected: Cell<Option<Key>>,
    issues: Issues,
    address: CellSink<Address>,
}

impl Editor {
    pub(super) fn new(
        event_loop: &EventLoop,
        server: Rc<Server>,
        issues: &Issues,
        address: &CellSink<Address>,
        selected: &Cell<Option<Key>>,
        reconnected: &Stream<()>,
    ) -> Self {
        let (row, text) = (issues.rows.rows().follow(selected), issues.descriptions.rows().follow(selected));
        let form = row.lift(&text, |row, description| {
            let description = description.as_ref().map(|known| &*known.text);
            Field::ALL.map(|field| row.as_ref().and_then(|row| row.get(field).or(description)).unwrap_or("").to_owned())
        });
        let fetch = fetch_description(event_loop, server, issues, selected, reconnected);
        let description = text.lift(&fetch.state(), |text, fetch| match (text, fetch.error()) {
            (Some(_), _) => Description::Ready,
            (None, Some(error)) => Description::Failed(error.to_string()),
            (None, None) if fetch.is_loading() => Description::Loading,
            (None, None) => Description::Failed("the issue has been deleted".into()),
        });
        Editor {
            description: description.dedup(),
            history: selected.graph().history(MOST_UNDO_STEPS),
            draft: form.draft(selected),
            fetch,
            selected: selected.clone(),
            issues: issues.clone(),
            address: address.clone(),
        }
    }

    /// What a control shows, and where its input goes until [`commit`](Self::commit).
    pub fn field(&self, field: Field) -> seltzer::Field<String> {
        self.draft.whole().field(move |form| &form[field as usize], move |form| &mut form[field as usize])
    }

    /// Whether the form has text that is not in the outbox.
    pub fn is_dirty(&self) -> Cell<bool> {
        self.draft.is_dirty()
    }

    /// Saves what has been entered. Typing without a pause is one step to undo.
    pub fn commit(&self) {
        let Some(key) = self.selected.sample() else { return };
        let (base, form) = (self.draft.base().sample(), self.draft.whole().cell().sample());
        for ((field, was), new) in Field::ALL.into_iter().zip(base).zip(form).filter(|((_, was), new)| was != new) {
            self.history.edit_merging(format!("the {} of {}", field.name(), self.name(&key)), || {
                // A text that is too large even to store stays in the draft.
                if self.issues.push(&key, Action::Set { field, was: was.clone(), new: new.clone() }).is_ok() {
                    self.record_set(&key, field, was, new);
                    self.draft.reset();
                }
            });
            if field.limit().is_none() {
                self.issues.outbox.flush();
            }
        }
    }

    pub fn reload_description(&self) {
        self.fetch.reload();
    }

    pub(super) fn create(&self, key: &Key) {
        self.history.edit("the new issue", || {
            self.push(key, Action::Create);
            self.history.record(self.deleter(key), self.pusher(key, Action::Restore));
        });
    }

    pub(super) fn delete(&self, key: &Key) {
        self.history.edit(format!("the deletion of {}", self.name(key)), || {
            self.push(key, self.issues.deletion(key));
            self.history.record(self.pusher(key, Action::Restore), self.deleter(key));
        });
        self.issues.outbox.flush();
    }

    /// Records for undo that a field has changed from `was` to `new`. Call it inside `History::edit`.
    pub(super) fn record_set(&self, key: &Key, field: Field, was: String, new: String) {
        let undo = Action::Set { field, was: new.clone(), new: was.clone() };
        self.history.record(self.pusher(key, undo), self.pusher(key, Action::Set { field, was, new }));
    }

    pub(super) fn name(&self, key: &Key) -> String {
        self.issues.row(key).map_or("an issue".into(), |row| row.name())
    }

    pub(super) fn push(&self, key: &Key, action: Action) {
        push(&self.issues, key, action);
    }

    /// A function to undo or redo with. It opens the issue, so that the user sees what it does.
    fn pusher(&self, key: &Key, action: Action) -> impl Fn() + Send + use<> {
        let (issues, address, key) = (self.issues.clone(), self.address.clone(), key.clone());
        move || {
            push(&issues, &key, action.clone());
            let name = IssueName::Key(key.clone());
            address.update(|address| address.issue = Some(name));
        }
    }

    fn deleter(&self, key: &Key) -> impl Fn() + Send + use<> {
        let (issues, key) = (self.issues.clone(), key.clone());
        move || push(&issues, &key, issues.deletion(&key))
    }
}

fn push(issues: &Issues, key: &Key, action: Action) {
    issues.push(key, action).expect("the outbox is open, and has taken these texts before");
}

/// Fetches the open issue's description whenever the list has a later revision of the issue than the stored
/// description.
fn fetch_description(
    event_loop: &EventLoop,
    server: Rc<Server>,
    issues: &Issues,
    selected: &Cell<Option<Key>>,
    reconnected: &Stream<()>,
) -> Resource<(), Failure> {
    let (row, known) = (issues.rows.confirmed().follow(selected), issues.descriptions.confirmed().follow(selected));
    let wanted = selected.lift3(&row, &known, |key, row, known| {
        let row = row.as_ref().filter(|row| !row.is_deleted)?;
        known.as_ref().is_none_or(|known| known.revision < row.revision).then_some((key.clone()?, row.revision))
    });
    let (options, descriptions) = (wanted.resource_with().when(Option::is_some), issues.descriptions.clone());
    options.timeout(TIMEOUT).refresh_on(reconnected).run_local(event_loop, move |wanted, _| {
        let (server, descriptions) = (server.clone(), descriptions.clone());
        async move {
            let (key, _) = wanted.expect("only an issue is fetched");
            descriptions.receive(description_of(&key, &server.issue(&key).await?));
            Ok(())
        }
    })
}
