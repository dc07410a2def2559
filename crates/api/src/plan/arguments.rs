//! Turns `where`, `orderBy`, `limit` and `offset` into a query.

use apollo_compiler::executable::Field;
use chainwake_schema::{
    Comparison, EntityId, Filter, Kind, Member, Order, Path, Placement, Query, Test, Value,
};

use super::Planner;
use super::input::Input;
use crate::error::{ApiError, Result};

impl<'a> Planner<'a> {
    pub(super) fn query(&self, entity: EntityId, field: &'a Field) -> Result<Query> {
        let filter = self
            .argument(field, "where")
            .map(|input| self.filter(&Kind::Relation(entity), &Path::new(), &input, 1));
        let order = self
            .argument(field, "orderBy")
            .map(|keys| keys.items().iter().map(|key| order(key.as_str())).collect());
        Ok(Query {
            filter: filter.transpose()?.unwrap_or_default(),
            order: order.unwrap_or_default(),
            offset: self.count(field, "offset")?.unwrap_or(0),
            limit: self.count(field, "limit")?,
        })
    }

    pub(super) fn count(&self, field: &'a Field, name: &str) -> Result<Option<u64>> {
        let Some(count) = self.argument(field, name) else { return Ok(None) };
        let count = count.value(name, &Kind::INT)?.as_int().and_then(|count| u64::try_from(count).ok());
        count.map(Some).ok_or_else(|| ApiError::invalid(format!("`{name}` cannot be negative")))
    }

    /// The conditions on the row or the JSON at `prefix`. As in Subsquid, those beside `OR` are one
    /// more alternative, and an alternative without conditions is dropped.
    fn filter(&self, owner: &Kind, prefix: &Path, input: &Input<'_>, depth: usize) -> Result<Filter> {
        let Input::Object(entries) = input else { return Ok(Filter::default()) };
        if depth > self.limits.depth {
            return Err(ApiError::invalid(format!(
                "a filter passes the limit of {} levels of depth",
                self.limits.depth
            )));
        }
        let (mut all, mut alternatives) = (Vec::new(), Vec::new());
        for (key, input) in entries {
            let branches = || {
                input
                    .items()
                    .iter()
                    .map(|branch| self.filter(owner, prefix, branch, depth + 1))
                    .collect::<Result<Vec<_>>>()
            };
            match *key {
                "AND" => all.extend(branches()?),
                "OR" => alternatives.extend(branches()?),
                "NOT" => all.extend(
                    branches()?
                        .into_iter()
                        .filter(|it| !it.is_empty())
                        .map(|it| Filter::NotTrue(Box::new(it))),
                ),
                _ => all.push(self.condition(owner, prefix, key, input, depth + 1)?),
            }
        }
        alternatives.push(Filter::And(all));
        alternatives.retain(|alternative| !alternative.is_empty());
        Ok(if alternatives.is_empty() { Filter::default() } else { Filter::Or(alternatives) })
    }

    fn condition(
        &self,
        owner: &Kind,
        prefix: &Path,
        key: &str,
        input: &Input<'_>,
        depth: usize,
    ) -> Result<Filter> {
        let (name, operator) = key.split_once('_').unwrap_or((key, ""));
        let path = [prefix.clone(), vec![name.to_owned()]].concat();
        let member = match owner {
            Kind::Relation(entity) => self.schema[*entity].member(name),
            json => self
                .schema
                .properties(json)
                .iter()
                .find(|field| field.name == name)
                .map(|field| Member::Field(0, field)),
        };
        let kind = match member.ok_or_else(|| ApiError::invalid(format!("there is no filter `{key}`")))? {
            Member::Field(_, field) => &field.ty.kind,
            Member::Lookup(lookup) => &Kind::Relation(lookup.entity),
        };
        let any = |filter| Filter::Any(path.clone(), Box::new(filter));
        let children = || self.filter(kind, &Path::new(), input, depth);
        Ok(match (operator, input) {
            ("", _) => self.filter(kind, &path, input, depth)?,
            // An explicit null is neither "is null" nor "no filter": it matches nothing.
            (_, Input::Null) => Filter::Or(Vec::new()),
            ("some", _) => any(children()?),
            ("none", _) => !any(children()?),
            ("every", _) => !any(Filter::NotTrue(Box::new(children()?))),
            ("isNull", Input::Bool(false)) => !Filter::Test(path, Test::IsNull),
            ("containsNone", _) => !Filter::Test(path, test(key, "containsAny", kind, input)?),
            _ => match operator.strip_prefix("not_") {
                Some(operator) => !Filter::Test(path, test(key, operator, kind, input)?),
                None => Filter::Test(path, test(key, operator, kind, input)?),
            },
        })
    }
}

fn test(key: &str, operator: &str, kind: &Kind, input: &Input<'_>) -> Result<Test> {
    let compare = |comparison| Ok(Test::Compare(comparison, input.value(key, kind)?));
    let text = || Ok::<_, ApiError>(input.value(key, &Kind::TEXT)?.as_str().to_owned());
    let substring = |placement| Ok(Test::Substring(placement, text()?));
    let item = kind.flat_items().map_or(kind, |item| &item.kind);
    let items = || input.items().iter().map(|input| input.value(key, item)).collect::<Result<Vec<_>>>();
    match operator {
        "eq" => compare(Comparison::Equal),
        "gt" => compare(Comparison::Greater),
        "gte" => compare(Comparison::GreaterOrEqual),
        "lt" => compare(Comparison::Less),
        "lte" => compare(Comparison::LessOrEqual),
        "in" => items().map(Test::In),
        "contains" => substring(Placement::Anywhere),
        "containsInsensitive" => substring(Placement::AnywhereInAnyCase),
        "startsWith" => substring(Placement::Start),
        "endsWith" => substring(Placement::End),
        "containsAll" => items().map(Test::ContainsAll),
        "containsAny" => items().map(Test::ContainsAny),
        "jsonHasKey" => text().map(Test::JsonHasKey),
        // A string is the text of a document, if it can be read as one.
        "jsonContains" => match serde_json::from_str(input.as_str()) {
            Ok(document) => {
                Ok(Test::JsonContains(Value::Json(Box::new(chainwake_schema::canonical_json(document)))))
            }
            Err(_) => input.value(key, kind).map(Test::JsonContains),
        },
        _ => Ok(Test::IsNull),
    }
}

/// Reads a key like `author_name_DESC_NULLS_LAST`. Without a word on them, nulls count as the greatest.
fn order(key: &str) -> Order {
    let (key, nulls) = key.split_once("_NULLS_").unwrap_or((key, ""));
    let (path, direction) = key.rsplit_once('_').unwrap_or((key, ""));
    let descending = direction == "DESC";
    let nulls_first = nulls == "FIRST" || (nulls.is_empty() && descending);
    Order { path: path.split('_').map(str::to_owned).collect(), descending, nulls_first }
}
