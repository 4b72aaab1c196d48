//! Runs each program in a process of its own, and checks how that ends.
//!
//! ```sh
//! cargo run -p abort-tests --profile abort
//! ```

use std::{convert::Infallible, env, hint::black_box, process::Command, sync::mpsc, thread, time::Duration};

use seltzer::{
    Error, EventLoop, Graph, Unhandled,
    pipeline::Retry,
    strategy::{Parallel, Queue, SwitchLatest},
};
use tokio::runtime::{Builder, Runtime};

struct Program {
    name: &'static str,
    run: fn(),
    /// How often it is run, for one that has a race in it.
    times: usize,
    /// What it must say as it aborts. With `None` it must exit cleanly and say nothing.
    aborts_with: Option<&'static str>,
}

const PROGRAMS: [Program; 6] = [
    Program {
        name: "shutdown under run_blocking",
        run: || shutdown_under_blocking_work(true),
        times: 30,
        aborts_with: None,
    },
    Program {
        name: "shutdown under blocking",
        run: || shutdown_under_blocking_work(false),
        times: 30,
        aborts_with: None,
    },
    Program { name: "every ordinary end", run: every_ordinary_end, times: 1, aborts_with: None },
    Program { name: "a large input", run: a_large_input, times: 1, aborts_with: None },
    Program { name: "two sends", run: two_sends, times: 1, aborts_with: Some("a stream fires at most once") },
    Program { name: "a cycle", run: a_cycle, times: 1, aborts_with: Some("instantaneous cycle") },
];

fn main() {
    if let Some(name) = env::args().nth(1) {
        return (PROGRAMS.iter().find(|program| program.name == name).expect("there is no such program").run)();
    }
    if !cfg!(panic = "abort") {
        eprintln!("these programs need `--profile abort`");
        std::process::exit(2);
    }
    let failed = PROGRAMS.iter().filter(|program| !(0..program.times).all(|_| program.ends_as_it_should())).count();
    println!("{} passed, {failed} failed", PROGRAMS.len() - failed);
    std::process::exit((failed > 0).into());
}

impl Program {
    fn ends_as_it_should(&self) -> bool {
        let output = Command::new(env::current_exe().unwrap()).arg(self.name).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let is_right = match self.aborts_with {
            None => output.status.success() && said.is_empty(),
            Some(message) => !output.status.success() && said.contains(message),
        };
        if !is_right {
            eprintln!("{}: {}, and it said {said:?}", self.name, output.status);
        }
        is_right
    }
}

fn tokio() -> (Runtime, Graph) {
    let runtime = Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    // These programs drop the runtime under their work, which is reported. Nothing else may be.
    let expect_abandoned = |report: &Unhandled| assert!(matches!(report.error(), Error::Abandoned), "{report}");
    let graph = runtime.block_on(async { Graph::builder().on_unhandled(expect_abandoned).build() });
    (runtime, graph)
}

fn shutdown_under_blocking_work(is_whole: bool) {
    let ((runtime, graph), (report, reports)) = (tokio(), mpsc::channel());
    let (input, numbers) = graph.stream_sink::<u32>();
    let options = numbers.map_async_with(Parallel::new());
    let pipeline = match is_whole {
        true => options.run_blocking(|number, _| Ok::<_, Infallible>(number)),
        false => options.run(|number, attempt| async move { Ok(attempt.blocking(move || number).await) }),
    };
    let _results = pipeline.results().listen(move |_| _ = report.send(()));
    graph.read(|| (0..2_000).for_each(|number| input.send(number)));
    reports.recv().unwrap();
    drop(runtime);
    assert!(pipeline.items().sample().is_empty());
}

fn every_ordinary_end() {
    let (runtime, graph) = tokio();
    let options = graph.never().map_async_with(SwitchLatest::new()).timeout(Duration::from_millis(1));
    let pipeline =
        options.retry(Retry::exponential(1, Duration::ZERO)).run(|returns: Option<Result<(), ()>>, _| async move {
            match returns {
                Some(end) => end,
                None => std::future::pending().await,
            }
        });
    for input in [Some(Ok(())), Some(Err(())), None] {
        let (superseded, answer) = graph.transaction(|| (pipeline.execute(None), pipeline.execute(input)));
        assert!(runtime.block_on(superseded).is_err());
        assert_eq!(runtime.block_on(answer).is_ok(), input == Some(Ok(())));
    }
    let _pending = pipeline.execute(None);
}

/// Here because this profile optimises a little, and the stack that is needed depends on that.
fn a_large_input() {
    let pass_through = || {
        let main = EventLoop::new();
        let (input, arrays) = Graph::on(&main).stream_sink::<[u8; 32 << 10]>();
        let pipeline = arrays.map_async(Queue::new(), |array, _| async move { Ok::<_, Infallible>(array) });
        let last = pipeline.results().map(|array| array[9]).hold(0);
        input.send(black_box([7; 32 << 10]));
        main.run_until_stalled();
        assert_eq!(last.sample(), 7);
    };
    thread::Builder::new().stack_size(256 << 10).spawn(pass_through).unwrap().join().unwrap();
}

fn two_sends() {
    let graph = Graph::new();
    let (input, _numbers) = graph.stream_sink();
    graph.transaction(|| (1..=2).for_each(|number| input.send(number)));
}

fn a_cycle() {
    let _cycle = Graph::new().loop_stream::<u32>(|own| own.map(|number| number + 1));
}
