//! Runs a script on one library, checks each answer, and takes the times.

use std::time::{Duration, Instant};

use super::{
    lists::{Counter, List, by_hand},
    script::{Script, Step, Work, first_rows},
};
use crate::meter::{Fault, Figure, median};

/// Nanoseconds for one step of each work.
pub type Figures = Vec<(Work, Figure)>;

/// How much of each work to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// As much as a steady figure takes.
    Timed,
    /// A few hundred steps: only the answers mean anything.
    AnswersOnly,
}

/// Steps are timed in batches of about this length, and made between the batches.
const BATCH: Duration = Duration::from_millis(10);
const BATCHES: usize = 7;
/// Fewer batches will do for work so slow that they would take longer than this.
const ENOUGH: Duration = Duration::from_millis(200);

pub fn take(list: &mut impl List, step: &Step) {
    match *step {
        Step::Set(index, row) => list.set(index, row),
        Step::Exchange(index, gone, row) => list.exchange(index, gone, row),
        Step::ScrollTo(first) => list.scroll_to(first),
        Step::FilterBy(label) => list.filter_by(label),
    }
}

/// Times `work`, which says whether its answers were right.
fn timed(work: impl FnOnce() -> bool) -> Result<Duration, Fault> {
    let start = Instant::now();
    Fault::unless(work()).map(|()| start.elapsed())
}

/// The median time for a step, over the batches of full length. `batch` does as many steps as it is told.
fn measure(effort: Effort, mut batch: impl FnMut(usize) -> Result<Duration, Fault>) -> Figure {
    let (mut steps, mut times, mut total) = (1, Vec::new(), Duration::ZERO);
    while times.len() < BATCHES && total < ENOUGH {
        let time = batch(steps)?;
        if effort == Effort::AnswersOnly && steps > 100 {
            return Ok(0.0);
        } else if time < BATCH / 2 {
            // Any batch so far was long only by chance, as when a map had to grow.
            (steps, times, total) = (2 * steps, Vec::new(), Duration::ZERO);
        } else {
            times.push(time.as_nanos() as f64 / steps as f64);
            total += time;
        }
    }
    Ok(median(times))
}

/// Times `load`, but not the dropping of what it made, and leaves one in `kept`.
fn measure_loading<T>(
    effort: Effort,
    kept: &mut Option<T>,
    load: impl Fn() -> T,
    is_right: impl Fn(&T) -> bool,
) -> Figure {
    measure(effort, |steps| {
        let once = |_| {
            *kept = None;
            timed(|| is_right(kept.insert(load())))
        };
        (0..steps).map(once).sum()
    })
}

pub fn list<L: List>(count: usize, effort: Effort) -> Figures {
    let (mut script, mut list) = (Script::new(count), None);
    let rows = script.rows();
    let mut figures = vec![(
        Work::Load,
        measure_loading(effort, &mut list, || L::load(&rows), |list| list.shown() == script.shown()),
    )];
    let mut list = list.expect("it was loaded");
    let mut take_all = |steps: &[(Step, u64)]| {
        timed(|| {
            steps
                .iter()
                .fold(true, |is_right, (step, answer)| (take(&mut list, step), list.shown()).1 == *answer && is_right)
        })
    };
    for work in [
        Work::Edit,
        Work::SeenEdit,
        Work::Exchange,
        Work::Scroll,
        Work::Filter,
        Work::ScrolledEdit,
        Work::ScrolledSeenEdit,
    ] {
        let figure = take_all(&[script.prepare(work)])
            .and_then(|_| measure(effort, |steps| take_all(&script.steps(work, steps))));
        figures.push((work, figure));
    }
    assert!(script.agrees_with_sorting_afresh(), "the script's own answers are wrong");
    figures
}

pub fn counter<C: Counter>(count: usize, effort: Effort) -> Figures {
    let ((rows, mut random), mut counter) = (first_rows(count), None);
    let mut reference = by_hand::Folders::load(&rows);
    let load = measure_loading(effort, &mut counter, || C::load(&rows), |counter| counter.shown() == reference.shown());
    let mut counter = counter.expect("it was loaded");
    let edit = measure(effort, |steps| {
        let step = |_| {
            let row = (random.below(count) as u64, random.mail());
            reference.set(row);
            (row, reference.shown())
        };
        let steps: Vec<_> = (0..steps).map(step).collect();
        timed(|| steps.iter().all(|(row, answer)| (counter.set(*row), counter.shown()).1 == *answer))
    });
    vec![(Work::LoadCounts, load), (Work::EditCounts, edit)]
}
