//! The small programs that trials run, and the order of trials.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::explore::flatten::flatten;
use crate::explore::order::{estimate, spread};
use crate::explore::plan::PlannedTrial;
use crate::explore::values::FaultFreeRuns;
use crate::model::{Arguments, Resource};
use crate::run::Trace;

/// Two subnets and a gateway in a VPC. The ids, the prefix and the account differ from run to run.
fn network(run: u8) -> Trace {
    let (prefix, vpc) = (format!("sq-0000000{run}"), format!("vpc-0000000{run}"));
    let mut trace = Trace {
        prefix: prefix.clone(),
        account: format!("11112222333{run}"),
        ..Trace::default()
    };
    let note = format!("${{a}} %{{b}} \"c\"\n${vpc} {}", trace.account);
    let mut add = |address: &str, id: &str, needs: &[&str], given: Value| {
        let attributes = given.as_object().unwrap().clone().into_iter().collect();
        trace.arguments.insert(
            address.into(),
            Arguments {
                attributes,
                ..Arguments::default()
            },
        );
        let (type_name, dependencies) = (
            crate::check::type_at(address),
            Some(needs.iter().map(|need| need.to_string()).collect()),
        );
        trace.resources.push(Resource {
            address: address.into(),
            type_name,
            managed: true,
            attributes: json!({ "id": id }),
            identity: Value::Null,
            dependencies,
        });
    };
    add(
        "module.a.aws_vpc.it[0]",
        &vpc,
        &[],
        json!({ "name": format!("{prefix}-net") }),
    );
    add(
        "aws_gateway.it",
        "igw",
        &["module.a.aws_vpc.it"],
        json!({ "vpc_id": vpc }),
    );
    for index in 0..2 {
        add(
            &format!("aws_subnet.it[{index}]"),
            "subnet",
            &["module.a.aws_vpc.it", "aws_gateway.it"],
            json!({ "vpc_id": vpc, "tags": { "a b": note } }),
        );
    }
    trace.arguments.insert(
        "aws".into(),
        Arguments {
            attributes: vec![("region".into(), "eu-west-1".into())],
            ..Arguments::default()
        },
    );
    trace
}

#[test]
fn a_resource_is_written_with_what_it_refers_to_and_waits_for_and_its_texts_stay_texts() {
    let (first, second) = (network(1), network(2));
    let (text, addresses) = flatten(FaultFreeRuns(&first, &second), &first.resources[3]).unwrap();
    let wanted = r#"provider "aws" { region = "eu-west-1" }
data "aws_caller_identity" "current" {}
resource "aws_vpc" "it" { name = "${var.prefix}-net" }
resource "aws_gateway" "it" { vpc_id = aws_vpc.it.id }
resource "aws_subnet" "it" {
  vpc_id = aws_vpc.it.id
  tags = { "a b" = "$${a} %%{b} \"c\"\n${"$"}${aws_vpc.it.id} ${data.aws_caller_identity.current.account_id}" }
  depends_on = [aws_gateway.it]
}
"#;
    assert_eq!(text, wanted);
    assert_eq!(
        addresses[0],
        ("aws_subnet.it".into(), "aws_subnet.it[1]".into())
    );
}

#[test]
fn nothing_is_written_that_needs_a_secret() {
    let mut trace = network(1);
    trace.arguments["aws_gateway.it"].is_withheld = true;
    let written =
        |index: usize| flatten(FaultFreeRuns(&trace, &trace), &trace.resources[index]).is_some();
    assert_eq!([0, 1, 2].map(written), [true, false, false]);
}

fn trial(program: &str, type_name: &str, rank: u32) -> PlannedTrial {
    let mut planned = PlannedTrial {
        name: format!("{program}/{type_name}/{rank}"),
        rank,
        seconds: 10.0,
        ..PlannedTrial::default()
    };
    planned.resource = Some(format!("{type_name}.it"));
    planned
}

#[test]
fn every_type_gets_its_likeliest_trials_first_and_what_a_type_has_had_comes_last() {
    let trials = [
        trial("p", "a", 0),
        trial("p", "a", 5),
        trial("q", "a", 0),
        trial("q", "b", 5),
        trial("q", "b", 0),
    ];
    let order = spread(&trials.each_ref(), true).into_iter();
    assert_eq!(
        Vec::from_iter(order.map(|(index, _)| &trials[index].name)),
        ["p/a/0", "q/b/0", "p/a/5", "q/b/5", "q/a/0"]
    );
}

#[test]
fn the_estimate_says_how_many_trials_fit_in_a_budget_that_is_too_short() {
    let trials = vec![trial("p", "a", 0); 720];
    let within = |seconds| {
        estimate(
            trials.iter(),
            2,
            Some(Instant::now() + Duration::from_secs(seconds)),
        )
    };
    assert_eq!(within(7200), "720 trials, in about 1h 1s");
    assert_eq!(
        within(0),
        "720 trials, in about 1h 1s; about 0 will fit in the budget"
    );
}
