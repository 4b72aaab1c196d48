//! Each state that the page can be in. These also leave screenshots, for a look after a change of the design.

use serde_json::json;
use tracker_api::Issue;

use crate::support::{
    Running,
    browser::{Browser, Site, keys::*},
};

const WARNS_ON_LEAVING: &str = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))";

#[test]
#[ignore = "needs a browser"]
fn the_page_fits_each_width_in_light_and_dark() {
    let site = Site::new(2000);
    let page = Browser::at(&site);
    for (name, width, height) in [("desktop", 1440, 760), ("tablet", 900, 700), ("phone", 360, 700)] {
        let mut backgrounds = Vec::new();
        for scheme in ["light", "dark"] {
            page.emulate(width, height, scheme);
            page.screenshot(&format!("{name}-{scheme}-list"));
            page.click("#issue-1996");
            page.until("$('#description').disabled", false);
            page.screenshot(&format!("{name}-{scheme}-issue"));
            let sticks_out = "e => e.getBoundingClientRect().right > innerWidth";
            assert_eq!(page.eval(&format!("$$('#top *, main *, #detail *').filter({sticks_out}).length")), 0);
            page.click("#close");
            backgrounds.push(page.eval("getComputedStyle(document.body).backgroundColor"));
        }
        assert_ne!(backgrounds[0], backgrounds[1]);
    }
}

#[test]
#[ignore = "needs a browser"]
fn a_page_with_no_rows_says_why() {
    let page = Browser::new();
    let blank = |title, name| {
        page.sees("#blank-title", title);
        page.screenshot(name);
    };
    let (_folder, without_client) = Running::fresh(0);
    page.visit(&without_client);
    blank("The web client did not start", "no-client");

    let empty = Site::new(0);
    page.visit(&empty.server);
    blank("No issues yet", "no-issues");

    // The browser holds each request that matches, until it is told otherwise.
    let hold = |pattern| page.devtools("Fetch.enable", json!({"patterns": [{"urlPattern": pattern}]}));
    let mut site = Site::new(20_001);
    hold("*after=20000");
    page.visit(&site.server);
    page.sees("#blank-text", "20,000 of 20,001");
    blank("Loading issues…", "loading");
    site.server.kill();
    page.devtools("Fetch.disable", json!({}));
    blank("The issues cannot be loaded", "cannot-load");
    site.restart("issues.db");
    page.sees("#shown", "20,001 issues");

    page.press("/parser");
    blank("No issues match", "no-matches");
    hold("*/api/search*");
    page.click("#full-text");
    blank("Searching…", "searching");
    page.devtools("Fetch.disable", json!({}));
    page.sees(".excerpt mark", "parser");
    hold("*/api/issues/*");
    page.press(DOWN);
    page.until("$('#description').placeholder", "Loading…");
    page.screenshot("hits");
    page.devtools("Fetch.disable", json!({}));
    page.press("zz");
    blank("Nothing found", "no-hits");
    site.server.kill();
    page.press("z");
    blank("The search failed", "search-failed");
    page.press(ESCAPE);
    blank("Search every issue", "nothing-to-search");
}

#[test]
#[ignore = "needs a browser"]
fn edits_wait_while_the_server_is_away_and_the_page_catches_up() {
    let mut site = Site::new(30);
    site.server.client.send("PATCH", "/api/issues/29", json!({"status": "open"}));
    let page = Browser::at(&site);
    page.click("#issue-29");
    page.until("$('#description').disabled", false);
    assert_eq!(page.eval(WARNS_ON_LEAVING), false);

    site.server.kill();
    page.click("label[for=status]");
    page.press(&format!("b{ESCAPE}nWritten while offline"));
    page.sees("#sync", "Offline, 2 issues to save");
    page.sees("#issue-29 .state", "Waiting");
    page.screenshot("offline");
    assert_eq!(page.eval(WARNS_ON_LEAVING), true);
    page.click("#issue-25");
    page.sees("#description-failed span", "Not loaded: the server does not answer.");
    page.screenshot("description-failed");

    site.restart("issues.db");
    site.server.client.send("PATCH", "/api/issues/27", json!({"title": "Changed meanwhile"}));
    page.sees("#sync", "All saved");
    page.sees("#issue-27 .text", "Changed meanwhile");
    page.until("$('#description').disabled", false);
    assert_eq!(site.server.client.get::<Issue>("/api/issues/31").title, "Written while offline");
    assert_eq!(site.server.client.get::<Issue>("/api/issues/29").status.name(), "blocked");
    assert_eq!(page.eval(WARNS_ON_LEAVING), false);

    site.restart("another.db");
    page.sees("#sync", "Out of date");
    page.screenshot("replaced");
}

#[test]
#[ignore = "needs a browser"]
fn a_refusal_is_taken_back_and_explained() {
    let site = Site::new(30);
    site.server.client.send("PATCH", "/api/issues/28", json!({"assignee": "Web"}));
    let page = Browser::at(&site);
    page.click("#issue-28");
    page.click("#assignee");
    let pasted = ", together with everyone who has ever worked on the checkout";
    page.devtools("Input.insertText", json!({"text": pasted}));
    page.sees(".notice textarea", &format!("Web{pasted}"));
    page.sees("#assignee", "Web");
    page.sees("#issue-28 .state", "Taken back");
    page.screenshot("refused");
    page.click(".notice button");
    page.sees("#detail-state", "Saved");

    page.click("#delete");
    page.sees("#confirm-title", "Delete this issue?");
    page.screenshot("confirm");
    page.press(ENTER);
    page.until("$('#confirm').open", false);
    page.sees("#shown", "30 issues");
}
