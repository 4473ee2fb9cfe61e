//! What a child process, and all that it starts, may do with the machine's files.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tokio::process::Command;

/// The shared libraries, and the loader that starts any program which uses them.
const LIBRARIES: [&str; 6] = [
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/nix/store",
];
const COMMANDS: [&str; 6] = [
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/libexec",
    "/usr/local/bin",
];
/// The rest of the system. `/etc` is not here whole, since it holds keys and passwords.
const SYSTEM_FILES: [&str; 25] = [
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
    "/etc/alternatives",
    "/etc/gai.conf",
    "/etc/group",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    // Landlock itself keeps a child from the memory and the environment of any process outside.
    "/proc",
    "/sys",
    "/usr/include",
    "/usr/local/lib",
    "/usr/share",
];
/// A wrapper is a few lines. More than this of a script is not searched for the files that it names.
const LONGEST_SCRIPT: u64 = 64 << 10;

/// The paths that a child process may read, run and write. A path covers everything under it, and any path that is not
/// listed is refused.
#[derive(Clone, Debug)]
pub struct Confinement {
    readable: BTreeSet<PathBuf>,
    runnable: BTreeSet<PathBuf>,
    writable: BTreeSet<PathBuf>,
    may_signal_outside: bool,
}

impl Confinement {
    /// The child may read the system's files, and nothing else yet.
    pub fn system() -> Self {
        Self {
            readable: SYSTEM_FILES
                .iter()
                .chain(&COMMANDS)
                .map(PathBuf::from)
                .collect(),
            runnable: LIBRARIES.iter().map(PathBuf::from).collect(),
            writable: [PathBuf::from("/dev/null")].into(),
            may_signal_outside: false,
        }
    }

    /// Whether this kernel can keep a child from changing or reading other files.
    pub fn is_enforced() -> bool {
        #[cfg(target_os = "linux")]
        return super::landlock::is_enforced();
        #[cfg(not(target_os = "linux"))]
        false
    }

    pub fn allow_reading(&mut self, path: impl Into<PathBuf>) {
        self.readable.insert(path.into());
    }

    pub fn allow_writing(&mut self, path: impl Into<PathBuf>) {
        self.writable.insert(path.into());
    }

    pub fn allow_running(&mut self, path: impl Into<PathBuf>) {
        self.runnable.insert(path.into());
    }

    pub fn allow_system_commands(&mut self) {
        self.runnable.extend(COMMANDS.map(PathBuf::from));
    }

    pub fn allow_signals(&mut self) {
        self.may_signal_outside = true;
    }

    /// Lets the child start a program. If that is a wrapper script, also allows the system's commands, the programs
    /// that the script names by absolute path, and the files in the script's folder that it names.
    pub fn allow_program(&mut self, program: &Path) {
        // Stopping at a program that is already allowed also ends the recursion between scripts that name each other.
        if !self.runnable.insert(program.to_owned()) || !is_script(program) {
            return;
        }
        self.allow_system_commands();
        let mut bytes = Vec::new();
        // A script that cannot be read cannot be run either, and starting it will say so.
        let _ = std::fs::File::open(program)
            .and_then(|file| file.take(LONGEST_SCRIPT).read_to_end(&mut bytes));
        let text = String::from_utf8_lossy(&bytes);
        // The script is not parsed. It is split at quotes, which keeps a path with spaces whole, and again at spaces
        // and shell punctuation. Each piece is then tried as a path.
        let quoted = text.split(['\'', '"', '\n']);
        let bare = text.split(|letter: char| letter.is_whitespace() || "'\"=;()!".contains(letter));
        for word in quoted.chain(bare).map(Path::new) {
            let beside = program.with_file_name(word.file_name().unwrap_or_default());
            let is_hidden = word
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            if word.is_absolute() && is_executable(word) {
                self.allow_program(word);
            } else if is_executable(&beside) {
                self.allow_program(&beside);
            } else if beside.is_file() && !beside.is_symlink() && !is_hidden {
                self.allow_reading(beside);
            }
        }
    }

    /// Makes the command restrict itself just before it starts. An older kernel enforces what it can, which may be
    /// nothing.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn impose_on(&self, command: &mut Command) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        super::landlock::impose(
            super::landlock::Rules {
                readable: &self.readable,
                runnable: &self.runnable,
                writable: &self.writable,
                may_signal_outside: self.may_signal_outside,
            },
            command,
        )?;
        Ok(())
    }
}

/// Whether a file starts with `#!`.
pub fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    let read = std::fs::File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"#!"
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}
