//! Makes suites of the acceptance tests in a provider's checkout: one suite for each Go package, and one case for each
//! test.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};
use stackquake_checkout::{
    self as go, Checkout, Package, Reading, Request, Surroundings, Test, Variable,
};

use super::case;
use super::model::{Acceptance, Case, Obstacle, Providers, Step, StepKind, Suite};
use super::reader::{Reader, Sources};
use crate::api::{self, Api};
use crate::catalog;
use crate::program::{Offline, Programs};
use crate::support::yaml::Listing;
use crate::support::{Place, Problem, one_line};
use crate::target::{self, Target};

/// The region that tests are told of, and run in.
pub const REGION: &str = "us-west-2";
/// A test may wait as long as its provider does, which in virtual time costs little.
const TIMEOUT: Duration = Duration::from_hours(3);

/// A test that skips itself in `REGION` is read again for this region, which alone has some of AWS's services.
const OTHER_REGION: &str = "us-east-1";
/// The first words of the variables that steer the system, an engine, or a provider that is kept behind the proxy.
const RESERVED_WORDS: [&str; 8] = [
    "AWS", "AWSCC", "DYLD", "HTTP", "LD", "PLUGIN", "PULUMI", "TF",
];
/// The name of a variable that says where to connect, or where to find credentials, has one of these in it.
const PLACE_WORDS: [&str; 12] = [
    "ADDR", "CONFIG", "DIR", "DOMAIN", "ENDPOINT", "FILE", "HOST", "PATH", "PROFILE", "PROXY",
    "SERVER", "URL",
];

/// What the sandbox and a provider's target let that provider's tests find.
#[derive(Clone, Copy)]
pub struct Supplied<'a> {
    provider: &'a str,
    api: &'a dyn Api,
    target: Option<&'a Target>,
    region: &'a str,
}

impl<'a> Supplied<'a> {
    pub fn new(provider: &'a str, api: &'a dyn Api, targets: &'a [Arc<Target>]) -> Self {
        Self {
            provider,
            api,
            target: target_of(provider, targets),
            region: REGION,
        }
    }
}

/// Whether a test may give this variable to a provider that has no target. The variable must be named after the provider,
/// must not be named as a place, and must have one plain word as its value, as a token does.
fn is_harmless_setting(provider: &str, name: &str, value: &str) -> bool {
    let is_plain = |text: &str| {
        text.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
    };
    let Some((first_word, rest)) = name.split_once('_') else {
        return false;
    };
    first_word == provider.to_uppercase()
        && !RESERVED_WORDS.contains(&first_word)
        && !PLACE_WORDS
            .iter()
            .any(|word| rest.to_uppercase().contains(word))
        && is_plain(name)
        && is_plain(value)
}

impl Surroundings for Supplied<'_> {
    fn variable(&self, name: &str) -> Variable {
        if let Some(value) = self.target.and_then(|target| target.value_for_tests(name)) {
            return Variable::Known(value.into());
        }
        match (self.target, name) {
            (_, "TF_ACC") => Variable::Known("1".into()),
            (Some(target), _) if target.supplies(name) => Variable::Hidden,
            (None, "AWS_DEFAULT_REGION" | "AWS_REGION") => Variable::Known(self.region.into()),
            (None, "AWS_ACCESS_KEY_ID" | "AWS_SECRET_ACCESS_KEY") => Variable::Hidden,
            _ => Variable::Unset,
        }
    }

    fn passes_on(&self, name: &str, value: &str) -> bool {
        // A provider that stackquake keeps to a server of its own gets nothing from a test.
        self.target.is_none() && is_harmless_setting(self.provider, name, value)
    }

    fn constant(&self, import_path: &str, name: &str) -> Option<String> {
        self.api.sdk_constant(import_path, name)
    }
}

/// Which of a checkout's tests to load.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// If there are any, only the tests that may have one of these in their names are read.
    pub name_parts: &'a [String],
    /// Says whether a test is wanted, given its suite's name and its own.
    pub takes: &'a (dyn Fn(&str, &str) -> bool + Sync),
    /// The tests' random names depend on this.
    pub seed: u64,
}

/// The name of a checkout's provider.
pub fn provider_of(checkout: &Checkout) -> Result<&str, Problem> {
    checkout.provider().ok_or_else(|| {
        let manifest = checkout.root.join("go.mod");
        Problem::new(format!("{} does not name a provider", manifest.display()))
            .hint("its module's path must have a part like `terraform-provider-NAME`")
    })
}

/// The target among `targets` that serves a provider.
pub fn target_of<'t>(provider: &str, targets: &'t [Arc<Target>]) -> Option<&'t Target> {
    let found = targets
        .iter()
        .find(|target| target.provider.name == provider);
    found.map(Arc::as_ref)
}

