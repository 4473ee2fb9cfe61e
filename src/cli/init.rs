//! `init`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use serde_json::Value;

use super::args::HostArgs;
use super::draft::{create, path_from_suite};
use super::exit::Exit;
use super::output::{say, say_left};
use super::tryout::Tryout;
use super::values::var_files;
use crate::draft::{starter, sure_write};
use crate::model::schema::SCHEMA;
use crate::program::Subject;
use crate::run::Installation;
use crate::support::{Problem, path_argument, refuse_foreign, shell_word, write_whole};
use crate::target::ServerAddress;

const SCHEMA_FILE: &str = "stackquake.schema.json";

#[derive(Args)]
pub(super) struct InitArgs {
    /// The folder of a Terraform program or a Pulumi project
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The suite to write. The JSON Schema for editors goes beside it
    #[arg(long, short, value_name = "FILE", default_value = "stackquake.yaml")]
    out: PathBuf,
    /// Take the values of variables from a .tfvars or .tfvars.json file, or a Pulumi stack's
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
    /// The address of a running server to test the program's provider against [default: the one in its provider block]
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    #[command(flatten)]
    hosts: HostArgs,
}

/// Writes a first suite around a program, with a target for each provider that needs one, and the JSON Schema beside it.
pub(super) async fn run(args: InitArgs) -> Result<Exit> {
    let InitArgs { folder, out, .. } = &args;
    let address = args.url.as_deref().map(ServerAddress::parse).transpose();
    let address = address.map_err(|why| {
        Problem::new(format!("--url: {why}")).hint("give one such as http://127.0.0.1:8500")
    })?;
    let installation = Installation::open().await?;
    let as_written = Subject::open(folder, None, &*installation.fetcher, &[])?;
    let schema_file = out.with_file_name(SCHEMA_FILE);
    refuse_foreign(&schema_file, |text| {
        text.parse::<Value>()
            .is_ok_and(|old| old["title"] == SCHEMA["title"])
    })?;
    if out.exists() {
        let problem = Problem::new(format!("cannot write {}: it exists", out.display()));
        bail!(problem.hint("name a new file with --out"));
    }
    let path = path_from_suite(&as_written, out)?;

    let mut tryout = Tryout::new(
        &as_written,
        var_files(&args.var_file)?,
        args.hosts.permissions(),
        installation.fetcher.clone(),
    )?;
    tryout.draft_targets(address).await?;
    let mut write = sure_write(&as_written, &*installation.models);
    if (write.is_none() || !tryout.drafts.is_empty())
        && !as_written.program.resource_types.is_empty()
    {
        write = tryout.first_write().await?;
    }
    let subject = tryout.subject().unwrap_or(as_written.clone());
    let mut given = tryout.given.clone();
    given.retain(|name, _| !subject.program.replaced_variables.contains(name));
    let suite = starter(
        &subject,
        &path,
        SCHEMA_FILE,
        &given,
        write.as_deref(),
        &tryout.drafts,
    );
    create(out, &suite, "")?;
    write_whole(&schema_file, format!("{:#}\n", *SCHEMA).as_bytes())?;

    if !tryout.drafts.is_empty() {
        let [folder, suite] = [folder, out].map(|path| shell_word(&path_argument(path)));
        say(format!(
            "to look for bugs: stackquake explore {folder} --targets {suite}"
        ));
    }
    for draft in &tryout.drafts {
        for left in &draft.left {
            say(format!("to do for the target `{}`: {left}", draft.name));
        }
    }
    say_left(&tryout.left);
    Ok(if tryout.left.is_empty() {
        Exit::Passed
    } else {
        Exit::ObjectsLeft
    })
}
