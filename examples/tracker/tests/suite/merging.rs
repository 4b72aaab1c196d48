//! Writes that are repeated, or that meet someone else's.

use serde_json::{Value, json};
use tracker_api::{Cause, Field, Issue, Problem, text::merge};

use crate::support::{Answer, Client, Running};

fn patch(client: &Client, body: Value) -> Answer {
    client.send("PATCH", "/api/issues/1", body)
}

fn based_on(field: &str, was: &str, new: &str) -> Value {
    json!({field: new, "based_on": {"revision": 1, "values": {field: was}}})
}

#[test]
fn a_repeated_patch_or_deletion_does_not_undo_what_came_after_it() {
    let (_folder, server) = Running::fresh(2);
    let client = &server.client;
    let keyed = |method, id, key, body| {
        client.try_send(method, &format!("/api/issues/{id}"), &[("idempotency-key", key)], body).unwrap()
    };
    keyed("PATCH", 1, "a", r#"{"title": "mine"}"#);
    patch(client, json!({"title": "theirs"}));
    assert_eq!(keyed("PATCH", 1, "a", r#"{"title": "mine"}"#).json::<Issue>().title, "theirs");
    assert_eq!(keyed("PATCH", 2, "a", r#"{"title": "mine"}"#).status, 422);

    assert_eq!([(); 2].map(|()| keyed("DELETE", 1, "b", "").status), [204, 204]);
    patch(client, json!({"deleted": false}));
    assert_eq!(keyed("DELETE", 1, "b", "").status, 204);
    assert_eq!(client.get::<Issue>("/api/issues/1").title, "theirs");
}

#[test]
fn edits_to_different_fields_or_words_merge_and_others_conflict() {
    let (_folder, server) = Running::fresh(0);
    let (client, base) = (&server.client, "It freezes on Monday.");
    client.send("POST", "/api/issues", json!({"title": "old", "description": base}));
    patch(client, based_on("description", base, "It always freezes on Monday."));
    patch(client, based_on("title", "old", "new"));
    let merged: Issue = patch(client, based_on("description", base, "It freezes on Friday.")).json();
    assert_eq!((&*merged.title, &*merged.description), ("new", "It always freezes on Friday."));

    let stale = [
        (based_on("description", base, "It freezes on Sunday."), Some(Field::Description)),
        (based_on("title", "old", "newer"), Some(Field::Title)),
        (json!({"status": "done", "based_on": {"revision": 1}}), Some(Field::Status)),
        (json!({"deleted": true, "based_on": {"revision": 1, "values": {"title": "old"}}}), Some(Field::Title)),
        (json!({"deleted": true, "based_on": {"revision": 1}}), None),
    ];
    for (body, field) in stale {
        let answer = patch(client, body);
        let problem: Problem = answer.json();
        assert_eq!((answer.status, problem.cause, problem.field), (409, Some(Cause::Conflict), field));
        assert_eq!(problem.issue.as_deref(), Some(&merged));
    }
    assert_eq!(client.get::<Issue>("/api/issues/1"), merged);
}

#[test]
fn a_deleted_issue_takes_no_edit_until_it_is_restored_whole() {
    let (_folder, server) = Running::fresh(1);
    let (client, before) = (&server.client, server.client.get::<Issue>("/api/issues/1"));
    client.send("DELETE", "/api/issues/1", Value::Null);
    let refused = patch(client, json!({"title": "late"}));
    assert_eq!((refused.status, refused.json::<Problem>().cause), (404, Some(Cause::Deleted)));
    let restored: Issue = patch(client, json!({"deleted": false})).json();
    assert_eq!(restored, Issue { revision: 3, updated: restored.updated, ..before });
}

#[test]
fn text_merges_by_words_in_any_script_and_keeps_its_line_ends() {
    let cases = [
        ("a b c", "A b c", "a b C", Some("A b C")),
        ("one\r\n\r\ntwo", "zero one\r\n\r\ntwo", "one\r\n\r\ntwo\n", Some("zero one\r\n\r\ntwo\n")),
        ("今日は晴れです", "明日は晴れです", "今日は晴れでした", Some("明日は晴れでした")),
        ("<<<<<<< a\n=======", "<<<<<<< b\n=======", "<<<<<<< a\n======= c", Some("<<<<<<< b\n======= c")),
        ("end", "end mine", "end theirs", None),
        ("", "mine", "theirs", None),
        ("keep this", "keep", "keep these", None),
    ];
    for (base, mine, theirs, expected) in cases {
        assert_eq!(merge(base, mine, theirs).as_deref(), expected, "{base:?}");
    }
}
