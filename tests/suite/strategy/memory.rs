//! The memory that a burst took is given back, even if the strategy is never quite idle.

use seltzer::strategy::{FairLimit, Harness, Parallel, PerGroup, Queue, RateLimit};

use crate::support::ms;

const BURST: u32 = 20_000;

#[track_caller]
fn leaves_little(burst: impl FnOnce()) {
    let left = allocation_counter::measure(burst).bytes_current;
    assert!(left < 100_000, "{left} bytes are left");
}

#[test]
fn after_a_burst_of_keys_of_which_the_last_stays() {
    let groups = PerGroup::new(|key: &u32| *key, Queue::new());
    let mut harness = Harness::new(FairLimit::new(usize::MAX, groups).priority(|_| 1));
    leaves_little(|| {
        let ids: Vec<_> = (0..=BURST).map(|key| harness.admit(key)).collect();
        for id in &ids[..ids.len() - 1] {
            harness.complete(*id);
        }
        assert_eq!((harness.take_begun(), harness.items().len()), (ids, 1));
    });
}

#[test]
fn after_a_burst_of_canceled_work_of_which_the_last_never_stops() {
    let mut harness = Harness::new(RateLimit::new(usize::MAX, ms(10), Parallel::new()));
    leaves_little(|| {
        let ids: Vec<_> = (0..BURST).map(|key| harness.admit(key)).collect();
        harness.cancel(harness.items().iter().map(|item| item.id()).collect::<Vec<_>>());
        for id in &ids[..ids.len() - 1] {
            harness.stop(*id);
        }
        harness.advance(ms(5));
        harness.admit(0);
        harness.advance(ms(5));
        assert_eq!((harness.take_begun().len(), harness.take_canceled()), (ids.len() + 1, ids));
    });
}
