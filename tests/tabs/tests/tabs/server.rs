//! Serves the page, and takes its changes.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    env, fs,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::Duration,
};

use serde_json::Value;
use tiny_http::{Header, Request, Response};

pub struct Server {
    pub url: String,
    records: Arc<Mutex<Records>>,
}

#[derive(Default)]
pub struct Records {
    /// Until this is set, every change is answered with 503.
    pub is_online: bool,
    /// The numbers that have been appended, by the author and the list.
    pub lists: BTreeMap<(String, u64), Vec<u64>>,
    /// The tabs that have sent each author's changes, in turn. A tab is listed again if another came in between.
    pub senders: BTreeMap<String, Vec<String>>,
    /// How often a request came while another tab's request for the same author was open.
    pub overlaps: usize,
    open_requests: HashMap<String, Vec<String>>,
    applied_keys: HashSet<String>,
}

impl Server {
    pub fn start() -> Self {
        let listener = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.server_addr()), records: Arc::default() };
        let records = server.records.clone();
        thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let records = records.clone();
                thread::spawn(move || match request.url() {
                    "/changes" => {
                        let body = serde_json::from_reader(request.as_reader());
                        request.respond(Response::empty(body.map_or(400, |body| take_change(&records, body))))
                    }
                    _ => send_file(request),
                });
            }
        });
        server
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }
}

/// Applies each idempotency key once, and loses the first answer to every fifth.
fn take_change(records: &Mutex<Records>, request: Value) -> u16 {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (change, sender, author) = (&request["change"], text(&request["sender"]), text(&request["change"]["author"]));
    {
        let records = &mut *records.lock().unwrap();
        let senders = records.senders.entry(author.clone()).or_default();
        senders.push(sender.clone());
        senders.dedup();
        let open = records.open_requests.entry(author.clone()).or_default();
        records.overlaps += usize::from(open.iter().any(|other| *other != sender));
        open.push(sender.clone());
    }
    // A slow server gives two tabs the time to overlap.
    thread::sleep(Duration::from_millis(30));

    let mut records = records.lock().unwrap();
    let open = records.open_requests.get_mut(&author).unwrap();
    open.swap_remove(open.iter().position(|other| *other == sender).unwrap());
    if !records.is_online {
        return 503;
    }
    if records.applied_keys.insert(text(&request["key"])) {
        let (list, number) = (change["list"].as_u64().unwrap(), change["number"].as_u64().unwrap());
        records.lists.entry((author, list)).or_default().push(number);
        if records.applied_keys.len().is_multiple_of(5) {
            return 502;
        }
    }
    200
}

fn send_file(request: Request) -> std::io::Result<()> {
    let built = |name| fs::read(Path::new(&env::var("TABS_PAGE").expect("run `.ci/browser tabs`")).join(name)).unwrap();
    let (kind, content) = match request.url() {
        "/tabs_test.js" => ("text/javascript", built("tabs_test.js")),
        "/tabs_test_bg.wasm" => ("application/wasm", built("tabs_test_bg.wasm")),
        _ => ("text/html", include_bytes!("../../index.html").into()),
    };
    request.respond(Response::from_data(content).with_header(Header::from_bytes("Content-Type", kind).unwrap()))
}
