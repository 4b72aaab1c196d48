//! A fuzzer in which all user code calls back into the library, or panics.
//!
//! A run makes random calls of the public API on two graphs. So does every function, listener, operation, `Clone`,
//! `Drop`, `Eq`, `Hash` and panic payload that the library runs meanwhile. After each step the engine's invariants must
//! hold, the only panics must be the planned ones and the documented ones of misuse, and in the end every value must
//! have been dropped exactly once and every node freed.
//!
//! `SELTZER_RUNS` sets how many runs there are, and `SELTZER_SEED` the seed of the first. To fuzz another part of the
//! library, add its calls to `actions.rs`, and a pool for its handles to `world.rs`.

mod actions;
mod token;
mod world;

use std::{collections::BTreeSet, env, panic, thread};

use seltzer::EventLoop;

use self::{
    actions::{ACTIONS, act},
    world::{Place, World, attempt, world},
};

const STEPS: usize = 60;

/// A part of each message that a random program may bring on itself.
const MISUSE: &[&str] = &[
    "an operator's function cannot send",
    "a stream fires at most once",
    "instantaneous cycle",
    "was left open",
    "has no value",
    "panicked while that cell was built",
    "handles of two graphs",
    "holds the lock of another",
    "needs an open transaction",
    "`values` fires the current value",
    "took an earlier send",
    "a strategy cannot call",
    "through the function's `Reader`",
    "the function caught the panic",
    "inside an edit of the same history",
    "call it inside `History::edit`",
];

/// The library catches panics, so one of its own failed assertions would otherwise go unseen.
fn watch_for_other_panics() {
    let default = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let message = info.payload_as_str().unwrap_or_default();
        if !MISUSE.iter().any(|known| message.contains(known)) {
            default(info);
            world::note_failure();
        }
    }));
}

fn run(seed: u64) -> BTreeSet<(Place, &'static str)> {
    let main = EventLoop::with_virtual_time();
    let graphs = World::begin(seed, &main);
    let check = || {
        graphs.iter().for_each(|graph| graph.check_invariants());
        let pipelines: Vec<_> = world(|world| world.pools.iter().flat_map(|pools| pools.pipelines.clone()).collect());
        pipelines.iter().for_each(|pipeline| pipeline.check_invariants());
        assert!(!world::has_failed(), "an unplanned panic");
    };
    for _ in 0..STEPS {
        world(|world| world.fuel = 25);
        attempt(|| act(Place::Outside));
        if world::chance(4) {
            attempt(|| main.advance(actions::short_time()));
        }
        check();
    }
    // User code goes on calling back while the graphs are taken down, until it has no fuel.
    for fuel in [25, 0, 0] {
        world(|world| world.fuel = fuel);
        world::drop_everything();
        attempt(|| main.advance(actions::short_time()));
        check();
    }
    // A pipeline that is left paused takes a while to find that nothing can end the pause.
    attempt(|| main.advance(std::time::Duration::from_secs(60)));
    graphs.iter().for_each(|graph| assert_eq!(graph.node_count(), 0, "{}", graph.to_dot()));
    let world = World::end();
    assert!(world.live_tokens.is_empty(), "values that were never dropped: {:?}", world.live_tokens);
    world.reached
}

#[test]
fn user_code_calls_back_or_panics_anywhere() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (first, runs): (u64, u64) = (number("SELTZER_SEED", 0), number("SELTZER_RUNS", 1_000));
    watch_for_other_panics();
    let (mut reached, mut failed) = (BTreeSet::new(), Vec::new());
    for seed in first..first + runs {
        // The thread's name is in any message, also in the last one before an abort.
        let runner = thread::Builder::new().name(format!("SELTZER_SEED={seed} SELTZER_RUNS=1")).stack_size(8 << 20);
        match runner.spawn(move || run(seed)).unwrap().join() {
            Ok(pairs) => reached.extend(pairs),
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "the runs with these seeds failed: {failed:?}");
    if runs >= 1_000 {
        let all = Place::ALL.iter().flat_map(|place| ACTIONS.iter().map(|action| (*place, action.name)));
        let missed: Vec<_> = all.filter(|pair| !reached.contains(pair)).collect();
        assert!(missed.is_empty(), "never tried: {missed:?}");
    }
}
