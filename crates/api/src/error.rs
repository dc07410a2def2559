//! Why a request got no data.

use apollo_compiler::response::GraphQLError;
use chainwake_schema::InvalidValue;
use chainwake_store::StoreError;
use chainwake_submissions::Rejection;
use serde_json::json;

/// A failed request. No message holds SQL or credentials.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// It was refused before it ran.
    #[error("{}", .0.first().map_or("", |error| &error.message))]
    Invalid(Vec<GraphQLError>),
    /// It failed while it ran.
    #[error("{0}")]
    Failed(String),
    /// The database cannot answer at the moment.
    #[error("{0}")]
    Unavailable(String),
}

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

impl ApiError {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(vec![GraphQLError::new(message, None, &Default::default())])
    }

    /// The list under `errors` in a response.
    pub(crate) fn errors(&self) -> serde_json::Value {
        match self {
            Self::Invalid(errors) => json!(errors),
            Self::Failed(message) | Self::Unavailable(message) => json!([{ "message": message }]),
        }
    }

    /// The GraphQL response.
    pub fn to_json(&self) -> String {
        match self {
            Self::Failed(_) => json!({ "errors": self.errors(), "data": null }).to_string(),
            _ => json!({ "errors": self.errors() }).to_string(),
        }
    }
}

impl From<InvalidValue> for ApiError {
    fn from(cause: InvalidValue) -> Self {
        Self::Failed(format!("a stored value does not fit the schema: {cause}"))
    }
}

impl From<Rejection> for ApiError {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::TooMany(_) | Rejection::Unavailable(_) => Self::Unavailable(rejection.to_string()),
            _ => Self::invalid(rejection.to_string()),
        }
    }
}

/// The database's own words may name hosts, files and tables, so they go only to the log.
impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::OverLimit(message) => Self::Failed(message),
            StoreError::NotIndexed => Self::Unavailable("nothing is indexed yet".into()),
            StoreError::Unavailable(cause) => {
                tracing::debug!("a query failed: {cause}");
                Self::Unavailable("the database is not available".into())
            }
            StoreError::Refused(cause) => {
                tracing::error!("a query failed: {cause}");
                Self::Failed("the database could not run the query; the server's log says why".into())
            }
        }
    }
}
