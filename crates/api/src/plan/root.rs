//! Plans the fields at the root: lists, rows by id, connections, aggregates and statuses.

use apollo_compiler::Name;
use apollo_compiler::executable::{Field, Operation};
use chainwake_schema::{EntityId, Filter, Kind, Member, Order, Path, Query, Value};

use super::selection::{Group, Selections};
use super::{Fetch, Planner, Shape, Source, output, typename};
use crate::error::{ApiError, Result};
use crate::roots::{Form, measure_kind};

const DEFAULT_PAGE: u64 = 100;

/// The fields at the root of a response, by key.
pub(crate) type Plan = Vec<(Name, Root)>;

pub(crate) enum Root {
    Typename(Name),
    /// Answered from the schema.
    Introspection,
    One(Listing),
    Many(Listing),
    /// The listing has one row more than `first`, to tell whether there is a next page.
    Connection {
        listing: Listing,
        parts: Vec<(Name, Part)>,
        after: u64,
        first: usize,
        needs_rows: bool,
        needs_total: bool,
    },
    /// Keys of the response, each with the name of its field.
    Status {
        is_squid: bool,
        fields: Vec<(Name, Name)>,
    },
    Transaction {
        chain: String,
        hash: String,
        fields: Vec<(Name, Name)>,
    },
}

/// The rows of one entity, or of an interface's entities merged.
pub(crate) struct Listing {
    pub(crate) members: Vec<Fetch>,
    /// What is left to do after the database has done its part for each member.
    pub(crate) order: Vec<SortKey>,
    pub(crate) skip: usize,
    pub(crate) take: usize,
}

pub(crate) struct SortKey {
    /// For each member, the column with the value. With none, the key is the entity's name.
    pub(crate) columns: Vec<usize>,
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

/// A field of a connection, its page info or an edge.
pub(crate) enum Part {
    Typename(Name),
    TotalCount,
    PageInfo(Vec<(Name, Part)>),
    Edges(Vec<(Name, Part)>),
    /// The row, in this view of its fetch.
    Node(usize),
    /// In the page info, that of the first edge.
    Cursor,
    EndCursor,
    HasNextPage,
    HasPreviousPage,
}

impl Root {
    /// At least how many statements it may take.
    pub(crate) fn statements(&self) -> usize {
        let of =
            |listing: &Listing| listing.members.iter().map(|fetch| 1 + fetch.children.len()).sum::<usize>();
        match self {
            Self::Typename(_) | Self::Introspection | Self::Transaction { .. } => 0,
            Self::Status { .. } => 1,
            Self::One(listing) | Self::Many(listing) => of(listing),
            Self::Connection { listing, needs_total, .. } => of(listing) + usize::from(*needs_total),
        }
    }
}

impl Listing {
    fn of(fetch: Fetch) -> Self {
        Self { members: vec![fetch], order: Vec::new(), skip: 0, take: usize::MAX }
    }

    /// Each member is asked for as many rows as could reach the page.
    fn merging(mut members: Vec<Fetch>) -> Self {
        let Some(Query { order, offset, limit, .. }) = members.first().map(|fetch| fetch.query.clone())
        else {
            return Self { members, order: Vec::new(), skip: 0, take: 0 };
        };
        // `_type` is the only key whose name starts with the separator.
        let is_type = |key: &Order| key.path[0].is_empty();
        for Fetch { query, .. } in &mut members {
            query.order.retain(|key| !is_type(key));
            (query.offset, query.limit) = (0, limit.map(|limit| limit.saturating_add(offset)));
        }
        let by_id = Order { path: vec!["id".into()], descending: false, nulls_first: false };
        let sort_key = |key: Order| {
            let columns = members
                .iter_mut()
                .filter(|_| !is_type(&key))
                .map(|fetch| fetch.column_at(key.path.clone()))
                .collect();
            SortKey { columns, descending: key.descending, nulls_first: key.nulls_first }
        };
        let order = order.into_iter().chain([by_id]).map(sort_key).collect();
        Self { members, order, skip: offset as usize, take: limit.map_or(usize::MAX, |limit| limit as usize) }
    }
}

impl<'a> Planner<'a> {
    pub(crate) fn plan(&self, operation: &'a Operation) -> Result<Plan> {
        let root = &operation.selection_set;
        self.check_size(root)?;
        self.collect(&root.ty, &[root])
            .into_iter()
            .map(|group| Ok((group.key.clone(), self.root(&root.ty, &group)?)))
            .collect()
    }

