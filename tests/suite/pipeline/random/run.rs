//! Plays a program on a real pipeline, in virtual time.

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::{FutureExt, future};
use seltzer::{
    Attempt, Cell, CellSink, Clock, Deferred, Error, Listener, Pipeline, Scope, StreamSink,
    executor::{Execute, SpawnError},
    pipeline::{Items, Retry},
};

use super::{
    audit::{Shared, audit},
    program::{Ending, Event, Fate, Job, Policy, Program},
};
use crate::pipeline::support::*;

/// Panics without the hook, which would print thousands of messages.
fn quiet_panic(message: &'static str) -> ! {
    resume_unwind(Box::new(message))
}

fn operation(job: Job, attempt: Attempt, clock: Clock, audit: Shared) -> impl Future<Output = Result<Job, Name>> {
    audit.with(|audit| audit.began(job, attempt.number()));
    let alive = OnDrop::new(with!(audit => move || audit.with(|audit| audit.stopped(job))));
    async move {
        let _alive = alive;
        let wind_down = attempt.canceled().then(|()| clock.sleep(ms(job.lingers)));
        future::select(pin!(clock.sleep(ms(job.takes))), pin!(wind_down)).await;
        audit.with(|audit| audit.returned(job));
        match job.fate {
            Fate::Fails => Err("failed"),
            Fate::FailsOnce if attempt.number() == 1 => Err("failed"),
            Fate::Panics => quiet_panic("crash"),
            _ => Ok(job),
        }
    }
}

struct Run<'a> {
    world: &'a World,
    audit: Shared,
    pipeline: Pipeline<Job, Job, Name>,
    items: Option<Cell<Items<Job>>>,
    jobs: StreamSink<Job>,
    cancel_key: StreamSink<u8>,
    cancel_all: StreamSink<()>,
    pause: CellSink<bool>,
    trip: StreamSink<()>,
    refuse: Arc<AtomicBool>,
    answers: Vec<(usize, Deferred<Job, Arc<Name>>)>,
    drains: Vec<Deferred<()>>,
    scope: Scope,
    /// The jobs that have been written. The listeners here do not keep the pipeline alive.
    written: Log<usize>,
    outside: Option<[Listener; 2]>,
    _listeners: [Listener; 4],
}

impl<'a> Run<'a> {
    fn new(world: &'a World, program: &Program, audit: &Shared, groups: &Arc<()>) -> Self {
        let ((jobs, sent), (trip, tripped)) = (world.stream_sink(), world.stream_sink());
        let ((cancel_key, keys), (cancel_all, all)) = (world.stream_sink(), world.stream_sink());
        let ((pause, paused), (feedback, fed_back)) = (world.cell_sink(false), world.forward_stream());
        let (refuse, main, clock) = (Arc::new(AtomicBool::new(false)), world.main.handle(), world.clock());
        let executor = custom(with!(refuse => move |task| {
            if refuse.swap(false, Ordering::SeqCst) { Err(SpawnError::shutdown()) } else { main.execute(task) }
        }));

        let ((results_to, results), written, scope) = (world.stream_sink::<Job>(), Log::new(), world.scope());
        let mut options = (sent.or_else(&fed_back).map_async_with(program.policy.build(groups)))
            .cancel_where(&keys, |key, job: &Job| job.key == *key)
            .cancel_all(&all)
            .paused(&paused)
            .cancel_grace(ms(program.grace))
            .results_to(&results_to)
            .executor(executor);
        if let Some(cancel) = program.cancel_on_dispose {
            options = options.cancel_on_dispose(cancel);
        }
        if let Some(timeout) = program.timeout {
            options = options.timeout(ms(timeout));
        }
        if let Some((retries, wait)) = program.retries {
            options = options.retry(Retry::exponential(retries, ms(wait)));
        }
        if let Some(most) = program.max_queued {
            options = options.max_queued(most);
        }
        let operation = with!(audit => move |job, attempt| operation(job, attempt, clock.clone(), audit.clone()));
        let pipeline = match program.ending {
            Ending::ScopeCloses => scope.build(|| options.run(operation)),
            _ => options.run(operation),
        };

        let feeds_back =
            with!(audit => move |job: &Job| job.fate == Fate::FeedsBack && !audit.with(|audit| audit.deaf));
        feedback.close(&pipeline.results().filter(feeds_back).map(with!(audit => move |job| {
            audit.with(|audit| {
                audit.note("a result fires an input", true);
                audit.number(Job { fate: Fate::Returns, ..*job }, false)
            })
        })));
        let undeliverable = pipeline.results().filter(|job| job.fate == Fate::Undeliverable).map_to(());
        // Joined with a stream of the pipeline, so that it runs after the pipeline has.
        let trap = tripped.or_else(&undeliverable).or_else(&pipeline.canceled().filter(|_| false).map_to(()));
        let outside = Some([
            paused.updates().listen(with!(audit => move |paused| audit.with(|audit| audit.set_paused(*paused)))),
            results.map(|job| job.number).listen(written.writer()),
        ]);
        let _listeners = [
            trap.map::<()>(|()| quiet_panic("trap")).listen(|()| ()),
            pipeline.transitions().listen(with!(audit => move |change| audit.with(|audit| audit.changed(change)))),
            pipeline.outcomes().listen(with!(audit => move |outcome| {
                let end = describe(&outcome.result().map(|_| "ok").map_err(Error::clone));
                audit.with(|audit| audit.ended(*outcome.input(), end));
            })),
            pipeline.canceled().listen(with!(audit => move |items| {
                for (item, reason) in items {
                    audit.with(|audit| audit.ended(*item.input(), format!("{reason:?}")));
                }
            })),
        ];
        let items = program.watches_items.then(|| pipeline.items());
        let (audit, answers, drains) = (audit.clone(), Vec::new(), Vec::new());
        Run {
            world,
            audit,
            pipeline,
            items,
            jobs,
            cancel_key,
            cancel_all,
            pause,
            trip,
            refuse,
            answers,
            drains,
            scope,
            written,
            outside,
            _listeners,
        }
    }

