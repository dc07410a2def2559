//! Decides what becomes of the tables that are there when an indexer starts: kept, extended or rebuilt.

use chainwake_schema::{Kind, Row};

use crate::StoreOptions;
use crate::backend::{ByteBudget, Connection, Dialect, Statement};
use crate::catalog::{Catalog, Definition, MANIFEST_KEY, Manifest, drop_tables, record};
use crate::error::{Result, StoreError};
use crate::layout::{Layout, PREFIX, Table};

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

    /// Fails if something of the user's would go with one of these tables.
    pub(crate) fn check_all_ours(&self, tables: &[Table]) -> Result<()> {
        let is_theirs = |[owner, kind, name]: &&[String; 3]| {
            let is_field = |table: &Table| {
                kind == "column"
                    && table.fields.iter().any(|field| field.column == name.trim_start_matches('_'))
            };
            !name.starts_with(PREFIX) && tables.iter().any(|table| table.name == *owner && !is_field(table))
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
                self.extend(connection, &live).await?;
            }
            return connection
                .upsert(&live.state, &[record(MANIFEST_KEY, &manifest)])
                .await
                .map(|()| (live, false));
        }
        self.create_missing(connection, &old, stored).await?;
        if !is_same_schema(stored) {
            live.replace(old);
            Parts::read(connection, live.dialect).await?.check_all_ours(&live.replaced)?;
        }
        let shadow = live.shadow();
        for table in shadow.tables().filter(|_| !is_resumed) {
            connection.run(&table.create(shadow.dialect)).await?;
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

    /// Adds the tables and columns that are not there. Indexes are seen to at every start.
    async fn extend(&self, connection: &mut dyn Connection, live: &Layout) -> Result<()> {
        let Parts(parts) = Parts::read(connection, live.dialect).await?;
        for table in live.tables() {
            if !self.is_ours(&table.name) {
                connection.run(&table.create(live.dialect)).await?;
                continue;
            }
            let is_missing = |position: &usize| {
                !parts.contains(&[&table.name, "column", &table.fields[*position].column].map(String::from))
            };
            for position in (0..table.fields.len()).filter(is_missing) {
                let columns = live.dialect.columns(table, position).join(", ADD COLUMN ");
                connection.run(&format!("ALTER TABLE {} ADD COLUMN {columns}", table.quoted())).await?;
            }
        }
        Ok(())
    }
}
