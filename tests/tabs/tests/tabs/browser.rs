//! The tabs of one headless Chromium, driven over WebDriver.

use std::{
    io::{self, BufRead, BufReader, Read},
    process::{Child, Command, Stdio},
    thread,
};

use serde_json::{Value, json};
use ureq::Agent;

pub struct Browser {
    driver: Child,
    agent: Agent,
    session: String,
    /// The blank tab that the browser starts with, from which the others are opened.
    first_tab: Value,
}

pub struct Tab<'a> {
    browser: &'a Browser,
    handle: Value,
}

impl Browser {
    pub fn start() -> Self {
        let mut driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(driver.stdout.take().unwrap());
        let greeting = output.by_ref().lines().map(Result::unwrap).find(|line| line.contains("successfully")).unwrap();
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        let port = greeting.rsplit(' ').next().unwrap().trim_end_matches('.');
        let agent = Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut browser =
            Self { driver, agent, session: format!("http://127.0.0.1:{port}/session"), first_tab: Value::Null };

        let mut capabilities: Value = serde_json::from_str(include_str!("../../../browser/webdriver.json")).unwrap();
        let flags = capabilities["goog:chromeOptions"]["args"].as_array_mut().unwrap();
        flags.push("--headless".into());
        if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
            flags.push("--no-sandbox".into());
        }
        let session = browser.command("", json!({"capabilities": {"alwaysMatch": capabilities}})).unwrap();
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.first_tab = browser.command("/window/new", json!({"type": "tab"})).unwrap()["handle"].take();
        browser
    }

    pub fn open(&self, url: &str) -> Tab<'_> {
        self.command("/window", json!({"handle": self.first_tab})).unwrap();
        let handle = self.command("/window/new", json!({"type": "tab"})).unwrap()["handle"].take();
        let tab = Tab { browser: self, handle };
        tab.command("/url", json!({"url": url})).unwrap();
        tab
    }

    fn command(&self, path: &str, body: Value) -> Result<Value, Value> {
        let mut answer = self.agent.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let value = serde_json::from_reader::<_, Value>(answer.body_mut().as_reader()).unwrap()["value"].take();
        if answer.status().is_success() { Ok(value) } else { Err(value["message"].clone()) }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
        let _ = (self.driver.kill(), self.driver.wait());
    }
}

impl Tab<'_> {
    /// Runs the body of an async function, in which `tab` is the page's `Tab`.
    pub fn run(&self, body: &str) -> Value {
        let script = format!("return opened.then(async (tab) => {{ {body} }})");
        self.command("/execute/sync", json!({"script": script, "args": []})).unwrap()
    }

    pub fn reload(&self) {
        self.command("/refresh", json!({})).unwrap();
    }

    /// Crashes the tab's process, so that none of the page's code gets to run.
    pub fn kill(self) {
        let error = self.command("/goog/cdp/execute", json!({"cmd": "Page.crash", "params": {}})).unwrap_err();
        assert!(error.to_string().contains("tab crashed"), "{error}");
    }

    /// Sends a WebDriver command to this tab.
    pub fn command(&self, path: &str, body: Value) -> Result<Value, Value> {
        self.browser.command("/window", json!({"handle": self.handle}))?;
        self.browser.command(path, body)
    }
}
