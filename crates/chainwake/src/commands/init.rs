//! `init`. The templates are the projects in `examples/`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use chainwake_source::RpcUrl;
use chainwake_source::evm::Abi;
use chainwake_templates::TEMPLATES;

use super::print;
use crate::ProjectFiles;
use crate::cli::Init;
use crate::config::{CONFIG_FILE, add_abi_file, parse_address, read_text};
use crate::project::type_name;

/// Anvil's and geth's default. Each further chain gets the next port.
const LOCAL_PORT: u16 = 8545;
const SCHEMA_HINT: &str = "# yaml-language-server: $schema=.chainwake/types/chainwake.schema.json\n";
const GITIGNORE: &str = ".env\n.chainwake/\ndata/\nnode_modules/\n";

type Files = Vec<(String, String)>;

pub(super) fn init(options: &Init) -> Result<()> {
    let (mut files, node_variables) = match &options.abi {
        Some(abi) => (without_code(abi)?, &["RPC_URL"][..]),
        None => template(&options.template)?,
    };
    // Given neither a node nor a contract, a template with a recording runs on that.
    let replays = options.rpc.is_none()
        && options.address.is_none()
        && files.iter().any(|(_, text)| text.contains("archive: recording"));
    for (_, config) in files.iter_mut().filter(|(name, _)| name == CONFIG_FILE) {
        *config = if replays { std::mem::take(config) } else { configure(config, options)? } + SCHEMA_HINT;
    }
    files.push((".env".into(), environment(node_variables, options.rpc.as_deref())?));
    files.push((".gitignore".into(), GITIGNORE.into()));
    let recording =
        chainwake_templates::recording().filter(|_| replays).map(|(name, bytes)| (name, bytes.to_vec()));
    let files: Vec<_> =
        files.into_iter().map(|(name, text)| (name, text.into_bytes())).chain(recording).collect();
    let directory = &options.dir;
    if let Some(path) = files.iter().map(|(name, _)| directory.join(name)).find(|path| path.exists()) {
        bail!("{} already exists, so nothing was written; choose another folder", path.display());
    }
    for (name, text) in &files {
        let path = directory.join(name);
        (fs::create_dir_all(path.parent().unwrap_or(directory)).and_then(|()| fs::write(path, text)))
            .with_context(|| format!("cannot write to {}", directory.display()))?;
    }
    ProjectFiles { directory: directory.clone(), ..ProjectFiles::default() }.write_types()?;
    let unset = &node_variables[usize::from(options.rpc.is_some())..];
    let mut first = String::from(if replays {
        "It replays a recording of a made-up DAO, and needs no node.\n"
    } else {
        ""
    });
    if !unset.is_empty() && !replays {
        first += &format!("Set {} in {}.\n", unset.join(" and "), directory.join(".env").display());
    }
    if options.address.is_none()
        && !replays
        && (options.abi.is_some() || ["governance", "orders"].contains(&&*options.template.to_lowercase()))
    {
        first += &format!("Set the contract's `address` in {}.\n", directory.join(CONFIG_FILE).display());
    }
    print(format!("Created a project in {0}.\n{first}Start it with: chainwake run {0}", directory.display()))
}

fn template(name: &str) -> Result<(Files, &'static [&'static str])> {
    let Some(template) = TEMPLATES.iter().find(|template| template.name.eq_ignore_ascii_case(name)) else {
        let names: Vec<_> = TEMPLATES.iter().map(|template| template.name).collect();
        bail!("there is no template `{name}`; choose from {}", names.join(", "));
    };
    let files = template.files.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned()));
    Ok((files.collect(), template.node_variables))
}

fn without_code(abi: &Path) -> Result<Files> {
    let (path, contract) = (abi.to_string_lossy(), abi.file_prefix().unwrap_or_default().to_string_lossy());
    let (text, contract) =
        (read_text(Path::new(""), &path)?, format!("{:.64}", type_name(&contract, "Contract")));
    ensure!(!add_abi_file(Abi::default(), &path, &text)?.events.is_empty(), "{path} declares no event");
    let config = format!(
        "# Each event becomes an entity. To shape the data yourself, add schema.graphql and handlers.ts.
chains:
  mainnet:
    rpc: ${{RPC_URL}} # from .env or the environment
contracts:
  {contract}:
    abi: abis/{contract}.json
    chains:
      mainnet:
        address: any # or one address, or a list
        start: 0
"
    );
    Ok(vec![(CONFIG_FILE.into(), config), (format!("abis/{contract}.json"), text)])
}

fn environment(node_variables: &[&str], rpc: Option<&str>) -> Result<String> {
    rpc.map(str::parse::<RpcUrl>).transpose().map_err(|cause| anyhow!("--rpc: {cause}"))?;
    let urls = (LOCAL_PORT..).map(|port| {
        rpc.filter(|_| port == LOCAL_PORT).map_or_else(|| format!("http://127.0.0.1:{port}"), str::to_owned)
    });
    // In single quotes nothing is special, and a URL may spell a quote another way.
    Ok(node_variables
        .iter()
        .zip(urls)
        .map(|(name, url)| format!("{name}='{}'\n", url.replace('\'', "%27")))
        .collect())
}

/// Puts the options into the first chain and contract.
fn configure(config: &str, options: &Init) -> Result<String> {
    options
        .address
        .as_deref()
        .map(parse_address)
        .transpose()
        .map_err(|cause| anyhow!("--address: {cause}"))?;
    let start = options.start.or(options.address.as_ref().map(|_| 0));
    let replacements = [
        ("archive:", Some("rpc: ${RPC_URL} # from .env or the environment".to_owned())),
        ("address:", options.address.as_ref().map(|address| format!("address: {address}"))),
        ("start:", start.map(|start| format!("start: {start}"))),
        // The template's chain id guards the template's address. Another address may be on any chain.
        ("id:", options.address.as_ref().map(|_| String::new())),
    ];
    let mut lines: Vec<_> = config.lines().map(|line| line.to_owned() + "\n").collect();
    for (key, new) in replacements {
        if let (Some(line), Some(new)) =
            (lines.iter_mut().find(|line| line.trim_start().starts_with(key)), new)
        {
            let indent = &line[..line.len() - line.trim_start().len()];
            *line = if new.is_empty() { new } else { format!("{indent}{new}\n") };
        }
    }
    Ok(lines.concat())
}
