//! The handlers that list, read, search, create, patch and delete issues.

use axum::{
    Json,
    extract::{
        Path, Query, State,
        rejection::{JsonRejection, PathRejection, QueryRejection},
    },
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use serde::Deserialize;
use tracker_api::{Hit, Hits, Id, Issue, Page, Patch, Problem};

use super::{Refusal, Shared};
use crate::{
    store::Search,
    write::{Name, Write},
};

const LARGEST_PAGE: u32 = 20_000;
const MOST_HITS: u32 = 50;
const LONGEST_SEARCH: usize = 200;
const LONGEST_KEY: usize = 100;

type IssuePath = Result<Path<String>, PathRejection>;
type Body = Result<Json<Patch>, JsonRejection>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Listing {
    #[serde(default)]
    after: Id,
    limit: Option<u32>,
}

pub(super) async fn list(
    State(server): Shared,
    query: Result<Query<Listing>, QueryRejection>,
) -> Result<Json<Page>, Refusal> {
    let Query(Listing { after, limit }) = query?;
    let limit @ 1..=LARGEST_PAGE = limit.unwrap_or(LARGEST_PAGE) else {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, format!("limit is from 1 to {LARGEST_PAGE}")));
    };
    Ok(Json(server.readers.read(move |reader| reader.page(after, limit)).await?))
}

pub(super) async fn read(State(server): Shared, path: IssuePath) -> Result<Json<Issue>, Refusal> {
    let name = name(path)?;
    let missing = Problem::missing(&name);
    Ok(Json(server.readers.read(move |reader| reader.issue(&name)).await?.ok_or(missing)?))
}

pub(super) async fn hits(
    State(server): Shared,
    query: Result<Query<Search>, QueryRejection>,
) -> Result<Json<Hits>, Refusal> {
    let Query(search) = query?;
    if search.q.chars().count() > LONGEST_SEARCH {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, format!("a search has at most {LONGEST_SEARCH} characters")));
    }
    Ok(Json(server.readers.read(move |reader| reader.search(&search, MOST_HITS)).await?))
}

pub(super) async fn search(
    server: Shared,
    query: Result<Query<Search>, QueryRejection>,
) -> Result<Json<Vec<Hit>>, Refusal> {
    Ok(Json(hits(server, query).await?.0.hits))
}

pub(super) async fn create(
    State(server): Shared,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, Refusal> {
    let key = idempotency_key(&headers)?.unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
    let fields = checked(body)?;
    if !fields.only_overwrites() {
        return Err(Problem::new("a new issue has no `deleted` or `based_on`").into());
    }
    let created = server.queue.write(Write::Create { key, fields }).await?;
    let issue = created.map_err(|deleted| Refusal::from(deleted).with_status(StatusCode::GONE))?;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/api/issues/{}", issue.id))], Json(issue)))
}

pub(super) async fn patch(
    State(server): Shared,
    path: IssuePath,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Issue>, Refusal> {
    let write = Write::Patch { key: idempotency_key(&headers)?, issue: name(path)?, patch: checked(body)? };
    Ok(Json(server.queue.write(write).await??))
}

pub(super) async fn delete(State(server): Shared, path: IssuePath, headers: HeaderMap) -> Result<StatusCode, Refusal> {
    let write = Write::Patch { key: idempotency_key(&headers)?, issue: name(path)?, patch: Patch::deletion() };
    server.queue.write(write).await??;
    Ok(StatusCode::NO_CONTENT)
}

fn name(path: IssuePath) -> Result<Name, Refusal> {
    let Path(text) = path?;
    let name = text.strip_prefix('~').map(|key| Name::Key(key.into())).or_else(|| text.parse().ok().map(Name::Id));
    name.ok_or_else(|| {
        Refusal::new(StatusCode::BAD_REQUEST, "an issue is named by a whole number, or by ~ and its key")
    })
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Refusal> {
    match headers.get("idempotency-key").map(|key| key.to_str()) {
        None => Ok(None),
        Some(Ok(key)) if (1..=LONGEST_KEY).contains(&key.len()) => Ok(Some(key.into())),
        Some(_) => {
            let error = format!("an Idempotency-Key has from 1 to {LONGEST_KEY} ASCII characters");
            Err(Refusal::new(StatusCode::BAD_REQUEST, error))
        }
    }
}

/// Validates a patch before it is queued, so that one client's bad patch is never merged with another's good one.
fn checked(body: Body) -> Result<Patch, Refusal> {
    let Json(patch) = body?;
    patch.check()?;
    Ok(patch)
}
