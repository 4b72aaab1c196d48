//! The queue in virtual time, over a disk that takes a second for each commit.

use std::{io, sync::Arc, time::Duration};

use futures::future::join_all;
use parking_lot::Mutex;
use seltzer::{EventLoop, Graph};
use tracker::{
    queue::{Limits, NotWritten, Queue},
    store::{Commit, StoreError},
    write::{Write, Written},
};
use tracker_api::{Id, Issue, Patch, Status};

const SECOND: Duration = Duration::from_secs(1);

/// A transaction that deletes this issue fails.
const UNLUCKY: Id = 13;

struct Bench {
    time: EventLoop,
    queue: Queue,
    commits: Arc<Mutex<Vec<Vec<Write>>>>,
}

impl Bench {
    fn new(limits: Limits) -> Self {
        let (time, commits) = (EventLoop::with_virtual_time(), Arc::new(Mutex::new(Vec::new())));
        let (clock, log) = (time.clock(), commits.clone());
        let queue = Queue::new(&Graph::on(&time), limits, move |writes: Vec<Write>, _| {
            let (disk, log) = (clock.sleep(SECOND), log.clone());
            async move {
                disk.await;
                if writes.contains(&delete(UNLUCKY)) {
                    return Err(StoreError::Io(io::Error::other("disk full")));
                }
                let written = vec![Ok(Issue::default()); writes.len()];
                log.lock().push(writes);
                Ok(Commit { revision: 0, written })
            }
        });
        Bench { time, queue, commits }
    }

    /// Each write's end, and the whole seconds that it took.
    fn write_all(&self, writes: impl IntoIterator<Item = Write>) -> Vec<(Result<Written, NotWritten>, u64)> {
        let clock = self.time.clock();
        let start = clock.now();
        let timed = async |write| (self.queue.write(write).await, (clock.now() - start).as_secs());
        self.time.block_on(join_all(writes.into_iter().map(timed)))
    }
}

fn retitle(id: Id, title: &str) -> Write {
    Write::patch(id, Patch { title: Some(title.into()), ..Patch::default() })
}

fn delete(id: Id) -> Write {
    Write::patch(id, Patch::deletion())
}

#[test]
fn issues_share_a_commit_and_patches_to_one_are_merged_in_order_but_not_past_a_deletion() {
    let bench = Bench::new(Limits::default());
    let done = Patch { status: Some(Status::Done), ..Patch::default() };
    let to_one = [retitle(1, "a"), retitle(1, "b"), Write::patch(1, done.clone()), retitle(1, "c"), delete(1)];
    let ends = bench.write_all(to_one.into_iter().chain([retitle(1, "late"), retitle(2, "other")]));

    let merged = Write::patch(1, Patch { title: Some("c".into()), ..done });
    let expected =
        [vec![retitle(1, "a"), retitle(2, "other")], vec![merged], vec![delete(1)], vec![retitle(1, "late")]];
    assert_eq!(*bench.commits.lock(), expected);
    assert_eq!(
        Vec::from_iter(ends.iter().map(|(_, seconds)| *seconds)),
        [1, 2, 2, 2, 3, 4, 1],
        "each after its commit"
    );
}

#[test]
fn overload_first_slows_writes_and_then_refuses_them_unwritten() {
    let bench = Bench::new(Limits { writing: 2, waiting: 2, patience: SECOND * 3 / 2 });
    let ends = bench.write_all((1..=8).map(|id| retitle(id, "x")));
    let outline =
        Vec::from_iter(ends.iter().map(|(end, seconds)| (matches!(end, Err(NotWritten::Overloaded)), *seconds)));
    assert_eq!(outline, [(false, 1), (false, 1), (false, 2), (false, 2), (false, 3), (false, 3), (true, 1), (true, 1)]);
    assert_eq!(bench.commits.lock().concat(), Vec::from_iter((1..=6).map(|id| retitle(id, "x"))));
}

#[test]
fn a_failed_commit_is_acknowledged_to_nobody_and_the_queue_goes_on() {
    let bench = Bench::new(Limits::default());
    let ends = bench.write_all([retitle(1, "a"), delete(UNLUCKY), retitle(1, "b")]);
    assert!(ends[..2].iter().all(|(end, _)| matches!(end, Err(NotWritten::Failed(cause)) if cause == "disk full")));
    assert!(ends[2].0.is_ok());
    assert_eq!(*bench.commits.lock(), [[retitle(1, "b")]]);
}

#[test]
fn clients_that_trickle_in_share_their_commits() {
    let bench = &Bench::new(Limits::default());
    let client = async |id| {
        for _ in 0..4 {
            bench.time.clock().sleep(Duration::from_millis(id as u64)).await;
            bench.queue.write(retitle(id, "x")).await.unwrap().unwrap();
        }
    };
    bench.time.block_on(join_all((1..=256).map(client)));
    let sizes = Vec::from_iter(bench.commits.lock().iter().map(Vec::len));
    assert!(sizes.iter().sum::<usize>() == 1024 && sizes.iter().all(|&size| size >= 20), "{sizes:?}");
}
