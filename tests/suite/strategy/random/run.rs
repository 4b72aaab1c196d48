//! Plays a program on a real pipeline, in virtual time.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Mutex},
};

use futures::FutureExt;
use proptest::{collection::vec, option, prelude::*};
use seltzer::{
    CancelReason, Cell, Error, Graph, Pipeline, Stream,
    pipeline::{Retry, Stage, Unfinished},
};

use super::{
    audit::{Audit, Record},
    policy::{Job, Policy, job, policy},
};
use crate::pipeline::names::*;

#[derive(Clone, Debug)]
struct Program {
    policy: Policy,
    timeout: Option<u64>,
    retries: Option<(u32, u64)>,
    max_queued: Option<usize>,
    grace: u64,
    /// Each event, and whether the loop gets to work after it.
    events: Vec<(Event, bool)>,
}

#[derive(Clone, Debug)]
enum Event {
    /// One transaction, which `fails` after the pipeline has seen it.
    Instant {
        send: Option<Job>,
        pause: Option<bool>,
        /// A new value for the cell that limits follow.
        most: Option<usize>,
        fails: bool,
    },
    Submit(Job),
    /// Picks among the jobs so far, counting back from the newest.
    Cancel(usize),
    CancelKey(u8),
    Advance(u64),
    Flush,
    Shutdown(u64),
}

fn program() -> impl Strategy<Value = Program> {
    let instant = (
        option::weighted(0.9, job()),
        option::weighted(0.14, prop::bool::weighted(0.4)),
        option::weighted(0.1, 0..4usize),
        prop::bool::weighted(0.06),
    );
    let event = prop_oneof![
        60 => instant.prop_map(|(send, pause, most, fails)| Event::Instant { send, pause, most, fails }),
        8 => job().prop_map(Event::Submit),
        14 => (0..8usize).prop_map(Event::Cancel),
        2 => (0..4u8).prop_map(Event::CancelKey),
        30 => (1..8u64).prop_map(Event::Advance),
        5 => Just(Event::Flush),
        1 => (0..20u64).prop_map(Event::Shutdown),
    ];
    let options = (option::weighted(0.3, 1..10u64), option::of((1..3u32, 0..6u64)), option::weighted(0.25, 0..5usize));
    // A pause that comes before the job's operation is called, and may end at once.
    let recall = (job(), any::<bool>()).prop_map(|(job, stays_paused)| {
        let instant = |send, pause| Event::Instant { send, pause, most: None, fails: false };
        vec![
            (instant(Some(job), None), false),
            (instant(None, Some(true)), false),
            (instant(None, Some(stays_paused)), true),
        ]
    });
    let single = (event, prop::bool::weighted(0.7)).prop_map(|event| vec![event]);
    let events = vec(prop_oneof![40 => single, 1 => recall], 0..60).prop_map(|events| events.concat());
    (policy(), options, prop_oneof![Just(0), 1..8u64], events).prop_map(|(policy, options, grace, events)| Program {
        policy,
        timeout: options.0,
        retries: options.1,
        max_queued: options.2,
        grace,
        events,
    })
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Audit>>);

impl Shared {
    fn with<R>(&self, use_it: impl FnOnce(&mut Audit) -> R) -> R {
        use_it(&mut self.0.lock().unwrap())
    }
}

struct Alive(Shared, usize);

impl Drop for Alive {
    fn drop(&mut self) {
        self.0.with(|audit| audit.dropped(self.1));
    }
}

fn pipeline(
    program: &Program,
    (sent, keys, paused, most): (&Stream<Job>, &Stream<u8>, &Cell<bool>, &Cell<usize>),
    audit: &Shared,
    groups: &Arc<()>,
) -> Pipeline<Job, Job, Name> {
    let options =
        sent.map_async_with(program.policy.build(groups, most)).cancel_where(keys, |key, job| job.key == *key);
    let mut options = options.paused(paused).cancel_grace(ms(program.grace));
    options = program.timeout.into_iter().fold(options, |options, time| options.timeout(ms(time)));
    options = program.max_queued.into_iter().fold(options, |options, most| options.max_queued(most));
    options =
        program.retries.into_iter().fold(options, |options, (n, wait)| options.retry(Retry::exponential(n, ms(wait))));
    let (audit, clock) = (audit.clone(), sent.graph().clock());
    options.run_batched(move |jobs, attempt| {
        let alive = Alive(audit.clone(), audit.with(|audit| audit.called(&jobs, attempt.number(), clock.now())));
        clock.sleep(ms(jobs[0].takes)).map(move |()| {
            alive.0.with(|audit| audit.returned(alive.1));
            let fails = jobs.iter().any(|job| job.failures >= attempt.number());
            if fails { Err("failed") } else { Ok(jobs.into_iter().map(Ok).collect()) }
        })
    })
}

