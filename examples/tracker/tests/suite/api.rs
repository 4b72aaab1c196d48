//! Each route, used as intended.

use serde_json::{Value, json};
use tracker_api::{Hit, Hits, Id, Issue, Page, Priority, Status};

use crate::support::{Client, Running};

#[test]
fn an_issue_is_created_patched_and_deleted() {
    let (_folder, server) = Running::fresh(0);
    let client = &server.client;
    let created = client.send("POST", "/api/issues", json!({"title": "Leak <b>'; --", "priority": "high"}));
    assert_eq!((created.status, created.headers["location"].to_str().unwrap()), (201, "/api/issues/1"));

    let patched: Issue = client.send("PATCH", "/api/issues/1", json!({"status": "done", "assignee": "Zoë"})).json();
    assert_eq!((&*patched.title, patched.priority), ("Leak <b>'; --", Priority::High));
    assert_eq!((patched.status, &*patched.assignee, patched.revision), (Status::Done, "Zoë", 2));
    assert_eq!(client.get::<Issue>("/api/issues/1"), patched);
    let row = json!([1, 2, patched.title, "done", "Zoë", "high", patched.updated]);
    assert_eq!(client.get::<Value>("/api/issues")["issues"], json!([row]));

    assert_eq!(client.send("DELETE", "/api/issues/1", Value::Null).status, 204);
    assert_eq!(client.send("GET", "/api/issues/1", Value::Null).status, 404);
    assert_eq!(client.send("POST", "/api/issues", json!({})).json::<Issue>().id, 2);
}

#[test]
fn a_repeated_creation_has_no_second_effect() {
    let (_folder, server) = Running::fresh(0);
    let create = |key| server.client.try_send("POST", "/api/issues", &[("idempotency-key", key)], "{}").unwrap();
    assert_eq!(["a", "b", "a"].map(|key| create(key).json::<Issue>().id), [1, 2, 1]);
    server.client.send("DELETE", "/api/issues/1", Value::Null);
    assert_eq!(create("a").status, 410);
    assert_eq!(server.client.get::<Page>("/api/issues").total, 1);
}

#[test]
fn pages_hold_every_issue_once() {
    let (_folder, server) = Running::fresh(10);
    server.client.send("DELETE", "/api/issues/4", Value::Null);
    let (mut pages, mut next) = (Vec::new(), Some(0));
    while let Some(after) = next {
        let page: Page = server.client.get(&format!("/api/issues?after={after}&limit=3"));
        assert_eq!((page.total, page.revision), (9, 11));
        pages.push(Vec::from_iter(page.issues.iter().map(|issue| issue.id)));
        next = page.next;
    }
    assert_eq!(pages, [[1, 2, 3], [5, 6, 7], [8, 9, 10]]);
}

fn found(client: &Client, query: &str) -> Vec<Id> {
    let escaped: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
    client.get::<Vec<Hit>>(&format!("/api/search?q={escaped}")).iter().map(|hit| hit.id).collect()
}

#[test]
fn a_search_follows_edits_and_takes_its_query_as_plain_words() {
    let (_folder, server) = Running::fresh(0);
    let client = &server.client;
    client.send("POST", "/api/issues", json!({"title": "Menu", "description": "The café is NOT open"}));
    client.send("POST", "/api/issues", json!({"title": "Cafe", "description": "Closed"}));
    assert_eq!(found(client, "CAF"), [2, 1], "a title counts for more");
    assert_eq!(found(client, "cafe NOT \"open ("), [1]);
    for odd in ["", "*", "\"", "title:menu", "\0", "a OR b"] {
        assert_eq!(found(client, odd), [0; 0], "{odd:?}");
    }
    assert_eq!(client.get::<Vec<Hit>>("/api/search?q=open")[0].excerpt, ["The café is NOT ", "open", ""]);

    client.send("PATCH", "/api/issues/1", json!({"description": "Soup"}));
    client.send("DELETE", "/api/issues/2", Value::Null);
    assert_eq!((found(client, "cafe"), found(client, "soup menu")), (vec![], vec![1]));
}

#[test]
fn a_search_ignores_accents_case_and_the_shape_of_quotes_and_finds_a_number_first() {
    let (_folder, server) = Running::fresh(0);
    let client = &server.client;
    for title in ["Łódź", "Ελλάδα", "Yesterday's totals", "See #2, 2 and 22"] {
        client.send("POST", "/api/issues", json!({"title": title, "description": title}));
    }
    let searches = ["lodz", "ελλαδα", "yesterday’s", "#2", "2"];
    assert_eq!(searches.map(|text| found(client, text)), [vec![1], vec![2], vec![3], vec![2, 4], vec![2, 4]]);
    assert_eq!(client.get::<Vec<Hit>>("/api/search?q=lodz")[0].excerpt, ["", "Łódź", ""]);
}

#[test]
fn hits_come_in_parts_with_their_total_and_follow_the_filters() {
    let (_folder, server) = Running::fresh(600);
    let issues = server.client.get::<Page>("/api/issues").issues;
    let (mut ids, mut next) = (Vec::new(), Some(0));
    let expected = Vec::from_iter(issues.iter().filter(|issue| issue.status == Status::Open).map(|issue| issue.id));
    while let Some(skip) = next {
        let part: Hits = server.client.get(&format!("/api/hits?q=see&status=open&skip={skip}"));
        assert_eq!(part.total as usize, expected.len());
        ids.extend(part.hits.iter().map(|hit| hit.id));
        next = part.next;
    }
    ids.sort();
    assert_eq!(ids, expected);
    let of_nobody = issues.iter().filter(|issue| issue.assignee.is_empty()).count();
    assert_eq!(server.client.get::<Hits>("/api/hits?q=see&assignee=").total as usize, of_nobody);
}

#[test]
fn an_issue_can_be_named_by_its_key() {
    let (_folder, server) = Running::fresh(1);
    let (client, database) = (&server.client, server.client.get::<Page>("/api/issues").database);
    client.try_send("POST", "/api/issues", &[("idempotency-key", "a/b c")], "{}").unwrap();
    let id = |key: &str| client.get::<Value>(&format!("/api/issues/~{key}"))["id"].as_i64();
    let keys = [&format!("{database}-1"), "a%2Fb%20c", &format!("{database}-2"), "0123456789abcdef-1"];
    assert_eq!(keys.map(id), [Some(1), Some(2), None, None]);
}
