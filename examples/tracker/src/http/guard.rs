//! Checks that every request passes before it reaches a handler.

use axum::{
    extract::{Request, State},
    http::{StatusCode, header, uri::Authority},
};

use super::{Refusal, Shared};

/// The tracker has no accounts, and any page that its user visits can reach loopback.
pub(super) async fn same_site_only(request: Request) -> Result<Request, Refusal> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(header::HOST).unwrap_or_default();

    // A site can point its own name at 127.0.0.1. Any port will do, for the sake of a tunnel.
    let is_loopback =
        |name: &str| ["localhost", "127.0.0.1", "[::1]"].iter().any(|ours| name.eq_ignore_ascii_case(ours));
    if !host.parse::<Authority>().is_ok_and(|authority| is_loopback(authority.host())) {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "the Host header must name localhost or 127.0.0.1"));
    }
    if header(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "the Origin header names another site"));
    }
    Ok(request)
}

/// A page can outlive its server, and the next one on that port may have another file, with other issues by those ids.
pub(super) async fn same_database_only(State(server): Shared, request: Request) -> Result<Request, Refusal> {
    match request.headers().get("tracker-database") {
        Some(name) if *name != server.database => {
            Err(Refusal::new(StatusCode::PRECONDITION_FAILED, "the server now has another database"))
        }
        _ => Ok(request),
    }
}
