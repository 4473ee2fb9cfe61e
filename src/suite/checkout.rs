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

/// What the sandbox and a provider's target let that provider's tests find.
pub struct Supplied<'a> {
    pub api: &'a dyn Api,
    pub target: Option<&'a Target>,
}

impl Surroundings for Supplied<'_> {
    fn variable(&self, name: &str) -> Variable {
        match (self.target, name) {
            (_, "TF_ACC") => Variable::Known("1".into()),
            (Some(target), _) if target.supplies(name) => Variable::Hidden,
            (None, "AWS_DEFAULT_REGION" | "AWS_REGION") => Variable::Known(REGION.into()),
            (None, "AWS_ACCESS_KEY_ID" | "AWS_SECRET_ACCESS_KEY") => Variable::Hidden,
            _ => Variable::Unset,
        }
    }

    fn constant(&self, import_path: &str, name: &str) -> Option<String> {
        self.api.sdk_constant(import_path, name)
    }
}

/// Which of a checkout's tests to load.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// If there are any, only the test functions whose names start with one of these are read.
    pub name_starts: &'a [String],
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
    let request = Request {
        surroundings: &Supplied {
            api: &**api,
            target: target_of(provider, targets),
        },
        seed: wanted.seed,
        name_starts: wanted.name_starts,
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
        "region": REGION,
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
    if case.targets().is_empty() {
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
