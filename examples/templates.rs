//! The projects beside this file, compiled in for `chainwake init`.

use include_dir::{Dir, include_dir};

/// A project to start from.
pub struct Template {
    /// That of its folder.
    pub name: &'static str,
    /// The path and the text of each file.
    pub files: &'static [(&'static str, &'static str)],
    /// The variables that hold its nodes' URLs. `--rpc` sets the first.
    pub node_variables: &'static [&'static str],
}

static RECORDING: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/governance/recording");

macro_rules! template {
    ($name:literal, $node_variables:expr $(, $more:literal)*) => {
        template!(@ $name, $node_variables, "chainwake.yaml", "schema.graphql", "handlers.ts", "handlers.test.ts" $(, $more)*)
    };
    (@ $name:literal, $node_variables:expr, $($file:literal),+) => {
        Template {
            name: $name,
            files: &[$(($file, include_str!(concat!($name, "/", $file)))),+],
            node_variables: $node_variables,
        }
    };
}

/// All of them.
pub const TEMPLATES: &[Template] = &[
    template!("erc20", &["RPC_URL"]),
    template!("governance", &["RPC_URL"], "public/index.html", "public/app.js", "public/style.css"),
    template!("uniswap", &["RPC_URL"]),
    template!("orders", &["RPC_URL"], "Shop.sol", "public/index.html", "public/app.js"),
    template!("multichain", &["MAINNET_RPC_URL", "BASE_RPC_URL"]),
];

/// The path and the bytes of each file of the made-up DAO that `governance` replays.
pub fn recording() -> impl Iterator<Item = (String, &'static [u8])> {
    RECORDING
        .dirs()
        .flat_map(Dir::files)
        .map(|file| (format!("recording/{}", file.path().display()), file.contents()))
}
