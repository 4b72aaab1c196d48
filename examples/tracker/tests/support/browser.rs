//! Headless Chromium, driven over WebDriver.

use std::{
    env, fs,
    io::{self, BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use tracker_api::{Id, Issue};

use super::{Client, Running, tracker, wait_until};

/// WebDriver's codes for keys that are no characters.
pub mod keys {
    pub const BACKSPACE: &str = "\u{E003}";
    pub const CONTROL: &str = "\u{E009}";
    pub const HOME: &str = "\u{E011}";
    pub const PAGE_DOWN: &str = "\u{E00F}";
    pub const ENTER: &str = "\u{E007}";
    pub const ESCAPE: &str = "\u{E00C}";
    pub const TAB: &str = "\u{E004}";
    pub const END: &str = "\u{E010}";
    pub const LEFT: &str = "\u{E012}";
    pub const UP: &str = "\u{E013}";
    pub const DOWN: &str = "\u{E015}";
    pub const DELETE: &str = "\u{E017}";
}

/// The id of the row at the top of the list's frame.
pub const TOP_ROW: &str =
    "(r => document.elementFromPoint(r.left + 5, r.top + 5).closest('.row')?.id)($('#list').getBoundingClientRect())";

/// The server with the web client, on a new file.
pub struct Site {
    pub server: Running,
    folder: TempDir,
}

impl Site {
    pub fn new(sample: usize) -> Self {
        let folder = TempDir::new().unwrap();
        Site { server: Site::start(&folder, "issues.db", sample, "0"), folder }
    }

    /// On the same port.
    pub fn restart(&mut self, file: &str) {
        self.server.kill();
        let port = self.server.client.address.rsplit(':').next().unwrap();
        self.server = Site::start(&self.folder, file, 0, port);
    }

    /// Another server on a file of this site's folder, where the page does not see it.
    pub fn serve_elsewhere(&self, file: &str, sample: usize) -> Running {
        Running::on(&self.folder.path().join(file), sample)
    }

    pub fn back_up(&self, file: &str) {
        let [live, backup] = ["issues.db", file].map(|name| self.folder.path().join(name));
        rusqlite::Connection::open(live).unwrap().execute("VACUUM INTO ?", [backup.to_str()]).unwrap();
    }

    #[track_caller]
    pub fn issue(&self, id: Id) -> Issue {
        self.server.client.get(&format!("/api/issues/{id}"))
    }

    /// As someone else would.
    pub fn patch(&self, id: Id, patch: Value) {
        assert_eq!(self.server.client.send("PATCH", &format!("/api/issues/{id}"), patch).status, 200);
    }

    #[track_caller]
    pub fn has_description(&self, id: Id, text: &str) {
        wait_until(&format!("the description is {text:?}"), || self.issue(id).description == text);
    }

    fn start(folder: &TempDir, file: &str, sample: usize, port: &str) -> Running {
        let client = env::var("TRACKER_CLIENT").expect("TRACKER_CLIENT is the folder that build-client prints");
        let arguments = ["--client", &client, "--port", port, "--sample", &sample.to_string()];
        Running::start(tracker(&folder.path().join(file)).args(arguments))
    }
}

pub struct Browser {
    driver: Child,
    /// Its address is that of the session.
    session: Client,
}

impl Browser {
    pub fn new() -> Self {
        let mut driver =
            Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().expect("chromedriver");
        let mut output = BufReader::new(driver.stdout.take().unwrap());
        let started = (&mut output).lines().map(Result::unwrap).find(|line| line.contains("successfully")).unwrap();
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        let port = started.trim_end_matches('.').rsplit(' ').next().unwrap();
        let mut browser = Browser { driver, session: Client::new(&format!("http://127.0.0.1:{port}/session")) };

        let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server";
        let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
        let flags = Vec::from_iter(quiet.split_whitespace().chain(is_root.then_some("--no-sandbox")));
        let wanted =
            json!({"goog:chromeOptions": {"args": flags}, "timeouts": {"script": 120_000, "pageLoad": 30_000}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session.address += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.emulate(1280, 720, "light");
        browser
    }

    /// With the list loaded.
    pub fn at(site: &Site) -> Self {
        let browser = Browser::new();
        browser.visit(&site.server);
        browser.sees("#sync", "All saved");
        browser
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let answer = self.session.send("POST", path, body);
        assert_eq!(answer.status, 200, "{path}: {}", answer.text);
        answer.json::<Value>()["value"].take()
    }

    /// A command of Chromium's own debugging protocol.
    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    pub fn emulate(&self, width: u32, height: u32, scheme: &str) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn visit(&self, server: &Running) {
        self.go_to(&server.client.address);
    }

    pub fn go_to(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// Closes the tab, and opens another.
    pub fn reopen_tab(&self, url: &str) {
        let tab = self.post("/window/new", json!({"type": "tab"}));
        self.session.send("DELETE", "/window", Value::Null);
        self.post("/window", tab);
        self.emulate(1280, 720, "light");
        self.go_to(url);
    }

    /// Clicks on an issue, and waits for its description.
    #[track_caller]
    pub fn open(&self, id: Id) {
        self.sees(&format!("#issue-{id} .id"), &format!("#{id}"));
        self.click(&format!("#issue-{id}"));
        self.sees("#detail-id", &format!("#{id}"));
        self.until("$('#description').readOnly", false);
    }

    pub fn warns_on_leaving(&self) -> bool {
        self.eval("!dispatchEvent(new Event('beforeunload', {cancelable: true}))") == true
    }

    pub fn has_stored_everything(&self) {
        wait_until("the page has stored its changes", || !self.warns_on_leaving());
    }

    /// The value of a JavaScript expression, in which `$` finds an element and `$$` all of them.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        let helpers = "const $ = s => document.querySelector(s), $$ = s => [...document.querySelectorAll(s)]";
        self.post("/execute/sync", json!({"script": format!("{helpers}; return ({expression})"), "args": []}))
    }

    /// Waits until the expression has this value.
    #[track_caller]
    pub fn until(&self, expression: &str, expected: impl Into<Value>) {
        let (start, expected) = (Instant::now(), expected.into());
        loop {
            let value = self.eval(expression);
            if value == expected {
                return;
            }
            assert!(start.elapsed() < Duration::from_secs(30), "{expression} stays {value}, and not {expected}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Waits until the first element that matches is visible, with this text or value.
    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) {
        let read = "e => e?.checkVisibility() && (e.matches('input, textarea, select') ? e.value : e.textContent)";
        self.until(&format!("({read})($({}))", json!(selector)), text);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let found = self.post("/element", json!({"using": "css selector", "value": selector}));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{element}/click"), json!({}));
    }

    /// Types into whatever has the focus.
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)}]}),
        );
    }

    /// Presses a key with Ctrl held.
    pub fn control(&self, key: &str) {
        let strokes = [("keyDown", keys::CONTROL), ("keyDown", key), ("keyUp", key), ("keyUp", keys::CONTROL)];
        let strokes = strokes.map(|(kind, key)| json!({"type": kind, "value": key}));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]}));
    }

    #[track_caller]
    pub fn replace_text(&self, selector: &str, text: &str) {
        self.click(selector);
        self.control("a");
        self.press(text);
    }

    pub fn screenshot(&self, name: &str) {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        let picture = BASE64_STANDARD.decode(self.session.get::<Value>("/screenshot")["value"].as_str().unwrap());
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(name).with_extension("png"), picture.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.session.try_send("DELETE", "", &[], "");
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
