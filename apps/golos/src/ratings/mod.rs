//! The ratings page, and the JSON behind it.

mod graph;
mod signals;

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;
use axum::{Json, Router};
use chainwake::{DateTime, Filter, Order, Result, Services, Test, Value};
use serde::Deserialize;
use serde_json::json;

pub(crate) use self::graph::Criteria;
use self::graph::Graph;
use self::signals::Signals;
use crate::model::{Account, Activity, Post};
use crate::scan::seconds;

const PAGE_SIZE: usize = 50;
const SHOWN_MONTHS: i64 = 24;
const SHOWN_POSTS: u64 = 10;
/// After reading the graph it rests this many times as long, so that it never slows the scan much.
const REST: u32 = 20;
const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/app.js", "text/javascript; charset=utf-8", include_str!("../../page/app.js")),
    ("/words.js", "text/javascript; charset=utf-8", include_str!("../../page/words.js")),
    ("/style.css", "text/css", include_str!("../../page/style.css")),
];

pub(crate) struct Ratings {
    graph: RwLock<Arc<Graph>>,
    is_made_up: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    search: String,
    page: u32,
}

type Shared = State<(Arc<Ratings>, Services)>;
type Answer = Result<Json<serde_json::Value>, StatusCode>;

impl Ratings {
    pub(crate) fn new(is_made_up: bool) -> Self {
        Self { graph: RwLock::default(), is_made_up }
    }

    pub(crate) fn graph(&self) -> Arc<Graph> {
        self.graph.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn router(self: Arc<Self>, services: Services) -> Router {
        tokio::spawn(self.clone().keep_up(services.clone()));
        let router =
            Router::new().route("/api/ratings", get(ratings)).route("/api/accounts/{name}", get(account));
        let add_file = |router: Router<_>, (path, kind, text)| {
            router.route(
                path,
                get((
                    [(CONTENT_TYPE, kind), (CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:")],
                    text,
                )),
            )
        };
        FILES.into_iter().fold(router, add_file).with_state((self, services))
    }

    async fn keep_up(self: Arc<Self>, services: Services) {
        loop {
            let (started, next_commit) = (Instant::now(), services.next_commit());
            let load = async {
                let mut tables = services.tables().await?;
                let graph = Graph::load(&mut tables).await?;
                tables.close().await;
                anyhow::Ok(Arc::new(graph))
            };
            match load.await {
                Ok(graph) => {
                    *self.graph.write().unwrap_or_else(PoisonError::into_inner) = graph;
                    tokio::join!(tokio::time::sleep(started.elapsed() * REST), next_commit);
                }
                Err(error) => {
                    tracing::debug!("the ratings cannot be read: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

async fn ratings(
    State((ratings, _)): Shared,
    Query(criteria): Query<Criteria>,
    Query(Search { search, page }): Query<Search>,
) -> Answer {
    let (graph, search) = (ratings.graph(), search.trim().trim_start_matches('@').to_lowercase());
    let (total, rows) =
        graph.rank(criteria, |name| name.contains(&search), page as usize * PAGE_SIZE, PAGE_SIZE);
    Ok(Json(
        json!({ "height": graph.height, "time": graph.now, "isMadeUp": ratings.is_made_up, "pages": total.div_ceil(PAGE_SIZE), "rows": rows }),
    ))
}

async fn account(
    State((ratings, services)): Shared,
    Path(name): Path<String>,
    Query(criteria): Query<Criteria>,
) -> Answer {
    let graph = ratings.graph();
    let standing = graph.standing(criteria, &name).ok_or(StatusCode::NOT_FOUND)?;
    let details = details(&services, &name).await.inspect_err(|error| tracing::debug!("{error}"));
    let mut answer = details.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?.ok_or(StatusCode::NOT_FOUND)?;
    (answer["standing"], answer["height"], answer["time"]) =
        (json!(standing), json!(graph.height), json!(graph.now));
    answer["isMadeUp"] = json!(ratings.is_made_up);
    Ok(Json(answer))
}

/// The months up to that of this time, as `YYYY-MM`.
fn months_until(time: DateTime) -> Result<Vec<String>> {
    let text = time.to_string();
    let last = text[..4].parse::<i64>()? * 12 + text[5..7].parse::<i64>()? - 1;
    Ok((last + 1 - SHOWN_MONTHS..=last)
        .map(|month| format!("{}-{:02}", month / 12, month % 12 + 1))
        .collect())
}

async fn details(services: &Services, name: &str) -> Result<Option<serde_json::Value>> {
    let mut tables = services.tables().await?;
    let Some(account) = tables.get::<Account>(name).await? else { return Ok(None) };
    let months = account.last_active.map(months_until).transpose()?.unwrap_or_default();
    let ids = months.iter().map(|month| Value::text(&format!("{month}/{name}"))).collect();
    let activity = tables.find::<Activity>(Filter::field("id", Test::In(ids))).await?;
    let is = |field, value| Filter::equal(field, Value::Bool(value));
    let own = vec![
        Filter::equal("author", Value::text(name)),
        is("isComment", false),
        is("isDeleted", false),
        !Filter::field("created", Test::IsNull),
    ];
    let order = vec![Order { path: vec!["created".into()], descending: true, nulls_first: false }];
    let posts = tables
        .find::<Post>(chainwake::Query {
            filter: Filter::And(own),
            order,
            offset: 0,
            limit: Some(SHOWN_POSTS),
        })
        .await?;
    tables.close().await;
    let month = |month: &String| {
        let counts = activity
            .iter()
            .find(|it| it.id.starts_with(month))
            .map_or([0; 3], |it| [it.posts, it.comments, it.votes]);
        json!({ "month": month, "counts": counts })
    };
    let post = |post: &Post| json!({ "title": post.title, "created": post.created.map(seconds), "voters": post.voters });
    Ok(Some(json!({
        "created": account.created.map(seconds),
        "signals": Signals::of(&account),
        "hours": account.hours[..],
        "months": months.iter().map(month).collect::<Vec<_>>(),
        "posts": posts.iter().map(post).collect::<Vec<_>>(),
    })))
}
