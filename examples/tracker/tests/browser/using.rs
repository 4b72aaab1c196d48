//! Working with issues, by mouse and by keyboard.

use serde_json::json;
use tracker_api::{Issue, Page, Status};

use crate::support::browser::{Browser, Site, TOP_ROW, keys::*};

#[test]
#[ignore = "needs a browser"]
fn a_long_list_scrolls_sorts_and_filters_with_a_screenful_in_the_dom() {
    let site = Site::new(5000);
    let page = Browser::at(&site);
    page.sees(".row .id", "#5000");
    page.eval("$('#list').scrollTop = 38 * 2500");
    page.until(TOP_ROW, "issue-2500");
    assert!(page.eval("$$('.row').length").as_u64().unwrap() < 40);

    page.press(END);
    page.sees("#detail-id", "#1");
    page.until("$('#issue-1')?.getBoundingClientRect().bottom <= $('#list').getBoundingClientRect().bottom + 1", true);

    let mut issues = site.server.client.get::<Page>("/api/issues").issues;
    issues.sort_by_key(|issue| format!("{}\n", issue.title.to_lowercase()));
    page.click("#headings .title");
    page.sees(".row .text", &issues[0].title);

    issues.retain(|issue| issue.title.starts_with("Inbox") && issue.status == Status::Blocked);
    page.press("/INBOX");
    page.click("#statuses [data-status=blocked]");
    page.sees("#shown", &format!("{} of 5,000 issues", issues.len()));
    page.until(
        "$$('.row .text').map(text => text.textContent)",
        Vec::from_iter(issues.into_iter().map(|issue| issue.title)),
    );
}

#[test]
#[ignore = "needs a browser"]
fn an_issue_is_created_edited_found_and_deleted_by_keyboard_and_its_text_stays_text() {
    const MARKUP: &str = "<img src=x> &amp; <b>bold</b>";
    let site = Site::new(3);
    let page = Browser::at(&site);
    page.press(&format!("n{MARKUP}{TAB}{DOWN}{TAB}{TAB}<i>{TAB}zebra {MARKUP}{ESCAPE}"));
    page.sees(".row .id", "#4");
    page.sees(".row .text", MARKUP);
    page.sees("#sync", "All saved");
    let issue: Issue = site.server.client.get("/api/issues/4");
    assert_eq!((&*issue.title, issue.status, &*issue.assignee), (MARKUP, Status::Started, "<i>"));

    page.press(&format!("{DOWN}{DOWN}{UP}"));
    page.sees("#detail-id", "#3");
    page.press(&format!("/{TAB}{ENTER}zeb"));
    page.sees(".excerpt mark", "zebra");
    page.press(DOWN);
    page.sees("#description", &format!("zebra {MARKUP}"));
    assert_eq!(page.eval("$$('b, i, img[src=x]').length"), 0);

    page.press(&format!("{ENTER}{ESCAPE}{DELETE}{TAB}{ENTER}"));
    page.sees("#blank-title", "Nothing found");
    page.sees("#sync", "All saved");
    assert_eq!(site.server.client.get::<Page>("/api/issues").total, 3);
    let unnamed = "e => !(e.labels.length || e.ariaLabel || e.matches('button') && (e.hidden || e.textContent))";
    assert_eq!(
        page.eval(&format!("$$('input, textarea, select, button').filter({unnamed}).map(e => e.id)")),
        json!([])
    );
}

#[test]
#[ignore = "needs a browser"]
fn keys_that_come_before_the_page_has_had_a_pause_go_to_the_issue_that_they_selected() {
    let site = Site::new(2);
    for (id, title) in [(1, "one"), (2, "two")] {
        site.server.client.send("PATCH", &format!("/api/issues/{id}"), json!({"title": title}));
    }
    let page = Browser::at(&site);
    page.click("#issue-2");
    page.sees("#title", "two");

    // A busy browser serves all input before the message with which the page's loop begins its next slice.
    page.eval(
        "(() => {
            const [post, held] = [MessagePort.prototype.postMessage, []];
            MessagePort.prototype.postMessage = function (message) {
                held.push(() => this.postMessage(message));
                for (const end = performance.now() + 6; performance.now() < end; );
            };
            window.release = () => {
                MessagePort.prototype.postMessage = post;
                held.forEach(send => send());
            };
        })()",
    );
    page.press(&format!("{DOWN}{ENTER}{END}!{ESCAPE}nthree"));
    page.eval("release()");
    page.sees(".row .id", "#3");
    page.sees("#sync", "All saved");
    let issues = site.server.client.get::<Page>("/api/issues").issues;
    assert_eq!(Vec::from_iter(issues.iter().map(|issue| &issue.title)), ["one!", "two", "three"]);
}

#[test]
#[ignore = "needs a browser"]
fn a_change_in_another_window_appears_without_moving_the_caret_or_rebuilding_rows() {
    let site = Site::new(3);
    site.server.client.send("PATCH", "/api/issues/2", json!({"title": "ad"}));
    let (mine, theirs) = (Browser::at(&site), Browser::at(&site));
    mine.click("#issue-2");
    mine.eval("$$('.row').forEach(row => row.isOriginal = true)");
    mine.click("#title");
    mine.press(&format!("{END}{LEFT}b"));

    theirs.click("#issue-2");
    theirs.click("label[for=priority]");
    theirs.press("u");
    theirs.until("$('#description').readOnly", false);
    theirs.click("#description");
    theirs.press("!");
    mine.sees("#issue-2 .priority", "Urgent");
    mine.until("$('#description').value.includes('!')", true);

    mine.press("c");
    theirs.sees("#title", "abcd");
    assert_eq!(mine.eval("$$('.row').map(row => row.isOriginal)"), json!([true, true, true]));
}

#[test]
#[ignore = "needs a browser"]
fn more_tabs_than_a_browser_has_connections_all_load_and_catch_up() {
    let site = Site::new(1);
    let page = Browser::at(&site);
    let tabs = [(); 7].map(|()| {
        let tab = page.post("/window/new", json!({"type": "tab"}));
        page.post("/window", tab.clone());
        page.visit(&site.server);
        page.sees("#sync", "All saved");
        tab
    });
    page.press("nFrom the last tab");
    page.sees(".row .id", "#2");
    page.sees("#sync", "All saved");
    page.post("/window", tabs[0].clone());
    page.sees(".row .text", "From the last tab");
}
