//! Several tabs of Chromium share an outbox in IndexedDB. `.ci/browser tabs` builds the page and runs this.

#![cfg(not(target_family = "wasm"))]

mod browser;
mod server;

use std::{
    thread,
    time::{Duration, Instant},
};

use browser::{Browser, Tab};
use server::Server;

const LISTS: u64 = 3;
const NUMBERS: u64 = 10;
const AUTHORS: [&str; 3] = ["first", "second", "third"];

/// Asks again and again, since other processes give no signal.
fn until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(100));
    }
}

fn edit(tab: &Tab) {
    let append = format!("for (let list = 0; list < {LISTS}; list++) await tab.append(list, number)");
    tab.run(&format!("for (let number = 0; number < {NUMBERS}; number++) {append}"));
}

fn pending(tab: &Tab) -> u64 {
    tab.run("return tab.pending()").as_u64().unwrap()
}

fn held_stores(tab: &Tab) -> u64 {
    tab.run("return (await navigator.locks.query()).held.length").as_u64().unwrap()
}

fn stores(tab: &Tab) -> u64 {
    let count = "const done = (request) => new Promise((resolve) => request.onsuccess = () => resolve(request.result));
                 const database = await done(indexedDB.open('seltzer-outbox/lists'));
                 return done(database.transaction('stores').objectStore('stores').count())";
    tab.run(count).as_u64().unwrap()
}

/// Lets the changes through, and checks that each arrives once, in order, and that no store is left but the open tabs'.
fn go_online_and_check(server: &Server, open_tabs: &[Tab]) {
    // A tab that has taken a store over keeps it while the server is away, and no other may touch it.
    until("both dead tabs' changes are being sent", || {
        AUTHORS[..2].iter().all(|author| server.records().senders[*author].len() > 1)
    });
    server.records().is_online = true;
    until("all is sent", || {
        open_tabs.iter().all(|tab| pending(tab) == 0) && stores(&open_tabs[0]) == open_tabs.len() as u64
    });

    let records = server.records();
    let lists = AUTHORS.iter().flat_map(|author| (0..LISTS).map(|list| (author.to_string(), list)));
    assert_eq!(records.lists, lists.map(|list| (list, Vec::from_iter(0..NUMBERS))).collect());
    println!("each author's changes were sent by: {:?}", records.senders);
    assert_eq!(records.overlaps, 0);
    assert_eq!(AUTHORS.map(|author| records.senders[author].len()), [2, 2, 1]);
}

/// Three tabs edit while the server is away, and the first two are killed.
fn edit_offline_and_kill_two<'a>(browser: &'a Browser, server: &Server) -> Tab<'a> {
    let tabs = AUTHORS.map(|name| browser.open(&format!("{}/?{name}", server.url)));
    tabs.iter().for_each(edit);
    assert_eq!(tabs.each_ref().map(pending), [LISTS * NUMBERS; 3]);
    until("each has tried to send", || server.records().senders.len() == 3);
    let [first, second, third] = tabs;
    first.kill();
    second.kill();
    until("their locks are free", || held_stores(&third) == 1);
    third
}

#[test]
#[ignore = "needs Chromium and the page: run `.ci/browser tabs`"]
fn the_last_of_three_tabs_sends_what_the_two_that_were_killed_had_stored() {
    let (server, browser) = (Server::start(), Browser::start());
    let survivor = edit_offline_and_kill_two(&browser, &server);
    go_online_and_check(&server, &[survivor]);
}

#[test]
#[ignore = "needs Chromium and the page: run `.ci/browser tabs`"]
fn a_new_tab_takes_over_one_store_and_competes_with_the_survivor_for_the_other() {
    let (server, browser) = (Server::start(), Browser::start());
    let survivor = edit_offline_and_kill_two(&browser, &server);
    let newcomer = browser.open(&format!("{}/?fourth", server.url));
    assert_eq!(pending(&newcomer), LISTS * NUMBERS);
    go_online_and_check(&server, &[survivor, newcomer]);
}

#[test]
#[ignore = "needs Chromium and the page: run `.ci/browser tabs`"]
fn a_tab_that_reloads_has_its_changes_at_once() {
    let (server, browser) = (Server::start(), Browser::start());
    let tab = browser.open(&format!("{}/?only", server.url));
    edit(&tab);
    for _ in 0..10 {
        tab.reload();
        assert_eq!((pending(&tab), stores(&tab)), (LISTS * NUMBERS, 1));
    }
}
