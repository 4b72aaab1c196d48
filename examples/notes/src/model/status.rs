//! The answers to Save all and Quit. Both queue the unsaved changes again, and then only watch what is left of them.

use seltzer::{Cell, Stream};

use super::{Command, Shared, on, saver::Writes};

/// A line for the status bar.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// Something went well.
    Done(String),
    /// Something did not.
    Problem(String),
}

/// How far quitting has got. Notes can be changed only in [`Working`](Phase::Working).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Not quitting.
    Working,
    /// The last changes are being written or, while offline, are waiting to be.
    Saving,
    /// A last write failed, with this message. [`Command::Quit`] tries again.
    Failed(String),
    /// The window may close.
    Closed,
}

/// Defines the forward reference `phase`.
pub(super) fn phase(Shared { commands, unsaved, .. }: &Shared, phase: &Cell<Phase>, writes: &Writes) -> Cell<Phase> {
    let asked = commands.gate(&phase.map(|phase| *phase != Phase::Closed)).filter_map(|command| match command {
        Command::Quit => Some(Phase::Saving),
        Command::Stay => Some(Phase::Working),
        Command::QuitWithoutSaving => Some(Phase::Closed),
        _ => None,
    });
    let ends = writes.outcomes().gate(&phase.map(|phase| *phase == Phase::Saving));
    let failed = ends.snapshot_table(unsaved, |end, unsaved| {
        let is_newest = unsaved.get(&end.input().note)?.change.as_ref()?.revision == end.input().revision;
        end.result().err().filter(|_| is_newest).map(|error| Phase::Failed(error.to_string()))
    });
    let wish = asked.or_else(&failed.filter_map(Option::clone)).hold(Phase::Working);
    let is_done = |wish: &Phase, left| left == 0 && *wish != Phase::Working;
    wish.lift(&unsaved.count(), move |wish, left| if is_done(wish, *left) { Phase::Closed } else { wish.clone() })
}

pub(super) fn notice(shared: &Shared, writes: &Writes, problems: &Stream<String>) -> Cell<Option<Notice>> {
    // Each piece of news is a pair: what to show while something is unsaved, and what once nothing is.
    let (Shared { commands, changes, .. }, left) = (shared, shared.unsaved.count());
    let saving_all = on!(commands, Command::SaveAll => ()).snapshot(&left, |(), left| match left {
        0 => "Nothing to save".to_owned(),
        1 => "Saved 1 note".to_owned(),
        _ => format!("Saved {left} notes"),
    });
    let news = changes
        .map_to((None, None))
        .or_else(&saving_all.map(|text| (None, Some(Notice::Done(text.clone())))))
        .or_else(&writes.errors().map(|error| (Some(Notice::Problem(format!("Could not save: {error}"))), None)))
        .or_else(&problems.map(|text| Some(Notice::Problem(text.clone()))).map(|it| (it.clone(), it.clone())));
    news.hold((None, None)).lift(&left, |(before, after), left| if *left > 0 { before.clone() } else { after.clone() })
}
