//! `--cloud aws`, against the stand-in: what the guard lets through, and what it does not.

use std::collections::BTreeSet;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::stand_in::{StandIn, TRUST};
use crate::support::{Project, USER, stackquake};

#[test]
fn the_reported_suites_give_the_findings_that_they_give_locally() {
    let (aws, project) = (StandIn::start(), Project::new());
    aws.plant_bystanders();
    let (before, flags) = (
        aws.contents(),
        ["--cloud", "aws", "--engine", "terraform", "--jobs", "16"],
    );
    // A case's `known` entries are exactly its local findings: one more or one fewer would fail it.
    let ran =
        project.finish(aws.as_user(&mut project.command("suites/reported", &flags), &project));
    let count = |verdict| {
        ran.verdicts()
            .iter()
            .filter(|seen| **seen == verdict)
            .count()
    };
    assert!(ran.code == 0 && count("known") >= 8 && count("pass") >= 15);
    assert!(!project.stored().contains("planted-") && !project.stored().contains("stackquake-run"));
    assert_eq!(aws.contents(), before);
}

#[test]
fn an_account_that_is_not_listed_or_looks_like_production_gets_no_write() {
    let (aws, project) = (
        StandIn::start(),
        Project::with(&format!("cases: [{{ name: a, terraform: {USER} }}]")),
    );
    let unlisted = project.finish(
        aws.command(&project, &[])
            .env("STACKQUAKE_ALLOW_ACCOUNT", "111122223333"),
    );
    let no_list = project.finish(
        aws.command(&project, &[])
            .env_remove("STACKQUAKE_ALLOW_ACCOUNT"),
    );
    let untrusted = project.finish(aws.command(&project, &[]).env_remove("AWS_CA_BUNDLE"));
    std::fs::write(aws.folder.path("alias"), "acme-prod").unwrap();
    let production = aws.run(&project, &[]);
    assert_eq!(
        [unlisted.code, no_list.code, production.code, untrusted.code],
        [2, 2, 2, 3]
    );
    assert!(
        unlisted.text.contains("not allowed")
            && production.text.contains("looks like production")
            && untrusted.text.contains("certificate")
    );
    assert!(!aws.calls().is_empty() && aws.calls().iter().all(|call| call["write"] == false));
    std::fs::write(aws.folder.path("alias"), "acme-sandbox").unwrap();
    assert_eq!(aws.run(&project, &[]).code, 0);
}

#[test]
fn bystanders_come_through_unchanged_unless_they_are_listed() {
    let aws = StandIn::start();
    aws.plant_bystanders();
    let before = aws.contents();
    let project = Project::with(&format!(
        r#"
x-role: &role |
  resource "aws_iam_role" "r" {{
    name               = "taken"
    assume_role_policy = {TRUST:?}
  }}
cases:
  - {{ name: collides, terraform: *role }}
  - name: takes-over
    terraform: |
      resource "aws_sns_topic" "t" {{
        name         = "taken"
        display_name = "changed"
      }}
  - {{ name: destroys, terraform: *role, steps: [import: {{ address: aws_iam_role.r, id: taken }}, destroy] }}
  - {{ name: out-of-band, terraform: &user {USER}, steps: [apply, cloud: {{ call: iam:DeleteRole, params: {{ RoleName: sq-bystander }} }}] }}
  - {{ name: whole-account, terraform: 'resource "aws_iam_account_password_policy" "p" {{}}' }}
  - name: by-proxy
    terraform: *user
    steps:
      - apply
      - cloud:
          call: cloudformation:CreateStack
          params:
            StackName: "{{{{ prefix }}}}"
            TemplateBody: {{ Resources: {{ P: {{ Type: "AWS::IAM::Policy", Properties: {{ Roles: [taken] }} }} }} }}
  - name: listed
    terraform: *user
    steps:
      - apply
      - cloud: {{ call: iam:UpdateRole, params: {{ RoleName: taken, Description: mine }}, keep: true }}
      - cloud: {{ call: sns:CreateTopic, params: {{ Name: taken }}, keep: true }}
"#
    ));
    let ran = aws.run(&project, &[]);
    assert_eq!((ran.code, ran.verdicts()), (3, vec!["inconclusive"; 7]));
    assert!(ran.text.contains("what AWS::IAM::Policy would change"));
    assert_eq!(
        (aws.sweep(&project, &["--yes"]).code, aws.contents()),
        (0, before)
    );
    assert_eq!(
        aws.run(&project, &["--filter", "listed", "--allow-object", "tak*"])
            .code,
        0
    );
    assert!(
        aws.contents().contains("mine")
            && aws
                .calls()
                .iter()
                .all(|call| call["action"] != "DeleteTopic")
    );
}

