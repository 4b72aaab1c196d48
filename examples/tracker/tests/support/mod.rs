//! The real server in a process of its own, and clients for it. The tests and the benchmarks share this.
#![allow(dead_code)]

pub mod browser;
pub mod load;
pub mod proxy;

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;
use tracker_api::Changes;
use ureq::{Agent, http};

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn tracker(file: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracker"));
    command.arg(file);
    command
}

/// A server that is killed when this is dropped.
pub struct Running {
    pub process: Child,
    pub client: Client,
}

impl Running {
    /// The command must print a line that ends with its address, once it serves.
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let line = lines.find(|line| line.contains("http://")).unwrap_or_default();
        let address = line.split_whitespace().last().unwrap_or_default();
        let mut server = Running { process, client: Client::new(address) };
        assert!(!address.is_empty(), "the server did not start: {:?}", server.wait());
        server
    }

    pub fn on(file: &Path, sample: usize) -> Self {
        Running::start(tracker(file).args(["--port", "0", "--sample", &sample.to_string()]))
    }

    /// On a new file, `issues.db` in the folder.
    pub fn fresh(sample: usize) -> (TempDir, Self) {
        let folder = TempDir::new().unwrap();
        let server = Running::on(&folder.path().join("issues.db"), sample);
        (folder, server)
    }

    pub fn terminate(&self) {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status().unwrap().success());
    }

    /// Whether it ended well, and its standard error.
    pub fn wait(&mut self) -> (bool, String) {
        let mut errors = String::new();
        self.process.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        (self.process.wait().unwrap().success(), errors)
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub text: String,
}

impl Answer {
    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

#[derive(Clone)]
pub struct Client {
    pub address: String,
    agent: Agent,
}

impl Client {
    pub fn new(address: &str) -> Self {
        let settings =
            Agent::config_builder().proxy(None).http_status_as_error(false).timeout_recv_response(Some(PATIENCE));
        Client { address: address.into(), agent: settings.timeout_recv_body(Some(PATIENCE)).build().into() }
    }

    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Answer, ureq::Error> {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = match body {
            "" => self.agent.run(request.body(())?)?,
            body => self.agent.run(request.header("content-type", "application/json").body(body)?)?,
        };
        let (head, mut body) = response.into_parts();
        Ok(Answer { status: head.status.as_u16(), headers: head.headers, text: body.read_to_string()? })
    }

    pub fn send(&self, method: &str, path: &str, body: Value) -> Answer {
        self.try_send(method, path, &[], &if body.is_null() { String::new() } else { body.to_string() }).unwrap()
    }

    #[track_caller]
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> T {
        self.send("GET", path, Value::Null).json()
    }

    pub fn stat(&self, name: &str) -> u64 {
        self.get::<Value>("/api/stats")[name].as_u64().unwrap()
    }

    /// Nothing is read from the connection but what the iterator is asked for.
    pub fn events(&self, query: &str) -> impl Iterator<Item = Changes> + use<> {
        let response = self.agent.get(format!("{}/api/events{query}", self.address)).call().unwrap();
        let lines = BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok);
        lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
    }
}

/// Asks another process again and again, until it has got somewhere.
#[track_caller]
pub fn wait_until(what: &str, mut reached: impl FnMut() -> bool) {
    let start = Instant::now();
    while !reached() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
