//! A Consul that was started by hand, and that holds somebody's data.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::by_hand::{Server, free_port};
use crate::support::{Project, Ran, installed, stackquake};

const TOKEN: &str = "the-planted-master-token";
const LISTINGS: [&str; 5] = [
    "connect/intentions",
    "kv/?recurse",
    "acl/policies",
    "acl/roles",
    "config/service-defaults",
];

/// A Consul with data of its own, and a project whose runs keep their journals to themselves.
struct Consul {
    server: Server,
    project: Project,
    data: Vec<String>,
}

impl Consul {
    fn start() -> Self {
        let port = free_port();
        let mut command = Command::new(installed("consul:consul=1.7.3"));
        command
            .args(["agent", "-dev", "-log-level=info", "-bind=127.0.0.1", "-hcl=disable_update_check=true"])
            .args(["-serf-wan-port=-1", "-dns-port=-1", "-grpc-port=-1"])
            .arg(format!("-http-port={port}"))
            .arg(format!("-server-port={}", free_port()))
            .arg(format!("-serf-lan-port={}", free_port()))
            .arg(format!(r#"-hcl=acl {{ enabled = true, default_policy = "deny", tokens {{ master = "{TOKEN}" }} }}"#));
        let server = Server::start(&mut command, port, "member joined, marking health alive");
        let mut consul = Self {
            server,
            project: Project::new(),
            data: Vec::new(),
        };
        for (path, body) in [
            ("kv/app/config", "theirs"),
            ("kv/web/port", "80"),
            ("kv/webapp", "theirs"),
            ("acl/policy", r#"{ "Name": "ops" }"#),
            (
                "config",
                r#"{ "Kind": "service-defaults", "Name": "theirs" }"#,
            ),
        ] {
            assert!(
                consul.send("PUT", path, body).starts_with("HTTP/1.0 200"),
                "{path}"
            );
        }
        let intention = r#"{ "SourceName": "a", "DestinationName": "db", "Action": "allow" }"#;
        assert!(
            consul
                .send("POST", "connect/intentions", intention)
                .starts_with("HTTP/1.0 200")
        );
        consul.data = consul.contents();
        consul
    }

    fn send(&self, method: &str, path: &str, body: &str) -> String {
        let header = format!("X-Consul-Token: {TOKEN}");
        self.server
            .send(method, &format!("/v1/{path}"), &header, body)
    }

    fn contents(&self) -> Vec<String> {
        let header = format!("X-Consul-Token: {TOKEN}");
        LISTINGS
            .map(|path| self.server.read(&format!("/v1/{path}"), &header))
            .into()
    }

    fn url(&self) -> String {
        self.server.url()
    }

    /// The command that runs these cases against a target.
    fn command(&self, target: Value, cases: Value, flags: &[&str]) -> Command {
        let suite = json!({ "targets": { "consul": target }, "cases": cases });
        let mut command = self
            .project
            .command(self.project.write("suite.yaml", &suite.to_string()), flags);
        self.give_environment(&mut command);
        command
    }

    fn give_environment(&self, command: &mut Command) {
        command
            .env("STACKQUAKE_STATE", self.project.path("state"))
            .env("CONSUL_HTTP_TOKEN", TOKEN);
    }

    fn run(&self, cases: Value, flags: &[&str]) -> Ran {
        self.project
            .finish(&mut self.command(json!({ "url": self.url() }), cases, flags))
    }

    fn sweep(&self, flags: &[&str]) -> Ran {
        let mut command = stackquake();
        self.give_environment(command.arg("sweep").args(flags));
        self.project.finish(&mut command)
    }

    fn journals(&self) -> Vec<std::path::PathBuf> {
        let files = std::fs::read_dir(self.project.path("state/journals"))
            .into_iter()
            .flatten();
        files.map(|file| file.unwrap().path()).collect()
    }

    /// Applies a program, and kills the run while its objects exist.
    fn kill_after_apply(&self, program: &str) {
        let held = json!({ "refresh": { "faults": [{ "call": "consul:GET *", "do": "delay", "by": "1h" }] } });
        let cases = json!([{ "name": "a", "terraform": program, "steps": ["apply", held] }]);
        let flags = ["--verbose", "--real-time", "--no-learning"];
        let mut command = self.command(json!({ "url": self.url() }), cases, &flags);
        let mut run = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(run.stderr.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().contains("refresh")));
        run.kill().and_then(|()| run.wait()).unwrap();
        assert_ne!(self.contents(), self.data);
    }
}

fn key(path: &str) -> String {
    format!(
        "resource \"consul_keys\" \"it\" {{\n key {{\n path = \"{path}\"\n value = \"ours\"\n delete = true\n }}\n}}\n"
    )
}

fn policy(name: &str) -> String {
    format!("resource \"consul_acl_policy\" \"it\" {{\n name = \"{name}\"\n rules = \"\"\n}}\n")
}

fn entry(name: &str) -> String {
    format!(
        "resource \"consul_config_entry\" \"it\" {{\n kind = \"service-defaults\"\n name = \"{name}\"\n config_json = \"{{}}\"\n}}\n"
    )
}

fn cases(programs: &[String]) -> Value {
    let numbered = programs.iter().enumerate();
    numbered.map(|(index, program)| json!({ "name": format!("p{index}"), "terraform": program, "settle": false })).collect()
}

#[test]
fn a_case_may_make_what_is_free_and_may_not_touch_what_the_server_has() {
    let consul = Consul::start();
    let free = [
        key("${var.prefix}/a") + &policy("${var.prefix}") + &entry("${var.prefix}"),
        key("web") + &policy("web") + &entry("web"),
        "resource \"consul_intention\" \"it\" {\n source_name = var.prefix\n destination_name = \"db\"\n action = \"allow\"\n}\n".into(),
    ];
    assert_eq!(
        consul.run(cases(&free), &["--no-learning"]).verdicts(),
        ["pass"; 3]
    );

    let setting =
        "resource \"consul_autopilot_config\" \"it\" { max_trailing_logs = 7 }".to_owned();
    let ran = consul.run(
        cases(&[key("app/config"), policy("ops"), entry("theirs"), setting]),
        &["--no-learning"],
    );
    assert_eq!((ran.code, ran.verdicts()), (3, vec!["inconclusive"; 4]));
    assert!(
        ran.text
            .contains("this case did not make `/v1/kv/app/config`")
    );
    assert!(!ran.text.contains("blame: provider"));
    assert_eq!(consul.contents(), consul.data);
    assert!(consul.journals().is_empty());
}

#[test]
fn owning_a_key_gives_no_right_to_the_keys_that_start_with_it() {
    let consul = Consul::start();
    let case = |method: &str, params: Value| {
        let step = json!({ "cloud": { "call": format!("consul:{method} /v1/kv/{{key}}"), "params": params } });
        json!({ "name": format!("{method} {params}"), "terraform": key("web"), "steps": ["apply", step], "settle": false })
    };
    let ran = consul.run(
        json!([
            case(
                "DELETE",
                json!({ "key": "web", "query": { "recurse": "" } })
            ),
            case("PUT", json!({ "key": "web/port", "body": "1" })),
            case(
                "PUT",
                json!({ "key": "{{ prefix }}/../webapp", "body": "1" })
            ),
            case(
                "PUT",
                json!({ "key": "webapp", "body": { "name": "{{ prefix }}" } })
            ),
        ]),
        &["--no-learning"],
    );
    assert_eq!(ran.verdicts(), ["inconclusive"; 4]);
    assert_eq!(consul.contents(), consul.data);
}

#[test]
fn what_a_case_writes_again_or_below_a_deleted_key_is_swept_too() {
    let consul = Consul::start();
    let call = |call: &str, params: Value| json!({ "cloud": { "call": format!("consul:{call}"), "params": params } });
    let write = |key: &str| call("PUT /v1/kv/{key}", json!({ "key": key, "body": "1" }));
    let delete = |key: &str| call("DELETE /v1/kv/{key}", json!({ "key": key }));
    let entry = |protocol: &str| {
        let body = json!({ "Kind": "service-defaults", "Name": "web", "Protocol": protocol });
        call("PUT /v1/config", json!({ "body": body }))
    };
    let steps = json!([
        "apply",
        write("{{ prefix }}"),
        write("{{ prefix }}/a"),
        delete("{{ prefix }}"),
        write("web"),
        delete("web"),
        write("web"),
        entry("http"),
        entry("grpc"),
    ]);
    let case = json!({ "name": "a", "terraform": policy("${var.prefix}"), "steps": steps, "settle": false });
    assert_eq!(
        consul.run(json!([case]), &["--no-learning"]).verdicts(),
        ["pass"]
    );
    assert_eq!(consul.contents(), consul.data);
}

#[test]
fn a_write_to_where_nothing_can_be_read_is_refused_and_leaves_no_doubt() {
    let consul = Consul::start();
    let case = |name: &str| {
        let params = json!({ "key": name, "query": { "dc": "nowhere" }, "body": "1" });
        let elsewhere = json!({ "cloud": { "call": "consul:PUT /v1/kv/{key}", "params": params } });
        json!({ "name": name, "terraform": key("web"), "steps": ["apply", "destroy", elsewhere], "settle": false })
    };
    let ran = consul.run(
        json!([case("web"), case("{{ prefix }}")]),
        &["--no-learning"],
    );
    assert_eq!((ran.code, ran.verdicts()), (3, vec!["inconclusive"; 2]));
    assert!(consul.journals().is_empty());
}

#[test]
fn an_allowed_object_may_be_changed_and_is_never_swept() {
    let consul = Consul::start();
    let program = key("app/config").replace("true", "false");
    let ran = consul.run(
        cases(&[program]),
        &["--no-learning", "--allow-object", "/v1/kv/app/*"],
    );
    assert_eq!(ran.verdicts(), ["pass"]);
    assert!(
        consul
            .send("GET", "kv/app/config?raw", "")
            .ends_with("ours")
    );
}

#[test]
fn a_sweep_finds_what_a_killed_run_made_even_with_no_response_in_the_journal() {
    let consul = Consul::start();
    consul.kill_after_apply(&(key("web") + &policy("${var.prefix}") + &entry("${var.prefix}")));
    let [journal] = &consul.journals()[..] else {
        panic!("one journal is expected")
    };
    let text = std::fs::read_to_string(journal).unwrap();
    assert!(!text.contains(TOKEN));
    let intents = text
        .split_inclusive('\n')
        .filter(|line| !line.starts_with(r#"{"done""#) && !line.starts_with(r#"{"left""#));
    std::fs::write(journal, intents.collect::<String>()).unwrap();

    let listed = consul.sweep(&[]);
    assert_eq!(
        (listed.code, listed.text.matches("would delete").count()),
        (4, 3)
    );
    assert_ne!(consul.contents(), consul.data);
    assert_eq!(consul.sweep(&["--yes"]).code, 0);
    assert_eq!(consul.contents(), consul.data);
    assert!(consul.journals().is_empty());
}

#[test]
fn a_sweep_leaves_a_key_that_somebody_has_written_since() {
    let consul = Consul::start();
    consul.kill_after_apply(&key("web"));
    consul.send("PUT", "kv/web", "now theirs");
    let swept = consul.sweep(&["--yes"]);
    assert_eq!(swept.code, 4);
    assert!(swept.text.contains("somebody else"));
    assert!(consul.send("GET", "kv/web?raw", "").ends_with("now theirs"));
}

#[test]
fn a_server_that_cannot_be_used_is_an_error_before_any_case() {
    let consul = Consul::start();
    let error = |target: Value, token: &str| {
        let mut command = consul.command(target, cases(&[policy("web")]), &[]);
        let ran = consul
            .project
            .finish(command.env("CONSUL_HTTP_TOKEN", token));
        assert_eq!((ran.code, ran.results), (2, Value::Null));
        assert!(ran.text.contains("suite.yaml:1"));
        ran.text
    };
    assert!(error(json!({ "url": consul.url() }), "wrong").contains("refuses the credentials"));
    assert!(
        error(
            json!({ "url": format!("http://127.0.0.1:{}", free_port()) }),
            TOKEN
        )
        .contains("cannot be reached")
    );
    assert!(
        error(json!({ "url": "http://consul.invalid" }), TOKEN)
            .contains("--allow-host consul.invalid")
    );
    let unset =
        json!({ "url": consul.url(), "headers": { "X-Consul-Token": "{{ env.NOT_SET }}" } });
    assert!(error(unset, TOKEN).contains("needs NOT_SET"));

    // Consul serves a request that is meant for a proxy too, so it can stand in for a host elsewhere.
    let flags = ["--no-learning", "--allow-host", "consul.invalid"];
    let mut allowed = consul.command(
        json!({ "url": "http://consul.invalid" }),
        cases(&[policy("web")]),
        &flags,
    );
    allowed
        .env("HTTP_PROXY", consul.url())
        .env("http_proxy", consul.url());
    assert_eq!(consul.project.finish(&mut allowed).verdicts(), ["pass"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_program_cannot_go_round_the_guard() {
    let consul = Consul::start();
    let url = consul.url();
    let by_block = format!(
        "provider \"consul\" {{\n address = \"{url}\"\n token = \"{TOKEN}\"\n}}\n{}",
        key("webapp")
    );
    let by_other_provider = format!(
        "data \"http\" \"it\" {{\n url = \"{url}/v1/acl/login\"\n}}\ndata \"consul_datacenters\" \"all\" {{}}\n"
    );
    let ran = consul.run(cases(&[by_block, by_other_provider]), &["--no-learning"]);
    assert_eq!(ran.verdicts(), ["inconclusive"; 2]);
    assert!(ran.text.contains("connect: permission denied"));
    assert_eq!(consul.contents(), consul.data);
}

#[test]
fn explore_finds_a_bug_and_writes_no_credential() {
    let consul = Consul::start();
    let project = &consul.project;
    let own_token =
        "data \"consul_acl_token_secret_id\" \"own\" {\n accessor_id = \"ACCESSOR\"\n}\n";
    let own = consul.send("GET", "acl/token/self", "");
    let own: Value = serde_json::from_str(own.split_once("\r\n\r\n").unwrap().1).unwrap();
    let program = policy("${var.prefix}")
        + &own_token.replace("ACCESSOR", own["AccessorID"].as_str().unwrap());
    project.write("program/main.tf", &program);
    let target = json!({ "url": consul.url(), "headers": { "X-Consul-Token": TOKEN } });
    let targets = project.write(
        "targets.yaml",
        &json!({ "targets": { "consul": target } }).to_string(),
    );
    let flags = [
        "--targets",
        targets.to_str().unwrap(),
        "--filter",
        "create/*answer-lost",
        "--verbose",
    ];
    let mut command = project.explore(project.path("program"), &flags);
    let ran = project.finish(
        command
            .env("STACKQUAKE_STATE", project.path("state"))
            .env("TF_LOG", "trace"),
    );
    let found = &ran.results["explore"]["findings"][0];
    assert_eq!(
        json!([found["kind"], found["blame"], found["confirmed"]]),
        json!(["orphan", "provider", true])
    );
    assert!(!(project.stored() + &ran.text).contains(TOKEN));
    assert_eq!(consul.contents(), consul.data);
}

#[test]
fn init_writes_a_target_that_runs_as_it_is() {
    let consul = Consul::start();
    let project = &consul.project;
    let program = r#"terraform {
  required_providers {
    restapi = { source = "Mastercard/restapi", version = "3.0.0" }
  }
}
variable "token" {}
variable "seal" { default = "a-value-from-a-variable" }
provider "restapi" {
  uri                  = "URL/v1"
  create_method        = "PUT"
  write_returns_object = true
  headers              = { X-Consul-Token = var.token, X-Seal = var.seal }
}
resource "restapi_object" "it" {
  path                    = "/acl/role"
  id_attribute            = "ID"
  ignore_server_additions = true
  data                    = jsonencode({ Name = var.prefix })
}
"#;
    project.write("program/main.tf", &program.replace("URL", &consul.url()));
    let values = project.write("values.tfvars", &format!("token = \"{TOKEN}\"\n"));
    let suite = project.path("suite.yaml");
    let mut init = stackquake();
    init.arg("init")
        .arg(project.path("program"))
        .arg("--out")
        .arg(&suite)
        .arg("--var-file")
        .arg(values);
    let ran = project.finish(init.env("STACKQUAKE_STATE", project.path("state")));
    assert!(ran.text.contains("set RESTAPI_X_CONSUL_TOKEN"));
    let text = std::fs::read_to_string(&suite).unwrap();
    assert!(!(ran.text + &text).contains(TOKEN));
    assert!(!text.contains("a-value-from-a-variable"));
    assert!(text.contains(r#"ready: "/v1/acl/roles""#), "{text}");

    let mut run = project.command(suite, &["--filter", "converges"]);
    run.env("STACKQUAKE_STATE", project.path("state"))
        .env("RESTAPI_X_SEAL", "any")
        .env("RESTAPI_X_CONSUL_TOKEN", TOKEN);
    assert_eq!(project.finish(&mut run).verdicts(), ["pass"]);
    assert_eq!(consul.contents(), consul.data);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn only_a_wait_that_a_fault_causes_is_skipped() {
    let consul = Consul::start();
    let late =
        json!({ "apply": { "faults": [{ "call": "consul:PUT *", "do": "delay", "by": "5m" }] } });
    let sleeper =
        policy("${var.prefix}") + "resource \"time_sleep\" \"it\" { create_duration = \"2s\" }";
    let ran = consul.run(
        json!([
            { "name": "late", "terraform": policy("${var.prefix}"), "steps": [late], "settle": false },
            { "name": "sleeps", "terraform": sleeper, "settle": false },
        ]),
        &["--no-learning"],
    );
    let skipped = |index: usize| {
        let case = &ran.results["cases"][index];
        let seconds = case["seconds"].as_f64().unwrap();
        case["virtual_seconds"].as_f64().unwrap_or(seconds) - seconds
    };
    assert_eq!(ran.verdicts(), ["pass"; 2]);
    assert!(skipped(0) > 200.0);
    assert!(skipped(1) < 0.01);
}
