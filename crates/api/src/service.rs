//! Answers GraphQL requests for one schema, whatever they came by.

use std::sync::Arc;

use apollo_compiler::collections::HashMap;
use apollo_compiler::executable::Operation;
use apollo_compiler::parser::Parser;
use apollo_compiler::request::{RequestError, coerce_variable_values};
use apollo_compiler::response::JsonMap;
use apollo_compiler::schema::Implementers;
use apollo_compiler::validation::{DiagnosticList, Valid};
use apollo_compiler::{ExecutableDocument, Name, introspection};
use chainwake_schema::{EntityId, Schema};
use chainwake_store::Reader;
use chainwake_submissions::Reception;
use quick_cache::sync::Cache;
use serde::Deserialize;

use crate::error::{ApiError, Result};
use crate::fetch::{Answer, Fetcher};
use crate::plan::{Plan, Planner, Root};
use crate::render::Renderer;
use crate::roots::{Roots, roots};
use crate::{Access, Limits, Settings, sdl};

const CACHED_DOCUMENTS: usize = 512;
/// Longer documents are parsed each time, so that the cache stays small.
const MAX_CACHED_DOCUMENT_BYTES: usize = 8 << 10;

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
    /// Has no effect.
    pub extensions: Option<JsonMap>,
}

/// All that follows from one schema.
pub(crate) struct Service {
    pub(crate) reader: Reader,
    reception: Arc<Reception>,
    schema: Schema,
    limits: Limits,
    public: View,
    full: View,
}

/// The API as one kind of access sees it.
pub(crate) struct View {
    api: Valid<apollo_compiler::Schema>,
    roots: Roots,
    implementers: HashMap<Name, Implementers>,
    documents: Cache<String, Arc<Valid<ExecutableDocument>>>,
}

/// A response, and what it depends on.
pub(crate) struct Outcome {
    pub(crate) json: Vec<u8>,
    pub(crate) is_subscription: bool,
    pub(crate) reads_status: bool,
    pub(crate) entities_read: Vec<EntityId>,
}

impl Service {
    pub(crate) fn new(
        reader: Reader,
        schema: Schema,
        reception: Arc<Reception>,
        settings: &Settings,
    ) -> Result<Self, String> {
        let view = |access| View::new(&schema, access, !settings.hides_squid_status);
        Ok(Self {
            public: view(Access::Public)?,
            full: view(Access::Full)?,
            reader,
            reception,
            schema,
            limits: settings.limits,
        })
    }

    pub(crate) async fn execute(&self, request: &Request, access: Access) -> Result<Outcome> {
        let view @ View { api, roots, .. } = if access == Access::Full { &self.full } else { &self.public };
        let document = view.document(&request.query, &self.limits)?;
        let refused =
            |error: RequestError| ApiError::Invalid(vec![error.to_graphql_error(&document.sources)]);
        let operation = document.operations.get(request.operation_name.as_deref()).map_err(refused)?;
        let limits = &match operation.is_subscription() {
            true => Limits {
                rows: self.limits.subscription_rows,
                response_bytes: self.limits.subscription_bytes,
                ..self.limits
            },
            false => self.limits,
        };
        let variables =
            coerce_variable_values(api, operation, request.variables.as_ref().unwrap_or(&JsonMap::new()))
                .map_err(refused)?;
        let plan =
            Planner { schema: &self.schema, api, roots, document: &document, variables: &variables, limits }
                .plan(operation)?;
        let introspected = match plan.iter().any(|(_, root)| matches!(root, Root::Introspection)) {
            true => view.introspect(&document, operation, &variables).map_err(refused)?,
            false => JsonMap::new(),
        };
        let (answers, entities_read) = self.fetch(&plan, limits).await?;
        let mut out =
            Renderer { json: b"{\"data\":".to_vec(), schema: &self.schema, max_bytes: limits.response_bytes };
        out.sequence("{}", plan.iter().zip(&answers), |out, ((key, root), answer)| {
            out.key(key);
            if let Root::Introspection = root {
                out.value(&introspected.get(key.as_str()));
            }
            out.root(root, answer)
        })?;
        out.raw("}");
        let reads_status =
            plan.iter().any(|(_, root)| matches!(root, Root::Status { .. } | Root::Transaction { .. }));
        Ok(Outcome {
            json: out.json,
            is_subscription: operation.is_subscription(),
            reads_status,
            entities_read,
        })
    }

    /// The answer for each root, all from one commit.
    async fn fetch(&self, plan: &Plan, limits: &Limits) -> Result<(Vec<Answer>, Vec<EntityId>)> {
        // These come first, so that the rows are at least as new as they say.
        let mut transactions = Vec::new();
        for (_, root) in plan {
            transactions.push(match root {
                Root::Transaction { chain, hash, .. } => {
                    Some(self.reception.progress(&self.reader, chain, hash).await?)
                }
                _ => None,
            });
        }
        // Values take more room in memory than in JSON.
        let mut snapshot = self.reader.snapshot(2 * limits.response_bytes).await?;
        if plan.iter().map(|(_, root)| root.statements()).sum::<usize>() > 1 {
            snapshot.hold().await?;
        }
        let (mut fetcher, mut answers) = (Fetcher::new(snapshot, limits.rows), Vec::new());
        for ((_, root), transaction) in plan.iter().zip(transactions) {
            answers.push(Answer { transaction, ..fetcher.answer(root).await? });
        }
        let entities_read = std::mem::take(&mut fetcher.snapshot.entities_read);
        fetcher.snapshot.release().await;
        Ok((answers, entities_read))
    }
}

impl View {
    pub(crate) fn new(schema: &Schema, access: Access, has_squid_status: bool) -> Result<Self, String> {
        let roots = roots(schema, access, has_squid_status);
        let api = apollo_compiler::Schema::parse_and_validate(sdl::api_schema(schema, &roots, access), "api")
            .map_err(|invalid| {
                let cause = invalid
                    .errors
                    .iter()
                    .next()
                    .map(|diagnostic| diagnostic.error.to_string())
                    .unwrap_or_default();
                let what = if access == Access::Full { "these names" } else { "what is not `@private`" };
                format!("no API can be made of {what}: {cause}")
            })?;
        Ok(Self { implementers: api.implementers_map(), api, roots, documents: Cache::new(CACHED_DOCUMENTS) })
    }

    fn document(&self, text: &str, limits: &Limits) -> Result<Arc<Valid<ExecutableDocument>>> {
        if let Some(document) = self.documents.get(text) {
            return Ok(document);
        }
        let invalid = |errors: DiagnosticList| {
            ApiError::Invalid(errors.iter().take(limits.errors).map(|error| error.to_json()).collect())
        };
        let parsed = Parser::new()
            .recursion_limit(4 * limits.depth)
            .parse_ast(text, "query")
            .map_err(|failed| invalid(failed.errors))?;
        let document =
            Arc::new(parsed.to_executable_validate(&self.api).map_err(|failed| invalid(failed.errors))?);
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
        let response =
            introspection::partial_execute(&self.api, &self.implementers, document, operation, variables)?;
        Ok(response.data.unwrap_or_default())
    }
}
