//! Providers of HTTP APIs, against their real servers.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Project, Ran, installed};

const MOUNT: &str = "resource \"vault_mount\" \"it\" {\n  path = \"fixed\"\n  type = \"kv\"\n}\n";
const CONFIG_MAP: &str = "resource \"kubernetes_config_map_v1\" \"it\" {\n  metadata { name = \"fixed\" }\n  data = { a = \"one\" }\n}\n";
const CONFIG_MAPS: &str = "/api/v1/namespaces/{namespace}/configmaps";

fn suite(cases: Value) -> Project {
    Project::with(&json!({ "cases": cases }).to_string())
}

fn kinds(ran: &Ran) -> Vec<(&str, Vec<&str>)> {
    let cases = ran.results["cases"].as_array().unwrap().iter();
    let kinds = cases.map(|case| {
        let kinds = case["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["kind"].as_str().unwrap());
        (case["verdict"].as_str().unwrap(), kinds.collect())
    });
    kinds.collect()
}

fn finds_the_orphan(program: &str, flags: &[&str], call: &str) -> Project {
    let project = Project::new();
    project.write("program/main.tf", program);
    let ran = project.finish(
        project
            .explore(project.path("program"), flags)
            .args(["--filter", "create/*answer-lost"]),
    );
    let found = &ran.results["explore"]["findings"][0];
    assert_eq!(
        json!([
            found["kind"],
            found["blame"],
            found["fault"]["call"],
            found["confirmed"]
        ]),
        json!(["orphan", "provider", call, true])
    );
    // The runs with no fault are the control.
    assert_eq!((ran.code, &ran.verdicts()[..2]), (1, &["pass", "pass"][..]));
    assert_eq!(
        (
            &ran.results["cases"][0]["cloud"],
            &ran.results["cases"][2]["unchecked"]
        ),
        (&json!("server"), &json!([]))
    );
    let again = Project::new();
    let repro = project.path("out").join(found["repro"].as_str().unwrap());
    // A reproduction holds the target of `--targets` as its own, and its command says that this needs trust.
    let needs_trust = flags.contains(&"--targets");
    assert_eq!(ran.text.contains(".yaml --trust-program"), needs_trust);
    let rerun = again.finish(
        again
            .command(repro, &[])
            .args(needs_trust.then_some("--trust-program")),
    );
    assert_eq!(rerun.finding()["kind"], "orphan");
    project
}

#[test]
fn explore_finds_the_orphan_of_a_lost_answer_on_vault() {
    let project = finds_the_orphan(MOUNT, &[], "vault:POST /v1/sys/mounts/{path}");
    assert!(
        project
            .stored()
            .contains("This was seen on the real server")
            && !project.stored().contains("on an emulator, and not")
    );
}

#[test]
fn explore_finds_the_orphan_of_a_lost_answer_on_kubernetes() {
    finds_the_orphan(CONFIG_MAP, &[], &format!("kubernetes:POST {CONFIG_MAPS}"));
}

#[test]
fn the_manuals_target_leads_to_a_finding_with_and_without_a_description() {
    let (_, section) = include_str!("../../docs/servers.md")
        .split_once("## Targets")
        .unwrap();
    let (_, rest) = section.split_once("```yaml\n").unwrap();
    let (target, _) = rest.split_once("```").unwrap();
    let policy = "resource \"consul_acl_policy\" \"web\" {\n  name = \"web\"\n  rules = \"\"\n}\n";
    let files = Project::new();
    files.write(
        "api.yaml",
        "{ basePath: /v1, paths: { /acl/policy: {}, '/acl/policy/{uuid}': {} } }",
    );
    let described = format!("{target}    openapi: {{ file: '{{{{ here }}}}/api.yaml' }}\n");
    for (targets, read) in [
        (target, "consul:GET /v1/acl/policy/{id}"),
        (&described, "consul:GET /v1/acl/policy/{uuid}"),
    ] {
        let file = files.write("targets.yaml", targets);
        let project = finds_the_orphan(
            policy,
            &["--targets", file.to_str().unwrap()],
            "consul:PUT /v1/acl/policy",
        );
        assert!(project.stored().contains(read));
    }
}

#[test]
fn each_fault_reaches_the_provider_in_the_servers_own_form() {
    let (create, read) = (
        format!("kubernetes:POST {CONFIG_MAPS}"),
        format!("kubernetes:GET {CONFIG_MAPS}/{{name}}"),
    );
    let case =
        |name: &str, steps: Value| json!({ "name": name, "terraform": CONFIG_MAP, "steps": steps });
    let edit = json!({ "call": read, "do": "edit", "times": "all", "set": { "data.a": "two" } });
    let race = json!({ "branches": [{ "apply": { "stack": "a" } }, { "apply": { "stack": "b" } }], "faults": [{ "call": create, "do": "barrier" }] });
    let ran = suite(json!([
        // The client tries again only if the answer has a `Retry-After`.
        case("throttle", json!([{ "apply": { "faults": [{ "call": create, "do": "throttle" }], "expect": "success" } }])),
        case("deny", json!([{ "apply": { "faults": [{ "call": "kubernetes:POST *", "do": "deny" }], "expect": { "error": "permission denied" } } }])),
        case("edit", json!(["apply", { "plan": { "faults": [edit], "expect": "changes" } }, { "plan": { "expect": "empty" } }])),
        case("stale", json!([{ "apply": { "faults": [{ "call": read, "do": "stale", "after": create }] } }])),
        case("kill", json!([{ "apply": { "faults": [{ "call": create, "do": "kill" }] } }, "recover"])),
        { "name": "barrier", "terraform": CONFIG_MAP, "steps": [{ "parallel": race }], "settle": false },
        case("protobuf", json!(["apply", { "assert": { "calls": create, "where": { "body.data.a": "one" }, "equals": 1 } }])),
    ]))
    .run(&[]);
    let (pass, orphan) = (("pass", vec![]), ("fail", vec!["orphan"]));
    assert_eq!(
        kinds(&ran),
        [&pass, &pass, &pass, &orphan, &orphan, &pass, &pass].map(Clone::clone)
    );
}

#[test]
fn a_dry_run_is_no_write_and_a_watch_passes_through() {
    let script = r#"
import os, sys, urllib.request as web
def send(query, body=None):
    headers = {"Authorization": "Bearer " + os.environ["KUBE_TOKEN"], "Content-Type": "application/json"}
    return web.urlopen(web.Request(os.environ["KUBE_HOST"] + "/api/v1/namespaces/default/configmaps" + query, body, headers))
assert b"ADDED" in web.urlopen(web.Request(os.environ["KUBE_HOST"] + "/api/v1/namespaces?watch=true",
    headers={"Authorization": "Bearer " + os.environ["KUBE_TOKEN"]})).readline()
send(sys.argv[1], b'{"metadata": {"generateName": "probe-"}}')
print("{}")"#;
    let python = installed("moto");
    let case = |query: &str| {
        let program = format!(
            "{CONFIG_MAP}data \"external\" \"probe\" {{\n program = {}\n}}\n",
            json!([python, "-c", script, query])
        );
        json!({ "name": format!("query{query}"), "terraform": program, "steps": [{ "plan": { "expect": "changes" } }], "settle": false })
    };
    let ran = suite(json!([case("?dryRun=All"), case("?pretty=true")]))
        .run(&["--no-learning", "--trust-program"]);
    assert_eq!(
        kinds(&ran),
        [("pass", vec![]), ("fail", vec!["write-on-read"])]
    );
}

#[test]
fn a_case_sees_nothing_that_an_earlier_one_left() {
    let cloud = |call: &str, params: Value| json!({ "cloud": { "call": format!("vault:{call}"), "params": params, "keep": true } });
    let case = |name: &str, step: Value| {
        let untouched = json!({ "assert": { "cloud": "vault:GET /v1/sys/config/cors", "path": "data.enabled", "equals": false } });
        json!({ "name": name, "terraform": MOUNT, "exclusive": "one", "settle": false, "steps": [untouched, { "apply": { "expect": "success" } }, step] })
    };
    let setting = cloud(
        "PUT /v1/sys/config/cors",
        json!({ "body": { "allowed_origins": "*" } }),
    );
    let lost = cloud(
        "POST /v1/sys/auth/{path}",
        json!({ "path": "left", "body": { "type": "userpass" } }),
    );
    let project = suite(json!([
        case("a", lost.clone()),
        case("b", lost),
        case("c", setting.clone()),
        case("d", setting)
    ]));
    let ran = project.finish(
        project
            .command(project.path("suite.yaml"), &["--no-learning"])
            .env("RUST_LOG", "debug"),
    );
    assert_eq!(ran.verdicts(), ["pass"; 4]);
    assert_eq!(
        (
            ran.text.matches("is_clean=true").count(),
            ran.text.matches("is_clean=false").count()
        ),
        (2, 2)
    );
}

#[test]
fn neither_the_users_server_nor_any_secret_is_touched() {
    let bystander = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", bystander.local_addr().unwrap());
    let program = format!(
        r#"provider "vault" {{
  address = "{address}"
  token   = "planted-token"
}}
provider "kubernetes" {{
  host        = "{address}"
  config_path = "/no/such/kubeconfig"
}}
{MOUNT}
resource "vault_kv_secret" "it" {{
  path      = "${{vault_mount.it.path}}/config/db"
  data_json = jsonencode({{ phrase = join("-", ["planted", "in", "vault"]) }})
}}
resource "kubernetes_secret_v1" "it" {{
  metadata {{ name = "fixed" }}
  data = {{ phrase = join("-", ["planted", "in", "cluster"]) }}
}}"#
    );
    let lost = |call: &str| json!([{ "apply": { "faults": [{ "call": call, "do": "kill" }] } }, "recover"]);
    let project = suite(json!([
        { "name": "control", "terraform": program },
        { "name": "vault", "terraform": program, "steps": lost("vault:PUT *"), "parallelism": 1, "settle": false },
        { "name": "cluster", "terraform": program, "steps": lost("kubernetes:POST *"), "parallelism": 1, "settle": false },
    ]));
    let mut command = project.command(project.path("suite.yaml"), &[]);
    let ran = project.finish(
        command
            .env("VAULT_ADDR", &address)
            .env("KUBE_HOST", &address)
            .env("VAULT_TOKEN", "planted-token"),
    );
    assert_eq!(ran.verdicts(), ["pass", "fail", "fail"]);
    let all = project.stored() + &ran.text;
    // The last is the start of the cluster's secret in base64.
    for secret in ["planted-token", "planted-in-", "hvs.", "cGxhbnRlZC1pbi1j"] {
        assert!(!all.contains(secret), "{secret}");
    }
    bystander.set_nonblocking(true).unwrap();
    assert!(bystander.accept().is_err());
}