/// Panics at a broken promise, and gives the situations that the program reached.
fn run(program: &Program) -> BTreeSet<&'static str> {
    let (audit, groups) = (Shared(Arc::new(Mutex::new(Audit::new(program.policy.clone(), 2)))), Arc::new(()));
    let (main, panics) = (seltzer::EventLoop::with_virtual_time(), Log::new());
    let on_panic = with!(panics => move |panic: &seltzer::Panic| panics.push(panic.to_string()));
    let graph = Checked(Graph::builder().executor(main.executor()).clock(main.clock()).on_panic(on_panic).build());
    let ((jobs, sent), (cancel_key, keys)) = (graph.stream_sink(), graph.stream_sink());
    let ((pause, paused), (trip, tripped)) = (graph.cell_sink(false), graph.stream_sink::<()>());
    let ((set_most, most), clock) = (graph.cell_sink(2), main.clock());
    let pipeline = pipeline(program, (&sent, &keys, &paused, &most), &audit, &groups);
    let (stats, table, ordered) = (pipeline.stats(), pipeline.table(), hear(&pipeline.results_in_order()));
    // Joined with a stream of the pipeline, so that it runs after the pipeline has.
    let trap = tripped.or_else(&pipeline.canceled().filter(|_| false).map_to(()));
    let _trap = trap.map::<()>(|()| resume_unwind(Box::new("trap")));
    let _changes = pipeline
        .transitions()
        .listen(with!(audit, clock => move |change| audit.with(|audit| audit.changed(change, clock.now()))));
    let _outcomes = pipeline.outcomes().listen(with!(audit => move |outcome| {
        let (job, is_panic) = (*outcome.input(), matches!(outcome.result(), Err(Error::Panicked(_))));
        audit.with(|audit| {
            audit.require(is_panic == job.is_bad, || format!("{job:?} ends as {:?}", outcome.result()));
            audit.note("a bad input fails alone", is_panic);
            if let Ok(_) | Err(Error::Failed(_)) = outcome.result() {
                audit.published(job);
            }
        });
    }));
    let check = || {
        pipeline.check_invariants();
        let (stats, table) = (stats.sample(), table.sample());
        assert_eq!(audit.with(|audit| (audit.compare(stats, &table), audit.faults.clone()).1), [""; 0]);
    };

    let (mut submitted, mut shutdowns) = (Vec::new(), Vec::new());
    for (event, then_work) in &program.events {
        match *event {
            Event::Instant { send, pause: is_paused, most, fails } => {
                let body = || {
                    send.into_iter().for_each(|job| jobs.send(audit.with(|audit| audit.number(job))));
                    is_paused.into_iter().for_each(|is_paused| pause.send(is_paused));
                    most.into_iter().for_each(|most| set_most.send(most));
                    fails.then(|| trip.send(()));
                };
                assert_eq!(catch_unwind(AssertUnwindSafe(|| graph.transaction(body))).is_err(), fails);
                if let Some(is_paused) = is_paused.filter(|_| !fails) {
                    audit.with(|audit| audit.set_paused(is_paused));
                }
                if let Some(most) = most.filter(|_| !fails) {
                    audit.with(|audit| audit.set_most(most));
                }
            }
            Event::Submit(job) => {
                let (job, pipeline) = (audit.with(|audit| audit.number(job)), pipeline.clone());
                submitted.push((job, main.executor().execute(async move { pipeline.submit(job).await.await })));
            }
            Event::Cancel(back) => {
                audit.with(|audit| audit.jobs.iter().rev().nth(back)?.id).into_iter().for_each(|id| pipeline.cancel(id))
            }
            Event::CancelKey(key) => cancel_key.send(key),
            Event::Advance(time) => main.advance(ms(time)),
            Event::Flush => {
                audit.with(Audit::flush);
                pipeline.flush();
            }
            Event::Shutdown(patience) => {
                audit.with(Audit::flush);
                let live = audit.with(|audit| audit.jobs.iter().map(|record| record.is_live()).collect::<Vec<_>>());
                shutdowns.push((live, pipeline.shutdown(ms(patience))));
            }
        }
        if *then_work || matches!(event, Event::Advance(_)) {
            main.run_until_stalled();
            audit.with(|audit| audit.check_progress(clock.now()));
        }
        check();
    }
    pause.send(false);
    set_most.send(1);
    audit.with(|audit| (audit.set_paused(false), audit.set_most(1)));
    main.advance(ms(3_600_000));
    if program.policy.holds_everything() {
        audit.with(|audit| audit.note("a limit of zero holds an item", audit.jobs.iter().any(Record::is_live)));
        pipeline.dispose();
        main.run_until_stalled();
    }
    check();

    let audit = &mut *audit.0.lock().unwrap();
    assert!(audit.is_idle() && !audit.jobs.iter().any(|record| record.is_live()), "an item never ends");
    assert_eq!((Arc::strong_count(&groups), panics.take()), (1, vec![]), "a group is left, or something has panicked");
    let mut succeeded =
        Vec::from_iter((0..audit.jobs.len()).filter(|job| audit.jobs[*job].stage == Some(Stage::Succeeded)));
    succeeded.sort_by_key(|job| audit.jobs[*job].id);
    assert!(ordered.take().iter().map(|job| job.number).eq(succeeded), "the results in order");
    for (job, task) in submitted {
        let answer = task.now_or_never().expect("submit ends").unwrap();
        assert_eq!(answer.is_ok(), audit.jobs[job.number].stage == Some(Stage::Succeeded));
        assert!(answer != Err(Error::QueueFull) && answer.ok().is_none_or(|result| result == job));
        audit.note("a submitter is answered", true);
    }
    for (live, shutdown) in shutdowns {
        check_report(audit, &live, shutdown.now_or_never().expect("shutdown settles").unwrap());
    }
    audit.reached.clone()
}