    fn play(&mut self, event: &Event) {
        match *event {
            Event::Instant { send, cancel_key, pause, fails } => {
                let job = send.map(|job| self.audit.with(|audit| audit.number(job, fails)));
                let body = || {
                    job.into_iter().for_each(|job| self.jobs.send(job));
                    cancel_key.into_iter().for_each(|key| self.cancel_key.send(key));
                    pause.into_iter().for_each(|paused| self.pause.send(paused));
                    fails.then(|| self.trip.send(()));
                };
                assert_eq!(catch_unwind(AssertUnwindSafe(|| self.world.transaction(body))).is_err(), fails);
                self.audit.with(|audit| {
                    let stands =
                        job.map(|job| &audit.jobs[job.number]).is_some_and(|job| job.id.is_some() && job.end.is_none());
                    audit.note("an admission stands though its transaction failed", fails && stands);
                });
            }
            Event::Execute(job) => {
                let job = self.audit.with(|audit| audit.number(job, false));
                self.answers.push((job.number, self.pipeline.execute(job)));
            }
            Event::Cancel(back) => {
                if let Some(id) = self.audit.with(|audit| audit.jobs.iter().rev().nth(back)?.id) {
                    self.pipeline.cancel(id);
                }
            }
            Event::CancelAnswer(back) => {
                if let Some(index) = self.answers.len().checked_sub(back + 1) {
                    self.answers.remove(index).1.cancel();
                }
            }
            Event::CancelAll => self.cancel_all.send(()),
            Event::Advance(time) => self.world.advance(time),
            Event::RefuseNextTask => self.refuse.store(true, Ordering::SeqCst),
            Event::Drain => {
                self.audit.with(|audit| audit.back_offs_are_cut());
                self.audit.with(|audit| audit.closing = true);
                let audit = self.audit.clone();
                self.drains.push(self.pipeline.drain().map(move |()| {
                    audit.with(|audit| {
                        audit.check_all_ended();
                        audit.faults.extend((!audit.is_idle()).then(|| "a drain settled early".to_owned()));
                    })
                }));
            }
            Event::Dispose => {
                self.audit.with(|audit| audit.closing = true);
                self.pipeline.dispose();
            }
        }
    }

    fn check(&self, after_work: bool) {
        if after_work {
            self.world.run();
        }
        self.pipeline.check_invariants();
        let (items, is_running) = (self.items.as_ref().map(Cell::sample), self.pipeline.is_running().sample());
        self.audit.with(|audit| {
            audit.compare(items.as_ref(), is_running);
            if after_work {
                audit.check_progress();
            }
        });
        assert_eq!(self.audit.with(|audit| audit.faults.clone()), NONE);
    }

