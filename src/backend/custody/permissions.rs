//! What the user lets a run do in an account or on a server.

use std::time::Duration;

use wildmatch::WildMatch;

#[derive(Clone)]
pub struct Permissions {
    pub accounts: Vec<String>,
    /// The hosts outside loopback that may be written to.
    pub hosts: Vec<String>,
    /// Names, ids, ARNs, paths and calls, with globs, that may be changed although the run did not make them.
    pub objects: Vec<String>,
    pub max_objects: usize,
    /// The value of the run's tag. One is generated if this is `None`.
    pub tag: Option<String>,
    /// How long a sweep goes on trying to delete.
    pub patience: Duration,
    /// No write at all may reach a server that is already running.
    pub is_read_only: bool,
}

impl Default for Permissions {
    fn default() -> Self {
        Self {
            accounts: Vec::new(),
            hosts: Vec::new(),
            objects: Vec::new(),
            max_objects: 1000,
            tag: None,
            patience: Duration::from_mins(20),
            is_read_only: false,
        }
    }
}

impl Permissions {
    /// Whether the user has let this name, id, ARN, path or call through with `--allow-object`.
    pub fn lists(&self, text: &str) -> bool {
        let mut globs = self.objects.iter();
        globs.any(|glob| WildMatch::new(glob).matches(text))
    }
}
