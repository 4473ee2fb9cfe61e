//! `stackquake tools`: list, fill and prune the cache.

use std::io::Write;
use std::str::FromStr;

use futures::StreamExt;
use indicatif::HumanBytes;

use crate::model::{Source, Version};
use crate::toolchain::{Pruned, Slot, Tool, ToolError, Toolchain};

type Result<T = (), E = ToolError> = std::result::Result<T, E>;

/// Enough to overlap downloading with unpacking.
const FETCHES_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct ToolsArgs {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what the cache holds (the default)
    List,
    /// Install tools now, so that later runs need no network
    Fetch {
        /// terraform, opentofu, moto, botocore or a provider, as in aws=5.45.0 [default: every pinned tool]
        #[arg(value_name = "NAME[=VERSION]")]
        tools: Vec<Selector>,
    },
    /// Remove tools that no run is using
    Prune {
        /// Also remove pinned versions, package indexes and provider schemas
        #[arg(long, conflicts_with = "tools")]
        all: bool,
        /// What to remove [default: versions that are not pinned, and interrupted installs]
        #[arg(value_name = "NAME[=VERSION]")]
        tools: Vec<Selector>,
    },
}

#[derive(Clone)]
struct Selector {
    tool: Tool,
    version: Option<Version>,
}

impl Selector {
    fn selects(&self, slot: &Slot) -> bool {
        self.tool == slot.tool
            && self
                .version
                .as_ref()
                .is_none_or(|version| *version == slot.version)
    }
}

impl FromStr for Selector {
    type Err = Box<dyn std::error::Error + Send + Sync>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, version) = text
            .split_once('=')
            .map_or((text, None), |(name, rest)| (name, Some(rest)));
        Ok(Self {
            tool: name.parse()?,
            version: version.map(str::parse).transpose()?,
        })
    }
}

pub async fn run(args: ToolsArgs) -> Result {
    let toolchain = Toolchain::open()?;
    let mut lines = Vec::new();
    // The lines say what was done even if the rest fails. They are printed afterwards, clear of the progress bars.
    let result = match args.command.unwrap_or(Command::List) {
        Command::List => list(&toolchain, &mut lines),
        Command::Fetch { tools } => fetch(&toolchain, tools, &mut lines).await,
        Command::Prune { all, tools } => prune(&toolchain, all, &tools, &mut lines),
    };
    for line in lines {
        // A reader that has gone, as `head` does, is no failure.
        let _ = writeln!(std::io::stdout(), "{line}");
    }
    result
}

fn list(toolchain: &Toolchain, out: &mut Vec<String>) -> Result {
    let slots = toolchain.slots()?;
    let root = toolchain.root().display();
    if slots.is_empty() {
        out.push(format!(
            "no tools in {root}; a run installs what it needs, or `stackquake tools fetch` does"
        ));
        return Ok(());
    }
    let names = slots
        .iter()
        .map(|slot| slot.tool.to_string().len())
        .fold(0, usize::max);
    let versions = slots
        .iter()
        .map(|slot| slot.version.to_string().len())
        .fold(0, usize::max);
    let mut total = 0;
    for slot in &slots {
        let note = match (slot.is_installed(), slot.is_pinned()) {
            (false, _) => "  incomplete",
            (true, true) => "  pinned",
            (true, false) => "",
        };
        let bytes = slot.size();
        total += bytes;
        let (name, version, size) = (
            slot.tool.to_string(),
            slot.version.to_string(),
            HumanBytes(bytes).to_string(),
        );
        out.push(format!(
            "{name:names$}  {version:versions$}  {size:>11}{note}"
        ));
    }
    out.push(format!("{} in {root}", HumanBytes(total)));
    Ok(())
}

async fn fetch(toolchain: &Toolchain, mut tools: Vec<Selector>, out: &mut Vec<String>) -> Result {
    if tools.is_empty() {
        tools = Tool::defaults()
            .map(|tool| Selector {
                tool,
                version: None,
            })
            .collect();
    }
    let fetch = |Selector { tool, version }| async move {
        let binary = toolchain
            .get(&tool, &version.map_or(Source::Default, Source::Version))
            .await?;
        let version = binary
            .version
            .map(|version| version.to_string())
            .unwrap_or_default();
        Ok(format!("{tool} {version}  {}", binary.path.display()))
    };
    // One bad name does not cancel the downloads beside it.
    let results: Vec<Result<String>> = futures::stream::iter(tools)
        .map(fetch)
        .buffer_unordered(FETCHES_AT_ONCE)
        .collect()
        .await;
    out.extend(results.iter().flatten().cloned());
    out.sort();
    results
        .into_iter()
        .find_map(Result::err)
        .map_or(Ok(()), Err)
}

