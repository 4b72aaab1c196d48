//! Addresses, the filter, the search, and keeping one's place.

use serde_json::json;
use tracker_api::Hits;

use crate::support::browser::{Browser, Site, TOP_ROW, keys::*};

#[test]
#[ignore = "needs a browser"]
fn a_link_a_reload_and_back_show_the_same_view() {
    let site = Site::new(500);
    let page = Browser::at(&site);
    page.press("/inbox");
    page.until("location.search", "?q=inbox");
    page.click("#headings .title");
    page.until("location.search", "?q=inbox&sort=title");
    page.press(&format!("/{DOWN}{DOWN}{DOWN}"));
    let view = "[$('#filter').value, $('#shown').textContent, $('#title').value, $$('.row').map(row => row.id), document.title]";
    page.until("$$('.row')[2].ariaSelected", "true");
    let before = page.eval(view);
    page.post("/refresh", json!({}));
    page.until(view, before.clone());
    let other = Browser::new();
    other.go_to(page.eval("location.href").as_str().unwrap());
    other.until(view, before);

    for query in ["?q=inbox&sort=title", "?q=inbox", ""] {
        page.post("/back", json!({}));
        page.until("location.search", query);
        page.until("$('#detail').hidden", true);
    }
    page.sees("#shown", "500 issues");

    page.go_to(&format!("{}/?issue=7", site.server.client.address));
    page.sees("#issue-7 .id", "#7");
    page.go_to(&format!("{}/?issue=501", site.server.client.address));
    page.sees("#not-found", "There is no issue #501.");
    page.screenshot("not-found");
}

#[test]
#[ignore = "needs a browser"]
fn typing_after_the_filter_never_renames_or_creates_an_issue_by_surprise() {
    let site = Site::new(3);
    site.patch(1, json!({"title": "Café in Łódź"}));
    let (page, title) = (Browser::at(&site), site.issue(3).title);
    page.open(3);
    page.click("#filter");
    page.press(&format!("cafe lodz{ENTER}"));
    page.sees("#detail-id", "#1");
    page.press(&format!("zz{ENTER}"));
    page.click("#blank-action");
    page.press("n#2");
    page.sees("#filter", "n#2");
    page.replace_text("#filter", "#2");
    page.sees("#shown", "1 of 3 issues");
    assert_eq!((page.eval("$('#sync').textContent"), site.issue(3).title), (json!("All saved"), title));
}

#[test]
#[ignore = "needs a browser"]
fn the_search_counts_all_hits_pages_as_it_scrolls_and_follows_filters_and_edits() {
    let site = Site::new(600);
    let page = Browser::at(&site);
    page.click("#full-text");
    page.press("see");
    page.sees("#shown", "600 results, best first");
    page.eval("$('#hits').scrollTop = 1e6");
    page.until("$$('.hit').length", 100);

    page.click("#statuses [data-status=blocked]");
    let blocked: Hits = site.server.client.get("/api/hits?q=see&status=blocked");
    page.sees("#shown", &format!("{} results, best first", blocked.total));
    assert_eq!(page.eval("$('#hits').scrollTop"), 0);
    let first = blocked.hits[0].id;
    site.patch(first, json!({"description": "Nothing to look at"}));
    page.until(&format!("$('#hit-{first}')"), json!(null));
}

#[test]
#[ignore = "needs a browser"]
fn the_list_keeps_its_place_and_its_filter_while_others_work() {
    let site = Site::new(500);
    let page = Browser::at(&site);
    page.eval("$('#list').scrollTop = 38 * 200");
    page.until(TOP_ROW, "issue-300");
    for _ in 0..3 {
        site.server.client.send("POST", "/api/issues", json!({"assignee": "Zoë"}));
    }
    page.sees("#shown", "503 issues");
    page.until(TOP_ROW, "issue-300");
    page.press(PAGE_DOWN);
    page.until("Math.abs(parseInt($('#detail-id').textContent.slice(1)) - 285) < 5", true);

    page.eval("$$('#assignees .facet').find(facet => facet.textContent.includes('Zoë')).click()");
    for id in 501..=503 {
        site.patch(id, json!({"assignee": "Web"}));
    }
    page.sees("#assignees [aria-pressed=true]", "Zoë0");
}

#[test]
#[ignore = "needs a browser"]
fn on_a_phone_every_column_sorts_titles_are_whole_and_the_open_issue_gives_way() {
    let site = Site::new(200);
    let page = Browser::at(&site);
    page.emulate(360, 700, "light");
    page.until("$('.row').offsetHeight", 66);
    assert_eq!(
        page.eval("$$('.row .text').filter(text => text.scrollHeight > text.clientHeight + 1).length < 3"),
        true
    );
    page.click("label[for=sort]");
    page.press("p");
    page.sees(".row .priority", "Urgent");
    page.click("#order");
    page.sees(".row .priority", "Low");

    page.click(".row");
    page.click("#title");
    page.press(ESCAPE);
    page.until("$('#detail').hidden && document.activeElement.id", "list");
    page.click(".row");
    page.click("#filter");
    page.press("#7");
    page.until("$('#issue-7')?.checkVisibility({visibilityProperty: true})", true);
}

#[test]
#[ignore = "needs a browser"]
fn a_list_that_is_taller_than_a_browser_allows_reaches_every_row_and_shows_whole_ids() {
    let site = Site::new(1000);
    let page = Browser::at(&site);
    page.eval("$('#list').style.setProperty('--row', '40000px')");
    page.press(END);
    page.sees("#detail-id", "#1");
    page.until(TOP_ROW, "issue-1");
    assert!(page.eval("$('#list').scrollHeight").as_u64().unwrap() < 17_000_000);
    page.eval("$('#list').scrollTop = $('#list').scrollHeight * 0.4995");
    page.until(TOP_ROW, "issue-501");
    assert_eq!(page.eval("$$('.row .id').some(id => id.scrollWidth > id.clientWidth)"), false);
}
