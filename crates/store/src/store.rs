//! The indexer's view of its tables.

use std::sync::Arc;
use std::time::Duration;

use chainwake_schema::{EntityId, Filter, Path, Query, Row, Schema, Value};
use tokio::runtime::Handle;

use crate::adoption::Parts;
use crate::backend::{Connection, Role};
use crate::bypass::Bypass;
use crate::cache::{Cache, Foresight, id_of};
use crate::catalog::{Catalog, Definition, parse_record, record};
use crate::error::{Result, StoreError, WriteError};
use crate::history::History;
use crate::layout::{Ids, Layout, Table};
use crate::planner::{Plan, Planner, Select};
use crate::sandbox::Sandbox;
use crate::status::CHAIN_KEY;
use crate::writer::{Batch, Changes, Writer};
use crate::{ChainStatus, Database};

/// How to open a [`Store`].
#[derive(Clone, Copy)]
pub struct StoreOptions {
    /// About how much memory cached rows may take.
    pub cache_bytes: usize,
    /// Accepts tables that other handlers filled.
    pub keep_data: bool,
    /// Starts a rebuild even though the definition is the same.
    pub rebuild: bool,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self { cache_bytes: 64 << 20, keep_data: false, rebuild: false }
    }
}

/// Reads and writes that answer at once, and that nobody else sees until [`Store::commit`].
///
/// Its methods block, so it lives on a thread of its own beside a multi-threaded runtime.
/// While it is open, no other store can be opened on the same tables.
pub struct Store {
    pub(crate) layout: Arc<Layout>,
    pub(crate) cache: Cache,
    /// How to take back each write since the last were kept or put in the journal, oldest first.
    pub(crate) undo: Vec<Undo>,
    pub(crate) journal_changes: Changes,
    /// Non-unique indexes that may not exist yet, as positions in their entities' lists.
    deferred_indexes: Vec<(EntityId, usize)>,
    pub(crate) history: History,
    pub(crate) sandbox: Option<Sandbox>,
    is_preview: bool,
}

/// What a row was before a write. If it did not exist, `row` only gives its id.
pub(crate) struct Undo {
    pub(crate) entity: EntityId,
    pub(crate) row: Row,
    pub(crate) existed: bool,
}

/// A row that was written, as it was and as it is.
pub struct Write {
    /// Its entity.
    pub entity: EntityId,
    /// `None` if it is new.
    pub before: Option<Row>,
    /// `None` if it was removed.
    pub after: Option<Row>,
}

pub(crate) async fn begin(database: &Database, role: Role) -> Result<(Box<dyn Connection>, Catalog)> {
    let mut connection = database.connect(role).await?;
    connection.run(database.dialect().begin(role)).await?;
    let catalog = Catalog::read(&mut *connection, database.dialect()).await?;
    Ok((connection, catalog))
}

impl Store {
    /// Takes the writer's lock and creates the tables if they are not there. Like all else, they
    /// appear with the first commit.
    pub fn open(
        runtime: &Handle,
        database: &Database,
        definition: &Definition,
        options: StoreOptions,
    ) -> Result<Self> {
        let live = Layout::new(&definition.schema, database.dialect());
        let (mut connection, catalog) = runtime.block_on(begin(database, Role::Writer))?;
        let history = History::of(&catalog)?;
        let (layout, is_new) =
            runtime.block_on(catalog.adopt(&mut *connection, live, definition, options))?;
        let mut store = Self::new(runtime, connection, layout, options.cache_bytes, is_new)?;
        (store.history, store.cache.writer.bypass) = (history, Bypass::to(database));
        for (id, entity) in definition.schema.iter() {
            let deferred = entity.indexes.iter().enumerate().filter(|(_, index)| !index.unique);
            store.deferred_indexes.extend(deferred.map(|(at, _)| (id, at)));
        }
        Ok(store)
    }

