//! Computed cells, switches and flattened tables that change which of them reads which, against a plain recursion.
//!
//! `SELTZER_PROGRAMS` sets how many tangles there are.

use std::{
    env,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, OnceLock},
};

use seltzer::{Cell, Graph};

use crate::support::{Log, graph, with};

const SIZE: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Reads its links in order, and stops after an even value.
    Computed,
    /// Follows its first link.
    Switch,
    /// Reads all its links.
    Flatten,
}

/// What the sinks of one member hold. Its value is its input plus all that it reads.
#[derive(Clone, Debug, Default, PartialEq)]
struct Setting {
    input: u32,
    links: Vec<usize>,
}

/// `None` if the member needs itself, or one of those that are `waiting` for it.
fn expected(kinds: &[Kind], settings: &[Setting], member: usize, waiting: &mut Vec<usize>) -> Option<u32> {
    if waiting.contains(&member) {
        return None;
    }
    waiting.push(member);
    let mut sum = settings[member].input;
    for &link in &settings[member].links {
        let value = expected(kinds, settings, link, waiting)?;
        sum += value;
        if kinds[member] == Kind::Switch || kinds[member] == Kind::Computed && value % 2 == 0 {
            break;
        }
    }
    waiting.pop();
    Some(sum)
}

type Members = Arc<OnceLock<Vec<Cell<u32>>>>;

fn build(
    graph: &Graph,
    kind: Kind,
    links: Cell<Vec<usize>>,
    all: Members,
    on_run: impl Fn() + Send + 'static,
) -> Cell<u32> {
    let member = move |link: usize| all.get().unwrap()[link].clone();
    match kind {
        Kind::Computed => graph.compute(move |r| {
            on_run();
            let mut sum = 0;
            for link in r.get(&links) {
                let value = r.get(&member(link));
                sum += value;
                if value % 2 == 0 {
                    break;
                }
            }
            sum
        }),
        Kind::Switch => {
            let zero = graph.constant(0);
            links.map(move |links| links.first().map_or_else(|| zero.clone(), |link| member(*link))).switch()
        }
        Kind::Flatten => {
            let cells = links.to_table(move |links| links.iter().map(|link| member(*link)).enumerate().collect());
            cells.flatten().to_cell().map(|rows| rows.iter().map(|(_, value)| value).sum())
        }
    }
}

/// Returns how many transactions committed, closed a cycle, and were refused.
fn run(seed: u64) -> [usize; 3] {
    let (graph, mut random, runs) = (graph(), fastrand::Rng::with_seed(seed), Log::new());
    let choices = [Kind::Computed, Kind::Computed, Kind::Computed, Kind::Switch, Kind::Flatten];
    let kinds: Vec<_> = (0..SIZE).map(|_| choices[random.usize(..choices.len())]).collect();
    let (all, scope, mut sinks) = (Members::default(), graph.scope(), Vec::new());
    let members = kinds.iter().enumerate().map(|(member, &kind)| {
        let ((set_input, input), (set_links, links)) = (graph.cell_sink(0), graph.cell_sink(Vec::new()));
        sinks.push((set_input, set_links));
        // Some hear of their links late, after others have begun to read them.
        let links = (0..random.usize(..3)).fold(links, |links, _| links.lift(&links, |links, _| links.clone()));
        build(&graph, kind, links, all.clone(), with!(runs => move || runs.push(member))).lift(&input, |a, b| a + b)
    });
    let members: Vec<_> = scope.build(|| members.collect());
    all.set(members.clone()).unwrap();
    let (refuse, is_refused) = graph.cell_sink(false);
    let _refusal = members[0].lift(&is_refused, |_, is_refused| {
        if *is_refused {
            resume_unwind(Box::new(()))
        }
    });

    let (mut settings, mut counts) = (vec![Setting::default(); SIZE], [0; 3]);
    for _ in 0..30 {
        let (mut next, is_refused) = (settings.clone(), random.u8(..8) == 0);
        for _ in 0..random.usize(1..6) {
            let setting = &mut next[random.usize(..SIZE)];
            match random.u8(..3) {
                0 => setting.input = random.u32(..4),
                _ => setting.links = (0..random.usize(..3)).map(|_| random.usize(..SIZE)).collect(),
            }
        }
        let send = || {
            for ((set_input, set_links), (old, new)) in sinks.iter().zip(settings.iter().zip(&next)) {
                if old.input != new.input {
                    set_input.send(new.input);
                }
                if old.links != new.links {
                    set_links.send(new.links.clone());
                }
            }
            refuse.send(is_refused);
        };
        runs.take();
        let outcome = catch_unwind(AssertUnwindSafe(|| graph.transaction(send)));
        let values = |settings: &[Setting]| -> Option<Vec<_>> {
            (0..SIZE).map(|member| expected(&kinds, settings, member, &mut Vec::new())).collect()
        };
        let context = format!("seed {seed}: {kinds:?}\nfrom {settings:?}\nto {next:?}");
        match outcome {
            Ok(()) => {
                assert!(!is_refused && values(&next).is_some(), "{context}");
                (settings, counts[0]) = (next, counts[0] + 1);
            }
            Err(payload) if payload.is::<()>() => counts[2] += 1,
            Err(payload) => {
                let is_cycle =
                    payload.downcast_ref::<String>().is_some_and(|text| text.contains("instantaneous cycle"));
                assert!(is_cycle && values(&next).is_none(), "{context}");
                counts[1] += 1;
            }
        }
        assert_eq!(Some(members.iter().map(Cell::sample).collect()), values(&settings), "{context}");
        let runs = runs.take();
        assert!((0..SIZE).all(|member| runs.iter().filter(|run| **run == member).count() <= 1), "{context}");
        graph.check_invariants();
    }
    counts
}

#[test]
fn only_real_cycles_fail_and_every_value_is_right() {
    let tangles = env::var("SELTZER_PROGRAMS").map_or(150, |text| text.parse().expect("a number"));
    let counts = (0..tangles).map(run).fold([0; 3], |sum, counts| [0, 1, 2].map(|kind| sum[kind] + counts[kind]));
    assert!(counts.iter().all(|count| *count > 0), "{counts:?}");
}
