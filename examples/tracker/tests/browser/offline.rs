//! A server that is away, slow, behind a bad proxy, or restored from a backup.

use serde_json::json;
use tracker_api::Page;

use crate::support::{
    browser::{Browser, Site, keys::*},
    proxy::{Fault, Proxy},
};

#[test]
#[ignore = "needs a browser"]
fn edits_outlive_their_tab_and_the_page_opens_with_the_server_away() {
    let mut site = Site::new(30);
    site.patch(29, json!({"status": "open"}));
    let page = Browser::at(&site);
    page.open(29);
    page.until("navigator.serviceWorker.controller !== null", true);

    site.server.kill();
    page.click("label[for=status]");
    page.press(&format!("b{ESCAPE}nWritten while offline{ENTER}All of it"));
    page.sees("#sync", "Offline, 2 issues to save");
    page.sees("#issue-29 .state", "Waiting");
    page.screenshot("offline");
    page.has_stored_everything();

    page.reopen_tab(&site.server.client.address);
    page.sees("#sync", "Offline, 2 issues to save");
    page.sees(".row .text", "Written while offline");
    page.click(".row");
    page.sees("#description", "All of it");
    page.click("#issue-25");
    page.sees("#description-failed span", "Not loaded: the server does not answer.");
    page.screenshot("description-failed");

    site.restart("issues.db");
    site.patch(27, json!({"title": "Changed meanwhile"}));
    page.sees("#sync", "All saved");
    page.sees("#issue-27 .text", "Changed meanwhile");
    page.until("$('#description').readOnly", false);
    let created = site.issue(31);
    assert_eq!((&*created.title, &*created.description), ("Written while offline", "All of it"));
    assert_eq!(site.issue(29).status.name(), "blocked");
}

#[test]
#[ignore = "needs a browser"]
fn writes_that_are_delayed_dropped_and_repeated_apply_once_and_in_order() {
    let site = Site::new(2);
    let (proxy, page) = (Proxy::before(&site.server), Browser::new());
    page.go_to(&proxy.address);
    page.sees("#sync", "All saved");
    proxy.plan([Fault::DropAnswer, Fault::Delay, Fault::DropAnswer, Fault::Delay]);
    page.press("nv");
    for (version, writes) in [("1", 1), ("2", 3), ("3", 5)] {
        page.press(version);
        proxy.wait_for_writes(writes);
    }
    page.sees("#sync", "All saved");
    page.press(&format!("{ESCAPE}{DOWN}{DELETE}{TAB}{ENTER}"));
    page.sees("#shown", "2 issues");
    page.sees("#sync", "All saved");
    page.control("z");
    page.sees("#shown", "3 issues");
    page.sees("#sync", "All saved");
    assert_eq!(site.issue(3).title, "v123");

    site.patch(3, json!({"title": "Someone's later edit"}));
    let before = site.server.client.get::<Page>("/api/issues");
    proxy.replay();
    assert_eq!((before.total, site.server.client.get::<Page>("/api/issues")), (3, before));
}

#[test]
#[ignore = "needs a browser"]
fn a_save_that_keeps_failing_says_why_and_goes_on() {
    let site = Site::new(1);
    let (proxy, page) = (Proxy::before(&site.server), Browser::new());
    page.go_to(&format!("{}/?issue=1", proxy.address));
    page.sees("#sync", "All saved");
    proxy.plan([Fault::Answer(408); 100]);
    page.replace_text("#title", "Kept");
    page.sees("#failing", "Changes are not saved yet: the server answers with status 408. Trying again.");
    page.screenshot("failing");
    proxy.plan([Fault::Answer(429)]);
    page.sees("#sync", "All saved");
    assert_eq!((site.issue(1).title, page.eval("$('#failing').hidden")), ("Kept".into(), json!(true)));
}

#[test]
#[ignore = "needs a browser"]
fn after_a_restored_backup_or_on_another_file_no_edit_lands_on_the_wrong_issue_or_is_thrown_away() {
    let mut site = Site::new(2);
    site.back_up("backup.db");
    site.server.client.send("POST", "/api/issues", json!({"title": "After the backup"}));
    let page = Browser::at(&site);
    site.server.kill();
    for id in [3, 1] {
        page.click(&format!("#issue-{id}"));
        page.replace_text("#title", &format!("My title for {id}"));
    }

    let restored = site.serve_elsewhere("backup.db", 0);
    restored.client.send("POST", "/api/issues", json!({"title": "Someone else's"}));
    drop(restored);
    site.restart("backup.db");
    page.sees(".notice .mine textarea", "My title for 3");
    page.sees("#issue-3 .text", "Someone else's");
    page.until("$('#replaced').hidden", false);
    page.screenshot("replaced");
    page.click(".notice .save-as-new");
    page.sees("#sync", "All saved");
    assert_eq!([1, 3, 4].map(|id| site.issue(id).title), ["My title for 1", "Someone else's", "My title for 3"]);

    site.server.kill();
    page.click("#issue-1");
    page.replace_text("#title", "For the first file");
    drop(site.serve_elsewhere("other.db", 5));
    site.restart("other.db");
    page.sees(".notice .mine textarea", "For the first file");
    page.sees("#shown", "5 issues");
    assert_ne!(site.issue(1).title, "For the first file");
}

#[test]
#[ignore = "needs a browser"]
fn a_browser_with_no_storage_says_so_and_warns_before_it_loses_an_edit() {
    let (mut site, page) = (Site::new(3), Browser::new());
    let source = "IDBFactory.prototype.open = () => { throw new DOMException('storage is turned off') }";
    page.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}));
    page.visit(&site.server);
    page.sees("#sync", "All saved");
    page.until("$('#unstored').hidden", false);
    site.server.kill();
    page.press("nUnsaved");
    page.sees("#sync", "Offline, 1 issue to save");
    page.screenshot("no-storage");
    assert!(page.warns_on_leaving());
}

#[test]
#[ignore = "needs a browser"]
fn a_visit_gets_a_new_release_of_the_client_at_once() {
    let site = Site::new(1);
    let page = Browser::at(&site);
    page.until("navigator.serviceWorker.controller !== null", true);
    let old_page = "new Response('<title>Old</title>', {headers: {etag: 'old', 'content-type': 'text/html'}})";
    page.eval(&format!("caches.open('tracker-page').then(cache => cache.put('/', {old_page}))"));
    page.post("/refresh", json!({}));
    page.sees("#sync", "All saved");
}