    /// Opens the committed rows for writes that are only looked at, with [`Store::writes`]. It needs no
    /// lock, and must not be committed. An insert may replace a row, since its block may be indexed already.
    pub fn preview(runtime: &Handle, database: &Database, definition: &Definition) -> Result<Self> {
        let (connection, catalog) = runtime.block_on(begin(database, Role::Preview))?;
        let history = History::of(&catalog)?;
        catalog.manifest.ok_or(StoreError::NotIndexed)?.check_schema(definition)?;
        let layout = Layout::new(&definition.schema, database.dialect());
        Ok(Self { is_preview: true, history, ..Self::new(runtime, connection, layout, usize::MAX, false)? })
    }

    fn new(
        runtime: &Handle,
        connection: Box<dyn Connection>,
        layout: Layout,
        cache_bytes: usize,
        is_new: bool,
    ) -> Result<Self> {
        let layout = Arc::new(layout);
        let cache = Cache::new(
            Writer::new(runtime.clone(), connection, layout.clone()),
            layout.clone(),
            cache_bytes,
            is_new,
        )?;
        Ok(Self {
            layout,
            cache,
            undo: Vec::new(),
            journal_changes: Changes::default(),
            deferred_indexes: Vec::new(),
            history: History::default(),
            sandbox: None,
            is_preview: false,
        })
    }

    /// Whether it writes to the tables of a rebuild, which readers do not see until [`Store::finish_rebuild`].
    pub fn is_rebuilding(&self) -> bool {
        self.layout.live.is_some()
    }

    /// Makes the live rows, journal and checkpoints those of the rebuild, in one transaction.
    /// The store is of no use afterwards.
    pub fn finish_rebuild(&mut self) -> Result<()> {
        let (layout, dialect) = (self.layout.clone(), self.layout.dialect);
        let Some(live) = &layout.live else { return Ok(()) };
        let (kept, new): (Vec<_>, Vec<_>) =
            layout.tables().zip(live.tables()).partition(|(_, table)| live.keeps(table));
        let merges = kept.iter().flat_map(|(shadow, table)| table.absorb(shadow, dialect));
        let statements = live.stale_indexes.iter().cloned().chain(merges).collect();
        let mut definitions: Vec<_> = kept.iter().map(|(shadow, _)| Table::drop(shadow)).collect();
        if !(new.is_empty() && live.replaced.is_empty()) {
            Parts::of(&self.cache.writer.query(&Parts::list(dialect))?).check_all_ours(live)?;
            definitions.extend(dialect.replace(&live.replaced.iter().collect::<Vec<_>>(), &new));
        }
        self.cache.writer.send(Batch { statements, definitions, commit: true, ..Batch::default() })?;
        self.wait()
    }

