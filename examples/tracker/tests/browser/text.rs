//! No text is lost in silence: conflicts, deletions, limits, input methods and undo.

use serde_json::json;

use crate::support::{
    browser::{Browser, Site, keys::*},
    proxy::{Fault, Proxy},
};

#[test]
#[ignore = "needs a browser"]
fn two_tabs_merge_different_parts_of_a_description_and_ask_about_the_same_part() {
    let site = Site::new(3);
    site.patch(2, json!({"description": "One two three"}));
    let (proxy, mine, theirs) = (Proxy::before(&site.server), Browser::new(), Browser::at(&site));
    mine.go_to(&proxy.address);
    for page in [&mine, &theirs] {
        page.open(2);
        page.click("#description");
    }
    let type_in_both = |my_keys: &str, their_keys: &str, on_server: &str| {
        proxy.plan([Fault::Delay; 100]);
        mine.press(my_keys);
        theirs.press(their_keys);
        site.has_description(2, on_server);
        proxy.plan([]);
    };

    type_in_both(&format!("{END} four"), &format!("{HOME}Zero "), "Zero One two three");
    for page in [&mine, &theirs] {
        page.sees("#description", "Zero One two three four");
    }

    type_in_both(" mine", &format!("{END} theirs"), "Zero One two three four theirs");
    mine.sees(".notice .theirs textarea", "Zero One two three four theirs");
    mine.sees("#description", "Zero One two three four mine");
    mine.sees("#sync", "1 issue not saved");
    mine.screenshot("conflict");
    mine.emulate(360, 700, "dark");
    mine.screenshot("phone-conflict");
    mine.press(&format!("{}{ENTER}", TAB.repeat(5)));
    theirs.sees("#description", "Zero One two three four theirs\nmine");
    mine.sees("#sync", "All saved");
}

#[test]
#[ignore = "needs a browser"]
fn an_issue_that_is_deleted_while_i_type_stays_open_and_can_be_restored() {
    let site = Site::new(3);
    let (page, description) = (Browser::at(&site), site.issue(2).description);
    page.open(2);
    page.replace_text("#title", "Typing o");
    site.server.client.send("DELETE", "/api/issues/2", json!(null));
    page.until("$('#deleted').hidden", false);
    page.press("n and on");
    page.sees(".notice .mine textarea", "Typing on and on");
    page.sees("#shown", "2 issues");
    page.screenshot("deleted");
    page.click("#restore");
    page.sees("#sync", "All saved");
    assert_eq!((site.issue(2).title, site.issue(2).description), ("Typing on and on".into(), description));
}

#[test]
#[ignore = "needs a browser"]
fn a_text_over_its_limit_says_so_while_it_is_typed_and_outlives_a_reload() {
    let site = Site::new(3);
    let (page, long) = (Browser::at(&site), "word ".repeat(4000));
    page.press(&format!("nA long one{ENTER}"));
    page.devtools("Input.insertText", json!({"text": long}));
    page.sees("#description-limit", "20,000 of 20,000 characters");
    page.press("!");
    page.sees("#description-limit", "Too long to save: 20,001 of 20,000 characters");
    page.sees("#detail-state", "Not saved");
    page.screenshot("too-long");
    page.has_stored_everything();

    page.post("/refresh", json!({}));
    page.sees("#description", &format!("{long}!"));
    page.click("#issue-1");
    page.sees(
        ".notice p",
        "Your change to #4 is not saved: a description has at most 20000 characters, and this one has 20001.",
    );
    page.screenshot("refused");
    page.click(".notice .open");
    page.press(ENTER);
    page.control(END);
    page.press(BACKSPACE);
    page.sees("#sync", "All saved");
    assert_eq!((site.issue(4).title, site.issue(4).description), ("A long one".into(), long));
}

#[test]
#[ignore = "needs a browser"]
fn someone_elses_edit_disturbs_neither_a_composition_nor_the_caret() {
    let site = Site::new(1);
    site.patch(1, json!({"description": "one two three four"}));
    let page = Browser::at(&site);
    page.open(1);
    page.click("#description");
    page.press(&format!("{END}{}", LEFT.repeat(11)));
    let compose = |text: &str| {
        page.devtools("Input.imeSetComposition", json!({"text": text, "selectionStart": 1, "selectionEnd": 1}))
    };

    compose("に");
    site.patch(1, json!({"title": "Arrived", "description": "1 two three four"}));
    page.sees("#issue-1 .text", "Arrived");
    compose("にほん");
    page.devtools("Input.insertText", json!({"text": "日本"}));
    site.has_description(1, "1 two日本 three four");
    page.sees("#description", "1 two日本 three four");

    site.patch(1, json!({"description": "first 1 two日本 three four five"}));
    page.sees("#description", "first 1 two日本 three four five");
    page.press("!");
    site.has_description(1, "first 1 two日本! three four five");

    page.click("#title");
    let enter = "new KeyboardEvent('keydown', {key: 'Enter', keyCode: 229, bubbles: true})";
    assert_eq!(page.eval(&format!("$('#title').dispatchEvent({enter}) && document.activeElement.id")), "title");
}

#[test]
#[ignore = "needs a browser"]
fn undo_takes_back_saved_edits_and_deletions_and_never_moves_text_between_issues() {
    let site = Site::new(2);
    let (page, originals) = (Browser::at(&site), [1, 2].map(|id| site.issue(id).title));
    page.open(2);
    page.replace_text("#title", "Overwritten");
    page.sees("#sync", "All saved");
    page.press(&format!("{ESCAPE}{DOWN}{ENTER}"));
    page.sees("#title", &originals[0]);
    page.control("z");
    page.sees("#title", &originals[1]);
    page.sees("#sync", "All saved");
    assert_eq!([1, 2].map(|id| site.issue(id).title), originals);
    page.control("y");
    page.sees("#title", "Overwritten");

    page.click("#delete");
    page.sees("#confirm-title", "Delete this issue?");
    page.screenshot("confirm");
    page.click("#confirm-delete");
    page.sees("#shown", "1 issue");
    page.sees("#sync", "All saved");
    page.click("#undo");
    page.sees("#detail-id", "#2");
    page.sees("#sync", "All saved");
    assert_eq!(site.issue(2).title, "Overwritten");
}
