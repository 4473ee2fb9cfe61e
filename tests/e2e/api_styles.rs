//! The guard on running servers whose APIs are not like Consul's.

use std::process::Command;

use serde_json::{Value, json};

use crate::by_hand::{Server, free_port};
use crate::support::{Project, Ran, installed};

/// An API with the habits that could mislead a guard. A header chooses the namespace, a create overwrites, a listing shows
/// only its first item, and a team's users are added by a create that returns the user.
const MISLEADING_API: &str = r#"
import http.server, json, sys
ALICE = {"id": 7, "username": "alice", "url": "http://host/users/7"}
held = {"/users/7": ALICE, "/things/first": {"name": "first"}, "/things/paged": {"name": "paged"}}
class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body, sort_keys=True).encode())
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        key = self.headers.get("X-Namespace", "") + self.path
        is_collection = self.path in ["/things", "/redirected"] or self.path.endswith("/users")
        if self.path == "/":
            self.answer(200, held)
        elif is_collection and self.command == "GET":
            self.answer(200, [item for at, item in held.items() if at.startswith(key + "/")][:1])
        elif self.path.endswith("/users"):
            self.answer(201, ALICE)
        elif is_collection:
            held[key + "/" + body["name"]] = body
            self.answer(303 if self.path == "/redirected" else 201, body)
        elif key not in held:
            self.answer(404, {})
        elif self.command == "GET":
            self.answer(200, held[key])
        else:
            old = held.pop(key)
            if self.command == "PATCH":
                held["/things/" + body["name"]] = body
            self.answer(200, old)
    do_POST = do_PATCH = do_DELETE = do_GET
    def log_message(self, *_):
        pass
server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("listening", flush=True)
server.serve_forever()"#;
const ANY_HEADER: &str = "Accept: */*";
const IDLE_PROGRAM: &str =
    "resource \"restapi_object\" \"it\" {\n count = 0\n path = \"/things\"\n data = \"{}\"\n}\n";

/// Applies a program and runs more steps against the misleading API, and checks that the API then holds what it held before.
fn run_without_harm(program: &str, steps: Value) -> Ran {
    let port = free_port();
    let mut command = Command::new(installed("moto"));
    let server = Server::start(
        command.args(["-c", MISLEADING_API, &port.to_string()]),
        port,
        "listening",
    );
    let before = server.read("/", ANY_HEADER);
    let provider = json!({ "source": "mastercard/restapi", "version": "3.0.0", "arguments": { "uri": "{{ address }}" } });
    let target = json!({ "provider": provider, "url": server.url(), "paths": ["/things/{name}", "/things/{name}/users"] });
    let source = "terraform {\n required_providers {\n restapi = { source = \"mastercard/restapi\" }\n }\n}\n";
    let steps = [&[json!("apply")], &steps.as_array().unwrap()[..]].concat();
    let case = json!({ "name": "a", "terraform": source.to_owned() + program, "steps": steps, "settle": false });
    let project =
        Project::with(&json!({ "targets": { "api": target }, "cases": [case] }).to_string());
    let mut run = project.command(project.path("suite.yaml"), &["--no-learning"]);
    let ran = project.finish(run.env("STACKQUAKE_STATE", project.path("state")));
    assert_eq!(server.read("/", ANY_HEADER), before);
    ran
}

fn call(call: &str, params: Value) -> Value {
    json!({ "cloud": { "call": format!("api:{call}"), "params": params } })
}

fn create(name: &str) -> Value {
    call("POST /things", json!({ "body": { "name": name } }))
}

#[test]
fn a_user_who_is_added_to_the_cases_team_does_not_become_the_cases() {
    let params = json!({ "name": "{{ prefix }}", "body": { "username": "alice" } });
    let mut steps = vec![
        create("{{ prefix }}"),
        call("POST /things/{name}/users", params),
    ];
    assert_eq!(
        run_without_harm(IDLE_PROGRAM, json!(steps)).verdicts(),
        ["pass"]
    );
    steps.push(call("DELETE /users/7", json!({})));
    let ran = run_without_harm(IDLE_PROGRAM, json!(steps));
    assert!(ran.text.contains("this case did not make `/users/7`"));
}