    fn root(&self, ty: &Name, Group { field, selections, .. }: &Group<'a>) -> Result<Root> {
        let Some((_, root)) = self.roots.iter().find(|(name, _)| field.name == **name) else {
            return Ok(if field.name == "__typename" {
                Root::Typename(ty.clone())
            } else {
                Root::Introspection
            });
        };
        let listing = |fetch: &dyn Fn(EntityId) -> Result<Fetch>| match self.schema.entity(&root.ty) {
            Some(entity) => fetch(entity).map(Listing::of),
            None => root.members.iter().copied().map(fetch).collect::<Result<_>>().map(Listing::merging),
        };
        let fields = || {
            self.collect(&root.ty, selections)
                .into_iter()
                .map(|group| (group.key.clone(), group.field.name.clone()))
                .collect()
        };
        Ok(match root.form {
            Form::List => Root::Many(listing(&|entity| {
                self.fetch(entity, "id", self.query(entity, field)?, selections)
            })?),
            Form::Aggregate => Root::Many(listing(&|entity| self.aggregate(entity, field, selections))?),
            Form::ById => {
                let id =
                    self.argument(field, "id").map_or(Ok(Value::Null), |id| id.value("id", &Kind::TEXT))?;
                Root::One(listing(&|entity| {
                    self.fetch(entity, "id", Filter::equal("id", id.clone()).into(), selections)
                })?)
            }
            Form::Connection => {
                let (after, first) = self.page(field)?;
                let mut listing = listing(&|entity| {
                    let query = Query { offset: after, limit: Some(first + 1), ..self.query(entity, field)? };
                    Ok(Fetch::new(entity, "id", query))
                })?;
                let parts = self.parts(&mut listing, field, selections)?;
                let needs_rows =
                    parts.iter().any(|(_, part)| matches!(part, Part::Edges(_) | Part::PageInfo(_)));
                let needs_total = parts.iter().any(|(_, part)| matches!(part, Part::TotalCount));
                Root::Connection { listing, parts, after, first: first as usize, needs_rows, needs_total }
            }
            Form::SquidStatus | Form::ChainStatus => {
                Root::Status { is_squid: root.form == Form::SquidStatus, fields: fields() }
            }
            Form::Transaction => {
                let [chain, hash] =
                    ["chain", "hash"].map(|name| self.argument(field, name).map(|it| it.as_str().to_owned()));
                Root::Transaction {
                    chain: chain.unwrap_or_default(),
                    hash: hash.unwrap_or_default(),
                    fields: fields(),
                }
            }
        })
    }

    /// How many rows a connection skips, and how many it takes.
    fn page(&self, field: &'a Field) -> Result<(u64, u64)> {
        if self.argument(field, "orderBy").is_none_or(|keys| keys.items().is_empty()) {
            return Err(ApiError::invalid("a connection needs `orderBy`"));
        }
        let after = self
            .argument(field, "after")
            .map(|cursor| cursor.as_str().parse().ok().filter(|after| (1..1 << 53).contains(after)));
        let after = after.unwrap_or(Some(0)).ok_or_else(|| ApiError::invalid("`after` is not a cursor"))?;
        Ok((after, self.count(field, "first")?.unwrap_or(DEFAULT_PAGE)))
    }

    fn parts(
        &self,
        listing: &mut Listing,
        owner: &Field,
        selections: &Selections<'a>,
    ) -> Result<Vec<(Name, Part)>> {
        let ty = &owner.selection_set.ty;
        let part = |Group { key, field, selections }: Group<'a>| {
            let part = match field.name.as_str() {
                "totalCount" => Part::TotalCount,
                "pageInfo" => Part::PageInfo(self.parts(listing, field, &selections)?),
                "edges" => Part::Edges(self.parts(listing, field, &selections)?),
                "node" => {
                    let view = listing.members.first().map_or(0, |fetch| fetch.views.len());
                    listing.members.iter_mut().try_for_each(|fetch| self.add_view(fetch, &selections))?;
                    Part::Node(view)
                }
                "cursor" | "startCursor" => Part::Cursor,
                "endCursor" => Part::EndCursor,
                "hasNextPage" => Part::HasNextPage,
                "hasPreviousPage" => Part::HasPreviousPage,
                _ => Part::Typename(ty.clone()),
            };
            Ok((key.clone(), part))
        };
        self.collect(ty, selections).into_iter().map(part).collect()
    }

    fn aggregate(&self, entity: EntityId, root: &'a Field, selections: &Selections<'a>) -> Result<Fetch> {
        let keys = self
            .argument(root, "groupBy")
            .map(|keys| keys.items().iter().map(|key| key.as_str().to_owned()).collect::<Vec<_>>());
        let (keys, mut fetch) =
            (keys.unwrap_or_default(), Fetch::new(entity, "count", self.query(entity, root)?));
        let mut outputs = Vec::new();
        for Group { key, field, selections } in self.collect(&root.selection_set.ty, selections) {
            let (prefix, ty): (Path, _) = (vec![field.name.to_string()], &field.selection_set.ty);
            let measured = |Group { key, field: inner, .. }: Group<'a>| match self.schema[entity]
                .member(&inner.name)
            {
                Some(Member::Field(_, stored)) => {
                    let kind = measure_kind(&field.name, &stored.ty.kind).unwrap_or(Kind::TEXT);
                    output(key, inner, Source::Column(fetch.column(&prefix, &stored.name)), Shape::Leaf(kind))
                }
                _ => typename(key, ty),
            };
            outputs.push(match field.name.as_str() {
                "__typename" => typename(key, &root.selection_set.ty),
                "count" => output(key, field, Source::Column(0), Shape::Leaf(Kind::INT)),
                _ => output(
                    key,
                    field,
                    Source::Column(0),
                    Shape::Joined(self.collect(ty, &selections).into_iter().map(measured).collect()),
                ),
            });
        }
        let mut paths = fetch.columns.iter().chain(fetch.query.order.iter().map(|key| &key.path));
        if let Some(path) = paths.find(|path| path[0] == "key" && !keys.contains(&path[1])) {
            return Err(ApiError::invalid(format!("`{}` is a key only if it is in `groupBy`", path[1])));
        }
        Ok(Fetch { views: vec![outputs], group_by: Some(keys), ..fetch })
    }
}
