//! Turns the options of `find` into a query.

use chainwake_schema::names::suggestion;
use chainwake_schema::{
    Comparison, EntityId, Filter, Kind, Member, Order, Path, Placement, Query, Test, Value,
};
use rquickjs::{Object, Result, Value as Js};

use super::Bridge;
use super::store::one_or_many;

const OPTIONS: [&str; 5] = ["where", "order", "relations", "skip", "take"];
/// Also what ends the walk through options that contain themselves.
const MAX_DEPTH: usize = 16;

/// A field that a condition is about.
struct Subject<'a> {
    entity: &'a str,
    name: &'a str,
    kind: &'a Kind,
    path: &'a Path,
}

impl<'js> Bridge<'js> {
    pub(super) fn query(&self, entity: EntityId, options: &Object<'js>) -> Result<Query> {
        let mut query = Query::default();
        for (option, value) in self.entries(options, 0)? {
            let count = || match value.as_number().filter(|number| *number >= 0.0 && number.fract() == 0.0) {
                Some(count) => Ok(count as u64),
                None => self.throw(format!("`{option}` must be a whole number, zero or more")),
            };
            match option.as_str() {
                "where" => query.filter = self.filter(entity, &Path::new(), &value, 0)?,
                "order" | "skip" | "take" | "relations" if value.is_undefined() => {}
                "order" => self.order(entity, &Path::new(), &value, &mut query.order)?,
                "skip" => query.offset = count()?,
                "take" => query.limit = Some(count()?),
                "relations" => {}
                _ => {
                    return self
                        .throw(format!("`{option}` is not one of the options {}", OPTIONS.join(", ")));
                }
            }
        }
        Ok(query)
    }

    /// The own properties of an object. Any other value has none.
    pub(super) fn entries(&self, js: &Js<'js>, depth: usize) -> Result<Vec<(String, Js<'js>)>> {
        if depth > MAX_DEPTH {
            return self.throw(format!("the options are nested more than {MAX_DEPTH} deep"));
        }
        js.as_object().into_iter().flat_map(|object| object.props()).collect()
    }

