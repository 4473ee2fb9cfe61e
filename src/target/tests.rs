use std::path::Path;

use super::file::{read, restore, written};
use super::{Ports, Targets, refuse_clash};
use crate::support::{Problem, yaml};

fn targets(text: &str) -> Result<Targets, Problem> {
    read(Some(&yaml::parse("targets.yaml", text)?), Path::new(""))
}

fn named(text: &str, names: &[&str]) -> Targets {
    let mut targets = targets(text).unwrap();
    targets.retain(|target| names.contains(&target.name.as_str()));
    targets
}

#[test]
fn a_credential_that_is_spelt_out_is_in_no_copy_of_its_target_and_reaches_no_provider() {
    let text = "spelt: { provider: { source: a/b, environment: { B_PAT: planted-credential } }, \
                url: 'http://localhost:1', headers: { Authorization: Bearer planted-credential } }";
    let targets = named(text, &["spelt"]);
    let entry = &written(&targets)["spelt"];
    assert_eq!(
        entry["headers"]["Authorization"],
        "Bearer {{ env.STACKQUAKE_SPELT_CREDENTIAL }}"
    );
    let all = format!(
        "{entry} {targets:?} {:?}",
        targets[0].variables(&Ports::new())
    );
    assert!(!all.contains("planted"), "{all}");
    let restored = restore("spelt", entry).unwrap();
    assert_eq!(
        restored.server.credentials[0].real().unwrap(),
        "planted-credential"
    );
}

#[test]
fn an_error_does_not_quote_a_line_that_holds_a_credential() {
    for text in [
        "a: { provider: { source: a/b }, url: 'http://localhost:1', headers: { X-Token: planted }, redy: / }",
        "a: { provider: { source: a/b }, url: 'http://me:planted@localhost:1' }",
    ] {
        let error = targets(text).unwrap_err().to_string();
        assert!(
            error.contains("targets.yaml:1") && !error.contains("planted"),
            "{error}"
        );
    }
}

#[test]
fn a_url_alone_takes_the_rest_from_the_built_in_target_and_its_sharers_follow() {
    let helm = named("kubernetes: { url: 'https://localhost:6443' }", &["helm"]);
    let server = &helm[0].server;
    assert!(server.is_guarded() && !server.is_cluster && server.finalize.is_empty());
    assert!(!server.paths.is_empty());
    assert_eq!(
        written(&helm)["kubernetes"]["url"],
        "https://localhost:6443"
    );
}

#[test]
fn a_users_target_wins_over_the_built_in_one_of_its_name() {
    let text = "consul: { provider: { source: me/consul }, url: 'http://localhost:1' }";
    let consul = named(text, &["consul"]);
    assert_eq!(consul.len(), 1);
    assert!(consul[0].server.paths.is_empty());
}

#[test]
fn targets_clash_only_if_they_give_a_variable_different_values() {
    assert!(refuse_clash(&named("{}", &["kubernetes", "helm", "kubectl"])).is_ok());
    let text = "own: { provider: { source: a/b, environment: { KUBE_HOST: '{{ address }}' } }, url: 'http://localhost:1' }";
    let problem = refuse_clash(&named(text, &["own", "helm"])).unwrap_err();
    assert!(problem.message.contains("KUBE_HOST"));
    assert_eq!(problem.place.unwrap().file, "targets.yaml");
}

#[test]
fn a_target_that_cannot_work_or_be_guarded_is_refused() {
    for (entry, message) in [
        (
            "url: 'postgres://localhost:5432'",
            "nothing can guard its data",
        ),
        ("url: 'http://localhost:{{ port }}'", "real address"),
        ("url: 'http://localhost:1', cluster: true", "has no `start`"),
        ("server: kuberntes", "no target of this name"),
        ("server: kubernetes, ready: /", "has only `provider`"),
    ] {
        let problem =
            targets(&format!("a: {{ provider: {{ source: a/b }}, {entry} }}")).unwrap_err();
        assert!(problem.message.contains(message), "{entry}: {problem}");
    }
    let unsigned = "a: { provider: { source: a/b, environment: { T: '{{ env.T }}' } }, url: 'http://localhost:1' }";
    assert!(
        targets(unsigned)
            .unwrap_err()
            .message
            .contains("own calls have none")
    );
}

#[test]
fn a_running_server_needs_trust_only_if_its_target_weakens_the_guard() {
    let needs_trust = |keys: &str| {
        let text = format!("consul: {{ url: 'http://localhost:1', {keys} }}");
        named(&text, &["consul"])[0].why_untrusted().is_some()
    };
    assert!(!needs_trust("ready: /"));
    assert!(needs_trust("disposable: true"));
    assert!(needs_trust("remains: { /a/: /b/ }"));
    assert!(needs_trust("housekeeping: [{ call: '*' }]"));
    assert!(needs_trust(
        "provider: { source: a/b, environment: { https_proxy: '' } }"
    ));
}

#[test]
fn a_target_that_shares_a_running_server_may_not_spell_out_its_credential() {
    let read = |token: &str| {
        targets(&format!(
            "{{ consul: {{ url: 'http://localhost:1' }}, \
             b: {{ provider: {{ source: a/b, arguments: {{ token: '{token}' }} }}, server: consul }} }}"
        ))
    };
    assert!(read("{{ token }}").is_ok());
    let problem = read("the-real-credential").unwrap_err().to_string();
    assert!(problem.contains("spells out") && !problem.contains("the-real"));
}
