//! "Did you mean" for mistyped names.

/// The candidate that `word` is most likely a typo of, or `None` if no candidate is close enough.
pub fn nearest<S: AsRef<str>>(
    word: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    let typed = folded(word);
    let tolerance = (typed.chars().count() / 3).max(1);
    let distance = |candidate: &S| strsim::damerau_levenshtein(&typed, &folded(candidate.as_ref()));
    let best = candidates.into_iter().min_by_key(distance)?;
    if distance(&best) > tolerance {
        return None;
    }
    Some(best.as_ref().to_owned())
}

/// A name in lower case and without separators, so that neither counts as a difference.
fn folded(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn a_slip_finds_its_word_and_a_stranger_finds_none() {
        assert_eq!(
            nearest("fualts", ["expect", "faults"]).as_deref(),
            Some("faults")
        );
        assert_eq!(
            nearest("role_name", ["RoleName", "Path"]).as_deref(),
            Some("RoleName")
        );
        assert_eq!(nearest("banana", ["expect", "faults"]), None);
    }
}
