//! The GraphQL API of chainwake.
