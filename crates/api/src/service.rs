//! Answers GraphQL requests, whatever they came by.

use std::sync::Arc;

use apollo_compiler::collections::HashMap;
use apollo_compiler::executable::Operation;
use apollo_compiler::parser::Parser;
use apollo_compiler::request::{RequestError, coerce_variable_values};
use apollo_compiler::response::JsonMap;
use apollo_compiler::schema::Implementers;
use apollo_compiler::validation::{DiagnosticList, Valid};
use apollo_compiler::{ExecutableDocument, Name, introspection};
use chainwake_schema::Schema;
use chainwake_store::{ChainStatus, Database, Reader, StoreError};
use quick_cache::sync::Cache;
use serde::Deserialize;
use tokio::sync::OnceCell;

use crate::error::{ApiError, Result};
use crate::fetch::{Fetched, Fetcher};
use crate::plan::{Plan, Planner, Root};
use crate::render::Renderer;
use crate::{Limits, sdl};

const CACHED_DOCUMENTS: usize = 512;
/// Longer documents are parsed each time, so that the cache stays small.
const MAX_CACHED_DOCUMENT_BYTES: usize = 8 << 10;
const MAX_VALIDATION_ERRORS: usize = 20;

/// A GraphQL request.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// The document.
    pub query: String,
    /// The values of its variables.
    pub variables: Option<JsonMap>,
    /// Which of several operations to run.
    pub operation_name: Option<String>,
}

/// The GraphQL API of one database. It connects when first needed, so it can start before the tables exist.
pub struct Api {
    database: Database,
    pub(crate) limits: Limits,
    service: OnceCell<Service>,
}

/// All that follows from one schema.
struct Service {
    reader: Reader,
    api: Valid<apollo_compiler::Schema>,
    implementers: HashMap<Name, Implementers>,
    documents: Cache<String, Arc<Valid<ExecutableDocument>>>,
}

fn build_api(schema: &Schema) -> Result<Valid<apollo_compiler::Schema>, String> {
    apollo_compiler::Schema::parse_and_validate(sdl::api_schema(schema), "api").map_err(|invalid| {
        let cause = invalid.errors.iter().next().map(|diagnostic| diagnostic.error.to_string());
        format!("no API can be made of these names: {}", cause.unwrap_or_default())
    })
}

impl Api {
    /// Connects to nothing yet.
    pub fn new(database: Database, limits: Limits) -> Self {
        Self { database, limits, service: OnceCell::new() }
    }

    /// Fails if the names that the API derives from this schema collide.
    pub fn check(schema: &Schema) -> Result<(), String> {
        build_api(schema).map(drop)
    }

    async fn service(&self) -> Result<&Service, StoreError> {
        let open = async || {
            let reader = Reader::open(&self.database, self.limits.statement_time).await?;
            let api = build_api(reader.schema()).map_err(StoreError::Refused)?;
            Ok(Service {
                reader,
                implementers: api.implementers_map(),
                api,
                documents: Cache::new(CACHED_DOCUMENTS),
            })
        };
        self.service.get_or_try_init(open).await
    }

    /// The status of each chain.
    pub async fn chains(&self) -> Result<Vec<ChainStatus>, StoreError> {
        self.service().await?.reader.snapshot(usize::MAX).await?.chains().await
    }

    /// The JSON of the response.
    pub async fn execute(&self, request: &Request) -> Result<Vec<u8>> {
        let (service, limits) = (self.service().await?, &self.limits);
        let document = service.document(&request.query, limits)?;
        let refused =
            |error: RequestError| ApiError::Invalid(vec![error.to_graphql_error(&document.sources)]);
        let operation = document.operations.get(request.operation_name.as_deref()).map_err(refused)?;
        let variables = coerce_variable_values(
            &service.api,
            operation,
            request.variables.as_ref().unwrap_or(&JsonMap::new()),
        )
        .map_err(refused)?;
        let schema = service.reader.schema();
        let plan = Planner { schema, api: &service.api, document: &document, variables: &variables, limits }
            .plan(operation)?;
        let introspected = match plan.iter().any(|(_, root)| matches!(root, Root::Introspection)) {
            true => service.introspect(&document, operation, &variables).map_err(refused)?,
            false => JsonMap::new(),
        };
        let fetched = service.fetch(&plan, limits).await?;
        let mut out = Renderer { json: b"{\"data\":".to_vec(), schema, max_bytes: limits.response_bytes };
        out.sequence("{}", plan.iter().zip(&fetched), |out, ((key, root), fetched)| {
            out.key(key);
            match root {
                Root::Typename(name) => out.value(name.as_str()),
                Root::Introspection => out.value(&introspected.get(key.as_str())),
                Root::One(fetch) => out.row(fetch, fetched, fetched.rows.first())?,
                Root::Many(fetch) => {
                    out.sequence("[]", &fetched.rows, |out, row| out.row(fetch, fetched, Some(row)))?
                }
            }
            Ok(())
        })?;
        out.raw("}");
        Ok(out.json)
    }
}

impl Service {
    fn document(&self, text: &str, limits: &Limits) -> Result<Arc<Valid<ExecutableDocument>>> {
        if let Some(document) = self.documents.get(text) {
            return Ok(document);
        }
        let invalid = |errors: DiagnosticList| {
            ApiError::Invalid(
                errors.iter().take(MAX_VALIDATION_ERRORS).map(|error| error.to_json()).collect(),
            )
        };
        let parsed = Parser::new().recursion_limit(4 * limits.depth).parse_ast(text, "query");
        let validated = parsed.map_err(|failed| invalid(failed.errors))?.to_executable_validate(&self.api);
        let document = validated.map_err(|failed| invalid(failed.errors))?;
        let document = Arc::new(document);
        if text.len() <= MAX_CACHED_DOCUMENT_BYTES {
            self.documents.insert(text.to_owned(), document.clone());
        }
        Ok(document)
    }

    fn introspect(
        &self,
        document: &Valid<ExecutableDocument>,
        operation: &Operation,
        variables: &Valid<JsonMap>,
    ) -> Result<JsonMap, RequestError> {
        introspection::check_max_depth(document, operation)?;
        Ok(introspection::partial_execute(&self.api, &self.implementers, document, operation, variables)?
            .data
            .unwrap_or_default())
    }

    /// The rows of each root, all from one commit.
    async fn fetch(&self, plan: &Plan, limits: &Limits) -> Result<Vec<Fetched>> {
        let fetches = || {
            plan.iter().map(
                |(_, root)| if let Root::One(fetch) | Root::Many(fetch) = root { Some(fetch) } else { None },
            )
        };
        let mut snapshot = self.reader.snapshot(limits.response_bytes).await?;
        if fetches().flatten().map(|fetch| 1 + fetch.children.len()).sum::<usize>() > 1 {
            snapshot.hold().await?;
        }
        let (mut fetcher, mut results) = (Fetcher::new(snapshot, limits.rows), Vec::new());
        for fetch in fetches() {
            results.push(if let Some(fetch) = fetch {
                fetcher.fetch(fetch, None).await?
            } else {
                Fetched::default()
            });
        }
        fetcher.snapshot.release().await;
        Ok(results)
    }
}
