//! The fields at the root of the API, for its schema and its planner alike.

use chainwake_schema::names::{camel_case, plural};
use chainwake_schema::{EntityId, Kind, Scalar, Schema};

use crate::Access;

/// The parts of an aggregate besides `count`, and the endings of their types' names.
pub(crate) const MEASURES: [(&str, &str); 5] =
    [("key", "Key"), ("sum", "Sum"), ("avg", "Avg"), ("min", "Min"), ("max", "Max")];

/// By name.
pub(crate) type Roots = Vec<(String, RootField)>;

pub(crate) struct RootField {
    pub(crate) form: Form,
    /// The name of its entity or interface.
    pub(crate) ty: String,
    /// The entities whose rows it gives, by name.
    pub(crate) members: Vec<EntityId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    List,
    ById,
    Connection,
    Aggregate,
    SquidStatus,
    ChainStatus,
    Transaction,
}

pub(crate) fn roots(schema: &Schema, access: Access, has_squid_status: bool) -> Roots {
    let mut roots = Roots::new();
    let mut add = |name: String, form, ty: &str, members: &[EntityId]| {
        roots.push((name, RootField { form, ty: ty.to_owned(), members: members.to_vec() }));
    };
    let visible = || schema.iter().filter(|(_, entity)| access.sees(entity.private));
    for (id, entity) in visible() {
        add(entity.list_query.clone(), Form::List, &entity.name, &[id]);
        add(entity.by_id_query.clone(), Form::ById, &entity.name, &[id]);
        // As in Subsquid, `listQueryName` does not rename the connection.
        add(plural(&camel_case(&entity.name)) + "Connection", Form::Connection, &entity.name, &[id]);
        add(entity.list_query.clone() + "Aggregate", Form::Aggregate, &entity.name, &[id]);
    }
    for interface in schema.interfaces.iter().filter(|interface| interface.is_queryable) {
        let mut members: Vec<_> = visible()
            .filter(|(_, entity)| entity.interfaces.contains(&interface.name))
            .map(|(id, _)| id)
            .collect();
        members.sort_by_key(|id| &schema[*id].name);
        let list = plural(&camel_case(&interface.name));
        add(list.clone(), Form::List, &interface.name, &members);
        add(list + "Connection", Form::Connection, &interface.name, &members);
    }
    if has_squid_status {
        add("squidStatus".into(), Form::SquidStatus, "SquidStatus", &[]);
    }
    add("chainStatus".into(), Form::ChainStatus, "ChainStatus", &[]);
    add("chainTransaction".into(), Form::Transaction, "ChainTransaction", &[]);
    roots
}

/// What a measure makes of a field of this kind, if it applies.
pub(crate) fn measure_kind(measure: &str, kind: &Kind) -> Option<Kind> {
    use Scalar::{BigDecimal, BigInt, DateTime, Float, Int, String};
    match (measure, kind) {
        ("key", Kind::Relation(_)) => Some(Kind::TEXT),
        ("key", kind) if kind.is_ordered() => Some(kind.clone()),
        ("sum", Kind::Scalar(Int)) => Some(Kind::Scalar(BigInt)),
        ("avg", Kind::Scalar(Int | Float | BigInt | BigDecimal)) => Some(Kind::Scalar(BigDecimal)),
        ("sum", Kind::Scalar(Float | BigInt | BigDecimal)) => Some(kind.clone()),
        ("min" | "max", Kind::Scalar(Int | Float | BigInt | BigDecimal | DateTime | String)) => {
            Some(kind.clone())
        }
        _ => None,
    }
}
