//! Serves a store's tables as GraphQL, in the dialect of Subsquid's OpenReader.
//!
//! `sdl` derives the API from the entities. A request is validated against it, becomes a `plan`,
//! is run by `fetch` with one statement for each list in the query, and is written out by `render`.
//! A subscription is `live`: the same, again after each commit that wrote to a table which it read.

mod api;
mod error;
mod fetch;
mod http;
mod limits;
mod live;
mod plan;
mod render;
mod roots;
mod sdl;
mod service;
mod status;
mod vitals;

pub use api::{Access, Api, Settings};
pub use error::ApiError;
pub use limits::Limits;
pub use service::Request;
pub use vitals::Report;
