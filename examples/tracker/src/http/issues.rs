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
use tracker_api::{Hit, Id, Issue, Page, Patch};

use super::{Refusal, Shared};
use crate::write::Write;

const LARGEST_PAGE: u32 = 20_000;
const MOST_HITS: u32 = 50;
const LONGEST_SEARCH: usize = 200;
const LONGEST_KEY: usize = 100;

type IssueId = Result<Path<Id>, PathRejection>;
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

pub(super) async fn read(State(server): Shared, id: IssueId) -> Result<Json<Issue>, Refusal> {
    let Path(id) = id?;
    server.readers.read(move |reader| reader.issue(id)).await?.map(Json).ok_or_else(|| missing(id))
}

#[derive(Deserialize)]
pub(super) struct Search {
    q: String,
}

pub(super) async fn search(
    State(server): Shared,
    query: Result<Query<Search>, QueryRejection>,
) -> Result<Json<Vec<Hit>>, Refusal> {
    let Query(Search { q: text }) = query?;
    if text.chars().count() > LONGEST_SEARCH {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, format!("a search has at most {LONGEST_SEARCH} characters")));
    }
    Ok(Json(server.readers.read(move |reader| reader.search(&text, MOST_HITS)).await?))
}

pub(super) async fn create(
    State(server): Shared,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, Refusal> {
    let key = match headers.get("idempotency-key").map(|key| key.to_str()) {
        None => format!("{:032x}", fastrand::u128(..)),
        Some(Ok(key)) if (1..=LONGEST_KEY).contains(&key.len()) => key.into(),
        Some(_) => {
            let error = format!("an Idempotency-Key has from 1 to {LONGEST_KEY} ASCII characters");
            return Err(Refusal::new(StatusCode::BAD_REQUEST, error));
        }
    };
    let created = server.queue.write(Write::Create { key, fields: checked(body)? }).await?;
    let issue = created.ok_or_else(|| Refusal::new(StatusCode::GONE, "the issue with this key has been deleted"))?;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/api/issues/{}", issue.id))], Json(issue)))
}

pub(super) async fn patch(State(server): Shared, id: IssueId, body: Body) -> Result<Json<Issue>, Refusal> {
    let Path(id) = id?;
    server.queue.write(Write::Patch(id, checked(body)?)).await?.map(Json).ok_or_else(|| missing(id))
}

pub(super) async fn delete(State(server): Shared, id: IssueId) -> Result<StatusCode, Refusal> {
    let Path(id) = id?;
    server.queue.write(Write::Delete(id)).await?.map(|_| StatusCode::NO_CONTENT).ok_or_else(|| missing(id))
}

/// Before the queue, so that one client's bad patch is never merged with another's good one.
fn checked(body: Body) -> Result<Patch, Refusal> {
    let Json(patch) = body?;
    patch.check()?;
    Ok(patch)
}

fn missing(id: Id) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("there is no issue {id}"))
}