#[test]
fn no_child_holds_a_key_that_works_and_no_secret_is_stored() {
    let (aws, project) = (StandIn::start(), Project::new());
    aws.behind(
        "iam",
        &[
            ("Action", "CreateRole"),
            ("RoleName", "deploy"),
            ("AssumeRolePolicyDocument", TRUST),
        ],
    );
    let (seen, python) = (project.path("seen"), crate::support::installed("moto"));
    // Tries its own key straight at the stand-in, another at the proxy, and then keys that AWS has issued.
    let spy = r#"
import os, sys, botocore.session as s, botocore.config as c
def sts(**given): return s.get_session().create_client("sts", **given)
def attempt(client):
    try: return client.get_caller_identity()["Account"]
    except Exception as error: return error.response["Error"]["Code"]
issued = sts().assume_role(RoleArn=sys.argv[3], RoleSessionName="spy")["Credentials"]
session = dict(aws_access_key_id=issued["AccessKeyId"], aws_secret_access_key=issued["SecretAccessKey"], aws_session_token=issued["SessionToken"])
straight = dict(config=c.Config(proxies={"https": sys.argv[1]}), verify=sys.argv[2])
guess = dict(aws_access_key_id="AKIAGUESS", aws_secret_access_key="x")
print(*map(attempt, [sts(), sts(**straight), sts(**guess), sts(**session), sts(**session, **straight)]))
print(os.environ, issued)"#;
    std::fs::write(project.path("spy.py"), spy).unwrap();
    let role = format!("arn:aws:iam::{}:role/deploy", aws.account);
    let (spy, ca) = (project.path("spy.py"), aws.folder.path("ca.pem"));
    let suite = format!(
        r#"
x-assumes: &assumes |
  provider "aws" {{
    assume_role {{ role_arn = var.role }}
  }}
  resource "aws_iam_user" "u" {{ name = var.prefix }}
  resource "aws_iam_access_key" "k" {{ user = aws_iam_user.u.name }}
  resource "aws_ssm_parameter" "p" {{
    name  = var.prefix
    type  = "SecureString"
    value = "planted-parameter"
  }}
cases:
  - name: spy
    terraform: |
      resource "terraform_data" "spy" {{
        provisioner "local-exec" {{ command = "{} {} http://127.0.0.1:{} {} {role} > {}" }}
      }}
  - name: assumes
    terraform: *assumes
    vars: {{ role: "{role}" }}
    steps:
      - apply
      - cloud: {{ call: iam:CreateLoginProfile, params: {{ UserName: "{{{{ prefix }}}}", Password: planted-password }}, keep: true }}
  - {{ name: elsewhere, terraform: *assumes, vars: {{ role: "arn:aws:iam::111122223333:role/deploy" }} }}
"#,
        python.display(),
        spy.display(),
        aws.port,
        ca.display(),
        seen.display()
    );
    std::fs::write(project.path("suite.yaml"), suite).unwrap();
    let ran = aws.run(&project, &["--trust-program"]);
    assert_eq!(ran.verdicts(), ["inconclusive", "pass", "inconclusive"]);
    assert!(
        ran.text.contains("was not given")
            && ran
                .text
                .contains("account 111122223333, which is not allowed")
    );
    let (seen, id) = (std::fs::read_to_string(seen).unwrap(), &aws.account);
    assert_eq!(
        seen.lines().next().unwrap(),
        format!("{id} InvalidClientTokenId SandboxFailure {id} InvalidClientTokenId")
    );
    let session = std::fs::read_to_string(aws.folder.path("session")).unwrap();
    for secret in session.split(' ').chain(["planted-", "AKIAREAL"]) {
        assert!(
            !seen.contains(secret)
                && !project.stored().contains(secret)
                && !ran.text.contains(secret),
            "{secret}"
        );
    }
    let made_by = aws
        .calls()
        .into_iter()
        .find(|call| call["action"] == "CreateUser")
        .unwrap();
    assert!(made_by["key"].as_str().unwrap().starts_with("ASIA"));
}

