//! Providers that pass no proxy, that share a server, or whose API has one path.

use serde_json::{Value, json};

use crate::support::{Project, Ran, installed};

const ROLE: &str = "resource \"postgresql_role\" \"it\" {\n  name = \"app\"\n}\n";

fn explore(program: &str, filters: &[&str]) -> Ran {
    let project = Project::new();
    project.write("program/main.tf", program);
    let mut command = project.explore(project.path("program"), &["--no-confirm"]);
    for filter in filters {
        command.args(["--filter", filter]);
    }
    project.finish(&mut command)
}

fn findings(ran: &Ran) -> Value {
    let findings = ran.results["explore"]["findings"]
        .as_array()
        .unwrap()
        .iter();
    findings
        .map(|finding| json!([finding["kind"], finding["blame"]]))
        .collect()
}

#[test]
fn a_provider_with_no_cloud_gets_trials_and_the_ledger_says_which_it_lacks() {
    let ran = explore(
        "resource \"random_pet\" \"it\" {}\n",
        &["value/*/empty/*", "killed"],
    );
    assert_eq!(findings(&ran), json!([["expectation", "provider"]]));
    assert_eq!(
        ran.verdicts()
            .iter()
            .filter(|verdict| **verdict == "inconclusive")
            .count(),
        0
    );
    assert!(ran.text.contains("need calls that pass the proxy"));
}

#[test]
fn a_database_gets_trials_and_a_kill_is_not_its_providers_fault() {
    let ran = explore(
        ROLE,
        &["create/*killed", "destroy/*killed", "import/*by-id"],
    );
    assert_eq!(findings(&ran), json!([["stuck", "engine"]]));
    assert_eq!(ran.results["explore"]["tried"], 3);
    assert_eq!(
        ran.results["cases"][0]["unchecked"],
        json!(["postgresql_role.it"])
    );
}

#[test]
fn a_database_is_blamed_only_on_what_needs_no_record_of_its_calls() {
    let case = |name: &str, argument: &str| json!({ "name": name, "terraform": ROLE.replace('}', &format!("  {argument}\n}}")) });
    let cases = json!([
        case("panics", "search_path = [\"\"]"),
        case("unstable", "encrypted_password = false")
    ]);
    let ran = Project::with(&json!({ "cases": cases }).to_string()).run(&[]);
    let blame = |index: usize| ran.results["cases"][index]["findings"][0]["blame"].clone();
    assert_eq!([blame(0), blame(1)], ["provider", "unknown"]);
}

#[test]
fn programs_whose_provider_has_no_target_get_one_error_with_a_hint() {
    let project = Project::new();
    for name in ["a", "b"] {
        project.write(
            &format!("tree/{name}/main.tf"),
            "resource \"docker_image\" \"it\" { name = \"a\" }\n",
        );
    }
    let ran = project.finish(&mut project.explore(project.path("tree"), &[]));
    assert_eq!(ran.code, 2);
    assert_eq!(
        ran.text
            .matches("the program uses the provider `docker`")
            .count(),
        1
    );
    assert!(ran.text.contains("hint: describe its server"));
}

#[test]
fn helm_kubectl_and_kubernetes_share_one_cluster() {
    let project = Project::new();
    project.write(
        "program/chart/Chart.yaml",
        "apiVersion: v2\nname: a\nversion: 0.1.0\n",
    );
    let map = |name: &str| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "labels": { "by": "test" } } });
    project.write("program/chart/templates/map.yaml", &map("helm").to_string());
    let program = format!(
        r#"resource "helm_release" "it" {{
  name  = "it"
  chart = "${{path.module}}/chart"
}}
resource "kubectl_manifest" "it" {{
  yaml_body = jsonencode({})
}}
resource "kubernetes_config_map_v1" "it" {{
  metadata {{
    name   = "kubernetes"
    labels = {{ by = "test" }}
  }}
}}
"#,
        map("kubectl")
    );
    project.write("program/main.tf", &program);
    let listed = json!({
        "cloud": "kubernetes:GET /api/v1/configmaps",
        "params": { "query": { "labelSelector": "by=test" } },
        "path": "items[].metadata.name",
        "equals": ["helm", "kubectl", "kubernetes"],
    });
    let case = json!({ "name": "a", "terraform": { "dir": "program" }, "steps": ["apply", { "assert": listed }], "settle": false });
    project.write("suite.yaml", &json!({ "cases": [case] }).to_string());
    assert_eq!(project.run(&["--no-learning"]).verdicts(), ["pass"]);
}

#[test]
fn a_fault_lands_on_one_graphql_operation_and_a_query_is_no_write() {
    let server = r#"
import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"data": {"id": 1}}')
    do_POST = do_GET
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()"#;
    let target = json!({
        "provider": { "source": "hashicorp/http" },
        "start": { "command": [installed("moto"), "-c", server, "{{ port }}"] },
        "url": "http://127.0.0.1:{{ port }}",
        "ready": "/",
    });
    let ask = |name: &str| {
        format!(
            "data \"http\" \"{name}\" {{\n url = \"https://graph.stackquake.invalid/graphql\"\n method = \"POST\"\n \
             request_body = jsonencode({{ query = \"{{ {name} {{ id }} }}\" }})\n}}\n"
        )
    };
    let status = |name: &str, status: u16| json!({ "assert": { "state": format!("data.http.{name}"), "path": "status_code", "equals": status } });
    let denied = json!({ "apply": { "faults": [{ "call": "graph:POST /graphql#query.team", "do": "deny" }] } });
    let steps = json!([denied, status("team", 403), status("user", 200), "plan"]);
    let case = json!({ "name": "a", "terraform": ask("user") + &ask("team"), "steps": steps, "settle": false });
    let project =
        Project::with(&json!({ "targets": { "graph": target }, "cases": [case] }).to_string());
    assert_eq!(project.run(&["--trust-program"]).verdicts(), ["pass"]);
    assert!(!project.stored().contains(r#""write":true"#));
}
