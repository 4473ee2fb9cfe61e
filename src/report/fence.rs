//! Keeps what a user, a provider or a cloud said from being read as Markdown.

/// Puts a text in a code fence that is longer than any run of backticks in the text.
pub(super) fn fenced(language: &str, text: &str) -> String {
    let longest = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}\n\n",
        text.trim_matches('\n')
    )
}
