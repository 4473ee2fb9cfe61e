//! Google's provider, against the sandbox that its discovery documents describe.

use std::process::Command;

use serde_json::json;

use crate::support::{Project, installed};

const TOPIC: &str = "resource \"google_pubsub_topic\" \"it\" { name = var.prefix }\n";

fn suite(program: &str) -> Project {
    Project::with(&json!({ "cases": [{ "name": "a", "terraform": program }] }).to_string())
}

#[test]
fn the_shipped_suite_of_googles_own_faults_ends_as_it_says() {
    let project = Project::new();
    let ran = project.finish(&mut project.command("shipped:conformance/google.yaml", &[]));
    let known = ran
        .verdicts()
        .into_iter()
        .filter(|verdict| *verdict == "known");
    assert_eq!((ran.code, ran.verdicts().len(), known.count()), (0, 9, 3));
}

#[test]
fn explore_finds_an_orphan_with_no_set_up() {
    let project = Project::new();
    project.write("program/main.tf", TOPIC);
    let flags = ["--filter", "create/*answer-lost"];
    let ran = project.finish(&mut project.explore(project.path("program"), &flags));
    let found = &ran.results["explore"]["findings"][0];
    assert_eq!(
        json!([
            found["kind"],
            found["fault"]["call"],
            ran.results["cases"][0]["cloud"]
        ]),
        json!(["orphan", "google:pubsub.v1.projects.topics.create", "local"])
    );
    assert!(!ran.text.contains("--allow-host"));
}

#[test]
fn a_service_with_no_description_is_a_gap() {
    let program =
        "resource \"google_data_catalog_entry_group\" \"it\" { entry_group_id = \"a\" }\n";
    let ran = suite(program).run(&["--no-learning"]);
    assert_eq!((ran.code, ran.verdicts()), (3, vec!["inconclusive"]));
    assert_eq!(ran.results["ledger"]["not_tried"][0]["why"], "sandbox-gap");
    assert!(!ran.text.contains("blame: provider"));
}

#[test]
fn a_misspelt_call_is_refused_with_the_right_name() {
    let fault = json!({ "call": "google:pubsub.v1.projects.topics.craete", "do": "deny" });
    let case =
        json!({ "name": "a", "terraform": TOPIC, "steps": [{ "apply": { "faults": [fault] } }] });
    let ran = Project::with(&json!({ "cases": [case] }).to_string()).run(&[]);
    assert_eq!(ran.code, 2);
    assert!(
        ran.text
            .contains("did you mean `pubsub.v1.projects.topics.create`")
    );
}

/// Runs its arguments in a network that has only loopback. It prints how many connections failed, for want of a route or of
/// a listener: first for the command, and then once more after two such attempts of its own.
const COUNT_STRAY_CONNECTIONS: &str = r#"
import fcntl, os, socket, struct, subprocess, sys
ids = {"uid_map": os.getuid(), "gid_map": os.getgid()}
os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
for name, text in [("setgroups", "deny")] + [(name, f"{id} {id} 1") for name, id in ids.items()]:
    with open(f"/proc/self/{name}", "w") as file:
        file.write(text)
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 1))
def count():
    rows = [line.split() for line in open("/proc/self/net/snmp")]
    counters = {name: value for names, values in zip(rows[::2], rows[1::2]) for name, value in zip(names, values)}
    return sum(int(counters[name]) for name in ["OutNoRoutes", "AttemptFails", "NoPorts"])
code = subprocess.call(sys.argv[1:])
of_command = count()
for address in ["192.0.2.1", "127.0.0.1"]:
    socket.socket().connect_ex((address, 80))
print("stray connections:", of_command, "then", count())
sys.exit(code)"#;

#[test]
#[cfg(target_os = "linux")]
fn the_provider_connects_only_to_the_proxy_and_gets_no_credential() {
    let provider = "provider \"google\" {\n credentials = \"the-planted-key\"\n pubsub_custom_endpoint = \"http://127.0.0.1:1/v1/\"\n}\n";
    // With a provisioner the kernel does not hold the provider to the proxy, so any attempt of its own is counted.
    let provisioner = "resource \"terraform_data\" \"it\" {\n provisioner \"local-exec\" { command = \"true\" }\n}\n";
    // The provider calls IAM through Google's client library, which is what asks for metadata.
    let account = "resource \"google_service_account\" \"it\" { account_id = var.prefix }\n";
    let project = suite(&[provider, provisioner, account, TOPIC].concat());
    let flags = ["--trust-program", "--no-learning"];
    // The first run installs what the second, which has no network, needs.
    assert_eq!(project.run(&flags).verdicts(), ["pass"]);

    let run = project.command(project.path("suite.yaml"), &flags);
    let mut counted = Command::new(installed("moto"));
    counted
        .args(["-c", COUNT_STRAY_CONNECTIONS])
        .arg(run.get_program())
        .args(run.get_args());
    counted.envs(
        run.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    counted.env(
        "GOOGLE_APPLICATION_CREDENTIALS",
        project.write("key.json", "the-planted-key"),
    );
    let ran = project.finish(&mut counted);
    assert_eq!((ran.code, ran.verdicts()), (0, vec!["pass"]));
    assert!(ran.text.contains("stray connections: 0 then 2"));
}
