//! Checks that every request passes before it reaches a handler.

use axum::{
    extract::{Request, State},
    http::{StatusCode, header, uri::Authority},
};

use super::{Refusal, Shared};

/// Refuses requests from other sites. The tracker has no accounts, and any page that its user visits can reach
/// loopback.
pub(super) async fn same_site_only(request: Request) -> Result<Request, Refusal> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(header::HOST).unwrap_or_default();

    // Check the host, because a site can point its own name at 127.0.0.1. Allow any port, so that tunnels work.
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

/// Refuses a request that is meant for another database. A page can outlive its server, and the next server on that
/// port may have another file, in which the same ids belong to other issues.
pub(super) async fn same_database_only(State(server): Shared, request: Request) -> Result<Request, Refusal> {
    match request.headers().get("tracker-database") {
        Some(name) if *name != server.database => {
            Err(Refusal::new(StatusCode::PRECONDITION_FAILED, "the server now has another database"))
        }
        _ => Ok(request),
    }
}
