//! The manual's commands, code and links.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use chainwake_testkit::{Anvil, Clock, Dao, Running, repo_root};
use serde_json::Value as Json;

use crate::support::{Project, post, wait_for};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let docs = fs::read_dir(repo_root().join("docs")).unwrap().map(|page| page.unwrap().path());
    let paths = docs.chain(["README.md", "CHANGELOG.md"].map(|name| repo_root().join(name)));
    paths
        .filter(|path| path.extension().unwrap() == "md")
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

fn page(name: &str) -> String {
    fs::read_to_string(repo_root().join(name)).unwrap()
}

/// What follows each opening fence, and the code.
fn blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn shell(folder: &Project, line: &str, variables: &[(&str, String)]) -> Running {
    let programs = PathBuf::from(env!("CARGO_BIN_EXE_chainwake")).with_file_name("");
    let mut command = Command::new("sh");
    command
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", programs.display()))
        .env("GQL_PORT", "0")
        .envs(variables.to_vec());
    Running::start(command.current_dir(folder.path("")).args(["-c", &format!("exec {line}")]))
}

/// Does what the text says, and gives the server that it started last.
fn follow(text: &str, variables: &[(&str, String)]) -> (Running, Project) {
    let (folder, mut server, mut query) = (Project::empty(), None::<Running>, "");
    for (fence, code) in blocks(text) {
        match fence.split_once(' ') {
            Some((_, file)) => drop(folder.append(file, code)),
            None if fence == "graphql" => query = code,
            None if fence == "json" => {
                let (url, shown) =
                    (server.as_ref().unwrap().graphql_url(), serde_json::from_str::<Json>(code).unwrap());
                wait_for(code, || (post(&url, query).1["data"] == shown).then_some(()));
            }
            None => {
                for line in code.lines().filter(|_| fence == "sh") {
                    let running = shell(&folder, line, variables);
                    if line.starts_with("chainwake dev") || line.starts_with("chainwake run") {
                        server = Some(running.ready());
                    } else {
                        let finished = running.finish();
                        assert!(finished.status.success(), "{line}\n{}{}", finished.stdout, finished.stderr);
                    }
                }
            }
        }
    }
    (server.unwrap(), folder)
}

#[test]
fn the_tutorial_works_without_a_node_until_its_last_step() {
    follow(page("docs/tutorial.md").split_once("## 5.").unwrap().0, &[]);
}

#[test]
#[ignore = "needs Anvil"]
fn the_tutorial_ends_with_a_live_dao() {
    let anvil = Anvil::start(31337);
    let mut dao = Dao::deploy(&anvil, Clock::Blocks);
    let variables = [("RPC_URL", anvil.url()), ("GOVERNOR", dao.governor.clone()), ("START", "1".into())];
    let (server, _folder) = follow(&page("docs/tutorial.md"), &variables);
    dao.play();
    let query = "{ proposals { id status againstVotes forVotes abstainVotes } voters { id } }";
    let data = wait_for("the votes", || {
        Some(post(&server.graphql_url(), query).1["data"].clone())
            .filter(|data| data["proposals"] == dao.truth(anvil.head()))
    });
    assert!(!data["voters"].as_array().unwrap().is_empty());
}

#[test]
fn the_readmes_project_works() {
    let (readme, (project, chain, _node)) = (page("README.md"), Project::on_chain_of(30));
    let code = |language| blocks(&readme).find(|(fence, _)| *fence == language).unwrap().1;
    project.write("schema.graphql", code("graphql")).write("handlers.ts", code("ts")).succeed(&["sync"]);
    let receivers: std::collections::BTreeSet<_> = chain.transfers().map(|transfer| transfer.to).collect();
    assert_eq!(
        project.query("{ accountsAggregate { count } }")["accountsAggregate"][0]["count"],
        receivers.len()
    );
}

#[test]
fn every_command_is_understood_and_every_link_leads_somewhere() {
    for (path, text) in pages() {
        let lines = blocks(&text).filter(|(fence, _)| *fence == "sh").flat_map(|(_, code)| code.lines());
        for line in lines
            .flat_map(|line| line.split(" #").next().unwrap().split(" && "))
            .filter(|line| line.starts_with("chainwake "))
        {
            let finished =
                shell(&Project::empty(), &format!("{line} --help"), &[("START", "1".into())]).finish();
            assert!(finished.status.success(), "{line}\n{}", finished.stderr);
        }
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.starts_with("http"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                fs::read(if file.is_empty() { path.clone() } else { path.with_file_name(file) }).expect(link);
            let is_heading = |line: &str| {
                line.starts_with('#')
                    && line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-") == anchor
            };
            assert!(
                anchor.is_empty() || String::from_utf8_lossy(&target).lines().any(is_heading),
                "{}: {link}",
                path.display()
            );
        }
    }
}

#[test]
fn editors_are_told_of_exactly_the_keys_that_the_config_takes() {
    let (project, _chain, _node) = Project::on_chain_of(1);
    let config = fs::read_to_string(project.path("chainwake.yaml")).unwrap();
    let schema: Json = serde_json::from_slice(
        &fs::read(project.path(config.split_once("$schema=").unwrap().1.trim())).unwrap(),
    )
    .unwrap();
    let named = |parent: &Json, key: &str| parent["properties"][key]["additionalProperties"].clone();
    for (level, yaml) in [
        (schema.clone(), "?"),
        (named(&schema, "chains"), "chains: { a: { ? } }"),
        (named(&schema, "contracts"), "contracts: { A: { ? } }"),
        (named(&named(&schema, "contracts"), "chains"), "contracts: { A: { chains: { a: { ? } } } }"),
        (named(&schema, "submissions"), "submissions: { a: { ? } }"),
        (named(&schema, "sinks"), "sinks: { a: { ? } }"),
    ] {
        let message =
            project.write("chainwake.yaml", &yaml.replace('?', "zzzzzzzzzzzzzzzz: 1")).fail(&["sync"]);
        let mut taken: Vec<_> =
            message.split_once("the keys here are ").expect(&message).1.split(", ").collect();
        let mut told: Vec<_> = level["properties"].as_object().unwrap().keys().collect();
        taken.sort();
        told.sort();
        assert_eq!(taken, told, "{message}");
    }
}

#[test]
fn completions_know_the_commands() {
    for name in ["bash", "zsh", "fish"] {
        let script = shell(&Project::empty(), &format!("chainwake completions {name}"), &[]).finish().stdout;
        assert!(script.contains("verify") && script.contains("keep-data"), "{name}");
    }
}
