//! Plants secrets in generated programs, and ends their runs in every way.
//!
//! `STACKQUAKE_TEST_SEED` chooses other programs.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use itertools::Itertools;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::outputs::Outputs;
use crate::support::Project;

/// What the cloud computes cannot be planted, so this is put before it, and is looked for with it.
const BEFORE_COMPUTED: &str = "zqcomputed";

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Flag,
    VarFile,
    OwnFile,
    Default,
    Ephemeral,
    WriteOnly,
    Literal,
    Computed,
}

const SOURCES: [Source; 8] = {
    use Source::*;
    [
        Flag, VarFile, OwnFile, Default, Ephemeral, WriteOnly, Literal, Computed,
    ]
};

/// Ways to spell the value `X`, in HCL and in Python.
const SPELLINGS: [(&str, &str); 9] = [
    ("X", "X"),
    (r#""app:${X}@db""#, "'app:' + X + '@db'"),
    (
        r#"base64encode("a${X}")"#,
        "base64.b64encode(('a' + X).encode()).decode()",
    ),
    ("upper(X)", "X.upper()"),
    ("lower(strrev(X))", "X[::-1].lower()"),
    ("urlencode(X)", "urllib.parse.quote(X)"),
    ("jsonencode({ (X) = [X] })", "json.dumps({X: [X]})"),
    ("sha256(X)", "hashlib.sha256(X.encode()).hexdigest()"),
    ("substr(X, 2, 10)", "X[2:12]"),
];

/// Writes programs into a project, and keeps what the command line must give them.
struct Planter<'a> {
    project: &'a Project,
    random: StdRng,
    secrets: Vec<String>,
    flags: Vec<String>,
    var_file: String,
}

impl<'a> Planter<'a> {
    fn new(project: &'a Project, seed: u64) -> Self {
        let chosen =
            std::env::var("STACKQUAKE_TEST_SEED").map_or(0, |text| text.parse::<u64>().unwrap());
        let random = StdRng::seed_from_u64(chosen * 100 + seed);
        Self {
            project,
            random,
            secrets: Vec::new(),
            flags: Vec::new(),
            var_file: String::new(),
        }
    }

    /// A new secret, and a name for its variable.
    fn secret(&mut self) -> (String, String) {
        let alphabets = [
            "abcdefghijklmnopqrstuvwxyz",
            "abcdefghkmnpqrstABCDEFGHKMNPQRST23456789",
            "123456789",
        ];
        let alphabet = alphabets.choose(&mut self.random).unwrap().as_bytes();
        let mut secret: String = (0..16)
            .map(|_| char::from(*alphabet.choose(&mut self.random).unwrap()))
            .collect();
        if self.random.random_bool(0.5) {
            secret.insert_str(
                13,
                ["&", "<", " ", "%", "/", "+"]
                    .choose(&mut self.random)
                    .unwrap(),
            );
        }
        self.secrets.push(secret.clone());
        (format!("v{}", self.secrets.len()), secret)
    }

    /// Gives a variable its value from the command line, if that is its source.
    fn give(&mut self, source: Source, name: &str, secret: &str) {
        match source {
            Source::Flag | Source::Ephemeral => self.flags.push(format!("--var={name}={secret}")),
            Source::VarFile => self.var_file += &format!("{name} = \"{secret}\"\n"),
            _ => {}
        }
    }

    fn spellings(&mut self) -> Vec<(&'static str, &'static str)> {
        let mut spellings = SPELLINGS.to_vec();
        spellings.shuffle(&mut self.random);
        spellings
    }

