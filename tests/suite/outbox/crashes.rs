//! A real process with a SQLite outbox is killed again and again, and every change that it reported as stored reaches
//! the server once, in order.
//!
//! `.ci/long crashes` raises the number of kills, and gives the test a small disk to fill.

use std::{
    collections::{BTreeMap, HashMap},
    env, fs,
    io::{self, BufRead, BufReader, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver},
    },
    thread,
    time::Duration,
};

use futures::executor::block_on;
use seltzer::{
    Deferred, Graph,
    outbox::{Change, Failure, Sqlite},
};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

const ENTITIES: u32 = 24;

/// Which run of the client made a push, and how many it had made before.
type Stamp = (u32, u32);

/// Adds stamps to the end of an entity's list. Applying it twice, or late, shows there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Append {
    entity: u32,
    stamps: Vec<Stamp>,
    padding: String,
}

impl Change for Append {
    type Key = u32;
    type Answer = ();

    fn keys(&self) -> Vec<u32> {
        vec![self.entity]
    }

    fn merge(&self, later: &Self) -> Option<Self> {
        (self.stamps.len() < 4).then(|| Self { stamps: [&self.stamps[..], &later.stamps].concat(), ..self.clone() })
    }
}

/// What the test tells one run of the client to do.
#[derive(Serialize, Deserialize)]
struct Task {
    file: PathBuf,
    socket: PathBuf,
    run: u32,
    /// It pushes whenever fewer changes than this are pending. With 0, it ends when all have been sent.
    backlog: usize,
}

/// What the client says, each on a line of its own.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Report {
    Stored(Stamp),
    StorageError(String),
}

fn report(report: Report) {
    println!("\n{}", serde_json::to_string(&report).unwrap());
}

fn run_the_client(task: Task) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let _inside = runtime.enter();
    let options = Graph::new().outbox::<Append>(Sqlite::open(&task.file).unwrap()).unwrap();
    let options = options.backoff(Duration::from_millis(2), Duration::from_millis(50));
    let outbox = options.run_blocking(move |change, delivery| {
        let mut server = UnixStream::connect(&task.socket)?;
        server.write_all(&serde_json::to_vec(&(delivery.idempotency_key(), change))?)?;
        server.shutdown(std::net::Shutdown::Write)?;
        if io::read_to_string(server)? == "done" { Ok(()) } else { Err(Failure::retry("no answer")) }
    });
    // A refusal must not cost this process its lock, which the test checks from outside.
    Sqlite::open(&task.file).unwrap_err();

    let (receipts, in_order) = mpsc::channel::<(Stamp, Deferred<()>)>();
    thread::spawn(move || {
        for (stamp, stored) in in_order {
            block_on(stored).unwrap();
            report(Report::Stored(stamp));
        }
    });
    let (status, mut count, mut last_error) = (outbox.status(), 0, None);
    while task.backlog > 0 || status.sample().pending > 0 {
        let now = status.sample();
        if now.storage_error != last_error {
            last_error = now.storage_error;
            if let Some(error) = &last_error {
                report(Report::StorageError(error.clone()));
            }
        }
        for _ in 0..4.min(task.backlog.saturating_sub(now.pending)) {
            let stamp = (task.run, count);
            let change = Append { entity: fastrand::u32(..ENTITIES), stamps: vec![stamp], padding: "x".repeat(1000) };
            receipts.send((stamp, outbox.push(change).unwrap().stored())).unwrap();
            count += 1;
        }
        thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(block_on(outbox.close(Duration::from_secs(60))).unwrap(), []);
}

/// A run of the client, which is killed with SIGKILL when this is dropped.
struct Client {
    process: Child,
    reports: Receiver<Report>,
    stored: Vec<Stamp>,
}

impl Client {
    fn start(task: Task) -> Self {
        let this_test = thread::current().name().unwrap().to_owned();
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", &this_test, "--nocapture"])
            .env("SELTZER_CLIENT", serde_json::to_string(&task).unwrap());
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, reports)) = (BufReader::new(process.stdout.take().unwrap()).lines(), mpsc::channel());
        let parsed = lines.filter_map(|line| serde_json::from_str(&line.unwrap()).ok());
        thread::spawn(move || parsed.for_each(|report| _ = sender.send(report)));
        Self { process, reports, stored: Vec::new() }
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Report) -> bool) {
        loop {
            let report =
                self.reports.recv_timeout(Duration::from_secs(120)).expect("the client has ended, or is stuck");
            if let Report::Stored(stamp) = report {
                self.stored.push(stamp);
            }
            if is_wanted(&report) {
                return;
            }
        }
    }

    /// Returns the changes that it had reported as stored.
    fn kill(mut self) -> Vec<Stamp> {
        self.process.kill().unwrap();
        assert_eq!(self.process.wait().unwrap().code(), None, "the client had ended by itself");
        let last = self
            .reports
            .iter()
            .filter_map(|report| if let Report::Stored(stamp) = report { Some(stamp) } else { None });
        self.stored.iter().copied().chain(last).collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

#[derive(Default)]
struct Server {
    is_down: bool,
    /// The change that came with each idempotency key.
    seen: HashMap<String, Append>,
    lists: BTreeMap<u32, Vec<Stamp>>,
    repeats: usize,
    keys_with_two_contents: usize,
}

/// Applies each idempotency key once, and loses one request in twenty, and one answer in twenty.
fn start_the_server(socket: &Path) -> Arc<Mutex<Server>> {
    let (listener, shared) = (UnixListener::bind(socket).unwrap(), Arc::<Mutex<Server>>::default());
    let (server, mut random) = (shared.clone(), fastrand::Rng::with_seed(1));
    thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let request = io::read_to_string(&client).unwrap_or_default();
            let Ok((key, change)) = serde_json::from_str::<(String, Append)>(&request) else { continue };
            let server = &mut *server.lock().unwrap();
            if server.is_down || random.u8(..20) == 0 {
                continue;
            }
            if let Some(first) = server.seen.get(&key) {
                server.repeats += 1;
                server.keys_with_two_contents += usize::from(*first != change);
            } else {
                server.lists.entry(change.entity).or_default().extend(&change.stamps);
                server.seen.insert(key, change);
            }
            if random.u8(..20) != 0 {
                let _ = client.write_all(b"done");
            }
        }
    });
    shared
}

