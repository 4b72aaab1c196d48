//! Applies random events to the queue alone, and checks it against a plain list of the changes.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Op {
    keys: Vec<u8>,
    needs: Vec<u8>,
    pushes: u32,
}

impl Change for Op {
    type Key = u8;
    type Answer = ();

    fn keys(&self) -> Vec<u8> {
        self.keys.clone()
    }

    fn needs(&self) -> Vec<u8> {
        self.needs.clone()
    }

    fn merge(&self, later: &Self) -> Option<Self> {
        Some(Self { pushes: self.pushes + later.pushes, ..self.clone() })
    }
}

fn conflict(a: &Entry<Op>, b: &Entry<Op>) -> bool {
    let writes_for = |a: &Entry<Op>, b: &Entry<Op>| {
        a.footprint().writes.iter().any(|key| b.footprint().writes.contains(key) || b.footprint().needs.contains(key))
    };
    writes_for(a, b) || writes_for(b, a)
}

fn content(rng: &mut Rng) -> Content<Op> {
    let mut keys = |most| (0..rng.u8(..=most)).map(|_| rng.u8(..4)).collect();
    Content::new(Op { keys: keys(2), needs: keys(1), pushes: 1 }).unwrap()
}

fn describe(queue: &Queue<Op>) -> String {
    let entries = queue.iter().map(|(id, entry)| (id, entry.phase, entry.pending(), entry.seal.clone()));
    format!("{:?}", (Vec::from_iter(entries), queue.status(), queue.has_unwritten(), queue.next_write_at()))
}

fn check(queue: &Queue<Op>) {
    let entries = Vec::from_iter(queue.iter());
    for (index, (_, entry)) in entries.iter().enumerate() {
        let is_behind_another = entries[..index].iter().any(|(_, earlier)| conflict(earlier, entry));
        assert_eq!(entry.phase == Phase::Blocked, is_behind_another);
        assert!(entry.seal.is_none() || !is_behind_another);
        assert!(!matches!(entry.phase, Phase::Starting | Phase::Sending) || entry.record_due_in.is_none());
    }
    let count = |test: fn(&Entry<Op>) -> bool| entries.iter().filter(|(_, entry)| test(entry)).count();
    assert_eq!(queue.entries.counts().slots, count(|entry| entry.phase.has_slot()));
    assert!(queue.entries.counts().slots <= queue.settings.at_once);
    assert_eq!(queue.status().pending, count(|entry| entry.phase != Phase::Stopping));
    assert_eq!(queue.status().refused, count(|entry| entry.phase == Phase::Parked));
    assert_eq!(queue.status().unstored, queue.unstored().len());
}

/// The queue, and the state that its driver would keep.
struct Run {
    queue: Queue<Op>,
    rng: Rng,
    now: Time,
    attempts: Vec<ChangeId>,
    is_writing: bool,
}

impl Run {
    fn users_event(&mut self) {
        let id = ChangeId(self.rng.u64(..=self.queue.scalars.last_id));
        match self.rng.u8(..10) {
            0 => self.queue.discard(id),
            1 => self.queue.retry(id),
            2 => self.queue.replace(id, content(&mut self.rng)),
            3 => self.queue.flush(),
            _ => _ = self.queue.push(content(&mut self.rng), self.now, &mut Panics::default()),
        }
    }

    fn end_attempt(&mut self, may_fail: bool) {
        let id = self.attempts.swap_remove(self.rng.usize(..self.attempts.len()));
        let ending = match self.rng.u8(..10) {
            _ if !may_fail => None,
            0 => None,
            1 => Some(Ending::Refused("no".into())),
            2 => Some(Ending::Busy(Duration::from_secs(2))),
            3 => Some(Ending::NotCalled),
            _ => Some(Ending::Failed("offline".into())),
        };
        match ending {
            Some(ending) => self.queue.fail(id, ending, self.now),
            None => _ = self.queue.succeed(id, &(), &mut Panics::default()),
        }
    }

    fn end_write(&mut self, succeeds: bool) {
        if std::mem::take(&mut self.is_writing) {
            if succeeds { self.queue.write_succeeded() } else { self.queue.write_failed("full".into(), self.now) }
        }
    }

    /// What the driver does after each event.
    fn carry_on(&mut self) {
        self.attempts.extend(self.queue.launch(self.now, || "key".into()).into_iter().map(|launch| launch.id));
        self.queue.commit();
        if !self.is_writing && self.queue.has_unwritten() && self.queue.next_write_at() <= self.now {
            self.queue.begin_write();
            self.is_writing = true;
        }
        check(&self.queue);
    }
}

#[test]
fn conflicts_and_limits_hold_a_rollback_undoes_all_and_nothing_stalls() {
    let mut reached = BTreeSet::new();
    for seed in 0..200 {
        fastrand::seed(seed);
        let mut queue = Queue::new(Vec::new());
        queue.settings = Settings { at_once: 2, debounce: Duration::from_secs(seed % 2), ..Settings::default() };
        let mut run =
            Run { queue, rng: Rng::with_seed(seed), now: Time::ZERO, attempts: Vec::new(), is_writing: false };
        for _ in 0..100 {
            match run.rng.u8(..12) {
                0..2 => run.users_event(),
                2 => {
                    let before = describe(&run.queue);
                    (0..4).for_each(|_| run.users_event());
                    run.queue.roll_back();
                    assert_eq!(describe(&run.queue), before, "seed {seed}");
                }
                3..7 if !run.attempts.is_empty() => run.end_attempt(true),
                7..9 => run.now += Duration::from_millis(700),
                event => run.end_write(event != 9),
            }
            run.carry_on();
            let phases = run.queue.iter().map(|(_, entry)| format!("{:?}", entry.phase));
            reached.extend(phases.map(|phase| phase.split(['(', ' ']).next().unwrap().to_owned()));
            reached.extend(run.queue.scalars.outage.map(|_| "outage".to_owned()));
        }
        // From here on everything succeeds, and time passes only when the queue asks for a timer.
        while !run.queue.is_at_rest() {
            if run.is_writing {
                run.end_write(true);
            } else if !run.attempts.is_empty() {
                run.end_attempt(false);
            } else {
                let write_at = run.queue.has_unwritten().then(|| run.queue.next_write_at());
                let timer = run.queue.next_launch_at(run.now).into_iter().chain(write_at).min();
                run.now = timer.filter(|timer| *timer > run.now).unwrap_or_else(|| panic!("seed {seed} stalls"));
            }
            run.carry_on();
        }
    }
    let all = "BackingOff Blocked Debouncing Parked Ready Sealing Sending Stalled Starting Stopping outage";
    assert_eq!(Vec::from_iter(reached).join(" "), all);
}
