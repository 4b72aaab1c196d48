//! A drain with a deadline, and its report.

use seltzer::{
    Deferred,
    pipeline::{Retry, Unfinished},
    strategy::{Batch, Debounce, Queue, QueuePerGroup},
};

use crate::pipeline::names::*;

fn report(rig: &Rig, shutdown: &mut Deferred<Unfinished<Name, Name>>) -> Option<String> {
    let Unfinished { never_begun, interrupted, failed, .. } = rig.answer(shutdown)?.unwrap();
    let failed: Vec<_> = failed.iter().map(|(name, error)| format!("{name} {}", describe(Err(error)))).collect();
    Some(format!(
        "never begun: {}; interrupted: {}; failed: {}",
        never_begun.join(" "),
        interrupted.join(" "),
        failed.join(", ")
    ))
}

#[test]
fn it_settles_as_soon_as_all_has_ended_and_leaves_no_timer() {
    let rig = Rig::new(Debounce::new(ms(500), Queue::new()));
    let mut shutdown = rig.send(["a", "b"]).pipeline.shutdown(ms(1000));
    assert!(rig.advance(19).answer(&mut shutdown).is_none());
    assert!(rig.advance(1).answer(&mut shutdown).unwrap().unwrap().is_empty());
    assert_eq!(rig.main.turn(ms(1000)), None);
}

#[test]
fn each_input_has_succeeded_or_was_canceled_for_another_reason_or_is_in_the_report() {
    let retry = Retry::exponential(1, ms(100));
    let rig = Rig::with(QueuePerGroup::new(letter), |options, _| options.retry(retry));
    rig.send(["old?"]).advance(10).send(["a1", "a2?", "a3", "a4", "a5", "b!", "c?"]);
    let mut shutdown = rig.pipeline.shutdown(ms(25));
    rig.cancel("a4").send(["late"]).advance(25);
    assert_eq!(report(&rig, &mut shutdown).unwrap(), "never begun: a5; interrupted: a3 b!; failed: a2? bad, c? bad");
    assert!(rig.ends().ends_with("a3 Disposed, a5 Disposed, b! Disposed"));
}

#[test]
fn with_no_patience_nothing_begins_and_canceled_work_is_not_waited_for() {
    let rig = Rig::with(Batch::new(2).wait(ms(50)).at_once(2), |options, _| options.cancel_grace(ms(100)));
    let mut shutdown = rig.send(["a", "b", "c"]).pipeline.shutdown(ms(0));
    assert_eq!(report(&rig, &mut shutdown).unwrap(), "never begun: c; interrupted: a b; failed: ");
    assert_eq!(rig.advance(100).calls(), "a+b at 0");
}

#[test]
fn what_a_dispose_or_a_shorter_patience_cancels_is_in_every_report() {
    for disposes in [false, true] {
        let rig = Rig::new(Queue::new());
        let mut patient = rig.send(["a", "b"]).pipeline.shutdown(ms(1000));
        if disposes {
            rig.pipeline.dispose()
        } else {
            drop(rig.pipeline.shutdown(ms(5)))
        }
        assert_eq!(report(rig.advance(5), &mut patient).unwrap(), "never begun: b; interrupted: a; failed: ");
    }
}

#[test]
fn a_pipeline_that_has_retired_reports_nothing() {
    let rig = Rig::new(Queue::new());
    rig.send(["a"]).pipeline.dispose();
    assert!(rig.advance(0).answer(&mut rig.pipeline.shutdown(ms(5))).unwrap().unwrap().is_empty());
}
