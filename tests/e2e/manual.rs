//! Runs the examples in the README and under `docs/`, and follows the links there.
//!
//! A fenced block is an example by its language alone:
//!
//! - `yaml` with a top-level `cases:` is a suite. It must pass or be known, unless its output is shown.
//! - `text` is the output of the suite in the block before it. `FAIL  users::...` names that file `users.yaml`.
//! - `hcl` is a file, whose first line is a comment with its path.
//! - `console` is `$ stackquake ARGS`, and then its output.
//! - `json` is a part of the `results.json` of the suites' run.
//!
//! In output, a line of only `...` stands for any number of lines.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::support::{Project, Ran, stackquake};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The first line of a case's output, which captures the suite's name.
static VERDICT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:PASS|FAIL|KNOWN|INCONCLUSIVE|SKIP) +([\w-]+)::").unwrap());

/// What differs between two runs of one case, and what to compare in its place.
static VARYING: LazyLock<Vec<(Regex, &'static str)>> = LazyLock::new(|| {
    let patterns = [
        (r" +\d+\.\d+s\b", " TIME"),
        (r"after \d+ s \([\d.]+ s real\)", "after TIME"),
        (r"\bsq-[0-9a-f]{8}\b", "PREFIX"),
        (r"\b\d{12}\b", "ACCOUNT"),
        (r"\b0x[0-9a-f]+\b", "POINTER"),
        // The branches of a race end in either order.
        (r"\bof branch \d+\b", "of BRANCH"),
    ];
    patterns
        .into_iter()
        .map(|(pattern, stand_in)| (Regex::new(pattern).unwrap(), stand_in))
        .collect()
});

/// A fenced block of a page.
struct Block {
    /// The page and the line, for messages.
    place: String,
    /// The last heading before the block.
    heading: String,
    language: String,
    text: String,
}

/// A Markdown file, split into its fenced blocks and the rest.
struct Page {
    path: PathBuf,
    headings: Vec<String>,
    prose: String,
    blocks: Vec<Block>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let source = std::fs::read_to_string(path).unwrap();
        let mut page = Self {
            path: path.to_owned(),
            headings: Vec::new(),
            prose: String::new(),
            blocks: Vec::new(),
        };
        let mut lines = source.lines().enumerate();
        while let Some((index, line)) = lines.next() {
            if let Some(language) = line.trim_start().strip_prefix("```") {
                let indent = line.len() - line.trim_start().len();
                let mut text = String::new();
                for (_, inner) in lines
                    .by_ref()
                    .take_while(|(_, inner)| inner.trim() != "```")
                {
                    text.push_str(inner.get(indent..).unwrap_or_default());
                    text.push('\n');
                }
                page.blocks.push(Block {
                    place: format!("{}:{}", path.display(), index + 1),
                    heading: page.headings.last().cloned().unwrap_or_default(),
                    language: language.to_owned(),
                    text,
                });
            } else {
                if line.starts_with('#') {
                    page.headings
                        .push(line.trim_start_matches('#').trim().to_owned());
                }
                page.prose.push_str(line);
                page.prose.push('\n');
            }
        }
        page
    }
}

impl Block {
    fn is_suite(&self) -> bool {
        self.language == "yaml" && self.text.lines().any(|line| line == "cases:")
    }
}

/// A complete suite of the manual.
struct Suite<'a> {
    /// Its file's name, without the ending.
    name: String,
    source: &'a Block,
    output: Option<&'a Block>,
}

fn pages() -> Vec<Page> {
    let root = Path::new(ROOT);
    let mut paths = vec![root.join("README.md"), root.join("ci/README.md")];
    for entry in walkdir::WalkDir::new(root.join("docs")).sort_by_file_name() {
        paths.push(entry.unwrap().into_path());
    }
    paths
        .iter()
        .filter(|path| is_markdown(path))
        .map(|path| Page::read(path))
        .collect()
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "md")
}

