//! Decides what becomes of the tables that are there when an indexer starts: kept, extended or rebuilt.

use chainwake_schema::{Field, Kind, Row};

use crate::StoreOptions;
use crate::backend::{ByteBudget, Connection, Dialect, Statement};
use crate::catalog::{Catalog, Definition, MANIFEST_KEY, Manifest, drop_tables, record};
use crate::error::{Result, StoreError};
use crate::layout::{Layout, PREFIX, Table, quote};

/// The table, the kind and the name of each column, index, trigger and so on.
pub(crate) struct Parts(Vec<[String; 3]>);

impl Parts {
    pub(crate) fn list(dialect: &dyn Dialect) -> Statement {
        Statement { sql: dialect.list_parts().into(), columns: vec![Kind::TEXT; 3], ..Statement::default() }
    }

    pub(crate) fn of(rows: &[Row]) -> Self {
        Self(rows.iter().map(|row| std::array::from_fn(|at| row[at].as_str().to_owned())).collect())
    }

    async fn read(connection: &mut dyn Connection, dialect: &dyn Dialect) -> Result<Self> {
        Ok(Self::of(&connection.query(&Self::list(dialect), &mut ByteBudget::unlimited()).await?))
    }

    /// Fails if something of the user's would go with one of the tables that are replaced.
    pub(crate) fn check_all_ours(&self, live: &Layout) -> Result<()> {
        let is_theirs = |[owner, kind, name]: &&[String; 3]| {
            let is_field = |table: &Table| {
                let mut definitions =
                    (0..table.fields.len()).flat_map(|position| live.dialect.columns(table, position));
                kind == "column" && definitions.any(|definition| definition.starts_with(&quote(name)))
            };
            !name.starts_with(PREFIX)
                && live.replaced.iter().any(|table| table.name == *owner && !is_field(table))
        };
        match self.0.iter().find(is_theirs) {
            None => Ok(()),
            Some([table, kind, name]) => Err(StoreError::Refused(format!(
                "the new schema replaces the table `{table}`, and your {kind} `{name}` would go with it; remove that, and add it again afterwards"
            ))),
        }
    }
}

impl Catalog {
    /// Gives the tables to write to, and whether they are new. Where the rows that are there cannot
    /// stay, those are the tables of a rebuild. The caller holds a transaction.
    pub(crate) async fn adopt(
        self,
        connection: &mut dyn Connection,
        mut live: Layout,
        definition: &Definition,
        options: StoreOptions,
    ) -> Result<(Layout, bool)> {
        self.check_names(&live)?;
        let manifest = Manifest::new(definition, &live);
        let Some(stored) = &self.manifest else {
            self.create_missing(connection, &live, &manifest).await?;
            drop_tables(connection, self.shadows()).await?;
            return connection
                .upsert(&live.state, &[record(MANIFEST_KEY, &manifest)])
                .await
                .map(|()| (live, true));
        };
        let old = Layout::new(&stored.parse_schema()?, live.dialect);
        let is_same_schema = |other: &Manifest| other.check_schema(definition).is_ok();
        let fits = live.schema.extends(&old.schema);
        if options.keep_data && !fits {
            return Err(StoreError::Refused(
                "with --keep-data, the schema may only gain entities, indexes and fields that may be null"
                    .into(),
            ));
        }
        let is_resumed = !options.rebuild
            && self.rebuild.as_ref().is_some_and(|started| {
                started.fingerprint == manifest.fingerprint && is_same_schema(started)
            });
        let is_whole = old.tables().all(|table| self.is_ours(&table.name));
        let rows_stay = !is_resumed
            && !options.rebuild
            && fits
            && is_whole
            && (options.keep_data || stored.fingerprint == manifest.fingerprint);
        if !is_resumed {
            drop_tables(connection, self.shadows()).await?;
        }
        if rows_stay {
            if !is_same_schema(stored) {
                self.extend(connection, &old, &live).await?;
                tracing::info!("the schema's changes need no rebuild, and are made in place");
            }
            return connection
                .upsert(&live.state, &[record(MANIFEST_KEY, &manifest)])
                .await
                .map(|()| (live, false));
        }
        self.create_missing(connection, &old, stored).await?;
        if !is_same_schema(stored) {
            live.replace(old);
            Parts::read(connection, live.dialect).await?.check_all_ours(&live)?;
        }
        let is_there: Vec<_> = live.tables().map(|table| self.is_ours(&table.name)).collect();
        let shadow = live.shadow();
        for (table, is_there) in shadow.tables().zip(is_there).filter(|_| !is_resumed) {
            connection.run(&table.create(shadow.dialect)).await?;
            // Whoever may not read a table may not read its next rows either.
            if let Some(statement) = shadow.dialect.seclude(table).filter(|_| is_there) {
                connection.run(&statement).await?;
            }
        }
        connection
            .upsert(&shadow.state, &[record(MANIFEST_KEY, &manifest)])
            .await
            .map(|()| (shadow, !is_resumed))
    }

