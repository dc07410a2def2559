//! The native methods of `ctx.store`.

use std::collections::{HashMap, HashSet};

use chainwake_schema::{EntityId, Filter, Kind, Member, Row, Test, Value};
use chainwake_store::{Store, WriteError};
use rquickjs::function::Opt;
use rquickjs::{Atom, Ctx, Function, Object, Result, Value as Js};

use super::Bridge;
use super::read::{misspelling, with_text};

/// Adds the methods to `native`.
pub(super) fn export<'js>(ctx: &Ctx<'js>, native: &Object<'js>) -> Result<()> {
    type Method<'js> = fn(&Bridge<'js>, Js<'js>, Js<'js>) -> Result<Js<'js>>;
    let methods: [(&str, Method<'js>); 6] = [
        ("get", Bridge::get),
        ("insert", |bridge, rows, _| bridge.save(rows, false)),
        ("upsert", |bridge, rows, _| bridge.save(rows, true)),
        ("remove", Bridge::remove),
        ("find", Bridge::find),
        ("count", Bridge::count),
    ];
    for (name, method) in methods {
        let call = move |ctx: Ctx<'js>, first: Opt<Js<'js>>, second: Opt<Js<'js>>| {
            let given = |argument: Opt<Js<'js>>| argument.0.unwrap_or_else(|| Js::new_undefined(ctx.clone()));
            method(&Bridge::of(&ctx), given(first), given(second))
        };
        native.set(name, Function::new(ctx.clone(), call)?)?;
    }
    Ok(())
}

/// The items of an array, or else the value alone.
pub(super) fn one_or_many<'js>(js: &Js<'js>) -> Result<Vec<Js<'js>>> {
    js.as_array().map_or_else(|| Ok(vec![js.clone()]), |items| items.iter().collect())
}

impl<'js> Bridge<'js> {
    /// No JavaScript runs during `work`, so the store is never borrowed twice.
    fn with_store<T, E: Into<WriteError>>(
        &self,
        work: impl FnOnce(&mut Store) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let outcome = work(&mut self.engine()?.store());
        self.or_throw(outcome.map_err(Into::into))
    }