/// Fills the disk under a running client, kills it, and starts another, which must go on once there is room again.
fn fill_the_disk(folder: &Path, server: &Mutex<Server>, mut start: impl FnMut(usize) -> Client) -> Vec<Stamp> {
    let is_full = |report: &Report| matches!(report, Report::StorageError(error) if error.contains("the disk is full"));
    server.lock().unwrap().is_down = true;
    let mut first = start(usize::MAX);
    first.wait_for(|report| matches!(report, Report::Stored(_)));
    let mut ballast = fs::File::create(folder.join("ballast")).unwrap();
    assert_eq!(
        io::copy(&mut io::Read::take(io::repeat(1), 1 << 28), &mut ballast).unwrap_err().kind(),
        io::ErrorKind::StorageFull
    );
    first.wait_for(is_full);
    let mut stored = first.kill();

    let mut second = start(usize::MAX);
    second.wait_for(is_full);
    server.lock().unwrap().is_down = false;
    ballast.set_len(0).unwrap();
    fs::remove_file(folder.join("ballast")).unwrap();
    let enough = second.stored.len() as u32 + 200;
    second.wait_for(|report| matches!(report, Report::Stored((_, count)) if *count > enough));
    stored.extend(second.kill());
    stored
}

#[test]
fn every_change_that_was_reported_as_stored_is_applied_once_in_order() {
    if let Ok(task) = env::var("SELTZER_CLIENT") {
        return run_the_client(serde_json::from_str(&task).unwrap());
    }
    let kills = env::var("SELTZER_KILLS").map_or(12, |kills| kills.parse().unwrap());
    let small_disk = env::var_os("SELTZER_SMALL_DISK");
    let (folder, sockets) =
        (small_disk.as_ref().map_or_else(TempDir::new, TempDir::new_in).unwrap(), TempDir::new().unwrap());
    let (file, socket) = (folder.path().join("outbox.db"), sockets.path().join("server"));
    let server = start_the_server(&socket);
    let mut runs = 0..;
    let mut start = |backlog| {
        Client::start(Task { file: file.clone(), socket: socket.clone(), run: runs.next().unwrap(), backlog })
    };

    let (mut stored, mut random) = (Vec::new(), fastrand::Rng::with_seed(2));
    for kill in 0..kills {
        if kill == kills / 2 && small_disk.is_some() {
            stored.extend(fill_the_disk(folder.path(), &server, &mut start));
        }
        let mut client = start(300);
        // The sleeps choose the moment of the kill. One in four comes while the file is being created or recovered.
        if kill % 4 == 0 {
            thread::sleep(Duration::from_micros(random.u64(..20_000)));
        } else {
            client.wait_for(|report| matches!(report, Report::Stored(_)));
            assert_eq!(Sqlite::open(&file).unwrap_err().kind(), io::ErrorKind::ResourceBusy);
            thread::sleep(Duration::from_micros(random.u64(..150_000)));
        }
        stored.extend(client.kill());
    }
    assert!(start(0).process.wait().unwrap().success());

    let server = server.lock().unwrap();
    assert_eq!(server.keys_with_two_contents, 0);
    for (entity, list) in &server.lists {
        assert!(list.is_sorted_by(|earlier, later| earlier < later), "entity {entity} has a change twice, or late");
    }
    let mut applied = Vec::from_iter(server.lists.values().flatten().copied());
    applied.sort_unstable();
    let is_applied = |stamp: &Stamp| applied.binary_search(stamp).is_ok();
    assert_eq!(stored.iter().find(|stamp| !is_applied(stamp)), None, "a stored change was lost");
    let after_a_gap = applied.iter().find(|(run, count)| *count > 0 && !is_applied(&(*run, count - 1)));
    assert_eq!(after_a_gap, None, "a change outlived one that was pushed before it");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let (stored, applied, repeats) = (stored.len(), applied.len(), server.repeats);
    println!(
        "{kills} kills: {stored} changes were reported as stored, {applied} were applied, {repeats} requests were repeats"
    );
    assert!(stored >= kills / 2 && repeats > 0);
}
