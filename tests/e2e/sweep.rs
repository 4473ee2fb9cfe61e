//! Whatever becomes of a run, a sweep takes away what it made and nothing else.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::stand_in::{StandIn, TRUST};
use crate::support::Project;

/// Fourteen writes: seven to make it, and seven to destroy it.
fn suite(more: &str) -> String {
    format!(
        r#"
cases:
  - name: a
    {more}
    terraform: |
      resource "aws_iam_role" "r" {{
        name               = var.prefix
        assume_role_policy = {TRUST:?}
      }}
      resource "aws_iam_policy" "p" {{
        name   = var.prefix
        policy = jsonencode({{ Version = "2012-10-17", Statement = [{{ Effect = "Deny", Action = "*", Resource = "*" }}] }})
      }}
      resource "aws_iam_role_policy_attachment" "a" {{
        role       = aws_iam_role.r.name
        policy_arn = aws_iam_policy.p.arn
      }}
      resource "aws_iam_role_policy" "i" {{
        role   = aws_iam_role.r.name
        policy = aws_iam_policy.p.policy
      }}
      resource "aws_iam_user" "u" {{ name = var.prefix }}
      resource "aws_vpc" "v" {{ cidr_block = "10.0.0.0/16" }}
      resource "aws_route_table" "t" {{ vpc_id = aws_vpc.v.id }}
"#
    )
}

#[test]
fn after_a_kill_at_any_of_fifty_points_a_sweep_leaves_only_the_bystanders() {
    let aws = StandIn::start();
    aws.plant_bystanders();
    let (before, mut random) = (aws.contents(), rand::rngs::StdRng::seed_from_u64(1));
    // Several writes can be under way at once, so only the last is sure to be followed by a read.
    let points: Vec<_> = (0..50)
        .map(|index| {
            (
                index,
                random.random_range(1..=14),
                random.random_range(0..2),
            )
        })
        .collect();
    let points = points.into_iter().map(|(index, write, moment)| {
        (
            index,
            write,
            if write == 7 {
                "next"
            } else {
                ["before", "after"][moment]
            },
        )
    });
    std::thread::scope(|scope| {
        for share in points.collect::<Vec<_>>().chunks(7) {
            let (aws, share) = (&aws, share.to_vec());
            scope.spawn(move || {
                let project = Project::with(&suite(""));
                for (index, write, moment) in &share {
                    aws.kill(&project, &format!("AKIAREAL{index}"), *write, moment, &[]);
                }
                assert_eq!(aws.sweep(&project, &["--yes"]).code, 0, "{share:?}");
            });
        }
    });
    assert_eq!(aws.contents(), before);
}

#[test]
fn a_sweep_is_a_dry_run_until_yes_and_can_go_by_the_tag_of_a_lost_journal() {
    let (aws, lost, other) = (
        StandIn::start(),
        Project::with(&suite("")),
        Project::with(&suite("")),
    );
    aws.plant_bystanders();
    aws.kill(&other, "AKIAREAL1", 7, "after", &["--run-tag", "other"]);
    let before = aws.contents();
    aws.kill(&lost, "AKIAREAL2", 7, "after", &["--run-tag", "lost"]);
    let (left, dry) = (aws.contents(), aws.sweep(&lost, &[]));
    assert!(
        dry.code == 4 && dry.text.contains("would delete: IAM role sq-") && aws.contents() == left
    );
    assert_eq!(
        (
            aws.sweep(&Project::new(), &["--tag", "lost", "--yes"]).code,
            aws.contents()
        ),
        (0, before)
    );
}

#[test]
fn a_name_that_somebody_else_took_after_the_kill_is_not_swept() {
    let (aws, project) = (
        StandIn::start(),
        Project::with(
            r#"cases: [{ name: a, terraform: 'resource "aws_iam_user" "u" { name = "free" }' }]"#,
        ),
    );
    aws.plant_bystanders();
    aws.kill(&project, "AKIAREAL1", 1, "before", &[]);
    aws.behind("iam", &[("Action", "CreateUser"), ("UserName", "free")]);
    let before = aws.contents();
    assert_eq!(
        (aws.sweep(&project, &["--yes"]).code, aws.contents()),
        (0, before)
    );
}