/// Reads the wanted tests. Also returns a problem for each file that could not be read.
pub fn load(
    checkout: &Checkout,
    wanted: Wanted<'_>,
    api: &Arc<dyn Api>,
) -> Result<(Vec<Suite>, Vec<Problem>), Problem> {
    let provider = provider_of(checkout)?;
    let targets = &target::file::BUILT_IN;
    let supplied = Supplied::new(provider, &**api, targets);
    let request = Request {
        surroundings: &supplied,
        fallback: Some(&Supplied {
            region: OTHER_REGION,
            ..supplied
        }),
        wants_programs: false,
        seed: wanted.seed,
        name_parts: wanted.name_parts,
    };
    let api = api::naming(api.clone(), targets);
    let catalog = catalog::built_in()?;
    let read = checkout.read(request, |package: Package| {
        let sources = Sources {
            api: &api,
            fetcher: &Offline,
        };
        let file = package.folder.join("tests");
        let mut reader = Reader::new(&file, sources, targets);
        reader.is_checkout = true;
        let mut tests = package.tests;
        tests.retain(|test| (wanted.takes)(&package.name, &test.name));
        let cases = tests
            .into_iter()
            .map(|test| case_of(test, provider, &reader).into());
        let suite = Suite {
            path: checkout.root.clone(),
            catalog: catalog.clone(),
            cases: cases.collect(),
            name: package.name,
            ..Suite::default()
        };
        (suite, package.problems)
    });
    let (mut suites, problems): (Vec<_>, Vec<_>) = read.into_iter().unzip();
    suites.retain(|suite| !suite.cases.is_empty());
    Ok((suites, problems.concat()))
}

/// Names the files of a checkout that could not be read. Its other tests can still run.
pub fn warn_of(problems: &[Problem]) {
    for warning in problems.iter().map(Problem::to_string).unique() {
        let _ = writeln!(std::io::stderr(), "warning: {warning}");
    }
}

/// Makes the case of a test. A test that is skipped or not read gives a case with no steps, which says why.
fn case_of(test: Test, provider: &str, reader: &Reader<'_>) -> Case {
    let mut acceptance = Acceptance {
        provider: provider.into(),
        ..Acceptance::default()
    };
    acceptance.obstacle = Some(match test.reading {
        Reading::Skipped(reason) => Obstacle::Skipped(reason),
        Reading::Unread(unread) => Obstacle::Unread(unread.to_string()),
        Reading::Read(read) => match read_case(&test.name, &read, provider, reader) {
            Ok(case) => {
                acceptance.kept_checks = read.kept_checks;
                acceptance.dropped_checks = read.dropped_checks;
                acceptance.environment = read.environment.into_iter().collect();
                return Case {
                    acceptance: Some(acceptance),
                    ..case
                };
            }
            Err(problem) => Obstacle::Unread(format!(
                "a step that stackquake refuses ({}) at {}",
                one_line(&problem.message),
                test.place
            )),
        },
    });
    Case {
        name: test.name,
        program: Programs(vec![Arc::default()]),
        region: REGION.into(),
        acceptance: Some(acceptance),
        ..Case::default()
    }
}

/// Reads a test's steps as those of any suite are read, and then points each at its line in the test.
fn read_case(
    name: &str,
    test: &go::Case,
    provider: &str,
    reader: &Reader<'_>,
) -> Result<Case, Problem> {
    let mut steps: Vec<Value> = test.steps.iter().map(|step| step.written.clone()).collect();
    for body in steps
        .iter_mut()
        .filter_map(|step| step.as_object_mut()?.values_mut().next())
    {
        keep_only_version_of(provider, body);
    }
    let mut written = json!({
        "name": name,
        "terraform": test.program,
        "providers": test.providers,
        "region": if test.needs_fallback { OTHER_REGION } else { REGION },
        // The test makes the plans that it wants, and may leave changes on purpose.
        "settle": false,
    });
    keep_only_version_of(provider, &mut written);
    // Each step has a line of its own, since finding a place takes time in proportion to the length of its line.
    let head = written.as_object().cloned().unwrap_or_default();
    let listing = Listing::new(name, &head, "steps", &steps.iter().collect_vec());
    let mut case = case::read(&listing.whole, reader, &Providers::new())?;
    for (step, read) in case.steps.iter_mut().zip(&test.steps) {
        point_at(step, &read.place);
    }
    if case.servers().iter().all(|server| server.is_modelled) {
        case.timeout = TIMEOUT;
    }
    Ok(case)
}

/// Takes every other provider out of the `providers` of a case or a step. To name a provider's version is to let that
/// provider run though it may go round the proxy, and that is for the user to allow.
fn keep_only_version_of(provider: &str, keys: &mut Value) {
    if let Some(Value::Object(versions)) = keys.get_mut("providers") {
        versions.retain(|name, _| name == provider);
    }
}

fn point_at(step: &mut Step, place: &Place) {
    step.place = Some(place.clone());
    match &mut step.kind {
        StepKind::Engine(command) => {
            for (_, _, own) in &mut command.expect.0 {
                own.clone_from(place);
            }
        }
        StepKind::Assert(assertion) => {
            for (_, own) in &mut assertion.comparisons {
                own.clone_from(place);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::is_harmless_setting;

    #[test]
    fn a_test_may_give_its_provider_a_token() {
        assert!(is_harmless_setting("demo", "DEMO_HTTP_TOKEN", "1234-abcd"));
    }

    #[test]
    fn a_test_may_not_name_a_place_or_set_what_is_not_its_providers() {
        for (provider, name, value) in [
            ("demo", "DEMO_HTTP_ADDR", "localhost"),
            ("demo", "DEMO_PEER", "other.invalid"),
            ("demo", "DEMO_PEER", "localhost:1"),
            ("demo", "DEMO_TOKEN=A", "word"),
            ("demo", "OTHER_TOKEN", "word"),
            ("demo", "HOME", "word"),
            ("aws", "AWS_ACCESS_KEY_ID", "word"),
            ("tf", "TF_CLI_ARGS", "word"),
        ] {
            assert!(!is_harmless_setting(provider, name, value), "{name}");
        }
    }
}
