//! `from-log`, and what it shares with `init`.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use super::output::say;
use crate::draft::{LogSummary, Marks, Origin, replay};
use crate::plugin::Schemas;
use crate::program::Subject;
use crate::run::Installation;
use crate::support::{Problem, shell_word};
use crate::target::file::BUILT_IN;

#[derive(Args)]
pub(super) struct FromLogArgs {
    /// An issue, a TF_LOG=DEBUG log, an error message or a plan; `-` is standard input
    log: PathBuf,
    /// The folder of the program that it came from [default: the program that the issue quotes]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The suite to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// Drafts a suite for the bug that a log or an issue shows.
pub(super) async fn from_log(FromLogArgs { log, folder, out }: FromLogArgs) -> Result<()> {
    let unreadable = |error| {
        Problem::new(format!("cannot read {}: {error}", log.display()))
            .hint("give the log first, and then the program's folder")
    };
    let input: Box<dyn Read + Send> = if log == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(&log).map_err(unreadable)?)
    };
    let fetcher = Installation::fetcher();
    let subject = match &folder {
        Some(folder) => Some(Subject::open(folder, None, &*fetcher, &BUILT_IN)?),
        None => None,
    };
    let installation = Installation::open().await?;
    let summary = LogSummary::read(input, &*installation.models).map_err(unreadable)?;
    if summary.is_empty() {
        let problem = format!(
            "{} holds no log, no plan, no program, and no error in a form that is known",
            log.display()
        );
        let hint = "ask for the program with the error or the plan as it was printed, or for a log made with TF_LOG=DEBUG; unpack one that is compressed";
        bail!(Problem::new(problem).hint(hint));
    }
    let origin = match subject {
        Some(subject) => {
            let path = match &out {
                Some(out) => path_from_suite(&subject, out)?,
                // Standard output may go anywhere, so it gets the whole path.
                None => subject.folder.clone(),
            };
            Origin::folder(subject, &path)
        }
        None => {
            let schemas = Schemas::load_all(&installation.toolchain.root().join("schemas"));
            let marks = Marks {
                api: &*installation.models,
                schemas: &schemas,
            };
            Origin::quoted(&summary, &marks)?
        }
    };
    let draft = replay(&summary, &origin);
    for unknown in &draft.unknowns {
        eprintln!("note: the log does not say {unknown}");
    }
    let explores = !draft.explore_flags.is_empty();
    let Some(out) = out else {
        say(draft.text.trim_end());
        if explores && let Some(folder) = &folder {
            eprintln!("{}", explore_advice(folder, &draft.explore_flags));
        } else if explores && origin.quoted_hcl().is_some() {
            eprintln!("note: with --out, the program is also written to a folder for `explore`");
        }
        return Ok(());
    };
    let first = if origin.lacks_program {
        "add the program, and then "
    } else {
        ""
    };
    create(&out, &draft.text, first)?;
    if !explores {
        return Ok(());
    }
    let folder = match (folder, origin.quoted_hcl()) {
        (Some(folder), _) => folder,
        (None, Some(program)) => write_program(&out, program)?,
        (None, None) => return Ok(()),
    };
    say(explore_advice(&folder, &draft.explore_flags));
    Ok(())
}

/// Writes a quoted program into a new folder beside its suite, since `explore` takes a folder. Returns that folder.
fn write_program(suite: &Path, program: &str) -> Result<PathBuf, Problem> {
    let stem = suite.file_stem().unwrap_or_default().to_string_lossy();
    let folder = suite.with_file_name(format!("{stem}-program"));
    std::fs::create_dir(&folder)
        .and_then(|()| std::fs::write(folder.join("main.tf"), program))
        .map_err(|error| {
            Problem::new(format!("cannot write {}: {error}", folder.display()))
                .hint("name a new file with --out")
        })?;
    Ok(folder)
}

/// The command that varies the program, for when the draft's own cases do not show the bug.
fn explore_advice(folder: &Path, flags: &[String]) -> String {
    // A relative path gets `./` before it, so that it cannot be taken for a flag.
    let folder = if folder.starts_with(".") {
        folder.to_owned()
    } else {
        Path::new(".").join(folder)
    };
    let mut command = format!(
        "stackquake explore {}",
        shell_word(&folder.to_string_lossy())
    );
    for flag in flags {
        command += &format!(" {}", shell_word(flag));
    }
    format!("if no case shows the bug: {command}")
}

/// The path from the suite's folder to the program's. The suite's folder is made if it is not there.
pub(super) fn path_from_suite(subject: &Subject, suite: &Path) -> Result<PathBuf> {
    let home = std::path::absolute(suite)?.with_file_name("");
    std::fs::create_dir_all(&home)
        .map_err(|error| Problem::new(format!("cannot write {}: {error}", suite.display())))?;
    let path = pathdiff::diff_paths(subject.folder.canonicalize()?, home.canonicalize()?);
    Ok(path
        .filter(|path| !path.as_os_str().is_empty())
        .unwrap_or_else(|| ".".into()))
}

/// Writes a new suite, and never overwrites a file. `first` says what the user must do before running the suite.
pub(super) fn create(path: &Path, text: &str, first: &str) -> Result<(), Problem> {
    File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| {
            Problem::new(format!("cannot write {}: {error}", path.display()))
                .hint("name a new file with --out")
        })?;
    say(format!(
        "wrote {0}; next: {first}stackquake run {0}",
        path.display()
    ));
    Ok(())
}
