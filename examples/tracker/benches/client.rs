//! How soon the web client shows an edit, a key in the filter and a new sort, with 200,000 issues.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use support::browser::{Browser, Site};

const ISSUES: usize = 200_000;

fn main() {
    let (site, page) = (Site::new(ISSUES), Browser::new());
    let start = Instant::now();
    page.visit(&site.server);
    page.sees(".row .id", &format!("#{ISSUES}"));
    println!("The list of {ISSUES} issues is on screen after {:.1} s.\n", start.elapsed().as_secs_f64());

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
