//! What `tracing` shows of an item. A binary of its own, since a subscriber changes what every thread records.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex},
    time::Duration,
};

use seltzer::{EventLoop, Graph, fiber::yield_now, pipeline::Retry, strategy::Queue};

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_span_follows_each_item_from_its_admission_to_its_end() {
    let output = Output::default();
    let writer = output.clone();
    let format = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
    format.with_max_level(tracing::Level::TRACE).with_writer(move || writer.clone()).init();

    let main = EventLoop::with_virtual_time();
    let graph = Graph::on(&main);
    let ((sink, source), (pause, paused)) = (graph.stream_sink::<&str>(), graph.cell_sink(false));
    let options = source.map_async_with(Queue::new()).retry(Retry::exponential(1, Duration::from_secs(1)));
    let pipeline = options.paused(&paused).run(|name, attempt| {
        tracing::info!("called");
        async move {
            yield_now().await;
            tracing::info!("polled");
            attempt.blocking(|| tracing::info!("on a thread")).await;
            if attempt.number() == 1 || name == "broken" { Err("flaky") } else { Ok(name) }
        }
    });
    tracing::info_span!("click").in_scope(|| sink.send("a"));
    pipeline.execute("b").cancel();
    assert!(main.block_on(pipeline.execute("broken")).is_err());
    let sent_back = pipeline.execute("sent back");
    pause.send(true);
    sent_back.cancel();

    let output = String::from_utf8(output.0.lock().unwrap().clone()).unwrap();
    let within = |spans| output.lines().filter_map(|line| line.strip_prefix(spans)).collect::<Vec<_>>().join(", ");
    let attempt = |number| format!("running attempt={number}, called, polled, on a thread");
    let retried = |end| format!("admitted, {}, retrying attempt=1, {}, {end} attempt=2", attempt(1), attempt(2));
    assert_eq!(within("click:item{id=1}: "), retried("succeeded"));
    assert_eq!(within("item{id=2}: "), "admitted, canceled reason=Requested");
    assert_eq!(within("item{id=3}: "), retried("failed"));
    assert_eq!(within("item{id=4}: "), "admitted, running attempt=1, paused, canceled reason=Requested");
    assert!(output.lines().all(|line| line.contains("item{")), "{output}");
}
