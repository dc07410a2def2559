//! Keeps a SQL database in step with blockchains and serves it as GraphQL.
