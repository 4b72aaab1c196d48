//! Changes that the server has refused: what the user is told, and what they can choose. Until they do, such a change
//! stays in the outbox and on screen.

use seltzer::{Listener, outbox::State};
use tracker_api::{Cause, Field, Issue, Problem, text::pieces};

use super::{
    Key, Row, Tracker,
    change::{Action, Change},
    issues::{Issues, Unsent},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub message: String,
    /// What the user has typed, and what the server has in its place.
    pub mine: String,
    pub theirs: Option<String>,
    pub choices: Vec<Choice>,
    /// Whether the text is too long. The open issue's form already says so, so it needs no notice.
    pub(super) is_over_limit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    KeepMine,
    UseTheirs,
    KeepBoth,
    DeleteAnyway,
    KeepIssue,
    Restore,
    SaveAsNew,
    Open,
    Discard,
}

/// An issue's oldest refused change.
struct Refusal<'a> {
    unsent: &'a Unsent,
    change: &'a Change,
    problem: Problem,
}

impl<'a> Refusal<'a> {
    fn all(unsent: &'a Unsent) -> impl Iterator<Item = Self> {
        unsent.values().filter(|pending| pending.state() == State::Refused).map(move |pending| {
            let reason = pending.error().unwrap_or_default();
            let problem = serde_json::from_str(reason).unwrap_or_else(|_| Problem::new(reason));
            Refusal { unsent, change: pending.change(), problem }
        })
    }

    /// Whether the user's choice for the refused change also applies to `change`.
    fn covers(&self, change: &Change) -> bool {
        matches!(self.problem.cause, Some(Cause::Deleted | Cause::Missing)) || change.field() == self.change.field()
    }

    /// For each field of the covered changes, the value before the first change and the value after the last.
    fn edits(&self) -> impl Iterator<Item = (Field, &'a str, &'a str)> {
        Field::ALL.into_iter().filter_map(|wanted| {
            let changes = self.unsent.values().map(|pending| pending.change()).filter(|change| self.covers(change));
            let mut values = changes.filter_map(|change| match &change.action {
                Action::Set { field, was, new } if *field == wanted => Some((&**was, &**new)),
                _ => None,
            });
            let (was, new) = values.next()?;
            Some((wanted, was, values.next_back().map_or(new, |(_, newest)| newest)))
        })
    }

    fn theirs(&self) -> Option<&str> {
        Some(self.problem.issue.as_ref()?.get(self.problem.field?))
    }

    fn discard(&self, issues: &Issues) {
        let covered = self.unsent.iter().filter(|(_, pending)| self.covers(pending.change()));
        covered.for_each(|(id, _)| issues.outbox.discard(*id));
    }
}

impl Notice {
    pub(super) fn of(unsent: &Unsent, row: Option<&Row>) -> Option<Notice> {
        use Choice::*;
        // A text that is too long must not hide a conflict in another field.
        let refusal = Refusal::all(unsent).min_by_key(|refusal| refusal.problem.cause.is_none())?;
        let name = row.map_or("an issue".into(), Row::name);
        let (message, choices) = match (refusal.problem.cause, refusal.change.field()) {
            (Some(Cause::Conflict), Some(field)) => {
                let both = (field == Field::Description).then_some(KeepBoth);
                let message = format!("Someone else has changed the {} of {name} too.", field.name());
                (message, [KeepMine, UseTheirs].into_iter().chain(both).collect())
            }
            (Some(Cause::Conflict), None) => {
                (format!("Someone else has changed {name}, so it has not been deleted."), vec![DeleteAnyway, KeepIssue])
            }
            (Some(Cause::Deleted), _) => {
                (format!("Someone has deleted {name}, so your change is not saved."), vec![Restore, Discard])
            }
            (Some(Cause::Missing), _) => {
                ("You changed an issue that the server no longer has.".into(), vec![SaveAsNew, Discard])
            }
            (None, _) => {
                (format!("Your change to {name} is not saved: {}.", refusal.problem.error), vec![Open, Discard])
            }
        };
        Some(Notice {
            message,
            mine: Vec::from_iter(refusal.edits().map(|(_, _, new)| new)).join("\n\n"),
            theirs: refusal.theirs().map(String::from),
            choices,
            is_over_limit: refusal.problem.cause.is_none() && refusal.problem.field.is_some(),
        })
    }
}