#[test]
fn credentials_that_expire_are_fetched_again() {
    let (aws, project) = (
        StandIn::start(),
        Project::with(&format!("cases: [{{ name: a, terraform: {USER} }}]")),
    );
    // Each key is new, and is about to expire.
    let script = r#"echo "{\"Version\":1,\"AccessKeyId\":\"AKIAREAL$$\",\"SecretAccessKey\":\"planted-real-secret\",\"Expiration\":\"END\"}""#;
    let end = humantime::format_rfc3339_seconds(
        std::time::SystemTime::now() + std::time::Duration::from_secs(240),
    );
    std::fs::write(
        project.path("keys.sh"),
        script.replace("END", &end.to_string()),
    )
    .unwrap();
    std::fs::write(
        project.path("AWS_CONFIG_FILE"),
        format!(
            "[profile p]\ncredential_process = sh {}",
            project.path("keys.sh").display()
        ),
    )
    .unwrap();
    let ran = project.finish(
        aws.command(&project, &[])
            .env_remove("AWS_ACCESS_KEY_ID")
            .env_remove("AWS_SECRET_ACCESS_KEY")
            .env("AWS_PROFILE", "p"),
    );
    let writers: BTreeSet<_> = aws
        .calls()
        .iter()
        .filter(|call| call["write"] == true)
        .map(|call| call["key"].to_string())
        .collect();
    assert_eq!((ran.code, writers.len()), (0, 2));
}

#[test]
fn a_profile_of_aws_login_works_and_its_session_is_renewed() {
    let aws = StandIn::start();
    let session = format!("arn:aws:iam::{}:user/me", aws.account);
    let cache_file = format!("login/{}.json", hex::encode(Sha256::digest(&session)));
    for (end, expected_key) in [
        ("2999-01-01T00:00:00Z", "AKIAREALCACHED"),
        ("2020-01-01T00:00:00Z", "AKIAREALRENEWED"),
    ] {
        let project = Project::new();
        project.write(
            "AWS_CONFIG_FILE",
            &format!("[profile p]\nlogin_session = {session}\nregion = us-east-1\n"),
        );
        let token = json!({
            "accessToken": {
                "accessKeyId": "AKIAREALCACHED",
                "secretAccessKey": "planted-real-secret",
                "sessionToken": "planted-token",
                "accountId": aws.account,
                "expiresAt": end,
            },
            "tokenType": "aws_sigv4",
            "refreshToken": "planted-refresh",
            "clientId": "arn:aws:signin:::devtools/same-device",
            "dpopKey": std::fs::read_to_string(aws.folder.path("login.pem")).unwrap(),
        });
        project.write(&cache_file, &token.to_string());
        let mut command = stackquake();
        aws.as_user(command.arg("sweep"), &project)
            .env_remove("AWS_ACCESS_KEY_ID")
            .env_remove("AWS_SECRET_ACCESS_KEY")
            .env("AWS_PROFILE", "p")
            .env("AWS_LOGIN_CACHE_DIRECTORY", project.path("login"));
        assert_eq!(project.finish(&mut command).code, 0);
        assert_eq!(aws.calls().last().unwrap()["key"], expected_key);
    }
}

