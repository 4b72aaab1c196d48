//! Every answer that is not a success: a status, and a [`Problem`] as JSON.

use axum::{
    Json,
    extract::rejection::{JsonRejection, PathRejection, QueryRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use tracker_api::{Cause, Problem};

use super::LARGEST_BODY;
use crate::{queue::NotWritten, store::StoreError};

pub(super) struct Refusal(StatusCode, Problem);

impl Refusal {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Refusal(status, Problem::new(error))
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Refusal(status, self.1)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry = (self.0 == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "1")]);
        (self.0, retry, Json(self.1)).into_response()
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        let status = match problem.cause {
            Some(Cause::Conflict) => StatusCode::CONFLICT,
            Some(Cause::Deleted | Cause::Missing) => StatusCode::NOT_FOUND,
            None => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Refusal(status, problem)
    }
}

impl From<NotWritten> for Refusal {
    fn from(reason: NotWritten) -> Self {
        let error = match reason {
            NotWritten::Overloaded => "the server has too much to write, and changed nothing".into(),
            NotWritten::Stopping => "the server is stopping".into(),
            NotWritten::Failed(cause) => format!("the server could not write to its file: {cause}"),
        };
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the server could not read its file: {error}"))
    }
}

impl From<JsonRejection> for Refusal {
    fn from(rejection: JsonRejection) -> Self {
        match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Refusal::new(status, format!("a body has at most {LARGEST_BODY} bytes"))
            }
            status => Refusal::new(status, rejection.body_text()),
        }
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Refusal::new(rejection.status(), rejection.body_text())
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Refusal::new(rejection.status(), rejection.body_text())
    }
}