#[test]
fn what_the_user_lets_through_with_no_way_to_undo_it_is_listed_with_its_id() {
    let program = r#"cases: [{ name: a, terraform: 'resource "aws_internet_gateway" "g" {}' }]"#;
    let (aws, [whole, unanswered, made]) =
        (StandIn::start(), [0; 3].map(|_| Project::with(program)));
    let flags = [
        "--no-learning",
        "--allow-object",
        "ec2:CreateInternetGateway",
    ];
    assert_eq!((aws.run(&whole, &flags[..1]).code, aws.writes()), (3, 0));
    assert_eq!(aws.run(&whole, &flags).code, 0);
    aws.kill(&unanswered, "AKIAREAL1", 1, "after", &flags);
    aws.kill(&made, "AKIAREAL2", 1, "next", &flags);
    let (unanswered, made) = (
        aws.sweep(&unanswered, &["--yes"]),
        aws.sweep(&made, &["--yes"]),
    );
    assert!(
        unanswered.code == 4
            && unanswered
                .text
                .contains("ec2:CreateInternetGateway may have made")
    );
    assert!(made.code == 4 && made.text.contains("(igw-"));
}

#[test]
fn a_learnt_type_is_swept_after_its_answer_was_lost_and_its_like_is_spared() {
    let aws = StandIn::start();
    aws.behind("ec2", &[("Action", "CreateInternetGateway")]);
    let gateways = aws.holding("igw-");
    // These are found by the run's tag, by their name in a listing, and by their key.
    let programs = [
        r#"resource "aws_internet_gateway" "g" {}"#,
        r#"resource "aws_cognito_user_pool" "p" { name = var.prefix }"#,
        r#"resource "aws_ecr_repository" "r" { name = var.prefix }"#,
    ];
    for (index, program) in programs.iter().enumerate() {
        let project = Project::with(&format!("cases: [{{ name: a, terraform: '{program}' }}]"));
        aws.kill(&project, &format!("AKIAREAL{index}"), 1, "after", &[]);
        assert_ne!(
            (aws.holding("igw-").len(), aws.holding("sq-").len()),
            (gateways.len(), 0)
        );
        assert_eq!(aws.sweep(&project, &["--yes"]).code, 0);
        assert_eq!(
            (aws.holding("igw-"), aws.holding("sq-")),
            (gateways.clone(), vec![])
        );
    }
}

#[test]
fn a_journal_of_format_1_is_still_swept() {
    let (aws, project) = (StandIn::start(), Project::new());
    ["sq-old", "sq-other"]
        .iter()
        .for_each(|name| _ = aws.behind("iam", &[("Action", "CreateGroup"), ("GroupName", name)]));
    let now = std::time::UNIX_EPOCH
        .elapsed()
        .unwrap()
        .as_secs()
        .to_string();
    let journal = include_str!("../fixtures/30a6fc3-journal.jsonl")
        .replace("111122223333", &aws.account)
        .replace("1700000000", &now);
    let file = project.write("old.jsonl", &journal);
    assert_eq!(
        aws.sweep(&project, &["--yes", file.to_str().unwrap()]).code,
        0
    );
    assert_eq!(
        (aws.holding("sq-old").len(), aws.holding("sq-other").len()),
        (0, 1)
    );
}

#[test]
fn a_case_that_is_kept_stays_until_a_sweep_by_hand() {
    let (aws, project) = (
        StandIn::start(),
        Project::with(&suite("steps: [apply: { expect: failure }]")),
    );
    aws.plant_bystanders();
    let (before, ran) = (aws.contents(), aws.run(&project, &["--keep-on-failure"]));
    assert_eq!(
        (ran.code, ran.results["left"].as_array().unwrap().len()),
        (4, 7)
    );
    let kept = walkdir::WalkDir::new(project.path("state/kept"))
        .into_iter()
        .flatten();
    assert!(
        kept.into_iter()
            .any(|entry| entry.file_name() == "terraform.tfstate")
    );
    assert_eq!(
        (aws.sweep(&project, &["--yes"]).code, aws.contents()),
        (0, before)
    );
}