fn blocks<'a>(pages: &'a [Page], language: &str) -> Vec<&'a Block> {
    pages
        .iter()
        .flat_map(|page| &page.blocks)
        .filter(|block| block.language == language)
        .collect()
}

fn suites(pages: &[Page]) -> Vec<Suite<'_>> {
    let mut suites = Vec::new();
    for page in pages {
        for (index, source) in page
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| block.is_suite())
        {
            let output = page
                .blocks
                .get(index + 1)
                .filter(|next| next.language == "text");
            let name = match output.and_then(|output| VERDICT.captures(&output.text)) {
                Some(found) => found[1].to_owned(),
                None => format!("example-{}", suites.len()),
            };
            suites.push(Suite {
                name,
                source,
                output,
            });
        }
    }
    suites
}

fn normalised(text: &str) -> String {
    let mut text: String = text
        .trim()
        .lines()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect();
    for (pattern, stand_in) in VARYING.iter() {
        text = pattern.replace_all(&text, *stand_in).into_owned();
    }
    text
}

/// A complaint, unless the output that the manual shows is the real one.
fn difference(place: &str, shown: &str, real: &str) -> Option<String> {
    let mut pattern = String::new();
    for line in normalised(shown).lines() {
        if line.trim() == "..." {
            pattern.push_str(r"(?:.*\n)*");
        } else {
            pattern.push_str(&regex::escape(line));
            pattern.push('\n');
        }
    }
    let is_same = Regex::new(&format!("^{pattern}$"))
        .unwrap()
        .is_match(&normalised(real));
    (!is_same).then(|| format!("{place} shows:\n{shown}\nbut the output is:\n{real}"))
}

/// What a run printed for the cases of one suite: each verdict, and the indented lines under it.
fn printed_for(ran: &Ran, suite: &str) -> String {
    let (mut printed, mut is_inside) = (String::new(), false);
    for line in ran.text.lines() {
        if !line.starts_with(' ') {
            is_inside = VERDICT
                .captures(line)
                .is_some_and(|found| &found[1] == suite);
        }
        if is_inside {
            printed.push_str(line);
            printed.push('\n');
        }
    }
    printed
}