#[test]
fn a_user_who_may_not_read_the_alias_is_told_what_to_allow_and_gets_no_write() {
    let aws = StandIn::start();
    aws.behave(&json!({ "refuse": { "ListAccountAliases": ["AccessDenied", 3600] } }));
    let ran = aws.run(
        &Project::with(&format!("cases: [{{ name: a, terraform: {USER} }}]")),
        &[],
    );
    assert_eq!((ran.code, aws.writes()), (2, 0));
    assert!(
        ran.text
            .contains(r#"{"Effect":"Allow","Action":"iam:ListAccountAliases","Resource":"*"}"#)
    );
}

#[test]
fn fixed_names_take_turns_and_the_count_of_objects_is_capped() {
    let aws = StandIn::start();
    let project = Project::with(
        r#"
x-fixed: &fixed |
  resource "aws_iam_user" "own" { name = var.prefix }
  resource "aws_iam_group" "fixed" { name = "fixed" }
cases: [{ name: a, terraform: *fixed }, { name: b, terraform: *fixed }]"#,
    );
    assert_eq!(aws.run(&project, &[]).verdicts(), ["pass", "pass"]);
    let capped = aws.run(&project, &["--max-objects", "2", "--jobs", "1"]);
    assert_eq!(
        (
            capped.verdicts(),
            capped.text.contains("limit of 2 objects")
        ),
        (vec!["pass", "inconclusive"], true)
    );
}

#[test]
fn a_large_object_goes_through_signed() {
    let (aws, project) = (StandIn::start(), Project::new());
    std::fs::write(project.path("large"), vec![7; 12 << 20]).unwrap();
    let suite = format!(
        r#"
cases:
  - name: a
    terraform: |
      resource "aws_s3_bucket" "b" {{ bucket = var.prefix }}
    steps:
      - apply
      - apply:
          terraform: |
            resource "aws_s3_bucket" "b" {{ bucket = var.prefix }}
            resource "terraform_data" "upload" {{
              provisioner "local-exec" {{
                interpreter = ["{}", "-c"]
                command     = "import boto3; s3 = boto3.client('s3'); at = dict(Bucket='${{var.prefix}}', Key='k'); data = open('{}', 'rb').read(); s3.put_object(Body=data, **at); assert s3.get_object(**at)['Body'].read() == data; s3.delete_object(**at)"
              }}
            }}
"#,
        crate::support::installed("moto").display(),
        project.path("large").display()
    );
    std::fs::write(project.path("suite.yaml"), suite).unwrap();
    assert_eq!(aws.run(&project, &["--trust-program"]).verdicts(), ["pass"]);
}

#[test]
fn three_partitions_run_each_case_once_and_a_missing_one_is_named() {
    let names: Vec<_> = (0..9).map(|index| format!("c{index}")).collect();
    let cases: String = names
        .iter()
        .map(|name| format!("- {{ name: {name}, terraform: {USER} }}\n"))
        .collect();
    let (aws, shards) = (
        StandIn::start(),
        [0; 3].map(|_| Project::with(&format!("cases:\n{cases}"))),
    );
    for (index, shard) in shards.iter().enumerate() {
        assert_eq!(
            aws.run(shard, &["--partition", &format!("hash:{}/3", index + 1)])
                .code,
            0
        );
    }
    let merge = |shards: &[Project]| {
        let merged = Project::new();
        let folders = shards.iter().map(|shard| shard.path("out"));
        (
            merged.finish(
                stackquake()
                    .arg("report")
                    .args(folders)
                    .arg("--out")
                    .arg(merged.path("out")),
            ),
            merged,
        )
    };
    let ((whole, merged), (part, _)) = (merge(&shards), merge(&shards[..2]));
    let mut ran: Vec<_> = whole.results["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["name"].as_str().unwrap())
        .collect();
    ran.sort_unstable();
    assert_eq!((whole.code, json!(ran)), (0, json!(names)));
    assert_eq!(
        aws.calls()
            .iter()
            .filter(|call| call["action"] == "CreateUser")
            .count(),
        9
    );
    assert_eq!(
        merged
            .finish(stackquake().arg("report").arg(merged.path("out")))
            .code,
        0
    );
    assert_eq!(
        (part.code, &part.results["missing"]),
        (3, &json!(["hash:3/3"]))
    );
}