#[test]
fn the_first_interrupt_cleans_up_and_the_second_says_what_is_left() {
    let aws = StandIn::start();
    aws.plant_bystanders();
    let before = aws.contents();
    for interrupts in [1, 2] {
        let project = Project::new();
        let started = project.path("started");
        nix::unistd::mkfifo(&started, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let signal = format!(
            "      resource \"terraform_data\" \"s\" {{\n        input = [aws_route_table.t.id, aws_iam_role_policy.i.id]\n        \
             provisioner \"local-exec\" {{ command = \"echo > {}\" }}\n      }}\n",
            started.display()
        );
        std::fs::write(
            project.path("suite.yaml"),
            suite("steps: [apply, wait: 1h]") + &signal,
        )
        .unwrap();
        let mut child = aws
            .command(&project, &["--trust-program"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (pid, mut text) = (Pid::from_raw(child.id().cast_signed()), String::new());
        std::fs::read(started).unwrap();
        kill(pid, Signal::SIGINT).unwrap();
        for line in BufReader::new(child.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap)
        {
            if line.starts_with("cleaning up") && interrupts == 2 {
                kill(pid, Signal::SIGINT).unwrap();
            }
            text += &line;
        }
        assert_eq!(
            child.wait().unwrap().code(),
            Some(if interrupts == 1 { 3 } else { 4 }),
            "{text}"
        );
        if interrupts == 2 {
            assert!(
                text.contains("stackquake sweep --allow-account")
                    && text.contains("left in the account: VPC vpc-"),
                "{text}"
            );
            assert_eq!(aws.sweep(&project, &["--yes"]).code, 0);
        }
        assert_eq!(aws.contents(), before);
    }
}

#[test]
fn a_sweep_by_tag_finds_the_buckets_of_each_region() {
    let aws = StandIn::start();
    for (index, region) in ["us-east-1", "eu-west-1", "eu-central-1"]
        .iter()
        .enumerate()
    {
        let program = r#"resource "aws_s3_bucket" "b" { bucket = var.prefix }"#;
        let project = Project::with(&format!(
            "cases: [{{ name: a, region: {region}, terraform: '{program}' }}]"
        ));
        aws.kill(
            &project,
            &format!("AKIAREAL{index}"),
            1,
            "after",
            &["--run-tag", "lost"],
        );
    }
    let swept = aws.sweep(
        &Project::new(),
        &["--tag", "lost", "--region", "us-east-1,eu-west-1", "--yes"],
    );
    assert!(swept.text.contains("2 objects deleted, 0 left"));
    assert!(swept.text.contains("looked only in us-east-1, eu-west-1"));
    assert_eq!(aws.holding("Bucket sq-").len(), 1);
}

#[test]
fn a_sweep_knows_the_words_of_aws_for_gone_and_takes_no_other_error_for_them() {
    let aws = StandIn::start();
    let project = Project::with(
        r#"cases: [{ name: a, terraform: 'resource "aws_waf_ipset" "s" { name = var.prefix }' }]"#,
    );
    aws.kill(&project, "AKIAREAL1", 1, "next", &[]);
    let sweep = |code: &str| {
        aws.behave(&json!({ "errors": { "GetIPSet": [code, "Try again."] } }));
        aws.sweep(&project, &["--yes", "--patience", "1s"]).code
    };
    assert_eq!(sweep("WAFInvalidAccountException"), 4);
    assert_eq!(sweep("ServiceLinkedRoleNotFoundFault"), 4);
    assert_eq!(sweep("WAFNonexistentItemException"), 0);
}

#[test]
fn a_sweep_removes_no_file_but_a_journal() {
    let (aws, project) = (StandIn::start(), Project::new());
    let header = json!({ "format": 2, "account": aws.account, "tag": "t" });
    let mine = [
        ("notes.jsonl", "{\"note\":1}\n".to_owned()),
        (
            "settings.jsonl",
            format!(
                "{}\n",
                json!({ "format": 2, "account": aws.account, "tag": "t", "size": 1 })
            ),
        ),
        ("appended.jsonl", format!("{header}\nmy notes")),
    ];
    for (name, text) in &mine {
        project.write(&format!("state/journals/{name}"), text);
    }
    let journal = project.write("state/journals/run.jsonl", &format!("{header}\n"));
    assert_eq!(aws.sweep(&project, &["--yes"]).code, 4);
    assert!(!journal.exists());
    for (name, text) in &mine {
        assert_eq!(
            &std::fs::read_to_string(project.path("state/journals").join(name)).unwrap(),
            text
        );
    }
}