    pub(super) fn member(&self, entity: EntityId, name: &str) -> Result<Member<'_>> {
        let entity = &self.schema()[entity];
        let unknown = || {
            self.throw(format!(
                "{} has no field `{name}`{}",
                entity.name,
                suggestion(name, entity.member_names())
            ))
        };
        entity.member(name).map_or_else(unknown, Ok)
    }

    /// An object is all of its conditions, and an array is any of its objects.
    fn filter(&self, entity: EntityId, prefix: &Path, js: &Js<'js>, depth: usize) -> Result<Filter> {
        let all_of = |conditions: &Js<'js>| {
            if !conditions.is_object() {
                return self
                    .throw(format!("a condition on {} must be an object", self.schema()[entity].name));
            }
            let each = self
                .entries(conditions, depth)?
                .into_iter()
                .map(|(name, js)| self.condition(entity, prefix, &name, &js, depth + 1));
            each.collect::<Result<_>>().map(Filter::And)
        };
        one_or_many(js)?.iter().map(all_of).collect::<Result<_>>().map(Filter::Or)
    }

    fn condition(
        &self,
        entity: EntityId,
        prefix: &Path,
        name: &str,
        js: &Js<'js>,
        depth: usize,
    ) -> Result<Filter> {
        let path = [prefix.clone(), vec![name.to_owned()]].concat();
        let kind = match self.member(entity, name)? {
            Member::Lookup(lookup) if lookup.many => {
                return Ok(Filter::Any(path, Box::new(self.filter(lookup.entity, &Path::new(), js, depth)?)));
            }
            Member::Lookup(lookup) => &Kind::Relation(lookup.entity),
            Member::Field(_, field) => &field.ty.kind,
        };
        match kind {
            // An entity stands for its id, and any other object for conditions on the related row.
            Kind::Relation(related)
                if js.is_object() && self.operator(js)?.is_none() && self.entity_of(js)?.is_none() =>
            {
                self.filter(*related, &path, js, depth)
            }
            _ => self.test(
                &Subject { entity: &self.schema()[entity].name, name, kind, path: &path },
                js,
                depth,
            ),
        }
    }

    /// The name and the operands of an object from `where.ts`.
    fn operator(&self, js: &Js<'js>) -> Result<Option<(String, Vec<Js<'js>>)>> {
        let Some(object) = js.as_object() else { return Ok(None) };
        object
            .get::<_, Option<String>>("$operator")?
            .map(|name| Ok((name, object.get("operands")?)))
            .transpose()
    }

    fn test(&self, subject: &Subject<'_>, js: &Js<'js>, depth: usize) -> Result<Filter> {
        let Subject { entity, name, kind, path } = *subject;
        let (operator, operands) = self.operator(js)?.unwrap_or_else(|| ("Equal".into(), vec![js.clone()]));
        if depth > MAX_DEPTH || operands.iter().any(Js::is_undefined) {
            return self.throw(format!("{entity}.{name}: the condition is undefined, or nested too deep"));
        }
        let inner =
            || operands.iter().map(|js| self.test(subject, js, depth + 1)).collect::<Result<Vec<_>>>();
        let values = |kind| {
            operands.iter().map(|js| self.field_value(entity, name, kind, js)).collect::<Result<Vec<_>>>()
        };
        let first = || Ok::<_, rquickjs::Error>(values(kind)?.pop().unwrap_or_default());
        let compare = |comparison| first().map(|value| Test::Compare(comparison, value));
        let substring = |placement| first().map(|text| Test::Substring(placement, text.as_str().to_owned()));
        let test = match (operator.as_str(), kind.flat_items()) {
            ("Not", _) => return Ok(!Filter::And(inner()?)),
            ("And", _) => return Ok(Filter::And(inner()?)),
            ("Or", _) => return Ok(Filter::Or(inner()?)),
            ("Equal", _) => match first()? {
                Value::Null => Test::IsNull,
                value => Test::Compare(Comparison::Equal, value),
            },
            ("In", _) if kind.is_ordered() => Test::In(values(kind)?),
            ("LessThan", _) if kind.is_ordered() => compare(Comparison::Less)?,
            ("LessThanOrEqual", _) if kind.is_ordered() => compare(Comparison::LessOrEqual)?,
            ("MoreThan", _) if kind.is_ordered() => compare(Comparison::Greater)?,
            ("MoreThanOrEqual", _) if kind.is_ordered() => compare(Comparison::GreaterOrEqual)?,
            ("Contains", _) if *kind == Kind::TEXT => substring(Placement::Anywhere)?,
            ("StartsWith", _) if *kind == Kind::TEXT => substring(Placement::Start)?,
            ("EndsWith", _) if *kind == Kind::TEXT => substring(Placement::End)?,
            ("ArrayContains", Some(item)) => Test::ContainsAll(values(&item.kind)?),
            ("ArrayOverlap", Some(item)) => Test::ContainsAny(values(&item.kind)?),
            _ => {
                return self.throw(format!(
                    "{entity}.{name}: {operator} does not work on a {}",
                    self.schema().kind_name(kind)
                ));
            }
        };
        Ok(Filter::Test(path.clone(), test))
    }

    fn order(&self, entity: EntityId, prefix: &Path, js: &Js<'js>, keys: &mut Vec<Order>) -> Result<()> {
        for (name, direction) in self.entries(js, prefix.len())? {
            let kind = match self.member(entity, &name)? {
                Member::Field(_, field) => field.ty.kind.clone(),
                Member::Lookup(lookup) if lookup.many => Kind::JSON,
                Member::Lookup(lookup) => Kind::Relation(lookup.entity),
            };
            let path = [prefix.clone(), vec![name.clone()]].concat();
            let word = direction
                .as_string()
                .map(|word| word.to_string())
                .transpose()?
                .map(|word| word.to_uppercase());
            match (kind, word.as_deref()) {
                (Kind::Relation(related), None) if direction.is_object() => {
                    self.order(related, &path, &direction, keys)?
                }
                (kind, Some(word @ ("ASC" | "DESC"))) if kind.is_ordered() => {
                    keys.push(Order { path, descending: word == "DESC", nulls_first: word == "DESC" });
                }
                _ => {
                    return self.throw(format!(
                        "{}.{name}: an order is \"ASC\" or \"DESC\", on a field that is no list or JSON",
                        self.schema()[entity].name
                    ));
                }
            }
        }
        Ok(())
    }
}