fn prune(toolchain: &Toolchain, all: bool, tools: &[Selector], out: &mut Vec<String>) -> Result {
    let slots = toolchain.slots()?;
    if let Some(absent) = tools
        .iter()
        .find(|selector| !slots.iter().any(|slot| selector.selects(slot)))
    {
        let version = absent
            .version
            .as_ref()
            .map(|version| format!(" {version}"))
            .unwrap_or_default();
        let problem = format!("the cache holds no {}{version}", absent.tool);
        return Err(ToolError::bad_input(
            problem,
            "`stackquake tools list` shows what it holds",
        ));
    }
    let unwanted = |slot: &&Slot| match tools {
        [] => all || !slot.is_pinned() || !slot.is_installed(),
        _ => tools.iter().any(|selector| selector.selects(slot)),
    };
    let (mut freed, mut run_is_live) = (0, false);
    for slot in slots.iter().filter(unwanted) {
        match slot.prune()? {
            Pruned::Removed { bytes } => {
                freed += bytes;
                out.push(format!("removed {slot}"));
            }
            Pruned::InUse => {
                run_is_live = true;
                out.push(format!("kept {slot}: a run is using it"));
            }
        }
    }
    // A live run may be reading the schemas and indexes too.
    if all && !run_is_live {
        freed += toolchain.remove_derived()?;
    }
    out.push(format!("freed {}", HumanBytes(freed)));
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn prune_spares_pinned_tools_and_schemas_until_asked() {
        let cache = tempfile::tempdir().unwrap();
        let root = cache.path();
        fs::create_dir(root.join("locks")).unwrap();
        fs::write(root.join("locks/opentofu@1.11.5.use"), "").unwrap();
        for slot in [
            "terraform@1.15.5",
            "terraform@1.5.0",
            "acme+widget@1.0.0",
            "hashicorp+aws@6.46.0",
        ] {
            let folder = root.join("tools").join(slot);
            fs::create_dir_all(&folder).unwrap();
            fs::write(root.join(format!("locks/{slot}.use")), "").unwrap();
            fs::write(folder.join("x"), "x").unwrap();
            fs::write(
                folder.join("receipt.json"),
                r#"{"executable":"x","size":1,"sha256":""}"#,
            )
            .unwrap();
        }
        for folder in ["tools/opentofu@1.11.5", "tools/not-ours", "schemas"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        let schema = root.join("schemas").join("0".repeat(64));
        fs::write(&schema, "").unwrap();
        let toolchain = Toolchain::at(root.to_owned(), String::new());
        let removed = |all, names: &[&str]| {
            let selectors: Vec<Selector> = names.iter().map(|name| name.parse().unwrap()).collect();
            let mut out = Vec::new();
            prune(&toolchain, all, &selectors, &mut out)?;
            let removed = out.iter().filter_map(|line| line.strip_prefix("removed "));
            Ok::<_, ToolError>(removed.collect::<Vec<_>>().join(", "))
        };

        let mut listing = Vec::new();
        list(&toolchain, &mut listing).unwrap();
        assert_eq!(listing[1], "terraform      1.15.5         40 B  pinned");
        assert_eq!(listing[2], "opentofu       1.11.5          0 B  incomplete");

        assert!(removed(false, &["aws=5.0.0"]).unwrap_err().is_bad_input());
        assert_eq!(
            removed(false, &[]).unwrap(),
            "terraform 1.5.0, opentofu 1.11.5, acme/widget 1.0.0"
        );
        assert_eq!(removed(false, &["aws"]).unwrap(), "hashicorp/aws 6.46.0");
        assert!(schema.exists());
        assert_eq!(removed(true, &[]).unwrap(), "terraform 1.15.5");
        assert!(!schema.exists() && root.join("tools/not-ours").exists());
    }
}