/// A suite whose target is Vault, started by a shell that first runs `before`.
fn with_own_target(before: &str, url: &str, program: &str) -> Project {
    let vault = installed("vault:vault=1.21.4");
    let start = format!(
        "{before}; exec {} server -dev -dev-no-store-token -dev-root-token-id={{{{ token }}}} -dev-listen-address=127.0.0.1:{{{{ port }}}}",
        vault.display()
    );
    let target = json!({
        "provider": { "source": "hashicorp/vault", "version": "5.9.0", "arguments": { "address": "{{ address }}", "token": "{{ token }}", "skip_child_token": true } },
        "start": { "command": ["sh", "-c", start] },
        "url": url,
        "headers": { "X-Vault-Token": "{{ token }}" },
        "ready": "/v1/secret/config",
    });
    Project::with(
        &json!({ "targets": { "own": target }, "cases": [{ "name": "a", "terraform": program }] })
            .to_string(),
    )
}

const LOOPBACK: &str = "http://127.0.0.1:{{ port }}";

#[test]
fn a_target_may_point_its_provider_by_arguments() {
    for block in [
        "",
        "provider \"vault\" {\n address = \"https://vault.invalid\"\n}\n",
    ] {
        assert_eq!(
            with_own_target(":", LOOPBACK, &format!("{block}{MOUNT}"))
                .run(&["--no-learning", "--trust-program"])
                .code,
            0
        );
    }
}

