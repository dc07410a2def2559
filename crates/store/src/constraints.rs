//! What a write must satisfy. It is checked at the call, so a handler can catch it and a commit cannot fail on it.

use chainwake_schema::{EntityId, Filter, Index, Kind, Query, Row, Test, Value};

use crate::Store;
use crate::cache::{id_of, unique_key};
use crate::error::WriteError;
use crate::planner::{Planner, Select};

/// What every store can keep in a key.
const MAX_KEY_BYTES: usize = 512;
const MAX_COMPOSITE_KEY_BYTES: usize = 2048;

type Checked = Result<(), WriteError>;

impl Store {
    pub(crate) fn rejection(&self, entity: EntityId, field: usize, cause: String) -> WriteError {
        let entity = &self.schema()[entity];
        WriteError::Rejected(format!("{}.{}: {cause}", entity.name, entity.fields[field].name))
    }

    pub(crate) fn check_row(&self, entity: EntityId, row: &Row) -> Checked {
        let fields = &self.schema()[entity].fields;
        if let Some(field) =
            (0..fields.len()).find(|field| row[*field].is_null() && !fields[*field].ty.nullable)
        {
            return Err(self.rejection(entity, field, "a value is required".into()));
        }
        for &field in self.schema()[entity].indexes.iter().flat_map(|index| &index.fields) {
            if matches!(&row[field], Value::Decimal(number) if number.as_str().len() > MAX_KEY_BYTES) {
                return Err(self.rejection(
                    entity,
                    field,
                    format!("an indexed number has at most {MAX_KEY_BYTES} characters"),
                ));
            }
        }
        self.check_key_size(entity, row, &[0])
    }

    fn check_key_size(&self, entity: EntityId, row: &Row, fields: &[usize]) -> Checked {
        let mut total = 0;
        for &field in fields {
            let size = row[field].payload_size();
            total += size;
            for (size, limit) in [(size, MAX_KEY_BYTES), (total, MAX_COMPOSITE_KEY_BYTES)] {
                if size > limit {
                    let cause =
                        format!("an id or a unique value holds at most {limit} bytes, and this has {size}");
                    return Err(self.rejection(entity, field, cause));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn check_unique(&mut self, entity: EntityId, row: &Row, before: Option<&Row>) -> Checked {
        if self.schema()[entity].unique_indexes().next().is_none() {
            return Ok(());
        }
        let schema = self.schema().clone();
        for (position, index) in schema[entity].unique_indexes().enumerate() {
            self.check_key_size(entity, row, &index.fields)?;
            let Some(key) = unique_key(index, row) else { continue };
            if before.and_then(|before| unique_key(index, before)).as_ref() == Some(&key) {
                continue;
            }
            let cached = self.cache.table(entity).owner(position, &key).map(str::to_owned);
            if let Some(owner) =
                cached.map_or_else(|| self.uncached_owner(entity, index, &key), |id| Ok(Some(id)))?
            {
                let names: Vec<_> =
                    index.fields.iter().map(|field| &*schema[entity].fields[*field].name).collect();
                let cause =
                    format!("must be unique, and the row {owner:?} has the same {}", names.join(" and "));
                return Err(self.rejection(entity, index.fields[0], cause));
            }
        }
        Ok(())
    }

    /// Needs no flush: where the cache holds a row, the database's older version of it is ignored.
    fn uncached_owner(
        &mut self,
        entity: EntityId,
        index: &Index,
        key: &[Value],
    ) -> Result<Option<String>, WriteError> {
        if self.cache.table(entity).is_complete() {
            return Ok(None);
        }
        let fields = &self.schema()[entity].fields;
        let tests = index
            .fields
            .iter()
            .zip(key)
            .map(|(field, value)| Filter::equal(&fields[*field].name, value.clone()));
        let query = Filter::And(tests.collect()).into();
        let select =
            Select { entity, columns: &[vec!["id".into()]], query: &query, parents: None, group_by: None };
        let plan = Planner::new(&self.layout).select(select, None)?;
        let owner = self.cache.writer.query(&plan.statement)?.pop();
        Ok(owner.map(|row| id_of(&row).to_owned()).filter(|id| !self.cache.table(entity).holds(id)))
    }

    pub(crate) fn check_relations(&mut self, entity: EntityId, row: &Row) -> Checked {
        for (field, value) in row.iter().enumerate() {
            if let (&Kind::Relation(target), Value::Text(id)) =
                (&self.schema()[entity].fields[field].ty.kind, value)
                && self.get(target, id)?.is_none()
            {
                let cause =
                    format!("there is no {} with the id {id:?}; save that first", self.schema()[target].name);
                return Err(self.rejection(entity, field, cause));
            }
        }
        Ok(())
    }

    pub(crate) fn check_unreferenced(&mut self, target: EntityId, ids: Vec<Value>) -> Checked {
        let schema = self.schema().clone();
        for (holder, entity) in schema.iter().filter(|_| !ids.is_empty()) {
            for (position, field) in entity.fields.iter().enumerate() {
                if field.ty.kind != Kind::Relation(target) {
                    continue;
                }
                let query =
                    Query { limit: Some(1), ..Filter::field(&field.name, Test::In(ids.clone())).into() };
                if let Some(row) = self.find(holder, &query)?.pop() {
                    let (name, id, holder_id) = (&schema[target].name, row[position].as_str(), id_of(&row));
                    let cause = format!(
                        "the row {holder_id:?} points at the {name} {id:?}, so that cannot be removed"
                    );
                    return Err(self.rejection(holder, position, cause));
                }
            }
        }
        Ok(())
    }
}
