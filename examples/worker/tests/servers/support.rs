//! The program's processes, and a look into both servers.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    ops::Range,
    process::{Child, Command, ExitStatus, Output, Stdio},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use lapin::{
    BasicProperties,
    options::{BasicGetOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use serde_json::{Value, json};
use tokio_postgres::{Client, NoTls};
use worker::broker::{AFTER, Broker, DEAD_LETTERS, EXCHANGE, partitions};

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
        self.times_said(words) > 0
    }

    pub fn times_said(&self, words: &str) -> usize {
        self.log.lock().unwrap().iter().filter(|line| line.contains(words)).count()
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
            let log = self.log.lock().unwrap();
            eprintln!("a worker's last words: {:#?}", &log[log.len().saturating_sub(20)..]);
        }
    }
}

/// Runs `worker publish` to its end.
pub fn publish(input: &str) -> Output {
    publish_to(&env::var("AMQP_URL").unwrap(), input)
}

pub fn publish_to(url: &str, input: &str) -> Output {
    let mut process =
        program("publish").env("AMQP_URL", url).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    process.wait_with_output().unwrap()
}

/// Empties both servers of what earlier tests have left.
pub async fn empty_servers() -> (Client, Broker) {
    let (database, broker) = (database().await, broker().await);
    database.batch_execute("DROP SCHEMA IF EXISTS worker CASCADE").await.unwrap();
    for queue in partitions().chain([DEAD_LETTERS.into()]) {
        broker.channel.queue_purge(queue.into(), Default::default()).await.unwrap();
    }
    (database, broker)
}

pub async fn database() -> Client {
    assert!(env::var_os("WORKER_SERVERS").is_some(), "these tests kill and empty the servers: run `.ci/worker`");
    let (client, connection) = tokio_postgres::connect(&env::var("DATABASE_URL").unwrap(), NoTls).await.unwrap();
    tokio::spawn(connection);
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

/// Takes the bodies of the dead letters.
pub async fn dead_letters(broker: &Broker) -> Vec<String> {
    let (mut bodies, options) = (Vec::new(), BasicGetOptions { no_ack: true });
    while let Some(letter) = broker.channel.basic_get(DEAD_LETTERS.into(), options).await.unwrap() {
        bodies.push(String::from_utf8(letter.delivery.data).unwrap());
    }
    bodies
}

/// A patch that adds its number to its entity's list, which so shows each one that was lost, repeated or out of order.
pub fn patch(entity: impl ToString, number: usize) -> String {
    let (entity, id) = (entity.to_string(), number.to_string());
    json!({"entity": entity, "id": id, "set": {"last": number}, "add": {"count": 1}, "append": {"all": number}})
        .to_string()
}

/// These patches for each of these entities, one on each line.
pub fn patches(entities: Range<usize>, numbers: Range<usize>) -> String {
    numbers.flat_map(|number| entities.clone().map(move |entity| patch(entity, number) + "\n")).collect()
}

/// What an entity holds after these patches, in order.
pub fn after_patches(numbers: Range<usize>) -> Value {
    json!({"last": numbers.end - 1, "count": numbers.len(), "all": Vec::from_iter(numbers)})
}

/// Stops the workers when each entity has had that many patches, and checks that nothing is wrong or left over.
pub async fn check_the_end(database: &Client, workers: impl IntoIterator<Item = Worker>, entities: usize, each: usize) {
    until("every patch is handled", async || handled(database).await == each * entities).await;
    let broker = broker().await;
    until("every redelivery is taken", async || waiting(&broker, partitions()).await == 0).await;
    for mut worker in workers {
        assert!(worker.terminate().success());
    }
    let mut wrong = Vec::new();
    for entity in 0..entities {
        if fields(database, &entity.to_string()).await != after_patches(0..each) {
            wrong.push(entity);
        }
    }
    assert!(wrong.is_empty(), "these entities do not have each patch once, in order: {wrong:?}");
    assert_eq!(waiting(&broker, partitions().chain([DEAD_LETTERS.into()])).await, 0);
    broker.close().await;
}

/// A message as another program would publish it.
pub struct Message {
    pub exchange: &'static str,
    pub routing_key: String,
    pub properties: BasicProperties,
    pub body: String,
}

impl Message {
    pub fn new(routing_key: impl ToString, body: impl ToString) -> Self {
        let (routing_key, body) = (routing_key.to_string(), body.to_string());
        Self { exchange: EXCHANGE, routing_key, properties: BasicProperties::default(), body }
    }

    /// The message of a [`patch`], which names no predecessor.
    pub fn patch(entity: impl ToString, number: usize) -> Self {
        Self::new(entity.to_string(), patch(entity, number))
    }

    pub fn after(self, id: impl ToString) -> Self {
        self.header(AFTER, AMQPValue::LongString(id.to_string().into()))
    }

    pub fn header(self, name: &str, value: AMQPValue) -> Self {
        let mut headers = FieldTable::default();
        headers.insert(name.into(), value);
        Self { properties: self.properties.with_headers(headers), ..self }
    }
}

/// Publishes the messages in this order, and waits until the broker has them.
pub async fn send(broker: &Broker, messages: impl IntoIterator<Item = Message>) {
    let mut confirmations = Vec::new();
    for Message { exchange, routing_key, properties, body } in messages {
        let (exchange, key) = (exchange.into(), routing_key.into());
        let sent = broker.channel.basic_publish(exchange, key, Default::default(), body.as_bytes(), properties);
        confirmations.push(sent.await.unwrap());
    }
    for confirmation in confirmations {
        assert!(confirmation.await.unwrap().is_ack());
    }
}

/// A size that `.ci/long` raises.
pub fn size(variable: &str, default: usize) -> usize {
    env::var(variable).map_or(default, |size| size.parse().unwrap())
}

/// Asks again and again, since other processes give no signal.
pub async fn until(what: &str, condition: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