    pub(super) fn undefined(&self) -> Result<Js<'js>> {
        Ok(Js::new_undefined(self.ctx.clone()))
    }

    /// The entity of a class of the model, or of an instance of one.
    pub(super) fn entity_of(&self, js: &Js<'js>) -> Result<Option<EntityId>> {
        let position =
            js.as_object().map(|object| object.get::<_, Js>(self.entity_key.clone())).transpose()?;
        let position = position.and_then(|position| usize::try_from(position.as_int()?).ok());
        Ok(position.filter(|position| *position < self.field_keys.len()).map(EntityId))
    }

    fn class(&self, js: &Js<'js>) -> Result<EntityId> {
        match self.entity_of(js)? {
            Some(entity) if js.is_function() => Ok(entity),
            _ => self.throw("the first argument must be an entity's class from \"chainwake/model\""),
        }
    }

    /// The entity of instances that must all be of one class.
    fn common_class(&self, instances: &[Js<'js>]) -> Result<Option<EntityId>> {
        let mut common = None;
        for instance in instances {
            let Some(entity) = self.entity_of(instance)?.filter(|_| !instance.is_function()) else {
                return self.throw("expected an entity, made with `new` from a class of \"chainwake/model\"");
            };
            if *common.get_or_insert(entity) != entity {
                return self.throw("the entities in one array must be of one class");
            }
        }
        Ok(common)
    }

    fn id(&self, entity: EntityId, js: &Js<'js>) -> Result<Value> {
        let kind = if js.is_object() { Kind::Relation(entity) } else { Kind::TEXT };
        match self.field_value(&self.schema()[entity].name, "id", &kind, js)? {
            Value::Null => self.throw(format!("{}.id: a value is required", self.schema()[entity].name)),
            id => Ok(id),
        }
    }

    fn get(&self, class: Js<'js>, key: Js<'js>) -> Result<Js<'js>> {
        let entity = self.class(&class)?;
        if let Some(options) = key.as_object() {
            return self
                .found(entity, options, Some(1))?
                .pop()
                .map_or_else(|| self.undefined(), |row| Ok(row.into_value()));
        }
        let lookup = |id: &str| self.with_store(|store| store.get(entity, id));
        let row =
            match key.as_string() {
                Some(id) => with_text(id, |id| {
                    if id.contains('\0') { lookup(Value::text(id).as_str()) } else { lookup(id) }
                })??,
                None => lookup(self.id(entity, &key)?.as_str())?,
            };
        row.map_or_else(|| self.undefined(), |row| Ok(self.instance(entity, &row)?.into_value()))
    }

    fn save(&self, given: Js<'js>, may_replace: bool) -> Result<Js<'js>> {
        let write = |entity, rows: &[Row]| {
            self.with_store(
                |store| if may_replace { store.upsert(entity, rows) } else { store.insert(entity, rows) },
            )
        };
        let many = given.is_array().then(|| one_or_many(&given)).transpose()?;
        let instances = many.as_deref().unwrap_or(std::slice::from_ref(&given));
        match (self.common_class(instances)?, instances) {
            (None, _) => {}
            (Some(entity), [only]) => write(entity, &[self.row(entity, only, may_replace)?])?,
            (Some(entity), _) => {
                let rows = instances
                    .iter()
                    .map(|js| self.row(entity, js, may_replace))
                    .collect::<Result<Vec<_>>>()?;
                let mut ids = HashSet::new();
                if let Some(id) = rows.iter().map(|row| row[0].as_str()).find(|id| !ids.insert(*id)) {
                    return self
                        .throw(format!("{}.id: the array holds {id:?} twice", self.schema()[entity].name));
                }
                write(entity, &rows)?;
            }
        }
        self.undefined()
    }

    /// When replacing, an optional field or a relation that is `undefined` keeps its stored value.
    fn row(&self, entity: EntityId, instance: &Js<'js>, may_replace: bool) -> Result<Row> {
        let (declared, object) =
            (&self.schema()[entity], instance.as_object().ok_or(rquickjs::Error::Unknown)?);
        let keys = &self.field_keys[entity.0];
        for key in object.keys::<Atom>() {
            let key = key?;
            if !keys.contains(&key)
                && let name = key.to_string()?
                && declared.lookups.iter().all(|lookup| lookup.name != name)
                && let Some(cause) = misspelling(&name, &declared.fields)
            {
                return self.throw(format!("{}: {cause}", declared.name));
            }
        }
        let mut row: Row = std::iter::repeat_n(Value::Null, keys.len()).collect();
        let values = Row::get_mut(&mut row).expect("the row is not shared yet");
        for (at, field) in declared.fields.iter().enumerate() {
            let js: Js = object.get(keys[at].clone())?;
            if !js.is_undefined() {
                values[at] = self.field_value(&declared.name, &field.name, &field.ty.kind, &js)?;
            } else if may_replace
                && (field.ty.nullable || matches!(field.ty.kind, Kind::Relation(_)))
                && let Some(stored) = self.with_store(|store| store.get(entity, values[0].as_str()))?
            {
                values[at] = stored[at].clone();
            }
        }
        Ok(row)
    }

    fn remove(&self, first: Js<'js>, ids: Js<'js>) -> Result<Js<'js>> {
        let given = one_or_many(if first.is_function() { &ids } else { &first })?;
        let entity = if first.is_function() { Some(self.class(&first)?) } else { self.common_class(&given)? };
        if let Some(entity) = entity {
            let ids = given.iter().map(|js| self.id(entity, js)).collect::<Result<Vec<_>>>()?;
            self.with_store(|store| store.remove(entity, &ids))?;
        }
        self.undefined()
    }

    fn options(&self, js: Js<'js>) -> Result<Object<'js>> {
        if js.is_undefined() {
            Object::new(self.ctx.clone())
        } else {
            js.into_object().map_or_else(|| self.throw("the options must be an object"), Ok)
        }
    }

    fn find(&self, class: Js<'js>, options: Js<'js>) -> Result<Js<'js>> {
        let found = self.found(self.class(&class)?, &self.options(options)?, None)?;
        self.array(found.into_iter().map(|instance| Ok(instance.into_value())))
    }

    fn count(&self, class: Js<'js>, options: Js<'js>) -> Result<Js<'js>> {
        let entity = self.class(&class)?;
        let filter = self.query(entity, &self.options(options)?)?.filter;
        Ok(Js::new_number(self.ctx.clone(), self.with_store(|store| store.count(entity, &filter))? as f64))
    }

    fn found(&self, entity: EntityId, options: &Object<'js>, limit: Option<u64>) -> Result<Vec<Object<'js>>> {
        let mut query = self.query(entity, options)?;
        query.limit = limit.or(query.limit);
        let rows = self.with_store(|store| store.find(entity, &query))?;
        self.with_relations(entity, &rows, &options.get("relations")?, 0)
    }

    /// Instances of these rows, with the relations that `wanted` names loaded into them.
    fn with_relations(
        &self,
        entity: EntityId,
        rows: &[Row],
        wanted: &Js<'js>,
        depth: usize,
    ) -> Result<Vec<Object<'js>>> {
        let instances = rows.iter().map(|row| self.instance(entity, row)).collect::<Result<Vec<_>>>()?;
        for (name, nested) in
            self.entries(wanted, depth)?.into_iter().filter(|(_, nested)| nested.as_bool() != Some(false))
        {
            let (target, own_key, their_key, many) = match self.member(entity, &name)? {
                Member::Lookup(lookup) => (lookup.entity, 0, lookup.field, lookup.many),
                Member::Field(position, field) => match field.ty.kind {
                    Kind::Relation(target) => (target, position, 0, false),
                    _ => {
                        return self
                            .throw(format!("{}.{name} is not a relation", self.schema()[entity].name));
                    }
                },
            };
            let keys = rows.iter().map(|row| row[own_key].clone()).filter(|key| !key.is_null()).collect();
            let filter = Filter::field(&self.schema()[target].fields[their_key].name, Test::In(keys));
            let related = self.with_store(|store| store.find(target, &filter.into()))?;
            let mut by_key = HashMap::<&Value, Vec<Js>>::new();
            for (row, instance) in
                related.iter().zip(self.with_relations(target, &related, &nested, depth + 1)?)
            {
                by_key.entry(&row[their_key]).or_default().push(instance.into_value());
            }
            for (row, instance) in rows.iter().zip(&instances) {
                let mut matches = by_key.get(&row[own_key]).into_iter().flatten().cloned();
                let value = if many {
                    self.array(matches.map(Ok))?
                } else {
                    matches.next().unwrap_or_else(|| Js::new_null(self.ctx.clone()))
                };
                instance.set(&name, value)?;
            }
        }
        Ok(instances)
    }
}
