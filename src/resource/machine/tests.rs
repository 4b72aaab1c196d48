//! Every short sequence of events keeps the machine's invariants.

use super::*;

const SECOND: Duration = Duration::from_secs(1);

/// A state of the machine, the time, and the test's own record of what has happened.
#[derive(Clone)]
struct Run {
    fetch: FetchState<u8, ()>,
    now: Moment,
    /// The number of the last fetch that was called, and whether the value has been invalidated since.
    called: Option<(u64, bool)>,
}

fn events(run: &Run) -> Vec<Event<u8, ()>> {
    let (serial, is_running) = (run.fetch.serial(), run.fetch.should_run() != ShouldRun::No);
    let mut events = vec![
        Event::Wanted(!run.fetch.is_wanted),
        Event::Held(!run.fetch.is_held),
        Event::Asked,
        Event::Invalidated,
        Event::Set(Arc::new(1)),
        Event::Reset,
        Event::Tick,
    ];
    match run.called {
        Some((called, _)) if called == serial && is_running => {
            events.extend([Event::Ended(Ok(Arc::new(2))), Event::Ended(Err(Error::TimedOut))]);
        }
        _ if is_running => events.push(Event::Called { serial, at: run.now.instant }),
        _ => {}
    }
    events
}

fn explore(run: &Run, depth: usize, phases: &mut [bool; 4]) {
    for event in events(run) {
        let mut next = run.clone();
        let is_outdated = matches!((&event, run.called), (Event::Ended(_), Some((_, true))));
        match event {
            Event::Called { serial, .. } => next.called = Some((serial, false)),
            Event::Invalidated => next.called = run.called.map(|(serial, _)| (serial, true)),
            Event::Tick => next.now.instant = run.fetch.deadline(run.now).unwrap_or(run.now.instant + SECOND),
            _ => {}
        }
        next.fetch = run.fetch.next(event, next.now);

        let (fetch, load) = (&next.fetch, next.fetch.load());
        assert!(!(load.is_loading && load.error.is_some()), "an error is shown while loading");
        assert!(fetch.is_wanted || fetch.phase == Phase::Idle, "what nobody wants is fetched");
        assert!(!(fetch.is_wanted && fetch.is_empty()), "a reader has nothing, and nothing is coming");
        assert!(!is_outdated || fetch.phase != Phase::Idle && !fetch.is_fresh(next.now), "an invalidation is lost");
        assert!(fetch.deadline(next.now).is_none_or(|at| at >= next.now.instant));
        phases[match fetch.phase {
            Phase::Idle => 0,
            Phase::Fetching(progress) => 1 + usize::from(progress.is_outdated),
            Phase::ShowingError { .. } => 3,
        }] = true;
        if depth > 0 {
            explore(&next, depth - 1, phases);
        }
    }
}

fn wanted(timing: Timing) -> Run {
    let now = Moment { instant: Instant::now(), asleep: Duration::ZERO };
    Run { fetch: FetchState::new(timing).next(Event::Wanted(true), now), now, called: None }
}

#[test]
fn no_sequence_of_six_events_loses_an_invalidation_or_leaves_a_reader_with_nothing() {
    let mut phases = [false; 4];
    explore(&wanted(Timing { stale_after: 5 * SECOND, refresh_every: Some(10 * SECOND) }), 5, &mut phases);
    assert_eq!(phases, [true; 4]);
}

#[test]
fn a_value_ages_while_the_machine_sleeps() {
    let Run { fetch, now, .. } = wanted(Timing { stale_after: 60 * SECOND, refresh_every: Some(90 * SECOND) });
    let (fetch, woken) = (fetch.next(Event::Set(Arc::new(1)), now), Moment { asleep: 80 * SECOND, ..now });
    assert_eq!((fetch.new_reader_should_fetch(false, now), fetch.new_reader_should_fetch(false, woken)), (false, true));
    assert_eq!(fetch.deadline(woken), Some(now.instant + 10 * SECOND));
}