fn check_report(audit: &mut Audit, was_live: &[bool], report: Unfinished<Job, Name>) {
    let ended_as = |stage| {
        let mut jobs: Vec<_> =
            (0..was_live.len()).filter(|job| was_live[*job] && audit.jobs[*job].stage == Some(stage)).collect();
        jobs.sort_by_key(|job| audit.jobs[*job].id);
        jobs
    };
    assert_eq!(Vec::from_iter(report.failed.iter().map(|(job, _)| job.number)), ended_as(Stage::Failed));
    let mut cut_short: Vec<_> = report.never_begun.iter().chain(&report.interrupted).map(|job| job.number).collect();
    cut_short.sort_by_key(|job| audit.jobs[*job].id);
    assert_eq!(cut_short, ended_as(Stage::Canceled(CancelReason::Disposed)));
    assert!(report.never_begun.iter().all(|job| !audit.has_been_called(*job)));
    audit.note("a shutdown interrupts", !report.interrupted.is_empty());
}

#[test]
fn every_input_ends_once_in_order_and_within_its_limits() {
    let reached = RefCell::new(BTreeSet::new());
    let outcome = super::runner(1).run(&program(), |program| {
        reached.borrow_mut().extend(run(&program));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure:?}"));
    let situations = [
        "a back-off is cut short",
        "a bad input fails alone",
        "a flush ends a wait",
        "a limit is raised from zero",
        "a limit of zero holds an item",
        "a pause holds an item that is ready",
        "a pause recalls an item",
        "an item goes on a lent priority",
        "an urgent item goes while others wait",
        "a batch has several items",
        "a batch is retried",
        "a batch is retried without its first",
        "a limit is reached",
        "a rate is reached",
        "a retry is superseded",
        "a shutdown interrupts",
        "a submitter is answered",
    ];
    let missed: Vec<_> = situations.iter().filter(|situation| !reached.borrow().contains(*situation)).collect();
    assert!(missed.is_empty(), "no program reached {missed:?}");
}
