//! `explore`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use serde_json::Value;

use super::args::CommonArgs;
use super::exit::Exit;
use super::output::say;
use super::report::{compare, conclude, show};
use super::session::{Interrupts, progress};
use super::values::variable;
use crate::explore::{Explorer, Progress};
use crate::program::Subject;
use crate::run::{Harness, Installation, Options, refuse_unused};
use crate::support::Problem;

const DEFAULT_OUT: &str = "stackquake-out";

#[derive(Args)]
pub(super) struct ExploreArgs {
    /// The folder of a Terraform program or a Pulumi project
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Also try faults on an update to this program
    #[arg(long, value_name = "DIR")]
    update: Option<PathBuf>,
    /// Also try faults on an update that changes this variable
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    update_var: Vec<(String, Value)>,
    /// The region to run in [default: us-east-1]
    #[arg(long)]
    region: Option<String>,
    /// Start no trial after this long, as in 10m; the likeliest go first, and another run goes on from there
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    budget: Option<Duration>,
    /// Do not try each finding again with --isolated
    #[arg(long)]
    no_confirm: bool,
    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(args: ExploreArgs) -> Result<Exit> {
    let (started, mut options, mut interrupts) = (Instant::now(), args.common.options()?, Interrupts::new()?);
    let out = options.out.get_or_insert_with(|| DEFAULT_OUT.into()).clone();
    let selection = args.common.select.selection()?;
    if selection.engines.len() > 1 {
        bail!(Problem::new("a program is explored under one engine").hint("make one run for each"));
    }
    let subject = Subject::open(&args.folder, selection.engines.first().copied())?;
    let update = args.update.as_ref().map(|it| Subject::open(it, Some(subject.engine))).transpose()?;
    let baseline = args.common.baseline(&options);
    args.common.output.read_baseline()?;
    let mut locks = Vec::new();
    let bar = progress(0, "trials", &options);
    let tell = |event: Progress| match event {
        Progress::Message(text) => bar.suspend(|| say(text)),
        Progress::Planned(count) => bar.inc_length(count as u64),
        Progress::Tried => bar.inc(1),
    };
    let mut run_once = async |options: Options, out: PathBuf| {
        locks.push(args.common.output.prepare(Some(&out))?);
        let explorer = Explorer {
            subject: &subject,
            region: args.region.as_deref(),
            update: update.as_ref(),
            update_vars: args.update_var.iter().cloned().collect(),
            selection: &selection,
            budget: args.budget,
            confirms: !args.no_confirm,
            out: &out,
            show: &tell,
        };
        let prepare = async {
            let installation = Installation::open().await?;
            let jobs = explorer.first_jobs(&*installation.models)?;
            refuse_unused(&options, &jobs)?;
            if let Some((_, own)) = &baseline {
                refuse_unused(own, &jobs)?;
                installation.install(&jobs, own).await?;
            }
            anyhow::Ok((Harness::start(installation, options, &jobs).await?, jobs))
        };
        let (harness, jobs) = interrupts.unless(prepare).await?;
        let (results, left) = interrupts.around(&harness, explorer.run(&harness, jobs)).await;
        if results.is_err() {
            left.iter().for_each(|object| say(format!("left in the account: {object}")));
        }
        let mut results = results?;
        (results.partition, results.left) = (selection.partition, left);
        anyhow::Ok((results, harness.is_stopping()))
    };
    let (mut results, was_stopped) = run_once(options.clone(), out.clone()).await?;
    if let Some((name, own)) = baseline.clone() {
        let folder = own.out.clone().unwrap_or_default();
        tell(Progress::Message(format!("the baseline, {name}:")));
        let old =
            if was_stopped { Err(anyhow!("it was not run")) } else { run_once(own, folder.clone()).await };
        compare(&mut results, &name, old.map(|(old, _)| old), Some(&folder));
    }
    bar.finish_and_clear();
    args.common.output.apply_baseline(&mut results);
    show(&results);
    conclude(&results, Some(started.elapsed()), Some(&out), &out, &args.common.output)
}
