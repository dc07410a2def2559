//! Failures, sorted by what the caller does next.

/// A failure of the database. The text never holds credentials or SQL.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// It may pass: open the store again later.
    #[error("{0}")]
    Unavailable(String),
    /// It will not pass until someone acts.
    #[error("{0}")]
    Refused(String),
    /// There are no tables to read.
    #[error(
        "nothing has been indexed yet; run `chainwake sync` or `chainwake run` (`dev` has a database of its own)"
    )]
    NotIndexed,
    /// A read passed a limit of size or time.
    #[error("{0}")]
    OverLimit(String),
}

impl StoreError {
    /// Whether the database is there, and another indexer holds it.
    pub fn is_held(&self) -> bool {
        matches!(self, Self::Unavailable(cause) if cause.ends_with(crate::backend::LOCK_IS_HELD))
    }

    pub(crate) fn damaged(what: &str, cause: impl std::fmt::Display) -> Self {
        Self::Refused(format!("{what} in the database cannot be read: {cause}"))
    }

    pub(crate) fn too_slow() -> Self {
        Self::OverLimit("a database statement passed the time limit".into())
    }
}

/// A failure of a handler's call.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// The call was wrong and changed nothing. The handler may catch this.
    #[error("{0}")]
    Rejected(String),
    /// The store failed, and every later call on it fails too.
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;