    /// The entities that it holds: the project's, and then the books.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.layout.schema
    }

    /// Lets it read rows before they are asked for.
    pub fn set_foresight(&mut self, foresight: Foresight) {
        self.cache.foresight = foresight;
    }

    /// The row with this id.
    pub fn get(&mut self, entity: EntityId, id: &str) -> Result<Option<Row>> {
        match self.sandbox.as_ref().and_then(|sandbox| sandbox.get(entity, id)) {
            Some(row) => Ok(row),
            None => self.cache.get(entity, id),
        }
    }

    /// Adds rows, all or none. Each value must fit its field's type.
    pub fn insert(&mut self, entity: EntityId, rows: &[Row]) -> Result<(), WriteError> {
        self.save(entity, rows, self.is_preview)
    }

    /// Adds rows or replaces those with the same ids, all or none.
    pub fn upsert(&mut self, entity: EntityId, rows: &[Row]) -> Result<(), WriteError> {
        self.save(entity, rows, true)
    }

    fn save(&mut self, entity: EntityId, rows: &[Row], may_replace: bool) -> Result<(), WriteError> {
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.save(entity, rows);
            return Ok(());
        }
        self.all_or_none(|store| {
            for row in rows {
                store.check_row(entity, row)?;
                let before = store.get(entity, id_of(row))?;
                if before.is_some() && !may_replace {
                    return Err(store.rejection(
                        entity,
                        0,
                        format!("a row with the id {:?} already exists", id_of(row)),
                    ));
                }
                store.check_unique(entity, row, before.as_ref())?;
                store.undo.push(Undo {
                    entity,
                    existed: before.is_some(),
                    row: before.unwrap_or_else(|| row.clone()),
                });
                store.cache.write(entity, row.clone(), true)?;
            }
            // Afterwards, so that the rows of one call may point at each other.
            rows.iter().try_for_each(|row| store.check_relations(entity, row))
        })
    }

    /// Removes rows, all or none. An unknown id is fine.
    pub fn remove(&mut self, entity: EntityId, ids: &[Value]) -> Result<(), WriteError> {
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.remove(entity, ids);
            return Ok(());
        }
        self.all_or_none(|store| {
            let mut removed = Vec::new();
            for id in ids {
                let Some(row) = store.get(entity, id.as_str())? else { continue };
                removed.push(id.clone());
                store.undo.push(Undo { entity, row: row.clone(), existed: true });
                store.cache.write(entity, row, false)?;
            }
            store.check_unreferenced(entity, removed)
        })
    }

    fn all_or_none(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        let mark = self.mark();
        let outcome = work(self);
        if let Err(WriteError::Rejected(_)) = outcome {
            self.roll_back_to(mark)?;
        }
        outcome
    }

    /// The rows that a query picks.
    pub fn find(&mut self, entity: EntityId, query: &Query) -> Result<Vec<Row>> {
        let columns: Vec<Path> =
            self.schema()[entity].fields.iter().map(|field| vec![field.name.clone()]).collect();
        let plan = Planner::new(&self.layout)
            .select(Select { entity, columns: &columns, query, parents: None, group_by: None }, None)?;
        self.run(&plan)
    }

    /// How many rows pass a filter.
    pub fn count(&mut self, entity: EntityId, filter: &Filter) -> Result<u64> {
        let plan = Planner::new(&self.layout).count(entity, filter)?;
        Ok(self.run(&plan)?.first().and_then(|row| row[0].as_int()).unwrap_or(0) as u64)
    }

    /// Lets the database answer, once it has the writes and the indexes that the plan needs.
    fn run(&mut self, plan: &Plan) -> Result<Vec<Row>> {
        self.cache.flush(|entity, _| plan.entities.contains(&entity))?;
        self.create_indexes(|entity, first_field| plan.searched.contains(&(entity, first_field)), "")?;
        self.cache.writer.query(&plan.statement)
    }

    /// Builds the indexes that were put off for the backfill, as part of the next commit.
    pub fn finish_indexes(&mut self) -> Result<()> {
        self.cache.flush(|_, _| true)?;
        self.create_indexes(|_, _| true, self.layout.dialect.after_indexing())
    }

    fn create_indexes(
        &mut self,
        is_wanted: impl Fn(EntityId, usize) -> bool,
        afterwards: &str,
    ) -> Result<()> {
        let layout = &self.layout;
        let wanted = self
            .deferred_indexes
            .extract_if(.., |(entity, at)| is_wanted(*entity, layout.table(*entity).indexes[*at].fields[0]));
        let wanted: Vec<_> = wanted.collect();
        let create = |of_one_table: &[(EntityId, usize)]| {
            let table = layout.table(of_one_table[0].0);
            layout.dialect.create_indexes(
                table,
                &of_one_table.iter().map(|(_, at)| &table.indexes[*at]).collect::<Vec<_>>(),
            )
        };
        let mut definitions: Vec<_> =
            wanted.chunk_by(|left, right| left.0 == right.0).flat_map(create).collect();
        if definitions.is_empty() {
            return Ok(());
        }
        definitions.push(afterwards.into());
        self.cache.writer.send(Batch { definitions, ..Batch::default() })
    }

    /// Accepts the writes so far, and gives each row that they touched.
    pub fn writes(&mut self) -> Result<Vec<Write>> {
        let write = |store: &mut Self, Undo { entity, row, existed }| {
            Ok(Write { entity, after: store.get(entity, id_of(&row))?, before: existed.then_some(row) })
        };
        self.take_first_undos().into_iter().map(|undo| write(self, undo)).collect()
    }

    /// The undo of each row's first write, which takes back its later ones too.
    pub(crate) fn take_first_undos(&mut self) -> Vec<Undo> {
        let (mut writes, mut seen) = (std::mem::take(&mut self.undo), foldhash::HashSet::default());
        writes.retain(|undo| seen.insert((undo.entity, undo.row[0].clone())));
        writes
    }

    /// Accepts the writes so far: [`Store::roll_back`] no longer takes them back.
    pub fn keep_writes(&mut self) {
        self.undo.clear();
    }

    /// Takes back the writes since they were last kept or put in the journal.
    pub fn roll_back(&mut self) -> Result<()> {
        self.roll_back_to(0)
    }

    /// A place among those writes.
    pub fn mark(&self) -> usize {
        self.undo.len()
    }

    /// Takes back the writes since [`Store::mark`].
    pub fn roll_back_to(&mut self, mark: usize) -> Result<()> {
        let writes = self.undo.split_off(mark);
        self.take_back(writes)
    }

    /// Going back is writing what was there, so it works whatever has been flushed or committed since.
    pub(crate) fn take_back(&mut self, writes: Vec<Undo>) -> Result<()> {
        let layout = self.layout.clone();
        // Rows may have traded unique keys, so all of them make way before any returns.
        let has_keys = |undo: &&Undo| layout.schema[undo.entity].unique_indexes().next().is_some();
        let removals = writes.iter().filter(has_keys).map(|undo| (undo, false));
        for (Undo { entity, row, .. }, is_present) in
            removals.chain(writes.iter().rev().map(|undo| (undo, undo.existed)))
        {
            self.cache.get(*entity, id_of(row))?;
            self.cache.write(*entity, row.clone(), is_present)?;
        }
        Ok(())
    }

    /// The checkpoint of each chain. There is none before the first commit.
    pub fn chains(&mut self) -> Result<Vec<ChainStatus>> {
        let layout = self.layout.clone();
        self.records(&layout.state, CHAIN_KEY)?.iter().map(parse_record).collect()
    }

    /// The checkpoints that readers see, which during a rebuild are those from before it.
    pub fn live_chains(&mut self) -> Result<Vec<ChainStatus>> {
        let layout = self.layout.clone();
        self.records(&layout.live.as_deref().unwrap_or(&layout).state, CHAIN_KEY)?
            .iter()
            .map(parse_record)
            .collect()
    }

    pub(crate) fn records(&mut self, table: &Table, prefix: &str) -> Result<Vec<Row>> {
        self.cache.writer.query(&table.records(self.layout.dialect, &Ids::starting(prefix), usize::MAX))
    }

    /// Starts to commit all writes, the journal and these checkpoints as one transaction.
    /// A failure shows at a later call, or at [`Store::wait`].
    pub fn commit<'a>(&mut self, chains: impl IntoIterator<Item = &'a ChainStatus>) -> Result<()> {
        let mut batch = self.cache.take_changes(|_, _| true);
        batch.journal = std::mem::take(&mut self.journal_changes);
        batch.state.upserts =
            chains.into_iter().map(|chain| record(&format!("{CHAIN_KEY}{}", chain.name), chain)).collect();
        batch.history = std::mem::take(&mut self.history.unwritten);
        batch.commit = true;
        self.cache.writer.send(batch)
    }

    /// Waits until the last commit is done.
    pub fn wait(&mut self) -> Result<()> {
        self.cache.writer.wait()
    }

    /// The failure that made this store useless, even if a handler caught it.
    pub fn failure(&self) -> Option<&StoreError> {
        self.cache.writer.failure()
    }

    /// How long callers have waited for the database in all.
    pub fn waited(&self) -> Duration {
        self.cache.writer.waited()
    }
}