    /// A program that sends a secret from each source. `more` is added to its last resource.
    fn terraform(&mut self, folder: &str, sources: &[Source], more: &str) {
        let mut text = String::new();
        let mut sent = Vec::new();
        let mut write_only = vec![r#""none""#.to_owned()];
        for (source, (spelling, _)) in sources.iter().zip(self.spellings()) {
            let (name, secret) = self.secret();
            self.give(*source, &name, &secret);
            let mut value = format!("var.{name}");
            match source {
                Source::Flag | Source::VarFile => {
                    text += &format!("variable \"{name}\" {{ sensitive = true }}\n")
                }
                Source::OwnFile => {
                    text += &format!("variable \"{name}\" {{ sensitive = true }}\n");
                    match *["terraform.tfvars", "a.auto.tfvars.json"]
                        .choose(&mut self.random)
                        .unwrap()
                    {
                        file @ "terraform.tfvars" => {
                            self.write(folder, file, &format!("{name} = \"{secret}\"\n"))
                        }
                        file => self.write(folder, file, &json!({ &name: secret }).to_string()),
                    }
                }
                Source::Default => {
                    text += &format!(
                        "variable \"{name}\" {{\n  sensitive = true\n  default = \"{secret}\"\n}}\n"
                    );
                }
                Source::Ephemeral => {
                    text += &format!("variable \"{name}\" {{ ephemeral = true }}\n")
                }
                Source::WriteOnly => {
                    text += &format!("locals {{ {name} = \"{secret}\" }}\n");
                    value = format!("local.{name}");
                }
                Source::Literal => value = format!("sensitive(\"{secret}\")"),
                Source::Computed => {
                    text +=
                        "resource \"aws_iam_access_key\" \"k\" { user = aws_iam_user.u.name }\n";
                    text += "resource \"aws_iam_user\" \"u\" { name = var.prefix }\n";
                    sent.push(format!(
                        "\"{BEFORE_COMPUTED}${{aws_iam_access_key.k.secret}}\""
                    ));
                    continue;
                }
            }
            let is_write_only = matches!(source, Source::Ephemeral | Source::WriteOnly);
            if is_write_only {
                &mut write_only
            } else {
                &mut sent
            }
            .push(spelling.replace('X', &value));
        }
        // No API model marks a description, nor the passwords of this kind of user.
        text += &format!(
            r#"resource "aws_elasticache_user" "e" {{
  user_id              = var.prefix
  user_name            = "app"
  access_string        = "on ~* +@all"
  engine               = "redis"
  passwords_wo         = substr(join(",", [{}, "long-enough-for-it"]), 0, 128)
  passwords_wo_version = 1
}}
locals {{ sent = join(",", [{}]) }}
resource "aws_ssm_parameter" "p" {{
  name        = var.prefix
  type        = "String"
  value       = "open"
  description = local.sent
  depends_on  = [aws_elasticache_user.e]
  {more}
}}
"#,
            write_only.join(", "),
            sent.join(", ")
        );
        self.write(folder, "main.tf", &text);
    }

    fn pulumi(&mut self, folder: &str, sources: &[Source], more: &str) {
        let mut text =
            "import base64, hashlib, json, urllib.parse\nimport pulumi\nimport pulumi_aws as aws\n"
                .to_owned();
        text += "config = pulumi.Config()\nprefix = config.require('prefix')\n";
        let mut settings = json!({});
        let mut sent = Vec::new();
        let mut write_only = "value='open'".to_owned();
        for (source, (_, spelling)) in sources.iter().zip(self.spellings()) {
            let (name, secret) = self.secret();
            let value = match source {
                Source::Flag | Source::VarFile => format!("config.require_secret('{name}')"),
                // Pulumi has no ephemeral values. A secret setting that the program reads openly is as easily lost.
                Source::Ephemeral => {
                    settings[&name] = json!({ "type": "string", "secret": true });
                    format!("pulumi.Output.from_input(config.require('{name}'))")
                }
                Source::OwnFile | Source::Default => {
                    let key = if *source == Source::Default {
                        "default"
                    } else {
                        "value"
                    };
                    settings[&name] = json!({ key: secret });
                    format!("config.require_secret('{name}')")
                }
                Source::Literal => format!("pulumi.Output.secret('{secret}')"),
                // The adapter refuses a write-only argument, so only a program that is meant to fail has one.
                Source::WriteOnly if more.is_empty() => continue,
                Source::WriteOnly => {
                    write_only = format!("value_wo='{secret}', value_wo_version=1");
                    continue;
                }
                Source::Computed => {
                    text +=
                        "key = aws.iam.AccessKey('k', user=aws.iam.User('u', name=prefix).name)\n";
                    sent.push(format!(
                        "key.secret.apply(lambda X: '{BEFORE_COMPUTED}' + X)"
                    ));
                    continue;
                }
            };
            self.give(*source, &name, &secret);
            sent.push(format!("{value}.apply(lambda X: {spelling})"));
        }
        text += &format!(
            "sent = pulumi.Output.all({}).apply(','.join)\n",
            sent.join(", ")
        );
        text += &format!(
            "aws.ssm.Parameter('p', name=prefix, type='String', description=sent, {write_only}{more})\n"
        );
        self.write(folder, "__main__.py", &text);
        self.write(
            folder,
            "Pulumi.yaml",
            &json!({ "name": "p", "runtime": "python", "config": settings }).to_string(),
        );
    }

    fn write(&self, folder: &str, name: &str, text: &str) {
        self.project.write(&format!("{folder}/{name}"), text);
    }

    /// Adds the variables, and asks for every kind of report.
    fn complete(&self, command: &mut Command) {
        command
            .args(&self.flags)
            .arg("--var-file")
            .arg(self.project.write("given.tfvars", &self.var_file));
        command
            .arg("--junit")
            .arg(self.project.path("out/junit.xml"));
        command
            .arg("--markdown")
            .arg(self.project.path("out/run.md"));
    }

    fn run(&self, cases: &[Value], flags: &[&str]) -> Command {
        let suite = self
            .project
            .write("suite.yaml", &json!({ "cases": cases }).to_string());
        let mut command = self.project.command(suite, flags);
        self.complete(command.arg("--verbose"));
        command
    }

    #[track_caller]
    fn assert_none_is_out(&self, printed: &str) -> Outputs {
        let outputs = Outputs::of(self.project, printed);
        outputs.assert_free_of(&self.secrets.iter().map(String::as_str).collect_vec());
        outputs.assert_no_match(&format!("{BEFORE_COMPUTED}[a-z0-9+/]{{8}}"));
        outputs
    }
}

