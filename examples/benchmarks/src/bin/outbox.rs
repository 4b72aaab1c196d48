//! The costs of an outbox: of a push, of storing, of opening and sending a backlog, and of an edit through a replica.

#[path = "outbox/replica.rs"]
mod replica;

use std::{
    env, fs,
    path::Path,
    process::{Command, ExitCode},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use seltzer::{
    EventLoop, Graph,
    outbox::{Change, Memory, Outbox, Sqlite},
};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::{runtime::Runtime, task::JoinSet};

const USAGE: &str = "usage: outbox [push] [store] [open] [drain] [replica]
With no argument, all parts run. The files go to a new folder in the current one, so run it on a real disk.";
const RUNS: usize = 5;
const WRITERS: u64 = 64;
/// The changes go round this many entities.
const ENTITIES: u64 = 10_000;

/// About 80 bytes of JSON. These never merge, so each one is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Comment {
    card: u64,
    number: u64,
    text: String,
}

impl Change for Comment {
    type Key = u64;
    type Answer = ();

    fn keys(&self) -> Vec<u64> {
        vec![self.card]
    }
}

fn comment(number: u64) -> Comment {
    Comment { card: number % ENTITIES, number, text: "Looks good to me, but check the second step".into() }
}

/// An outbox that sends nothing, as when it is offline.
fn open_offline(file: &Path) -> Outbox<Comment> {
    let graph = Graph::new();
    graph.outbox(Sqlite::open(file).unwrap()).unwrap().paused(&graph.constant(true)).run(|_, _| async { Ok(()) })
}

fn close(runtime: &Runtime, outbox: Outbox<Comment>) {
    assert_eq!(runtime.block_on(outbox.close(Duration::from_secs(600))).unwrap(), []);
}

/// The numbers of the pending comments, in order. Each must be whole.
fn pending_numbers(outbox: &Outbox<Comment>) -> Vec<u64> {
    let rows = outbox.pending().sample();
    assert!(rows.iter().all(|(_, row)| *row.change() == comment(row.change().number)));
    rows.iter().map(|(_, row)| row.change().number).collect()
}

fn stored_numbers(runtime: &Runtime, file: &Path) -> Vec<u64> {
    let outbox = open_offline(file);
    let numbers = pending_numbers(&outbox);
    close(runtime, outbox);
    numbers
}

fn folder() -> TempDir {
    TempDir::with_prefix_in("outbox-benchmark-", ".").unwrap()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// One thread pushes without a pause, while the outbox stores on others.
fn push(runtime: &Runtime) {
    const PUSHES: u64 = 100_000;
    let (mut means, mut medians, mut tails) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let folder = folder();
        let file = folder.path().join("outbox.db");
        let outbox = open_offline(&file);
        let time = |change| {
            let start = Instant::now();
            drop(outbox.push(change).unwrap());
            start.elapsed().as_secs_f64() * 1e6
        };
        let mut times = Vec::from_iter((0..PUSHES).map(comment).map(time));
        close(runtime, outbox);
        assert!(stored_numbers(runtime, &file).into_iter().eq(0..PUSHES));

        times.sort_by(f64::total_cmp);
        means.push(times.iter().sum::<f64>() / PUSHES as f64);
        medians.push(times[times.len() / 2]);
        tails.push(times[times.len() * 99 / 100]);
    }
    println!("push: mean {:.1} µs, median {:.1} µs, p99 {:.1} µs", median(means), median(medians), median(tails));
}

/// Each writer waits until its change is stored before it makes the next.
fn store(runtime: &Runtime) {
    let (mut outbox, mut plain, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
    for run in 0..RUNS {
        outbox.push(store_through_an_outbox(runtime, 500));
        plain.push(store_in_a_transaction_each(50));
        ratios.push(outbox[run] / plain[run]);
    }
    let (outbox, plain, ratio) = (median(outbox), median(plain), median(ratios));
    println!(
        "{WRITERS} writers: {outbox:.0} changes/s; with a transaction each, {plain:.0}/s; {ratio:.1} times as many"
    );
}

fn store_through_an_outbox(runtime: &Runtime, each: u64) -> f64 {
    let folder = folder();
    let file = folder.path().join("outbox.db");
    let (outbox, start) = (open_offline(&file), Instant::now());
    let writers = (0..WRITERS).map(|writer| {
        let outbox = outbox.clone();
        async move {
            for turn in 0..each {
                outbox.push(comment(turn * WRITERS + writer)).unwrap().stored().await.unwrap();
            }
        }
    });
    runtime.block_on(JoinSet::from_iter(writers).join_all());
    let rate = (WRITERS * each) as f64 / start.elapsed().as_secs_f64();

    close(runtime, outbox);
    let mut numbers = stored_numbers(runtime, &file);
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..WRITERS * each));
    rate
}

