//! Measures what `docs/performance.md` reports. Linux only.
//!
//!     cargo bench                 # every part
//!     cargo bench -- cycle        # or: sleep, clock, scale, proxy, trio, pulumi, growth, explore

mod baseline;
mod exploration;
mod growth;
mod latency;
mod measure;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use measure::{Cost, Memory, measure, median};

const TRIO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/iam-trio");
const SLEEPERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/sleepers.yaml");
const PROFILE: &str = r#"resource "aws_iam_instance_profile" "p" {
  name = var.prefix
  role = aws_iam_role.r.name
}
resource "aws_iam_role" "r" {
  name = var.prefix
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = { Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }
  })
}
"#;
const PULUMI: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/pulumi.yaml");
const BUDGET: &str = "1500M";

fn main() -> Result<()> {
    let asked: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    if let [mode, file] = &asked[..]
        && mode == latency::CLIENT
    {
        return latency::client(Path::new(file));
    }
    measure::adopt_orphans()?;
    let folder = tempfile::tempdir()?;
    let bench = Bench(folder.path());
    // Fills the tool and schema caches, and the system's cache of their files.
    bench.run(&bench.suite(1, &format!("{{ dir: {TRIO:?} }}"))?, &[])?;
    type Part = fn(&Bench<'_>) -> Result<()>;
    let parts: [(&str, Part); 9] = [
        ("cycle", cycle),
        ("sleep", sleep),
        ("clock", clock),
        ("scale", scale),
        ("proxy", latency::report),
        ("trio", |bench| in_turns(&bench.trios(1)?, 40)),
        ("pulumi", |_| in_turns(Path::new(PULUMI), 10)),
        ("growth", growth::report),
        ("explore", exploration::report),
    ];
    for (name, part) in parts
        .into_iter()
        .filter(|(name, _)| asked.is_empty() || asked.iter().any(|asked| asked == name))
    {
        println!("\n{name}");
        part(&bench)?;
    }
    Ok(())
}

fn cycle(bench: &Bench<'_>) -> Result<()> {
    let [plain, reattached] = baseline::cycles(bench)?;
    let (one, forty) = (bench.trios(1)?, bench.trios(40)?);
    let alone = median((0..3).map(|_| measure(|| bench.run(&one, &[]))))?;
    let each = median((0..3).map(|_| measure(|| bench.run(&forty, &[]))))?.per(40);
    println!("  plain CLI                      {plain}");
    println!("  reattached provider            {reattached}");
    println!(
        "  stackquake, one case alone     {alone}   {:.2} of the plain CLI's wall time",
        alone.wall / plain.wall
    );
    println!("  stackquake, each of 40         {each}");
    println!(
        "  CPU: 1/{:.1} of the plain CLI's, 1/{:.1} of the reattached's",
        plain.cpu / each.cpu,
        reattached.cpu / each.cpu
    );
    Ok(())
}

fn sleep(bench: &Bench<'_>) -> Result<()> {
    let suite = bench.suite(30, &serde_json::to_string(PROFILE)?)?;
    println!(
        "  30 instance-profile cases      {}",
        measure(|| bench.run(&suite, &["--real-time"]))?
    );
    let memory = Memory::peak_during(|| bench.run(&suite, &["--real-time", "--memory", BUDGET]))?;
    println!("  the same, --memory {BUDGET}       {memory}");
    Ok(())
}

fn clock(bench: &Bench<'_>) -> Result<()> {
    let run = |flags: &[&str]| measure(|| bench.run(Path::new(SLEEPERS), flags));
    let queue = median((0..3).map(|_| run(&["--filter=::queue"])))?;
    let (quick, real) = (
        median((0..3).map(|_| run(&["--jobs=1"])))?,
        run(&["--jobs=1", "--real-time"])?,
    );
    println!("  a queue alone                  {queue}");
    println!("  five sleepers, --real-time     {real}");
    println!(
        "  five sleepers                  {quick}   {:.1} times as fast",
        real.wall / quick.wall
    );
    Ok(())
}

fn scale(bench: &Bench<'_>) -> Result<()> {
    for count in [40, 400] {
        let suite = bench.trios(count)?;
        let mut memory = Memory::default();
        let cost: Cost = measure(|| {
            Memory::peak_during(|| bench.run(&suite, &["--memory", BUDGET]))
                .map(|peak| memory = peak)
        })?;
        println!(
            "  each of {count:3}, --memory {BUDGET}    {}   {memory}",
            cost.per(count)
        );
    }
    Ok(())
}

fn this_build() -> Command {
    Command::new(env!("CARGO_BIN_EXE_stackquake"))
}

/// The binary that `STACKQUAKE_BENCH_OTHER` names. It installs its tools in a cache of its own, which is kept.
fn other_build() -> Option<Command> {
    let mut command = Command::new(std::env::var_os("STACKQUAKE_BENCH_OTHER")?);
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/other-cache");
    command.env("STACKQUAKE_CACHE", cache);
    Some(command)
}

/// Runs a suite of one case, `cases` times over. If there is another build, it takes turns with this one.
fn in_turns(suite: &Path, cases: u32) -> Result<()> {
    for count in [1, cases, cases, cases] {
        for (name, build) in [("this", Some(this_build())), ("other", other_build())] {
            let Some(mut build) = build else { continue };
            build.arg("run").arg(suite);
            build.args(["--repeat", &count.to_string()]);
            let cost = measure(|| succeed(&mut build).map(drop))?.per(count);
            let what = if count == 1 {
                "warming up".to_owned()
            } else {
                format!("each of {count}")
            };
            println!("  {name:5}, {what}   {cost}");
        }
    }
    Ok(())
}

/// A scratch folder.
struct Bench<'a>(&'a Path);

impl Bench<'_> {
    fn trios(&self, count: u32) -> Result<PathBuf> {
        self.suite(count, &format!("{{ dir: {TRIO:?} }}"))
    }

    /// With no steps a case is one apply, and settles with a plan and a destroy.
    fn suite(&self, count: u32, program: &str) -> Result<PathBuf> {
        let mut text = "cases:\n".to_owned();
        for index in 0..count {
            writeln!(text, "  - {{ name: case-{index}, terraform: {program} }}")?;
        }
        let (_, path) = tempfile::Builder::new()
            .suffix(".yaml")
            .tempfile_in(self.0)?
            .keep()?;
        std::fs::write(&path, text)?;
        Ok(path)
    }

    fn run(&self, suite: &Path, flags: &[&str]) -> Result<()> {
        succeed(this_build().arg("run").arg(suite).args(flags)).map(drop)
    }

    /// The path of a pinned tool's executable.
    fn tool(&self, name: &str) -> Result<PathBuf> {
        let line = succeed(this_build().args(["tools", "fetch", name]))?;
        Ok(line
            .trim()
            .split_once("  ")
            .context("no path was printed")?
            .1
            .into())
    }
}

fn succeed(command: &mut Command) -> Result<String> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{text}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(text)
}
