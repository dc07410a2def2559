//! Scans Golos into a database, ranks its users, and manages follows from Telegram.
//!
//! `scan` has the handlers. `ratings` reads their rows for the page, and the `bot` acts on them.

mod bot;
mod demo;
mod ratings;
mod scan;
pub mod signing;

mod model {
    chainwake_entities::entities!("schema.graphql");
}

use std::process::ExitCode;
use std::sync::Arc;

use chainwake::App;

use crate::ratings::Ratings;

const ABOUT: &str = "Scans Golos into a database, ranks its users, and manages follows from Telegram.

Start it:                chainwake-golos run --rpc URL
Try it on made-up data:  chainwake-golos demo";

const CONFIG: &str = "chains:
  golos:
    kind: graphene
    rpc: ${RPC_URL}
";

/// Raised whenever the handlers would make other rows of the same blocks.
const VERSION: &str = "1";

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    match std::env::args_os().nth(1).is_some_and(|command| command == "demo") {
        true => demo::run(ratings_app(true)),
        false => ratings_app(false).main(),
    }
}

fn ratings_app(is_made_up: bool) -> App {
    let ratings = Arc::new(Ratings::new(is_made_up));
    let app = scan::add_handlers(App::new(model::SCHEMA).about(ABOUT).config(CONFIG).version(VERSION));
    let for_pages = ratings.clone();
    let app = app.pages(move |services| for_pages.clone().router(services));
    if is_made_up { app } else { app.worker(move |services| bot::run(services, ratings.clone())) }
}
