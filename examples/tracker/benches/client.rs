//! How soon the web client shows an edit, a key in the filter and a new sort, with 200,000 issues.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use serde_json::json;
use support::browser::{Browser, Site};

const ISSUES: usize = 200_000;

fn main() {
    let (site, page) = (Site::new(ISSUES), Browser::new());
    let start = Instant::now();
    page.visit(&site.server);
    page.sees(".row .id", &format!("#{ISSUES}"));
    println!(
        "At the first visit, the list of {ISSUES} issues is on screen after {:.1} s.",
        start.elapsed().as_secs_f64()
    );

    // A change is stored after the list, so once it is saved, the list is stored too.
    page.open(ISSUES as i64);
    page.replace_text("#title", "Visited");
    page.sees("#sync", "All saved");
    let source = "new MutationObserver(() => window.listed ??= document.querySelector('.row') && performance.now())
                  .observe(document, {subtree: true, childList: true})";
    page.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}));
    let mut visits = [(); 5].map(|()| {
        page.go_to("about:blank");
        page.visit(&site.server);
        page.sees(".row .text", "Visited");
        page.eval("window.listed").as_f64().unwrap()
    });
    visits.sort_by(f64::total_cmp);
    println!("At a later visit, after {:.0} ms (median of 5; slowest {:.0} ms).\n", visits[2], visits[4]);

    println!("| action | times | median | slowest | in the very next frame |\n| --- | ---: | ---: | ---: | ---: |");
    for action in page.eval(include_str!("client.js")).as_array().unwrap() {
        let samples = action["samples"].as_array().unwrap();
        let mut times = Vec::from_iter(samples.iter().map(|sample| sample["time"].as_f64().unwrap()));
        times.sort_by(f64::total_cmp);
        let on_time = samples.iter().filter(|sample| sample["frames"] == 0).count();
        let (name, count) = (action["name"].as_str().unwrap(), times.len());
        println!("| {name} | {count} | {:.1} ms | {:.1} ms | {on_time} |", times[count / 2], times[count - 1]);
    }
}