/// The same durability by hand, on one shared connection, with a table that is cheaper to write than the outbox's.
fn store_in_a_transaction_each(each: u64) -> f64 {
    let folder = folder();
    let connection = Connection::open(folder.path().join("plain.db")).unwrap();
    let setup = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
                 PRAGMA fullfsync = ON; CREATE TABLE changes (id INTEGER PRIMARY KEY, json BLOB NOT NULL)";
    connection.execute_batch(setup).unwrap();
    let (connection, start) = (Mutex::new(connection), Instant::now());
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            let connection = &connection;
            scope.spawn(move || {
                for turn in 0..each {
                    let json = serde_json::to_vec(&comment(turn * WRITERS + writer)).unwrap();
                    connection.lock().unwrap().execute("INSERT INTO changes (json) VALUES (?1)", [json]).unwrap();
                }
            });
        }
    });
    let rate = (WRITERS * each) as f64 / start.elapsed().as_secs_f64();

    let count: i64 =
        connection.lock().unwrap().query_row("SELECT count(*) FROM changes", [], |row| row.get(0)).unwrap();
    assert_eq!(count as u64, WRITERS * each);
    rate
}

/// Sends a queue of changes that all have one key and do not merge. The time for each should not grow with the queue.
fn drain(_: &Runtime) {
    for size in [1_000, 10_000, 100_000] {
        let (main, sent) = (EventLoop::with_virtual_time(), AtomicU64::new(0));
        let outbox = Graph::on(&main).outbox(Memory::new()).unwrap().run(move |comment: Comment, _| {
            assert_eq!(comment.number, sent.fetch_add(1, Relaxed));
            async { Ok(()) }
        });
        (0..size).for_each(|number| drop(outbox.push(Comment { card: 0, ..comment(number) }).unwrap()));
        let start = Instant::now();
        main.run_until_stalled();
        assert_eq!(outbox.status().sample().pending, 0);
        println!(
            "drain {size} changes of one entity: {:.1} µs for each",
            start.elapsed().as_secs_f64() * 1e6 / size as f64
        );
    }
}

/// Each opening has a process of its own, so that its peak memory is its own.
fn open(runtime: &Runtime) {
    let folder = folder();
    let (file, mut pushed) = (folder.path().join("outbox.db"), 0);
    for size in [10_000, 100_000, 1_000_000] {
        let outbox = open_offline(&file);
        (pushed..size).for_each(|number| drop(outbox.push(comment(number)).unwrap()));
        pushed = size;
        close(runtime, outbox);

        let open_once = |_| -> (f64, f64) {
            let mut command = Command::new(env::current_exe().unwrap());
            let output = command.arg("--open-once").arg(&file).arg(size.to_string()).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            serde_json::from_slice(&output.stdout).unwrap()
        };
        let (times, peaks) = (0..RUNS).map(open_once).unzip();
        let (time, peak, count) = (median(times), median(peaks), size as f64);
        let memory = if peak > 0.0 { format!("{:.0} bytes of memory", peak / count) } else { "unknown memory".into() };
        let on_disk = fs::metadata(&file).unwrap().len() / size;
        println!("open {size}: {time:.3} s; for each, {:.1} µs, {memory}, {on_disk} bytes on disk", time / count * 1e6);
    }
}

/// Prints the seconds until the outbox shows its changes, and the bytes by which the peak of memory has grown.
fn open_once(runtime: &Runtime, file: &Path, size: u64) {
    let (memory_before, start) = (peak_memory(), Instant::now());
    let outbox = open_offline(file);
    assert_eq!(outbox.status().sample().pending as u64, size);
    println!("[{}, {}]", start.elapsed().as_secs_f64(), peak_memory() - memory_before);
    assert!(pending_numbers(&outbox).into_iter().eq(0..size));
    close(runtime, outbox);
}

/// The most bytes that have been resident, as Linux counts them. It is 0 elsewhere.
fn peak_memory() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
    peak.unwrap_or(0) * 1024
}

fn main() -> ExitCode {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let _inside = runtime.enter();
    let arguments = Vec::from_iter(env::args().skip(1));
    let parts = [
        ("push", push as fn(&Runtime)),
        ("store", store),
        ("open", open),
        ("drain", drain),
        ("replica", |_| replica::run()),
    ];
    match &arguments[..] {
        [flag, file, size] if flag == "--open-once" => open_once(&runtime, file.as_ref(), size.parse().unwrap()),
        wanted if wanted.iter().all(|word| parts.iter().any(|(name, _)| word == name)) => {
            for (name, part) in parts {
                if wanted.is_empty() || wanted.iter().any(|word| word == name) {
                    part(&runtime);
                }
            }
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