    fn check_names(&self, live: &Layout) -> Result<()> {
        let is_unlisted = |name: &String| self.manifest.is_none() && *name != live.state.name;
        let is_foreign = |name: &String| self.names.get(name).is_some_and(|ours| !ours || is_unlisted(name));
        match live.tables().find(|table| is_foreign(&table.name)) {
            None => Ok(()),
            Some(Table { name, .. }) => Err(StoreError::Refused(format!(
                "the database already has a table `{name}` that chainwake did not create; rename the entity or use another database"
            ))),
        }
    }

    /// Where each table is a commit of its own, the manifest is there before the tables that it accounts for.
    async fn create_missing(
        &self,
        connection: &mut dyn Connection,
        layout: &Layout,
        manifest: &Manifest,
    ) -> Result<()> {
        let mut missing = layout.tables().filter(|table| !self.is_ours(&table.name)).peekable();
        if missing.peek().is_none() {
            return Ok(());
        }
        if let Some(state) = missing.next_if(|table| table.name == layout.state.name) {
            connection.run(&state.create(layout.dialect)).await?;
        }
        // No code made these rows, even if a rebuild of them is given up.
        let mut incomplete = manifest.clone();
        incomplete.fingerprint = "incomplete".into();
        connection.upsert(&layout.state, &[record(MANIFEST_KEY, &incomplete)]).await?;
        for table in missing {
            connection.run(&table.create(layout.dialect)).await?;
        }
        Ok(())
    }

    /// Adds the tables and columns that are not there. New indexes are seen to at every start.
    async fn extend(&self, connection: &mut dyn Connection, old: &Layout, live: &Layout) -> Result<()> {
        let (Parts(parts), mut statements) =
            (Parts::read(connection, live.dialect).await?, live.drop_indexes_of(&old.entities));
        for table in live.tables() {
            let Some(before) = old.tables().find(|before| before.name == table.name) else {
                statements.extend((!self.is_ours(&table.name)).then(|| table.create(live.dialect)));
                continue;
            };
            for (position, Field { column, .. }) in table.fields.iter().enumerate() {
                if !parts.contains(&[&table.name, "column", column].map(String::from)) {
                    let columns = live.dialect.columns(table, position).join(", ADD COLUMN ");
                    statements.push(format!("ALTER TABLE {} ADD COLUMN {columns}", table.quoted()));
                } else if before.fields.iter().all(|field| field.column != *column) {
                    // Where each change is a commit of its own, an empty one may be from a start that was cut short.
                    let sql = format!(
                        "SELECT id FROM {} WHERE {} IS NOT NULL LIMIT 1",
                        table.quoted(),
                        quote(column)
                    );
                    let used = Statement { sql, columns: vec![Kind::TEXT], ..Statement::default() };
                    if live.dialect.has_transactional_ddl()
                        || !connection.query(&used, &mut ByteBudget::unlimited()).await?.is_empty()
                    {
                        return Err(StoreError::Refused(format!(
                            "the table `{}` already has a column `{column}` that chainwake did not create; rename that or the field",
                            table.name
                        )));
                    }
                }
            }
        }
        for statement in statements {
            connection.run(&statement).await?;
        }
        Ok(())
    }
}
