//! Versions of tools, and Terraform's constraints on them.

use std::fmt;
use std::str::FromStr;

use semver::Prerelease;

/// Text that is no version or no constraint; the message says what to write instead.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct VersionError(String);

/// An exact version, ordered as Semantic Versioning orders it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(semver::Version);

impl Version {
    pub fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self(semver::Version::new(major, minor, patch))
    }

    pub fn major(&self) -> u64 {
        self.0.major
    }

    pub fn is_prerelease(&self) -> bool {
        !self.0.pre.is_empty()
    }

    /// Reads the version of a package, which may have fewer than three numbers. The others are taken as zero.
    pub fn of_package(text: &str) -> Option<Self> {
        Self::partial(text.trim()).map(|(version, _)| version)
    }

    fn numbers(&self) -> [u64; 3] {
        [self.0.major, self.0.minor, self.0.patch]
    }

    /// Reads one to three numbers, taking the rest as zero, and says how many were written.
    fn partial(text: &str) -> Option<(Self, usize)> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (core, pre) = match text.split_once('-') {
            Some((core, pre)) => (
                core,
                Prerelease::new(pre).ok().filter(|pre| !pre.is_empty())?,
            ),
            None => (text, Prerelease::EMPTY),
        };
        let numbers: Vec<_> = core.split('.').map(number).collect::<Option<_>>()?;
        let mut version = match numbers[..] {
            [major] => Self::new(major, 0, 0),
            [major, minor] => Self::new(major, minor, 0),
            [major, minor, patch] => Self::new(major, minor, patch),
            _ => return None,
        };
        version.0.pre = pre;
        Some((version, numbers.len()))
    }
}

/// Reads one number of a version. Unlike `str::parse`, this function refuses a sign.
fn number(text: &str) -> Option<u64> {
    if text.starts_with('+') {
        return None;
    }
    text.parse().ok()
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        match Self::partial(text.trim()) {
            Some((version, 3)) => Ok(version),
            Some((version, _)) => Err(VersionError(format!(
                "`{text}` is not a whole version: write three numbers, as in {version}"
            ))),
            None => Err(VersionError(format!(
                "`{text}` is not a version: write three numbers, as in 6.46.0"
            ))),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

/// A provider version constraint in Terraform's syntax, such as `~> 5.0, != 5.3.0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constraint {
    text: String,
    bounds: Vec<(Operator, Version)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operator {
    Exactly,
    Not,
    Above,
    AtLeast,
    Below,
    AtMost,
    /// `~>`: at least the bound, with this many of its leading numbers unchanged.
    Keeping(usize),
}

impl Operator {
    /// Whether `version` stands in this relation to `bound`.
    fn holds(self, version: &Version, bound: &Version) -> bool {
        match self {
            Self::Exactly => version == bound,
            Self::Not => version != bound,
            Self::Above => version > bound,
            Self::AtLeast => version >= bound,
            Self::Below => version < bound,
            Self::AtMost => version <= bound,
            Self::Keeping(count) => {
                version >= bound && version.numbers()[..count] == bound.numbers()[..count]
            }
        }
    }
}

impl Constraint {
    /// Whether a version is within every bound. As in Terraform, a prerelease is allowed only where it is named exactly.
    pub fn allows(&self, version: &Version) -> bool {
        let names_exact_version = self
            .bounds
            .iter()
            .any(|(operator, _)| *operator == Operator::Exactly);
        if version.is_prerelease() && !names_exact_version {
            return false;
        }
        self.bounds
            .iter()
            .all(|(operator, bound)| operator.holds(version, bound))
    }

    /// Reads one part of a constraint, such as `>= 5.0`.
    fn bound(text: &str) -> Option<(Operator, Version)> {
        let symbol_length = text.find(|c| !"<>=!~".contains(c))?;
        let (symbol, version) = text.split_at(symbol_length);
        let (version, written) = Version::partial(version.trim_start())?;
        let operator = match symbol {
            "" | "=" => Operator::Exactly,
            "!=" => Operator::Not,
            ">" => Operator::Above,
            ">=" => Operator::AtLeast,
            "<" => Operator::Below,
            "<=" => Operator::AtMost,
            // Terraform reads `~> 5` as `~> 5.0`.
            "~>" => Operator::Keeping(written.max(2) - 1),
            _ => return None,
        };
        Some((operator, version))
    }
}

impl FromStr for Constraint {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let bounds = text
            .split(',')
            .map(|part| Self::bound(part.trim()))
            .collect::<Option<_>>();
        let bounds = bounds.ok_or_else(|| {
            VersionError(format!(
                "`{text}` is not a version constraint: write one like `~> 5.0, != 5.3.0`"
            ))
        })?;
        Ok(Self {
            text: text.trim().to_owned(),
            bounds,
        })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn versions_order_by_number_with_prereleases_first() {
        let rising = [
            "5.9.0",
            "5.10.0",
            "6.0.0-2",
            "6.0.0-10",
            "6.0.0-beta",
            "6.0.0-beta.1",
            "6.0.0",
        ];
        assert!(
            rising
                .windows(2)
                .all(|pair| version(pair[0]) < version(pair[1]))
        );
        assert_eq!(version("v6.0.0-beta1").to_string(), "6.0.0-beta1");
    }

    #[test]
    fn what_is_no_version_is_refused_with_a_hint() {
        assert!(
            "5.4"
                .parse::<Version>()
                .unwrap_err()
                .to_string()
                .contains("as in 5.4.0")
        );
        for text in [
            "",
            "v",
            "1.2.3.4",
            "1..3",
            "+1.2.3",
            "1.2.3-",
            "1.2.3-a/b",
            "99999999999999999999.0.0",
        ] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }

    #[test]
    fn constraints_mean_what_they_mean_to_terraform() {
        for (constraint, allowed, refused) in [
            (
                "~> 5.0, != 5.3.0",
                "5.99.1",
                &["5.3.0", "6.0.0", "4.9.0"][..],
            ),
            ("~>5.4.1", "5.4.9", &["5.5.0", "5.4.0"]),
            ("~> 5", "5.7.0", &["6.0.0"]),
            ("5.4", "5.4.0", &["5.4.1"]),
            ("> 3, <= 4.2", "4.2.0", &["3.0.0", "4.2.1"]),
            (">= 5, < 7", "5.0.0", &["6.0.0-beta1", "7.0.0"]),
            ("= 6.0.0-beta1", "6.0.0-beta1", &["6.0.0"]),
        ] {
            let constraint: Constraint = constraint.parse().unwrap();
            assert!(
                constraint.allows(&version(allowed)),
                "{constraint} refuses {allowed}"
            );
            for refused in refused {
                assert!(
                    !constraint.allows(&version(refused)),
                    "{constraint} allows {refused}"
                );
            }
        }
        for text in ["", "~>", "=> 5", "5.0,", "^5.0", "5.x", "é"] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }
}
