//! The stand-in for AWS. The binary reaches it as it would a company's proxy, so it has no hook for tests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{Project, Ran, installed, stackquake};

pub const TRUST: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}"#;

pub struct StandIn {
    pub account: String,
    pub folder: Project,
    pub port: String,
    sandbox_port: String,
    children: Vec<Child>,
}

impl StandIn {
    pub fn start() -> Self {
        // A tool that is missing could not be fetched through the stand-in.
        let python = ["terraform", "aws", "aws=5.45.0", "moto"]
            .map(installed)
            .into_iter()
            .next_back()
            .unwrap();
        let (folder, mut children) = (Project::new(), Vec::new());
        let mut start = |command: &mut Command| {
            let mut child = command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let line = BufReader::new(child.stdout.take().unwrap())
                .lines()
                .next()
                .unwrap()
                .unwrap();
            children.push(child);
            line
        };
        let line = start(stackquake().arg("serve-sandbox"));
        let (sandbox_port, account) = line.split_once(' ').unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/stand_in.py");
        let port = start(
            Command::new(python)
                .args(["-I", script])
                .arg(folder.path(""))
                .arg(sandbox_port),
        );
        Self {
            account: account.into(),
            folder,
            port,
            sandbox_port: sandbox_port.into(),
            children,
        }
    }

    /// Gives a command the user's credentials, and a folder for journals.
    pub fn as_user<'a>(&self, command: &'a mut Command, project: &Project) -> &'a mut Command {
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("AWS_") || name.to_lowercase().ends_with("_proxy"))
        {
            command.env_remove(name);
        }
        command
            .envs(
                ["HTTPS_PROXY", "HTTP_PROXY"]
                    .map(|name| (name, format!("http://127.0.0.1:{}", self.port))),
            )
            .envs(
                ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"]
                    .map(|name| (name, project.path(name))),
            )
            .env("AWS_CA_BUNDLE", self.folder.path("ca.pem"))
            .env("AWS_ACCESS_KEY_ID", "AKIAREAL")
            .env("AWS_SECRET_ACCESS_KEY", "planted-real-secret")
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("STACKQUAKE_STATE", project.path("state"))
            .env("STACKQUAKE_ALLOW_ACCOUNT", &self.account)
    }

    pub fn command(&self, project: &Project, flags: &[&str]) -> Command {
        let mut command = project.command(project.path("suite.yaml"), flags);
        self.as_user(command.args(["--cloud", "aws"]), project);
        command
    }

    pub fn run(&self, project: &Project, flags: &[&str]) -> Ran {
        project.finish(&mut self.command(project, flags))
    }

    pub fn sweep(&self, project: &Project, flags: &[&str]) -> Ran {
        project.finish(self.as_user(stackquake().arg("sweep").args(flags), project))
    }

    /// The calls whose signatures were good.
    pub fn calls(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.folder.path("calls.jsonl")).unwrap_or_default();
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Somebody else's call, in the query protocol and behind the stand-in's back.
    pub fn behind(&self, service: &str, form: &[(&str, &str)]) -> String {
        let (host, version) = match service {
            "iam" => ("iam.amazonaws.com", "2010-05-08"),
            "sns" => ("sns.us-east-1.amazonaws.com", "2010-03-31"),
            _ => ("ec2.us-east-1.amazonaws.com", "2016-11-15"),
        };
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .append_pair("Version", version)
            .finish();
        let kind = "Content-Type: application/x-www-form-urlencoded";
        let answer = self.ask(&format!("POST / HTTP/1.1\r\nHost: {host}\r\n{kind}"), &body);
        regex::Regex::new("(?i)<requestid>[^<]*")
            .unwrap()
            .replace_all(&answer, "")
            .into_owned()
    }

    /// Somebody else's call to SSM.
    pub fn behind_in_ssm(&self, operation: &str, params: &Value) {
        let head = format!(
            "POST / HTTP/1.1\r\nHost: ssm.us-east-1.amazonaws.com\r\nX-Amz-Target: AmazonSSM.{operation}\r\nContent-Type: application/x-amz-json-1.1"
        );
        self.ask(&head, &params.to_string());
    }

    fn ask(&self, head: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{}", self.sandbox_port)).unwrap();
        write!(
            stream,
            "{head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        assert!(head.starts_with("HTTP/1.1 200"), "{answer}");
        body.into()
    }

    /// The objects in the stand-in's own store that have this text in their names or ids, and are not marked as deleted.
    pub fn holding(&self, text: &str) -> Vec<String> {
        let all = self.ask("GET /stackquake-holdings HTTP/1.1\r\nHost: localhost", "");
        let ended = regex::Regex::new(r"(?i)\b(deleted|terminated|inactive)\b").unwrap();
        all.lines()
            .filter(|line| line.contains(text) && !ended.is_match(line))
            .map(Into::into)
            .collect()
    }

    /// Turns on behaviours of AWS's, as `stand_in.py` describes them.
    pub fn behave(&self, rules: &Value) {
        self.folder.write("behaviours.json", &rules.to_string());
    }

    /// Runs the project until the stand-in kills it, at a moment of its `write`th write.
    pub fn kill(&self, project: &Project, key: &str, write: u32, moment: &str, flags: &[&str]) {
        let mut child = self
            .command(project, flags)
            .env("AWS_ACCESS_KEY_ID", key)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::fs::write(
            self.folder.path(key),
            format!("{} {write} {moment}", child.id()),
        )
        .unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(9), "{write} {moment}");
    }

    pub fn writes(&self) -> usize {
        self.calls()
            .iter()
            .filter(|call| call["write"] == true)
            .count()
    }

    /// Objects of somebody else's, with names that a run could take for its own.
    pub fn plant_bystanders(&self) {
        for name in ["sq-bystander", "taken"] {
            self.behind(
                "iam",
                &[
                    ("Action", "CreateRole"),
                    ("RoleName", name),
                    ("AssumeRolePolicyDocument", TRUST),
                ],
            );
        }
        self.behind("sns", &[("Action", "CreateTopic"), ("Name", "taken")]);
        self.behind(
            "ec2",
            &[("Action", "CreateVpc"), ("CidrBlock", "10.0.0.0/16")],
        );
    }

    /// All that the account holds, of the types that the tests make.
    pub fn contents(&self) -> String {
        let topic = format!("arn:aws:sns:us-east-1:{}:taken", self.account);
        let iam = [
            "ListRoles",
            "ListUsers",
            "ListGroups",
            "ListInstanceProfiles",
        ]
        .map(|action| self.behind("iam", &[("Action", action)]));
        let ec2 = ["DescribeVpcs", "DescribeRouteTables"]
            .map(|action| self.behind("ec2", &[("Action", action)]));
        let rest = [
            self.behind("iam", &[("Action", "ListPolicies"), ("Scope", "Local")]),
            self.behind("sns", &[("Action", "ListTopics")]),
            self.behind(
                "sns",
                &[("Action", "GetTopicAttributes"), ("TopicArn", &topic)],
            ),
        ];
        [&iam[..], &ec2, &rest].concat().join("\n")
    }
}

impl Drop for StandIn {
    /// Each ends when its input closes.
    fn drop(&mut self) {
        self.children
            .iter_mut()
            .for_each(|child| drop(child.wait()));
    }
}
