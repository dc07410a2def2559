//! `init`. The templates are the projects in `examples/`.

use std::fs;

use anyhow::{Context, Result, anyhow, bail};
use chainwake_source::RpcUrl;

use super::print;
use crate::cli::Init;
use crate::config::{CONFIG_FILE, parse_address};

/// Anvil's and geth's default. Each further chain gets the next port.
const LOCAL_PORT: u16 = 8545;
const GITIGNORE: &str = ".env\n.chainwake/\ndata/\nnode_modules/\n";

struct Template {
    name: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// The variables that hold its nodes' URLs. `--rpc` sets the first.
    node_variables: &'static [&'static str],
}

macro_rules! template {
    ($name:literal, $node_variables:expr) => {
        template!($name, $node_variables, "chainwake.yaml", "schema.graphql", "handlers.ts")
    };
    ($name:literal, $node_variables:expr, $($file:literal),+) => {
        Template {
            name: $name,
            files: &[$(($file, include_str!(concat!("../../../../examples/", $name, "/", $file)))),+],
            node_variables: $node_variables,
        }
    };
}

const TEMPLATES: &[Template] =
    &[template!("erc20", &["RPC_URL"]), template!("multichain", &["MAINNET_RPC_URL", "BASE_RPC_URL"])];

pub(super) fn init(options: &Init) -> Result<()> {
    let Some(template) =
        TEMPLATES.iter().find(|template| template.name.eq_ignore_ascii_case(&options.template))
    else {
        let names: Vec<_> = TEMPLATES.iter().map(|template| template.name).collect();
        bail!("there is no template `{}`; choose from {}", options.template, names.join(", "));
    };
    let mut files =
        vec![(".env", environment(template, options.rpc.as_deref())?), (".gitignore", GITIGNORE.to_owned())];
    for (name, text) in template.files {
        files.push((name, if *name == CONFIG_FILE { configure(text, options)? } else { text.to_string() }));
    }
    let directory = &options.dir;
    if let Some(path) = files.iter().map(|(name, _)| directory.join(name)).find(|path| path.exists()) {
        bail!("{} already exists, so nothing was written; choose another folder", path.display());
    }
    let write = || {
        fs::create_dir_all(directory)
            .and_then(|()| files.iter().try_for_each(|(name, text)| fs::write(directory.join(name), text)))
    };
    write().with_context(|| format!("cannot write to {}", directory.display()))?;
    let unset = &template.node_variables[usize::from(options.rpc.is_some())..];
    let first = if unset.is_empty() {
        String::new()
    } else {
        format!("Set {} in {}.\n", unset.join(" and "), directory.join(".env").display())
    };
    print(format!("Created a project in {0}.\n{first}Start it with: chainwake run {0}", directory.display()))
}

fn environment(template: &Template, rpc: Option<&str>) -> Result<String> {
    rpc.map(str::parse::<RpcUrl>).transpose().map_err(|cause| anyhow!("--rpc: {cause}"))?;
    let urls = (LOCAL_PORT..).map(|port| {
        rpc.filter(|_| port == LOCAL_PORT).map_or_else(|| format!("http://127.0.0.1:{port}"), str::to_owned)
    });
    // In single quotes nothing is special, and a URL may spell a quote another way.
    Ok(template
        .node_variables
        .iter()
        .zip(urls)
        .map(|(name, url)| format!("{name}='{}'\n", url.replace('\'', "%27")))
        .collect())
}

/// Puts the options into the template's first contract.
fn configure(config: &str, options: &Init) -> Result<String> {
    options
        .address
        .as_deref()
        .map(parse_address)
        .transpose()
        .map_err(|cause| anyhow!("--address: {cause}"))?;
    let start = options.start.or(options.address.as_ref().map(|_| 0)).map(|start| start.to_string());
    let set = |config: String, (key, value): (&str, &Option<String>)| match (config.split_once(key), value) {
        (Some((before, after)), Some(value)) => {
            format!("{before}{key}{value}{}", &after[after.find('\n').unwrap_or(after.len())..])
        }
        _ => config,
    };
    // The template's chain id guards the template's address. Another address may be on any chain.
    let config =
        if options.address.is_some() { config.replacen("    id: 1\n", "", 1) } else { config.to_owned() };
    Ok([(" address: ", &options.address), (" start: ", &start)].into_iter().fold(config, set))
}
