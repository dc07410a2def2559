//! Serves a store's tables as GraphQL, in the dialect of Subsquid's OpenReader.
//!
//! `sdl` derives the API from the entities. A request is validated against it, becomes a `plan`,
//! is run by `fetch` with one statement for each list in the query, and is written out by `render`.

mod error;
mod fetch;
mod http;
mod limits;
mod plan;
mod render;
mod sdl;
mod service;

pub use error::ApiError;
pub use limits::Limits;
pub use service::{Api, Request};
