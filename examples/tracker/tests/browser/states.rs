//! Each state that the page can be in. These also leave screenshots, for a look after a change of the design.

use serde_json::json;

use crate::support::{
    Running,
    browser::{Browser, Site, keys::*},
};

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
            page.open(1996);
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