#[test]
fn a_server_that_does_not_start_gives_the_end_of_its_log() {
    let ran = with_own_target(
        "echo the disk is full, {{ token }}; exit 7",
        LOOPBACK,
        MOUNT,
    )
    .run(&["--trust-program"]);
    assert!(
        ran.code == 3
            && ran.text.contains("did not start")
            && ran.text.contains("the disk is full, <token>")
    );
}

#[test]
fn a_server_that_dies_makes_its_case_inconclusive() {
    let notes = Project::new();
    let pid = notes.path("pid").display().to_string();
    let program = MOUNT.replace(
        '}',
        &format!("provisioner \"local-exec\" {{ command = \"kill -9 $(cat {pid})\" }}\n}}"),
    );
    let ran =
        with_own_target(&format!("echo $$ > {pid}"), LOOPBACK, &program).run(&["--trust-program"]);
    assert!(ran.code == 3 && ran.text.contains("the own server died"));
}

#[test]
fn a_target_that_is_not_on_loopback_is_refused() {
    for (url, message) in [
        ("https://vault.invalid:{{ port }}", "must be on loopback"),
        (
            "http://127.0.0.1@vault.invalid:{{ port }}",
            "may not hold a credential",
        ),
        ("http://127.0.0.1:1", "the port that stackquake chooses"),
    ] {
        let ran = with_own_target("exit 1", url, MOUNT).run(&[]);
        assert!(
            ran.code == 2 && ran.text.contains(message) && ran.text.contains("suite.yaml:1"),
            "{url}"
        );
    }
}

