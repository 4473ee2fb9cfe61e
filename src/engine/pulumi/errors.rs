//! Shortens each of Pulumi's errors to one line that says what to do. The command's log keeps the full text.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::{one_line, pattern};

static MISSING_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)missing (?:required )?configuration (?:variable|value) '([^']+)'")
});
static MISSING_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"No module named '([\w.]+)'"));
static MISSING_HOST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"no language plugin '(pulumi-language-\w+)'"));
/// A frame of a Python traceback, with the lines of source that it quotes.
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^ *File "(.*)", line (\d+).*\n(?: {4}.*\n)*"#));

/// A file whose path holds one of these belongs to Python, to an SDK or to the language host, and not to the program.
const FOREIGN_FILES: [&str; 4] = ["/lib/python", ".py@", "pulumi-language-", "<"];

/// An error in one line, with advice if it is about a missing setting, language host or Python module.
pub(super) fn plain(message: &str, project: &str) -> String {
    if let Some(found) = MISSING_SETTING.captures(message) {
        let name = found[1]
            .strip_prefix(&format!("{project}:"))
            .unwrap_or(&found[1]);
        return format!("{}; give --var {name}=VALUE, or --var-file FILE", &found[0]);
    }
    if let Some(found) = MISSING_HOST.captures(message) {
        return format!(
            "this Pulumi has no {}; name one that has, with --engine pulumi=PATH",
            &found[1]
        );
    }
    let text = one_line(&without_frames(message).unwrap_or_else(|| message.into()));
    match MISSING_MODULE.captures(&text) {
        Some(found) => format!(
            "{text}; install `{}` in the project's virtual environment",
            &found[1]
        ),
        None => text,
    }
}

/// Shortens a Python traceback to its last exception, and the last place in the program's own files. Text before the
/// traceback is kept. Returns `None` if the message has no traceback, or the traceback has no frames.
fn without_frames(message: &str) -> Option<String> {
    let (start, _) = message.split_once("Traceback (most recent call last):")?;
    let exception = &message[FRAME.find_iter(message).last()?.end()..];
    let mut place = String::new();
    for frame in FRAME.captures_iter(message) {
        let path = &frame[1];
        if !FOREIGN_FILES.iter().any(|part| path.contains(part)) {
            let file = path.rsplit('/').next().unwrap_or_default();
            place = format!(" (at {file}:{})", &frame[2]);
        }
    }
    Some(format!("{start} {}{place}", exception.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_traceback_is_cut_to_its_exception_and_the_programs_own_line() {
        let message = "Program failed with an unhandled exception:\nTraceback (most recent call last):\n  File \"/a/1-program/./__main__.py\", line 4, in <module>\n    ami = get()\n          ^^^^^\n  File \"/c/pulumi.py@3/pulumi/runtime/invoke.py\", line 9, in invoke\n    raise error\nException: no such image\n";
        assert_eq!(
            plain(message, "app"),
            "Program failed with an unhandled exception: Exception: no such image (at __main__.py:4)"
        );
        assert_eq!(
            plain("creating a role:\n  denied\n", "app"),
            "creating a role: denied"
        );
    }

    #[test]
    fn the_advice_is_for_stackquake_and_not_for_a_stack_of_the_users() {
        let missing = plain(
            "Missing required configuration variable 'app:size'\n\tplease set a value using the command `pulumi config set app:size <value>`",
            "app",
        );
        assert_eq!(
            missing,
            "Missing required configuration variable 'app:size'; give --var size=VALUE, or --var-file FILE"
        );
        let host = plain(
            "failed to load language plugin nodejs: no language plugin 'pulumi-language-nodejs' found in the workspace",
            "app",
        );
        assert!(host.ends_with("--engine pulumi=PATH"), "{host}");
    }
}
