//! What each command writes under `--out`, and whether anything of the user's is in its way.
//!
//! A *place* is a file or a folder that a command writes at the top of `--out`, and a *layout* is the set of places for
//! one kind of command. The *manifest* lists the files that stackquake wrote. Any other file is *foreign*, as is a
//! listed file that has been edited. To *claim* a folder is to lock it, and check that no foreign file is in the way.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::page::PAGE;
use super::unlisted;
use crate::results::{FILE, REPROS};
use crate::support::{OwnedFolder, pattern};

/// The folder that has a report for each distinct finding.
pub(super) const FINDINGS: &str = "findings";

/// What a command is going to write.
#[derive(Clone, Copy)]
pub enum Layout {
    /// Only `report.html`.
    Page,
    Run,
    /// Saved runs that are merged, any of which may be an exploration.
    Merged,
    OneProgram,
    ManyPrograms,
}

/// A name at the top of the folder.
#[derive(Clone, Copy)]
pub(super) enum Place {
    File(&'static str),
    /// A folder, with a pattern for the paths in it that a command may write. The user may keep other files there.
    Folder(&'static str, &'static str),
}

/// Any file but a hidden one, such as a file manager leaves.
const ANY_FILE: &str = r"(^|/)[^./][^/]*$";
const RUN: [Place; 4] = [
    Place::File(FILE),
    Place::File(PAGE),
    Place::Folder(FINDINGS, r"^\d+-[^/]*(\.md|/\d+/main\.tf)$"),
    Place::Folder(
        "cases",
        r"^[^/]+/(history\.jsonl|sites\.json|\d+-[^/]*\.log)$",
    ),
];
/// The user is told to run this whole folder, so it may hold nothing else.
const REPRODUCTIONS: Place = Place::Folder(REPROS, ANY_FILE);
const ONE_PROGRAM: [Place; 5] = [
    Place::File("learn.yaml"),
    Place::File("rest.yaml"),
    Place::File("trials.yaml"),
    Place::File("plan.json"),
    Place::Folder("narrowed", r"^[0-9a-f]+/trials\.yaml$"),
];
const MANY_PROGRAMS: Place = Place::Folder("programs", ANY_FILE);

impl Layout {
    fn places(self) -> Vec<Place> {
        match self {
            Self::Page => vec![Place::File(PAGE)],
            Self::Run => RUN.into(),
            Self::Merged => [&RUN[..], &[REPRODUCTIONS]].concat(),
            Self::OneProgram => [&RUN[..], &[REPRODUCTIONS], &ONE_PROGRAM].concat(),
            Self::ManyPrograms => [&RUN[..], &[REPRODUCTIONS, MANY_PROGRAMS]].concat(),
        }
    }
}

/// Locks a folder for a command, and refuses it if the command could come to overwrite something of the user's.
pub fn claim(path: &Path, layout: Layout) -> Result<Arc<OwnedFolder>> {
    let folder = OwnedFolder::open(path)?;
    if !folder.has_manifest() {
        adopt_unlisted(&folder)?;
    }
    for place in layout.places() {
        refuse_obstacle(&folder, place)?;
    }
    Ok(Arc::new(folder))
}

/// Adds to the manifest the files that an older release, which kept no manifest, wrote in the folder. They can then be
/// replaced.
fn adopt_unlisted(folder: &OwnedFolder) -> Result<()> {
    let mut places = Layout::OneProgram.places();
    places.push(MANY_PROGRAMS);
    let mut files = Vec::new();
    for place in places {
        let (Place::File(name) | Place::Folder(name, _)) = place;
        files.extend(folder.files_under(Path::new(name)));
    }
    for file in unlisted::own_among(folder.path(), files) {
        folder.adopt(&file)?;
    }
    Ok(())
}

/// Refuses the folder if a file of the user's is at a path in `place` that a command may write.
fn refuse_obstacle(folder: &OwnedFolder, place: Place) -> Result<()> {
    let candidates = match place {
        Place::Folder(name, written) if folder.path().join(name).is_dir() => {
            let written = pattern(written);
            let mut files = folder.files_under(Path::new(name));
            files.retain(|file| {
                file.strip_prefix(name)
                    .is_ok_and(|inner| written.is_match(&inner.to_string_lossy()))
            });
            files
        }
        Place::File(name) | Place::Folder(name, _) => vec![name.into()],
    };
    if let Some(file) = candidates.iter().find(|file| folder.is_foreign(file)) {
        bail!(folder.in_the_way(file));
    }
    Ok(())
}

/// Deletes an earlier run's reports, so that none can be mistaken for a report of this run.
pub fn remove_reports(folder: &OwnedFolder) -> Result<()> {
    for name in [FILE, PAGE, FINDINGS] {
        folder.remove(name)?;
    }
    Ok(())
}
