//! Reads YAML files. The parser and the writer are in the `judge` crate.

use std::io::Read;
use std::path::Path;

use stackquake_judge::support::Problem;
pub use stackquake_judge::support::yaml::*;

use super::encoding::text_of;

const MAX_BYTES: usize = 2 << 20;

pub fn read(path: &Path) -> Result<Node, Problem> {
    let hint = "split the suite, or move its programs to folders with `terraform: { dir: ... }`";
    parse(
        &path.display().to_string(),
        &read_text(path, MAX_BYTES, hint)?,
    )
}

/// Reads a text file, and refuses one that is larger than `max_bytes` with `hint`.
pub fn read_text(path: &Path, max_bytes: usize, hint: &str) -> Result<String, Problem> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::new(format!("cannot read {name}: {error}")))?;
    if bytes.len() > max_bytes {
        let message = format!("{name} is larger than the limit of {} MiB", max_bytes >> 20);
        return Err(Problem::new(message).hint(hint));
    }
    text_of(&name, &bytes)
}