#[test]
fn no_server_outlives_a_killed_run() {
    // The server holds the pipe's other end as descriptor 9, so the pipe ends only when the server has.
    let program = MOUNT.replace(
        '}',
        "provisioner \"local-exec\" { command = \"echo applying >&9; sleep 1000\" }\n}",
    );
    let project = with_own_target("echo started >&9", LOOPBACK, &program);
    let run = project.command(project.path("suite.yaml"), &["--trust-program"]);
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "exec \"$@\" 9>&1 >/dev/null", "sh"])
        .arg(run.get_program())
        .args(run.get_args());
    let mut harness = shell.stdout(Stdio::piped()).spawn().unwrap();
    let mut pipe = BufReader::new(harness.stdout.take().unwrap());
    let said: Vec<_> = pipe.by_ref().lines().take(2).map(Result::unwrap).collect();
    harness.kill().and_then(|()| harness.wait()).unwrap();
    assert_eq!(said, ["started", "applying"]);
    assert_eq!(pipe.read_to_end(&mut Vec::new()).unwrap(), 0);
}

#[test]
fn a_program_cannot_make_a_built_in_server_call_another_service() {
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    other.set_nonblocking(true).unwrap();
    let program = format!(
        "resource \"vault_jwt_auth_backend\" \"b\" {{\n path = var.prefix\n oidc_discovery_url = \"http://{}\"\n}}\n",
        other.local_addr().unwrap()
    );
    let apply =
        json!({ "apply": { "expect": { "error": "oidc discovery URL" }, "timeout": "20s" } });
    let ran =
        suite(json!([{ "name": "a", "terraform": program, "steps": [apply], "settle": false }]))
            .run(&["--no-learning"]);
    assert_eq!(ran.verdicts(), ["pass"]);
    assert!(other.accept().is_err());
}

/// The `template` block of a workload whose pods have the label `app = NAME`.
fn pod_template(name: &str, restart_policy: &str) -> String {
    format!(
        r#"template {{
      metadata {{ labels = {{ app = "{name}" }} }}
      spec {{
        restart_policy = "{restart_policy}"
        container {{
          name  = "main"
          image = "busybox"
        }}
      }}
    }}"#
    )
}

/// A case that rolls out a deployment and completes a job in a namespace of its own, and then destroys all three.
fn settling_case() -> Value {
    let server = pod_template("web", "Always");
    let task = pod_template("task", "Never");
    let program = format!(
        r#"variable "replicas" {{ default = 2 }}
resource "kubernetes_namespace_v1" "it" {{
  metadata {{ name = "fixed" }}
  wait_for_default_service_account = true
}}
resource "kubernetes_deployment_v1" "it" {{
  metadata {{
    name      = "web"
    namespace = kubernetes_namespace_v1.it.id
  }}
  spec {{
    replicas          = var.replicas
    min_ready_seconds = 60
    selector {{ match_labels = {{ app = "web" }} }}
    {server}
  }}
}}
resource "kubernetes_job_v1" "it" {{
  metadata {{
    name      = "task"
    namespace = kubernetes_namespace_v1.it.id
  }}
  wait_for_completion = true
  spec {{
    {task}
  }}
}}
resource "kubernetes_service_v1" "it" {{
  metadata {{
    name      = "web"
    namespace = kubernetes_namespace_v1.it.id
  }}
  spec {{
    type     = "LoadBalancer"
    selector = {{ app = "web" }}
    port {{ port = 80 }}
  }}
}}"#
    );
    let has = |list: &str, path: &str, wanted: Value| {
        let call = list.replace("/NAMESPACE/", "/namespaces/{namespace}/");
        json!({ "assert": { "cloud": format!("kubernetes:GET {call}"), "params": { "namespace": "fixed" }, "path": path, "equals": wanted } })
    };
    let deployments = "/apis/apps/v1/NAMESPACE/deployments";
    let steps = json!([
        { "apply": { "expect": "success" } },
        has(deployments, "items[0].status.availableReplicas", json!(2)),
        has("/apis/batch/v1/NAMESPACE/jobs", "items[0].status.succeeded", json!(1)),
        has("/api/v1/NAMESPACE/services", "length(items[0].status.loadBalancer.ingress)", json!(1)),
        { "apply": { "vars": { "replicas": 3 }, "expect": "success" } },
        has(deployments, "items[0].status.availableReplicas", json!(3)),
        { "plan": { "vars": { "replicas": 3 }, "expect": "empty" } },
        { "destroy": { "expect": "success" } },
        has("/api/v1/NAMESPACE/pods", "length(items)", json!(0)),
        has("/api/v1/NAMESPACE/serviceaccounts", "length(items)", json!(0)),
    ]);
    json!({ "name": "settles", "terraform": program, "steps": steps, "exclusive": "one", "settle": false })
}

