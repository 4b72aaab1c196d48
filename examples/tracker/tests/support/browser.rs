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

use super::{Client, Running, tracker};

/// WebDriver's codes for keys that are no characters.
pub mod keys {
    pub const ENTER: &str = "\u{E007}";
    pub const ESCAPE: &str = "\u{E00C}";
    pub const TAB: &str = "\u{E004}";
    pub const END: &str = "\u{E010}";
    pub const LEFT: &str = "\u{E012}";
    pub const UP: &str = "\u{E013}";
    pub const DOWN: &str = "\u{E015}";
    pub const DELETE: &str = "\u{E017}";
}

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
        self.post("/url", json!({"url": server.client.address}));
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
