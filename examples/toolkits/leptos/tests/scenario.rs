//! The common scenario in headless Chromium. `.ci/toolkits` builds and serves the page, and runs this.
#![cfg(not(target_family = "wasm"))]

#[expect(dead_code, reason = "it is shared with a test that kills tabs")]
#[path = "../../../../tests/tabs/tests/tabs/browser.rs"]
mod browser;

use std::env;

use browser::{Browser, Tab};
use contacts::Contact;
use contacts_scenario::{Key, Window};
use serde_json::{Value, json};

const ENTRIES: &str = "[...document.querySelectorAll('input[type=text]')]";
const LABELS: &str = "[...document.querySelectorAll('button, label, span, p, h2')]";

struct Page<'a>(Tab<'a>);

impl Page<'_> {
    /// The value of an expression, once any promise in it has settled.
    fn eval(&self, expression: &str) -> Value {
        self.0.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap()
    }

    fn strings(&self, expression: &str) -> Vec<String> {
        serde_json::from_value(self.eval(expression)).unwrap()
    }

    fn wait_until(&self, condition: &str) {
        self.eval(&format!(
            "new Promise(done => (function look() {{ {condition} ? done() : setTimeout(look, 20) }})())"
        ));
    }

    fn act(&self, device: &str, actions: Value) {
        self.0.command("/actions", json!({"actions": [{"type": device, "id": device, "actions": actions}]})).unwrap();
    }

    /// `right` is the distance from the element's centre.
    fn click_on(&self, element: &str, right: u32) {
        let to = json!({"type": "pointerMove", "origin": self.eval(element), "x": right, "y": 0, "duration": 0});
        self.act("pointer", json!([to, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]));
    }
}

impl Window for Page<'_> {
    fn entries(&mut self) -> Vec<String> {
        self.strings(&format!("{ENTRIES}.map(entry => entry.value)"))
    }

    fn labels(&mut self) -> Vec<String> {
        self.strings(&format!("{LABELS}.map(label => label.textContent)"))
    }

    fn click_entry(&mut self, index: usize) {
        let entry = format!("{ENTRIES}[{index}]");
        self.click_on(&entry, self.eval(&format!("{entry}.offsetWidth")).as_u64().unwrap() as u32 / 2 - 4);
    }

    fn click(&mut self, label: &str) {
        self.click_on(&format!("{LABELS}.find(label => label.textContent == {})", json!(label)), 0);
    }

    fn press(&mut self, keys: &[Key]) {
        let code = |key: &Key| match key {
            Key::Char(text) => *text,
            Key::Home => '\u{E011}',
            Key::Backspace => '\u{E003}',
            Key::Enter => '\u{E007}',
        };
        let strokes =
            keys.iter().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": code(key)})));
        self.act("key", strokes.collect());
    }

    fn scroll_down(&mut self) {
        let row = self.eval(&format!("{ENTRIES}[3]"));
        self.act("wheel", json!([{"type": "scroll", "origin": row, "x": 0, "y": 0, "deltaX": 0, "deltaY": 110}]));
    }

    fn wait(&mut self) {
        self.eval("new Promise(done => setTimeout(done, 50))");
    }

    fn saved(&mut self) -> Vec<Contact> {
        let parts = self.strings("page.saved()");
        parts.chunks(2).map(|parts| Contact { name: parts[0].clone(), email: parts[1].clone() }).collect()
    }

    fn close(&mut self) {
        self.eval("page.close()");
        self.wait_until("page.saved().length > 0 && page.node_count() == 0");
        assert!(self.entries().is_empty());
    }
}

#[test]
#[ignore = "needs Chromium and the page: run .ci/toolkits"]
fn the_common_scenario() {
    let browser = Browser::start();
    let mut page = Page(browser.open(&env::var("CONTACTS_PAGE").expect("CONTACTS_PAGE is the page's address")));
    page.0.command("/timeouts", json!({"script": contacts_scenario::PATIENCE.as_millis() as u64})).unwrap();
    page.wait_until("window.page");
    contacts_scenario::run(&mut page);
}
