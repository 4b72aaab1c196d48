//! The tracker under 256 clients, beside a server that makes a transaction for each request.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{env, path::Path, process::Command, sync::Arc, time::Instant};

use axum::{Json, Router, extract, routing::patch};
use serde_json::Value;
use support::{
    Running,
    load::{CLIENTS, Load},
};
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::Mutex};
use tracker::{
    sample,
    store::Writer,
    write::{Name, Write},
};
use tracker_api::{Id, Patch};

const ISSUES: u32 = 10_000;

fn main() {
    if let [_, role, file] = &Vec::from_iter(env::args())[..]
        && role == "--plain-server"
    {
        return plain_server(Path::new(file));
    }
    println!(
        "| server | requests a second | median | p99 | requests for each commit |\n| --- | ---: | ---: | ---: | ---: |"
    );
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let plain =
        Running::start(Command::new(env::current_exe().unwrap()).arg("--plain-server").arg(folder.path().join("a")));
    measure("a transaction for each request", &plain, 12, |requests| requests);
    let queued = Running::on(&folder.path().join("b"), ISSUES as usize);
    measure("the tracker", &queued, 300, |_| queued.client.stat("commits") as usize);
    drop((plain, queued));
    memory_with_a_stalled_reader();
}

/// Only where there is a `/proc`.
fn memory_with_a_stalled_reader() {
    let (_folder, server) = Running::fresh(ISSUES as usize);
    let _stalled = server.client.events("?since=0");
    println!();
    for round in 0..4 {
        let load = Load::new(round * 200, 200);
        assert_eq!(load.run(&server.client.address, || {}).concat().len(), CLIENTS * 200);
        let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())) else { return };
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim();
        println!("Peak memory after {} patches, with a stalled reader of events: {peak}", (round + 1) * 200 * CLIENTS);
    }
}

fn measure(name: &str, server: &Running, patches_each: usize, commits: impl FnOnce(usize) -> usize) {
    // Each client has an issue to itself, so that no patch is saved by merging.
    let load = Load { target: |client| (client as Id * 39 + 1, "title"), ..Load::new(0, patches_each) };
    let mut start = Instant::now();
    let mut times = load.run(&server.client.address, || start = Instant::now()).concat();
    let rate = times.len() as f64 / start.elapsed().as_secs_f64();

    assert_eq!(times.len(), CLIENTS * patches_each);
    for client in 0..CLIENTS {
        let issue: Value = server.client.get(&format!("/api/issues/{}", (load.target)(client).0));
        assert_eq!(issue["title"], (patches_each - 1).to_string());
    }
    times.sort();
    let [median, p99] = [50, 99].map(|percent| times[times.len() * percent / 100].as_millis());
    println!("| {name} | {rate:.0} | {median} ms | {p99} ms | {} |", times.len() / commits(times.len()));
}

/// The handler that one would write without a queue, on the same store. Requests take the connection in turn.
#[tokio::main]
async fn plain_server(file: &Path) {
    let mut writer = Writer::open(file).unwrap();
    writer.fill(sample::issues(ISSUES)).unwrap();
    let reader = Arc::new(Mutex::new(writer.reader().unwrap()));
    let writer = Arc::new(Mutex::new(writer));
    let write = async move |extract::Path(id): extract::Path<Id>, Json(patch): Json<Patch>| {
        let mut writer = writer.lock_owned().await;
        let commit = tokio::task::spawn_blocking(move || writer.commit(&[Write::patch(id, patch)]));
        Json(commit.await.unwrap().unwrap().written.remove(0).unwrap())
    };
    let read =
        async move |extract::Path(id): extract::Path<Id>| Json(reader.lock().await.issue(&Name::Id(id)).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("http://{}", listener.local_addr().unwrap());
    axum::serve(listener, Router::new().route("/api/issues/{id}", patch(write).get(read))).await.unwrap();
}