/// A case whose stateful set is given a volume. Kubernetes keeps that volume and its claim when the set is deleted.
fn case_that_leaves_a_volume(name: &str) -> Value {
    let template = pod_template("store", "Always");
    let program = format!(
        r#"resource "kubernetes_stateful_set_v1" "it" {{
  metadata {{ name = "store" }}
  spec {{
    service_name = "store"
    selector {{ match_labels = {{ app = "store" }} }}
    {template}
    volume_claim_template {{
      metadata {{ name = "data" }}
      spec {{
        access_modes = ["ReadWriteOnce"]
        resources {{ requests = {{ storage = "1Gi" }} }}
      }}
    }}
  }}
}}"#
    );
    let volumes = |count: u32| json!({ "assert": { "cloud": "kubernetes:GET /api/v1/persistentvolumes", "path": "length(items)", "equals": count } });
    let steps = json!([volumes(0), { "apply": { "expect": "success" } }, { "destroy": { "expect": "success" } }, volumes(1)]);
    json!({ "name": name, "terraform": program, "steps": steps, "exclusive": "one", "settle": false })
}

#[test]
fn workloads_settle_and_leave_the_cluster_fit_for_the_next_case() {
    let project = suite(json!([
        settling_case(),
        case_that_leaves_a_volume("first"),
        case_that_leaves_a_volume("second")
    ]));
    let ran = project.finish(
        project
            .command(project.path("suite.yaml"), &["--no-learning"])
            .env("RUST_LOG", "stackquake::backend=debug"),
    );
    assert_eq!(kinds(&ran), vec![("pass", vec![]); 3]);
    assert_eq!(ran.text.matches("is_clean=true").count(), 3);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_wait_for_a_claim_that_cannot_bind_passes_in_virtual_time() {
    let program = r#"resource "kubernetes_persistent_volume_claim_v1" "it" {
  metadata { name = "fixed" }
  spec {
    storage_class_name = "missing"
    access_modes       = ["ReadWriteOnce"]
    resources { requests = { storage = "1Gi" } }
  }
  timeouts { create = "5m" }
}"#;
    let apply =
        json!({ "apply": { "expect": { "error": "deadline exceeded|timeout while waiting" } } });
    let ran =
        suite(json!([{ "name": "a", "terraform": program, "steps": [apply], "settle": false }]))
            .run(&["--no-learning"]);
    assert_eq!(ran.verdicts(), ["pass"]);
    let case = &ran.results["cases"][0];
    let skipped = case["virtual_seconds"].as_f64().unwrap() - case["seconds"].as_f64().unwrap();
    assert!(skipped > 200.0);
}

#[test]
fn the_first_process_of_a_target_cannot_wait_for_the_server() {
    let target = json!({
        "provider": { "source": "hashicorp/vault" },
        "start": { "command": ["true"], "after": "/ready" },
        "url": LOOPBACK,
        "ready": "/ready",
    });
    let suite =
        json!({ "targets": { "own": target }, "cases": [{ "name": "a", "terraform": MOUNT }] });
    let ran = Project::with(&suite.to_string()).run(&[]);
    assert_eq!(ran.code, 2);
    assert!(ran.text.contains("the first process has `after`"));
}