    /// Lets everything run to its end.
    fn finish(&mut self) {
        self.pause.send(false);
        self.world.main.advance(HOUR);
        self.audit.with(|audit| audit.check_all_ended());
        self.check(true);
        assert!(self.pipeline.items().sample().is_empty() && !self.pipeline.is_running().sample());
        for (number, answer) in self.answers.drain(..) {
            let answer = describe(&answer.now_or_never().expect("execute settles").map(|job| job.number));
            let end = self.audit.with(|audit| audit.jobs[number].end.clone()).unwrap();
            assert_eq!(answer, if end == "ok" || end == "Panicked(trap)" { number.to_string() } else { end });
            self.audit.with(|audit| audit.note("an execute call settles", true));
        }
        for drain in self.drains.drain(..) {
            let drained = drain.now_or_never().expect("drain settles").is_ok();
            self.audit.with(|audit| audit.note(if drained { "a drain settles" } else { "a drain is cut short" }, true));
        }
    }

    /// Ends the pipeline with work left. If it finishes its items, each one must be written or reported.
    fn leave_behind(mut self, program: &Program) {
        let (world, audit, written, pause) = (self.world, self.audit.clone(), self.written.clone(), self.pause.clone());
        let (unended, _) = (audit.with(|audit| audit.unended()), written.take());
        audit.with(|audit| {
            (audit.closing, audit.deaf) = (true, true);
            // A pause may end while nothing shows which items are between attempts.
            audit.back_offs_are_cut();
            let is_dropped = program.ending == Ending::Dropped;
            audit.note("a pipeline is dropped with work under way", is_dropped && !audit.is_idle());
            audit.note("a scope closes with work under way", !is_dropped && !audit.is_idle());
        });
        // A call that has not settled keeps the pipeline alive, so a pause would hold both for ever.
        let has_calls = program.events.iter().any(|(event, _)| matches!(event, Event::Execute(_) | Event::Drain));
        let resumes = program.resumes || has_calls && program.ending == Ending::Dropped;
        self.scope.close();
        let outside = self.outside.take();
        // The failures of earlier calls have been heard on `outcomes`, so dropping their answers reports nothing.
        drop(self);
        world.main.advance(HOUR);
        if resumes {
            pause.send(false);
        }
        drop(pause);
        world.main.advance(2 * HOUR);
        drop(outside);

        let (written, reported) = (written.take(), world.unhandled.take());
        let is_write = !matches!(program.policy.promises().0, Policy::Parallel | Policy::SwitchLatest);
        let lost = reported.iter().filter(|report| *report == "Disposed").count();
        assert!(lost == 0 || !resumes, "inputs were given up for no reason: {reported:?}");
        assert!(written.iter().all(|number| unended.contains(number)), "{written:?} are not all of {unended:?}");
        if program.cancel_on_dispose.map_or(is_write, |cancel| !cancel) {
            assert_eq!(
                written.len() + reported.len(),
                unended.len(),
                "{unended:?} came to {written:?} and {reported:?}"
            );
            audit.with(|audit| {
                audit.note("an item is written after its pipeline has ended", !written.is_empty());
                audit.note("a failure is reported after its pipeline has ended", reported.len() > lost);
                audit.note("an input is reported as lost in a pause that cannot end", lost > 0);
            });
        }
    }
}

/// Panics at a broken promise, and gives the situations that the program reached.
pub fn run(program: &Program) -> BTreeSet<&'static str> {
    let (audit, groups) = (audit(program), Arc::new(()));
    let world = World::new();
    let mut run = world.transaction(|| Run::new(&world, program, &audit, &groups));
    for (event, then_work) in &program.events {
        run.play(event);
        run.check(*then_work);
    }
    assert_eq!(world.unhandled.take(), NONE, "every end so far has been heard");
    if program.ending == Ending::Watched {
        run.finish();
        assert_eq!(Arc::strong_count(&groups), 1, "a group is left");
        drop(run);
        world.main.advance(HOUR);
        assert_eq!(world.unhandled.take(), NONE, "every end has been heard");
    } else {
        run.leave_behind(program);
    }
    assert!(world.panics.take().iter().all(|message| message == "trap"));
    assert_eq!((Arc::strong_count(&groups), Arc::weak_count(&groups)), (1, 0), "the strategy is left");
    assert!(audit.with(|audit| audit.is_idle()), "an operation is left");
    assert_eq!(audit.with(|audit| audit.faults.clone()), NONE);
    audit.with(|audit| audit.reached.clone())
}
