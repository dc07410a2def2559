//! The entity model of a chainwake project, and the values and queries that it gives meaning to.

mod datetime;
mod decimal;
mod model;
pub mod names;
mod parse;
mod privacy;
mod query;
mod text;
mod value;

pub use datetime::DateTime;
pub use decimal::Decimal;
pub use model::{
    Entity, EntityId, Enum, Field, Index, Interface, Kind, Lookup, Member, Object, Scalar, Schema, Type,
    Union, VARIANT_KEY,
};
pub use parse::SchemaError;
pub use query::{Comparison, Filter, Order, Path, Placement, Query, Test};
pub use text::Text;
pub use value::{InvalidValue, Row, Value, canonical_json, parse_bytes};