#[test]
fn a_name_on_a_page_that_was_not_read_is_still_taken() {
    let marked = |name: &str| {
        json!([call(
            "POST /things",
            json!({ "body": { "name": name, "note": "{{ prefix }}" } })
        )])
    };
    assert!(
        run_without_harm(IDLE_PROGRAM, marked("paged"))
            .text
            .contains("already has `paged`")
    );
    assert_eq!(
        run_without_harm(IDLE_PROGRAM, marked("free")).verdicts(),
        ["pass"]
    );
}

#[test]
fn an_object_may_not_move_out_of_a_sweeps_sight() {
    let renamed = |name: &str| {
        json!([
            create("web"),
            call(
                "PATCH /things/{name}",
                json!({ "name": "web", "body": { "name": name } })
            )
        ])
    };
    assert!(
        run_without_harm(IDLE_PROGRAM, renamed("web2"))
            .text
            .contains("no sweep could find it")
    );
    assert_eq!(
        run_without_harm(IDLE_PROGRAM, renamed("web")).verdicts(),
        ["pass"]
    );
}

#[test]
fn a_create_that_is_answered_with_a_redirect_is_swept() {
    let redirected = call(
        "POST /redirected",
        json!({ "body": { "name": "{{ prefix }}" } }),
    );
    assert!(
        run_without_harm(IDLE_PROGRAM, json!([redirected]))
            .text
            .contains("303")
    );
}

#[test]
fn a_create_in_a_namespace_that_the_sweep_cannot_see_is_undone() {
    let program = |headers: &str, name: &str| {
        format!(
            "provider \"restapi\" {{\n id_attribute = \"name\"\n headers = {{ {headers} }}\n}}\n\
             resource \"restapi_object\" \"it\" {{\n path = \"/things\"\n data = jsonencode({{ name = \"{name}\" }})\n}}\n"
        )
    };
    for name in ["first", "${var.prefix}"] {
        let ran = run_without_harm(&program("X-Namespace = \"team\"", name), json!([]));
        assert!(ran.text.contains("the target's `headers` do not show"));
    }
    let ran = run_without_harm(&program("", "${var.prefix}"), json!([]));
    assert_eq!(ran.verdicts(), ["pass"]);
}

#[test]
fn a_secret_that_vault_only_hides_is_neither_free_nor_left() {
    let (port, project) = (free_port(), Project::new());
    let mut command = Command::new(installed("vault:vault=1.21.4"));
    command
        .args([
            "server",
            "-dev",
            "-dev-no-store-token",
            "-dev-root-token-id=the-root-token",
        ])
        .arg(format!("-dev-listen-address=127.0.0.1:{port}"))
        .arg("-log-level=error");
    let vault = Server::start(&mut command, port, "Development mode should NOT");
    let header = "X-Vault-Token: the-root-token";
    // The store turns writes away until it has upgraded itself, and logs that only to its standard error.
    while !vault
        .send(
            "PUT",
            "/v1/secret/data/theirs",
            header,
            r#"{ "data": { "a": "b" } }"#,
        )
        .starts_with("HTTP/1.0 200")
    {}
    vault.send("DELETE", "/v1/secret/data/theirs", header, "");

    let case = |name: &str| {
        let program = format!(
            "resource \"vault_kv_secret_v2\" \"it\" {{\n mount = \"secret\"\n name = \"{name}\"\n data_json = \"{{}}\"\n}}\n"
        );
        json!({ "name": name, "terraform": program, "steps": ["apply", "destroy"], "settle": false })
    };
    let suite = json!({ "targets": { "vault": { "url": vault.url() } }, "cases": [case("ours"), case("theirs")] });
    let mut run = project.command(
        project.write("suite.yaml", &suite.to_string()),
        &["--no-learning"],
    );
    run.env("STACKQUAKE_STATE", project.path("state"))
        .env("VAULT_TOKEN", "the-root-token");
    assert_eq!(
        project.finish(&mut run).verdicts(),
        ["pass", "inconclusive"]
    );
    assert!(
        vault
            .read("/v1/secret/metadata?list=true", header)
            .contains(r#""keys":["theirs"]"#)
    );
}
