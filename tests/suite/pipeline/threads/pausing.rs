//! A pause against the call of an operation on another thread.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use futures::executor::block_on;
use seltzer::strategy::{Limit, Queue};

use super::on_each_runtime;
use crate::support::with;

#[test]
fn an_item_that_reads_as_waiting_is_not_called_and_each_item_is_called_once() {
    const ROUNDS: usize = 300;
    for blocks in [false, true] {
        on_each_runtime(2, |graph| {
            let (is_held, calls) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
            let operation = with!(is_held, calls => move || {
                calls.fetch_add(1, SeqCst);
                if is_held.load(SeqCst) { Err("called while it was waiting") } else { Ok(()) }
            });
            let (pause, paused) = graph.cell_sink(false);
            let options = graph.pipeline(Limit::new(1, Queue::new())).paused(&paused);
            let pipeline = match blocks {
                true => options.run_blocking(move |(), _| operation()),
                false => options.run(move |(), _| std::future::ready(operation())),
            };
            for round in 0..ROUNDS {
                let answer = pipeline.execute(());
                pause.send(true);
                if pipeline.stats().sample().waiting == 1 {
                    is_held.store(true, SeqCst);
                    std::thread::yield_now();
                    assert_eq!(calls.load(SeqCst), round);
                    is_held.store(false, SeqCst);
                }
                pause.send(false);
                assert_eq!((block_on(answer), calls.load(SeqCst)), (Ok(()), round + 1));
            }
        });
    }
}