/// A case whose inputs are swapped or, as on a real account, are not: an assertion on a value keeps them real.
fn case(name: &str, engine: &str, apply: &Value, keeps_inputs: bool) -> Value {
    let mut steps = vec![json!({ "apply": apply })];
    if keeps_inputs {
        steps.push(json!({ "assert": { "cloud": "sts:GetCallerIdentity", "path": "Account", "equals": "{{ account }}" } }));
    }
    json!({ "name": name, engine: { "dir": name }, "steps": steps, "settle": false })
}

fn fault(kind: &str) -> Value {
    json!({ "faults": [{ "call": "ssm:PutParameter", "do": kind }] })
}

#[test]
fn no_planted_secret_is_in_any_output_of_a_run_that_passes_or_fails() {
    let project = Project::new();
    let mut planter = Planter::new(&project, 1);
    let mut cases = Vec::new();
    // Each ending has what it adds to the program, the keys of its step, and its verdict.
    let endings = [
        ("passes", ["", ""], json!({}), "pass"),
        ("killed", ["", ""], fault("kill"), "fail"),
        (
            "refused",
            ["tier = local.sent", ", tier=sent"],
            json!({ "expect": "failure" }),
            "pass",
        ),
    ];
    let mut verdicts = Vec::new();
    for (ending, [in_hcl, in_python], apply, verdict) in endings {
        for keeps_inputs in [false, true] {
            let name = format!("terraform-{ending}-{keeps_inputs}");
            // With only inputs that can be swapped, the first defence is alone.
            // A program that is refused for a computed value could not be destroyed either.
            let count = match ending {
                _ if !keeps_inputs => 5,
                "refused" => 7,
                _ => 8,
            };
            planter.terraform(&name, &SOURCES[..count], in_hcl);
            cases.push(case(&name, "terraform", &apply, keeps_inputs));
            verdicts.push(verdict);
        }
        let name = format!("pulumi-{ending}");
        planter.pulumi(&name, &SOURCES, in_python);
        cases.push(case(&name, "pulumi", &apply, ending != "passes"));
        verdicts.push(verdict);
    }
    let ran = project.finish(&mut planter.run(&cases, &["--no-learning"]));
    assert_eq!(ran.verdicts(), verdicts);
    let outputs = planter.assert_none_is_out(&ran.text);
    assert!(
        outputs
            .named("compressed")
            .contains("elasticache:CreateUser")
    );
}

#[test]
fn no_planted_secret_is_in_any_output_of_a_run_that_is_interrupted_or_killed() {
    for (seed, signal) in [(2, Signal::SIGINT), (3, Signal::SIGKILL)] {
        let project = Project::new();
        let mut planter = Planter::new(&project, seed);
        planter.terraform("terraform", &SOURCES, "");
        planter.pulumi("pulumi", &SOURCES, "");
        let held = json!({ "faults": [{ "call": "ssm:GetParameter", "do": "delay", "by": "2m" }] });
        let cases = ["terraform", "pulumi"].map(|engine| case(engine, engine, &held, true));
        let mut command = planter.run(&cases, &["--real-time", "--no-learning", "--jobs=2"]);
        let mut run = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(run.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let mut printed = String::new();
        while printed.matches("ssm:PutParameter").count() < cases.len() {
            printed += &lines
                .next()
                .unwrap_or_else(|| panic!("the run ended early: {printed}"));
        }
        kill(Pid::from_raw(run.id().cast_signed()), signal).unwrap();
        printed.extend(lines);
        run.stdout
            .take()
            .unwrap()
            .read_to_string(&mut printed)
            .unwrap();
        run.wait().unwrap();
        let outputs = planter.assert_none_is_out(&printed);
        assert_eq!(
            outputs.named("history.jsonl").contains("ssm:PutParameter"),
            signal == Signal::SIGINT
        );
    }
}

#[test]
fn no_planted_secret_is_in_any_output_of_an_exploration_and_its_reproduction_runs() {
    // The first program has only inputs that can be swapped, so it is copied. The others are not.
    for (seed, is_pulumi, sources) in [
        (4, false, &SOURCES[..5]),
        (5, false, &SOURCES[..7]),
        (6, true, &SOURCES[..7]),
    ] {
        let project = Project::new();
        let mut planter = Planter::new(&project, seed);
        if is_pulumi {
            planter.pulumi("program", sources, "");
        } else {
            planter.terraform("program", sources, "");
        }
        let flags = [
            "--no-confirm",
            "--trials=fault",
            "--filter=PutParameter/killed",
        ];
        let mut command = project.explore(project.path("program"), &flags);
        planter.complete(&mut command);
        let ran = project.finish(&mut command);
        planter.assert_none_is_out(&ran.text);

        let again = Project::new();
        let ran = again.finish(&mut again.command(project.path("out/repro"), &[]));
        assert_eq!(ran.finding()["kind"], "orphan");
    }
}