impl Tracker {
    /// Acts on an issue's notice.
    pub fn choose(&self, key: &Key, choice: Choice) {
        let (editor, unsent) = (&self.editor, self.issues.unsent.with(|all| all.get(key).cloned()).unwrap_or_default());
        let refusal = Refusal::all(&unsent).min_by_key(|refusal| refusal.problem.cause.is_none());
        let set = |key: &Key, field, was: &str, new: &str| {
            editor.push(key, Action::Set { field, was: was.into(), new: new.into() })
        };
        let (Some(refusal), false) = (refusal, choice == Choice::Open) else { return self.select(Some(key.clone())) };

        editor.history.edit(format!("your choice for {}", editor.name(key)), || {
            refusal.discard(&self.issues);
            match choice {
                Choice::KeepMine | Choice::KeepBoth | Choice::UseTheirs | Choice::Discard => {
                    for (field, was, mine) in refusal.edits() {
                        let theirs = refusal.theirs().unwrap_or(was);
                        let (dropped, kept) = match choice {
                            Choice::KeepMine => (theirs, mine.to_owned()),
                            Choice::KeepBoth => (theirs, both(theirs, mine)),
                            _ => (mine, theirs.to_owned()),
                        };
                        if kept != theirs {
                            set(key, field, theirs, &kept);
                        }
                        editor.record_set(key, field, dropped.into(), kept);
                    }
                }
                Choice::DeleteAnyway => {
                    let now = refusal.problem.issue.as_deref().cloned().unwrap_or_default();
                    editor.push(
                        key,
                        Action::Delete { was: Field::ALL.map(|field| (field, now.get(field).into())).into() },
                    );
                }
                Choice::Restore => {
                    editor.push(key, Action::Restore);
                    refusal.edits().for_each(|(field, was, new)| set(key, field, was, new));
                }
                Choice::SaveAsNew => {
                    let key = self.create();
                    refusal.edits().for_each(|(field, _, new)| set(&key, field, Issue::default().get(field), new));
                }
                Choice::KeepIssue | Choice::Open => {}
            }
        });
        self.issues.outbox.flush();
    }

    /// Brings back the open issue, which has been deleted, with whatever has been typed into it since.
    pub fn restore(&self) {
        let Some(key) = self.selected_key.sample() else { return };
        if self.issues.unsent.with(|all| all.get(&key).is_some_and(|unsent| Refusal::all(unsent).next().is_some())) {
            self.choose(&key, Choice::Restore);
        } else {
            self.editor.push(&key, Action::Restore);
            self.issues.outbox.flush();
        }
    }
}

/// A refused text blocks later changes of its field. Once the user has edited it, this sends the newest text in its
/// place.
pub(super) fn retry_edited_texts(issues: &Issues) -> Listener {
    let is_edited = |refusal: &Refusal<'_>| {
        let changes = refusal.unsent.values().filter(|pending| refusal.covers(pending.change()));
        refusal.problem.cause.is_none() && refusal.change.field().is_some() && changes.count() > 1
    };
    let edited = issues.unsent.filter(move |_, unsent| Refusal::all(unsent).any(|refusal| is_edited(&refusal)));
    let (issues, graph) = (issues.clone(), edited.graph());
    edited.clone().count().listen(move |_| {
        let (issues, edited) = (issues.clone(), edited.clone());
        // Posted work reads the outbox when it runs, so it cannot resend a change that earlier posted work has resent.
        graph.post(move || {
            for (key, unsent) in edited.sample() {
                edited.graph().transaction(|| {
                    for refusal in Refusal::all(&unsent).filter(is_edited) {
                        refusal.discard(&issues);
                        for (field, was, new) in refusal.edits() {
                            let action = Action::Set { field, was: was.into(), new: new.into() };
                            issues.push(&key, action).expect("the outbox has taken these texts before");
                        }
                    }
                });
            }
        });
    })
}

/// Combines two texts. Their common start and end appear once, and between those come their words and then mine.
fn both(theirs: &str, mine: &str) -> String {
    let [theirs, mine] = [theirs, mine].map(|text| Vec::from_iter(pieces(text)));
    let start = theirs.iter().zip(&mine).take_while(|(a, b)| a == b).count();
    let end = theirs[start..].iter().rev().zip(mine[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    [&theirs[..theirs.len() - end], &["\n"], &mine[start..]].concat().concat()
}
