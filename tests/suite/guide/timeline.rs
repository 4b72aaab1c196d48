//! The picture of the same inputs under each strategy is what pipelines do.

use std::{convert::Infallible, time::Duration};

use seltzer::{
    AsyncConcurrencyStrategy, EventLoop, Graph,
    pipeline::Stage,
    strategy::{
        Batch, Debounce, FairLimit, IgnoreWhileBusy, KeepLatest, Limit, Parallel, Queue, QueuePerGroup, RateLimit,
        SwitchLatest,
    },
};

use super::read;

type Input = &'static str;

const INPUTS: [Input; 4] = ["a1", "a2", "b1", "a3"];
/// The time of one column of the picture.
const COLUMN: Duration = Duration::from_secs(1);
const BETWEEN_INPUTS: u32 = 5;
const OPERATION: u32 = 13;

fn draw(title: &str, strategy: impl AsyncConcurrencyStrategy<Input>) -> String {
    let main = EventLoop::with_virtual_time();
    let (sink, inputs) = Graph::on(&main).stream_sink::<Input>();
    let clock = main.clock();
    let pipeline = inputs.map_async_with(strategy).merge(|first, _| first).run(move |_, _| {
        let work = clock.sleep(COLUMN * OPERATION);
        async move {
            work.await;
            Ok::<_, Infallible>(())
        }
    });
    let by_input = pipeline.transitions().route(|change| *change.input());
    let marks = INPUTS.map(|input| by_input.select(input).map(|change| mark(change.stage())).hold(' '));

    let mut rows = INPUTS.map(|_| String::new());
    let mut unsent = INPUTS.into_iter();
    for column in 0..=OPERATION * INPUTS.len() as u32 {
        if column % BETWEEN_INPUTS == 0
            && let Some(input) = unsent.next()
        {
            sink.send(input);
        }
        for (row, mark) in rows.iter_mut().zip(&marks).filter(|(row, _)| !row.ends_with(['R', 'x'])) {
            row.push(mark.sample());
        }
        main.advance(COLUMN);
    }
    let lines = [title, "", "", ""].into_iter().zip(INPUTS).zip(rows);
    lines.map(|((title, input), row)| format!("{title:<20}{input}  {row}\n")).collect()
}

fn mark(stage: Stage) -> char {
    match stage {
        Stage::Waiting => '.',
        Stage::Running => '=',
        Stage::Succeeded => 'R',
        Stage::Canceled(_) => 'x',
        other => panic!("the picture has no mark for {other:?}"),
    }
}

#[test]
fn the_page_shows_what_each_strategy_does() {
    let picture = [
        draw("Parallel", Parallel::new()),
        draw("Queue", Queue::new()),
        draw("SwitchLatest", SwitchLatest::new()),
        draw("KeepLatest", KeepLatest::new()),
        draw("IgnoreWhileBusy", IgnoreWhileBusy::new()),
        draw("QueuePerGroup", QueuePerGroup::new(|input: &Input| input.chars().next())),
        draw("Limit(2, Parallel)", Limit::new(2, Parallel::new())),
        draw("Batch", Batch::new(10)),
        draw("FairLimit(1, …)", FairLimit::new(1, QueuePerGroup::new(|input: &Input| input.chars().next()))),
        draw("RateLimit(1, …)", RateLimit::new(1, COLUMN * 8, Parallel::new())),
        draw("Debounce(…)", Debounce::new(COLUMN * 7, KeepLatest::new())),
    ]
    .join("\n");
    assert!(read("guide/strategies.md").contains(&picture), "guide/strategies.md should show:\n{picture}");
}