/// Whether `whole` has every member and item that `part` has.
fn is_part(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => part
            .iter()
            .all(|(name, member)| whole.get(name).is_some_and(|other| is_part(member, other))),
        (Value::Array(part), Value::Array(whole)) => part
            .iter()
            .all(|item| whole.iter().any(|other| is_part(item, other))),
        (Value::String(part), Value::String(whole)) => normalised(part) == normalised(whole),
        _ => part == whole,
    }
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading
        .chars()
        .filter(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn the_suites_give_the_output_that_is_shown() {
    let (pages, project) = (pages(), Project::new());
    let suites = suites(&pages);
    let with_output = suites.iter().filter(|suite| suite.output.is_some()).count();
    assert_eq!(
        with_output,
        blocks(&pages, "text").len(),
        "a `text` block must follow its suite"
    );

    let mut names = HashSet::new();
    let mut confined = vec!["--out=out".to_owned()];
    let mut trusted = vec!["--trust-program".to_owned()];
    for suite in &suites {
        assert!(
            names.insert(&suite.name),
            "{}: another suite is named {}",
            suite.source.place,
            suite.name
        );
        let file = format!("{}.yaml", suite.name);
        project.write(&file, &suite.source.text);
        let needs_trust = suite
            .output
            .is_some_and(|output| output.text.contains("--trust-program"));
        if needs_trust {
            trusted.push(file)
        } else {
            confined.push(file)
        }
    }
    let run = |words| {
        project.finish(
            stackquake()
                .current_dir(project.path(""))
                .arg("run")
                .args(words),
        )
    };
    let mut ran = run(confined);
    assert_eq!(ran.code, 1, "the suites must run, and some must fail");
    ran.text += &run(trusted).text;

    let mut complaints: Vec<String> = Vec::new();
    for suite in &suites {
        let real = printed_for(&ran, &suite.name);
        if let Some(output) = suite.output {
            complaints.extend(difference(&output.place, &output.text, &real));
            continue;
        }
        let mut verdicts = real.lines().filter(|line| !line.starts_with(' '));
        if real.is_empty()
            || !verdicts.all(|line| line.starts_with("PASS") || line.starts_with("KNOWN"))
        {
            complaints.push(format!("{} does not pass:\n{real}", suite.source.place));
        }
    }
    for block in blocks(&pages, "json") {
        let shown: Value = serde_json::from_str(&block.text).unwrap();
        if !is_part(&shown, &ran.results) {
            complaints.push(format!("{} is no part of results.json", block.place));
        }
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn the_commands_give_the_output_that_is_shown() {
    let pages = pages();
    let commands = blocks(&pages, "console");
    assert!(!commands.is_empty());
    let mut complaints: Vec<String> = Vec::new();
    for block in commands {
        let project = Project::new();
        for file in blocks(&pages, "hcl") {
            let path = file
                .text
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("# "));
            project.write(
                path.expect("an `hcl` block starts with its path"),
                &file.text,
            );
        }
        let (line, shown) = block.text.split_once('\n').unwrap();
        let args = line
            .strip_prefix("$ stackquake ")
            .expect("a `console` block starts with its command");
        let mut command = stackquake();
        command
            .current_dir(project.path(""))
            .args(args.split(' ').map(|arg| arg.trim_matches('\'')));
        complaints.extend(difference(
            &block.place,
            shown,
            &project.finish(&mut command).text,
        ));
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn each_kind_of_finding_has_a_section_with_its_output() {
    let schema: Value =
        serde_json::from_slice(&stackquake().arg("schema").output().unwrap().stdout).unwrap();
    let listed = schema["definitions"]["kind"]["enum"].as_array().unwrap();
    let page = Page::read(&Path::new(ROOT).join("docs/findings.md"));
    // The schema lists the kinds that a suite can have, and only `explore` raises the other two.
    for kind in listed
        .iter()
        .map(|kind| kind.as_str().unwrap())
        .chain(["gave-up", "breaking-change"])
    {
        let is_shown = page.blocks.iter().any(|block| {
            anchor(&block.heading) == kind
                && matches!(block.language.as_str(), "text" | "console")
                && block.text.contains(&format!("\n  {kind}: "))
        });
        assert!(is_shown, "docs/findings.md has no example of {kind}");
    }
}

#[test]
fn every_relative_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^)\s]+)\)").unwrap();
    let (mut followed, mut broken) = (0, Vec::new());
    for page in pages() {
        for found in link
            .captures_iter(&page.prose)
            .filter(|found| !found[1].contains("://"))
        {
            let target = &found[1];
            let (file, fragment) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() {
                page.path.clone()
            } else {
                page.path.with_file_name(file)
            };
            let is_there = path.exists()
                && (fragment.is_empty()
                    || Page::read(&path)
                        .headings
                        .iter()
                        .any(|heading| anchor(heading) == fragment));
            if !is_there {
                broken.push(format!("{}: {target}", page.path.display()));
            }
            followed += 1;
        }
    }
    assert!(followed > 100, "only {followed} links were found");
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn only_what_varies_between_runs_is_overlooked() {
    let shown = "FAIL  a::b  1.7s\n  orphan: sq-4ee0c306 (x)\n  ...\n  why\n";
    let is_same = |real: &str| difference("", shown, real).is_none();
    assert!(is_same(
        "FAIL  a::b  12.0s\n  orphan: sq-00000000 (x)\n  one\n  two\n  why\n"
    ));
    assert!(!is_same(
        "FAIL  a::b  1.7s\n  leak: sq-4ee0c306 (x)\n  why\n"
    ));
    assert!(!is_same(
        "FAIL  a::b  1.7s\n  orphan: sq-4ee0c306 (x)\n  why\n  more\n"
    ));
    assert!(!is_same(""));
}
