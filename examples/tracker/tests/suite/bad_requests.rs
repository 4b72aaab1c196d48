//! Requests that are refused: each says why, and changes nothing.

use serde_json::json;
use tracker_api::{Field, Page, Problem};

use crate::support::Running;

#[test]
fn a_bad_request_gets_its_cause() {
    let (_folder, server) = Running::fresh(1);
    let before: Page = server.client.get("/api/issues");
    let long_title = json!({"title": "é".repeat(201), "status": "done"}).to_string();
    let too_large = json!({"description": "x".repeat(512 * 1024)}).to_string();
    let cases = [
        ("PATCH", "/api/issues/1", r#"{"title": "#, 400, "EOF"),
        ("PATCH", "/api/issues/1", r#"{"titel": "a"}"#, 422, "unknown field `titel`"),
        ("PATCH", "/api/issues/1", r#"{"status": "lost"}"#, 422, "expected one of `open`"),
        ("PATCH", "/api/issues/1", r#"{"title": "a\nb"}"#, 422, "single line"),
        ("PATCH", "/api/issues/1", &long_title, 422, "at most 200 characters, and this one has 201"),
        ("PATCH", "/api/issues/1", &too_large, 413, "at most 524288 bytes"),
        ("PATCH", "/api/issues/1", "", 415, "Content-Type"),
        ("POST", "/api/issues", &long_title, 422, "at most 200"),
        ("PATCH", "/api/issues/2", "{}", 404, "no issue 2"),
        ("DELETE", "/api/issues/2", "", 404, "no issue 2"),
        ("GET", "/api/issues/one", "", 400, "whole number"),
        ("GET", "/api/issues?limit=0", "", 400, "from 1 to 20000"),
        ("GET", "/api/events?since=x", "", 400, "since"),
        ("GET", "/api/search", "", 400, "`q`"),
        ("PUT", "/api/issues/1", "{}", 405, "method"),
        ("GET", "/api/nothing", "", 404, "path"),
    ];
    for (method, path, body, status, cause) in cases {
        let answer = server.client.try_send(method, path, &[], body).unwrap();
        assert!(answer.status == status && answer.json::<Problem>().error.contains(cause), "{path}: {answer:?}");
    }
    let blamed = server.client.try_send("PATCH", "/api/issues/1", &[], &long_title).unwrap().json::<Problem>().field;
    assert_eq!(blamed, Some(Field::Title));
    assert_eq!(server.client.get::<Page>("/api/issues"), before);
}

#[test]
fn another_sites_host_or_origin_is_refused() {
    let (_folder, server) = Running::fresh(0);
    let status = |header| server.client.try_send("POST", "/api/issues", &[header], "{}").unwrap().status;
    for host in ["site.example", "localhost.site.example:80", "127.0.0.1.site.example"] {
        assert_eq!(status(("host", host)), 403, "{host}");
    }
    for origin in ["http://site.example", "null", "http://127.0.0.1:1"] {
        assert_eq!(status(("origin", origin)), 403, "{origin}");
    }
    assert_eq!(server.client.get::<Page>("/api/issues").total, 0);
    assert_eq!([status(("origin", &server.client.address)), status(("host", "localhost:9000"))], [201, 201]);
    assert!(server.client.address.starts_with("http://127.0.0.1:"));
}

#[test]
fn a_request_that_was_meant_for_another_database_is_refused() {
    let (_folder, server) = Running::fresh(1);
    let delete = |name| server.client.try_send("DELETE", "/api/issues/1", &[("tracker-database", name)], "").unwrap();
    let ours = server.client.get::<Page>("/api/issues").database;
    assert_eq!([delete("other").status, delete(&ours).status], [412, 204]);
}
