//! The program's processes, and a look into both servers.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, ExitStatus, Output, Stdio},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use lapin::options::QueueDeclareOptions;
use serde_json::Value;
use tokio_postgres::{Client, NoTls};
use worker::broker::Broker;

pub fn program(command: &str) -> Command {
    assert!(env::var_os("WORKER_SERVERS").is_some(), "these tests kill and empty the servers: run `.ci/worker`");
    let mut program = Command::new(env!("CARGO_BIN_EXE_worker"));
    program.arg(command).stderr(Stdio::piped());
    program
}

/// A `worker run`, which is killed when this is dropped.
pub struct Worker {
    process: Child,
    log: Arc<Mutex<Vec<String>>>,
}

impl Worker {
    pub async fn start() -> Self {
        let (mut process, log) = (program("run").spawn().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let (lines, written) = (BufReader::new(process.stderr.take().unwrap()).lines(), log.clone());
        thread::spawn(move || lines.for_each(|line| written.lock().unwrap().push(line.unwrap())));
        let worker = Self { process, log };
        until("the worker is ready", async || worker.has_said("ready")).await;
        worker
    }

    pub fn has_said(&self, words: &str) -> bool {
        self.log.lock().unwrap().iter().any(|line| line.contains(words))
    }

    pub fn terminate(&mut self) -> ExitStatus {
        Command::new("sh").args(["-c", "kill -TERM $0", &self.process.id().to_string()]).status().unwrap();
        self.process.wait().unwrap()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
        if thread::panicking() {
            eprintln!("a worker said: {:#?}", self.log.lock().unwrap());
        }
    }
}

/// Runs `worker publish` to its end.
pub fn publish(input: &str) -> Output {
    let mut process = program("publish").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    process.wait_with_output().unwrap()
}

/// A connection to a database that has nothing of earlier tests.
pub async fn empty_database() -> Client {
    assert!(env::var_os("WORKER_SERVERS").is_some(), "these tests kill and empty the servers: run `.ci/worker`");
    let (client, connection) = tokio_postgres::connect(&env::var("DATABASE_URL").unwrap(), NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute("DROP SCHEMA IF EXISTS worker CASCADE").await.unwrap();
    client
}

pub async fn handled(database: &Client) -> usize {
    database.query_one("SELECT count(*) FROM worker.handled", &[]).await.unwrap().get::<_, i64>(0) as usize
}

pub async fn fields(database: &Client, entity: &str) -> Value {
    database.query_one("SELECT fields FROM worker.entities WHERE id = $1", &[&entity]).await.unwrap().get(0)
}

pub async fn broker() -> Broker {
    Broker::connect(&env::var("AMQP_URL").unwrap()).await.unwrap()
}

/// How many messages wait in these queues.
pub async fn waiting(broker: &Broker, queues: impl IntoIterator<Item = String>) -> u32 {
    let (passive, mut count) = (QueueDeclareOptions { passive: true, ..Default::default() }, 0);
    for queue in queues {
        count += broker.channel.queue_declare(queue.into(), passive, Default::default()).await.unwrap().message_count();
    }
    count
}

/// Asks again and again, since other processes give no signal.
pub async fn until(what: &str, condition: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
