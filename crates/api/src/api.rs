//! The API of one database, which follows its commits and its schema.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use chainwake_schema::Schema;
use chainwake_store::{ChainStatus, Database, Reader, ReaderOptions, Stamps, StoreError};
use chainwake_submissions::{Reception, ReceptionOptions};
use subtle::ConstantTimeEq;
use tokio::sync::{Mutex, watch};

use crate::error::{ApiError, Result};
use crate::live::LiveQueries;
use crate::service::{Outcome, Service};
use crate::vitals::Report;
use crate::{Limits, Request};

const MAX_TRIES: u32 = 3;

/// How an [`Api`] behaves.
#[derive(Clone, Default)]
pub struct Settings {
    /// How much a request may ask for.
    pub limits: Limits,
    /// How to use the database.
    pub reader: ReaderOptions,
    /// Opens what is `@private`. An empty one opens nothing.
    pub token: String,
    /// The project's own schema. What it marks `@private` is hidden even before an indexer has stored that.
    pub local_schema: Option<Arc<Schema>>,
    /// Leaves `squidStatus` out.
    pub hides_squid_status: bool,
    /// Where GraphiQL's packages may be installed.
    pub node_modules: PathBuf,
    /// What may be submitted, and where to ask about transactions.
    pub reception: ReceptionOptions,
}

/// What a request may see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// All that is not `@private`.
    Public,
    /// Everything.
    Full,
}

/// The GraphQL API of one database. It connects when first needed, so it can start before the tables exist.
pub struct Api {
    pub(crate) database: Database,
    pub(crate) settings: Settings,
    pub(crate) stamps: watch::Sender<Arc<Stamps>>,
    pub(crate) live: LiveQueries,
    /// The last one that was read, and when.
    pub(crate) report: Mutex<Option<(Instant, Arc<Report>)>>,
    /// Made when first needed, inside the runtime.
    reception: OnceLock<Arc<Reception>>,
    /// With the indexer's session that it was checked against.
    service: Mutex<Option<(u64, Arc<Service>)>>,
}

impl Access {
    pub(crate) fn sees(self, is_private: bool) -> bool {
        self == Self::Full || !is_private
    }
}

impl Api {
    /// Connects to nothing yet.
    pub fn new(database: Database, settings: Settings) -> Self {
        let live = LiveQueries::new(settings.reader.connections);
        Self {
            database,
            settings,
            stamps: watch::Sender::default(),
            live,
            report: Mutex::default(),
            reception: OnceLock::new(),
            service: Mutex::default(),
        }
    }

    /// Fails if no API can be made of this schema, as when the names that it derives collide.
    pub fn check(schema: &Schema) -> Result<(), String> {
        [Access::Full, Access::Public]
            .into_iter()
            .try_for_each(|access| crate::service::View::new(schema, access, true).map(drop))
    }

    /// What the holder of this `Authorization` may see. A wrong token is like none, since front ends
    /// send tokens that are meant for others.
    pub(crate) fn access(&self, authorization: &str) -> Access {
        let given = authorization
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or("", |(_, token)| token);
        let matches = !given.is_empty() && bool::from(given.as_bytes().ct_eq(self.settings.token.as_bytes()));
        if matches { Access::Full } else { Access::Public }
    }

    pub(crate) fn reception(&self) -> &Arc<Reception> {
        self.reception
            .get_or_init(|| Arc::new(Reception::new(&self.database, self.settings.reception.clone())))
    }

    pub(crate) async fn service(&self) -> Result<Arc<Service>, StoreError> {
        let session = self.stamps.borrow().session;
        let mut current = self.service.lock().await;
        if let Some((_, service)) = current.as_ref().filter(|(checked, _)| *checked == session) {
            return Ok(service.clone());
        }
        let reader = Reader::open(&self.database, self.settings.reader).await?;
        let mut schema = reader.manifest().parse_schema()?;
        self.settings.local_schema.iter().for_each(|local| schema.hide_like(local));
        let service = Arc::new(
            Service::new(reader, schema, self.reception().clone(), &self.settings)
                .map_err(StoreError::Refused)?,
        );
        Ok(current.insert((session, service)).1.clone())
    }

    /// Its connections, for a program that reads the tables itself.
    pub async fn reader(&self) -> Result<Reader, StoreError> {
        Ok(self.service().await?.reader.clone())
    }

    /// Changes with each commit, while it serves.
    pub fn commits(&self) -> watch::Receiver<Arc<Stamps>> {
        self.stamps.subscribe()
    }

    /// The status of each chain.
    pub async fn chains(&self) -> Result<Vec<ChainStatus>, StoreError> {
        self.service().await?.reader.snapshot(usize::MAX).await?.chains().await
    }

    /// The JSON of the response. A subscription gives its present result.
    pub async fn execute(&self, request: &Request, access: Access) -> Result<Vec<u8>> {
        Ok(self.answer(request, access).await?.0.json)
    }

    /// A request that fails because the tables have just been replaced, or a connection was lost, is run again.
    pub(crate) async fn answer(&self, request: &Request, access: Access) -> Result<(Outcome, Arc<Service>)> {
        let mut tries = 1..;
        loop {
            let service = self.service().await?;
            let error = match service.execute(request, access).await {
                Ok(outcome) => return Ok((outcome, service)),
                Err(error @ ApiError::Invalid(_)) => return Err(error),
                Err(error) => error,
            };
            let stored = async { service.reader.snapshot(usize::MAX).await?.manifest().await };
            let is_outdated =
                !stored.await.is_ok_and(|stored| stored.schema == service.reader.manifest().schema);
            if tries.next() == Some(MAX_TRIES) || !(is_outdated || matches!(error, ApiError::Unavailable(_)))
            {
                return Err(error);
            }
            self.service.lock().await.take_if(|(_, current)| is_outdated && Arc::ptr_eq(current, &service));
        }
    }
}
