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
        /// terraform, opentofu, moto, botocore, cfn-lint or a provider, as in aws=5.45.0 [default: every pinned tool]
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

/// A tool as the command line names it: `NAME`, or `NAME=VERSION`.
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
        let (name, version) = match text.split_once('=') {
            Some((name, version)) => (name, Some(version)),
            None => (text, None),
        };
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

/// Adds to `out` a line for each cached tool, with its version and size, and then the total size.
fn list(toolchain: &Toolchain, out: &mut Vec<String>) -> Result {
    let slots = toolchain.slots()?;
    let root = toolchain.root().display();
    if slots.is_empty() {
        out.push(format!(
            "no tools in {root}; a run installs what it needs, or `stackquake tools fetch` does"
        ));
        return Ok(());
    }
    let mut name_width = 0;
    let mut version_width = 0;
    for slot in &slots {
        name_width = name_width.max(slot.tool.to_string().len());
        version_width = version_width.max(slot.version.to_string().len());
    }
    let mut total = 0;
    for slot in &slots {
        let note = if !slot.is_installed() {
            "  incomplete"
        } else if slot.is_pinned() {
            "  pinned"
        } else {
            ""
        };
        let bytes = slot.size();
        total += bytes;
        let name = slot.tool.to_string();
        let version = slot.version.to_string();
        let size = HumanBytes(bytes).to_string();
        out.push(format!(
            "{name:name_width$}  {version:version_width$}  {size:>11}{note}"
        ));
    }
    out.push(format!("{} in {root}", HumanBytes(total)));
    Ok(())
}

/// Installs the named tools, or all the default ones, and adds a line to `out` for each that was installed. Returns the
/// first error once all have been tried.
async fn fetch(toolchain: &Toolchain, mut tools: Vec<Selector>, out: &mut Vec<String>) -> Result {
    if tools.is_empty() {
        tools = Tool::defaults()
            .map(|tool| Selector {
                tool,
                version: None,
            })
            .collect();
    }
    // One bad name does not cancel the downloads beside it.
    let results: Vec<Result<String>> = futures::stream::iter(tools)
        .map(|selector| fetch_tool(toolchain, selector))
        .buffer_unordered(FETCHES_AT_ONCE)
        .collect()
        .await;
    out.extend(results.iter().flatten().cloned());
    out.sort();
    for result in results {
        result?;
    }
    Ok(())
}

/// Installs one tool, and returns the line that says where it is.
async fn fetch_tool(toolchain: &Toolchain, Selector { tool, version }: Selector) -> Result<String> {
    let source = version.map_or(Source::Default, Source::Version);
    let binary = toolchain.get(&tool, &source).await?;
    let version = binary
        .version
        .map(|version| version.to_string())
        .unwrap_or_default();
    Ok(format!("{tool} {version}  {}", binary.path.display()))
}

/// Refuses a selector that matches nothing in the cache.
fn refuse_absent(selector: &Selector, slots: &[Slot]) -> Result {
    if slots.iter().any(|slot| selector.selects(slot)) {
        return Ok(());
    }
    let problem = match &selector.version {
        Some(version) => format!("the cache holds no {} {version}", selector.tool),
        None => format!("the cache holds no {}", selector.tool),
    };
    Err(ToolError::bad_input(
        problem,
        "`stackquake tools list` shows what it holds",
    ))
}

/// Removes the named tools from the cache. With no names, removes unpinned and incomplete tools, or every tool with
/// `all`. A tool that a run is using is kept. Adds to `out` what was done.
fn prune(toolchain: &Toolchain, all: bool, tools: &[Selector], out: &mut Vec<String>) -> Result {
    let slots = toolchain.slots()?;
    for selector in tools {
        refuse_absent(selector, &slots)?;
    }
    let mut freed = 0;
    let mut run_is_live = false;
    for slot in &slots {
        let is_unwanted = if tools.is_empty() {
            all || !slot.is_pinned() || !slot.is_installed()
        } else {
            tools.iter().any(|selector| selector.selects(slot))
        };
        if !is_unwanted {
            continue;
        }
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
