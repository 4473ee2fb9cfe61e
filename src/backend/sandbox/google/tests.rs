//! Google's conventions, on its real discovery documents. Each request goes the whole way from its URL.

use http::Request;
use serde_json::{Value, json};

use super::GoogleCloud;
use crate::api::google::GoogleApi;
use crate::api::{Api, Reply};
use crate::testing::models;

const TOPIC: &str = "pubsub.googleapis.com/v1/projects/p/topics/a";
const NETWORKS: &str = "compute.googleapis.com/compute/v1/projects/p/global/networks";
const REGISTRY: &str = "artifactregistry.googleapis.com/v1";

impl GoogleCloud {
    fn send(&mut self, method: &str, url: &str, body: Value) -> Reply {
        let request = Request::builder()
            .method(method)
            .uri(format!("https://{url}"));
        let text = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let request = request.body(text.into()).unwrap();
        let api = GoogleApi {
            fallback: models(),
            region: String::new(),
        };
        self.serve(&request, api.identify(&request).as_ref())
    }

    fn output(&mut self, method: &str, url: &str, body: Value) -> Value {
        let reply = self.send(method, url, body);
        reply
            .output()
            .unwrap_or_else(|| panic!("{url}: {}", reply.explanation()))
            .clone()
    }

    fn read(&mut self, url: &str) -> Value {
        self.output("GET", url, Value::Null)
    }

    fn summary(&mut self, method: &str, url: &str, body: Value) -> String {
        self.send(method, url, body).summary()
    }
}

#[test]
fn a_name_is_taken_only_while_its_object_lives() {
    let mut cloud = GoogleCloud::default();
    let summaries = ["GET", "PUT", "PUT", "DELETE", "GET", "PUT"]
        .map(|method| cloud.summary(method, TOPIC, json!({})));
    assert_eq!(
        summaries,
        [
            "404 NotFound",
            "200",
            "409 AlreadyExists",
            "200",
            "404 NotFound",
            "200"
        ]
    );
}

#[test]
fn a_mask_clears_what_it_names_and_spares_the_rest() {
    let mut cloud = GoogleCloud::default();
    cloud.output(
        "PUT",
        TOPIC,
        json!({ "labels": { "a": "1" }, "kmsKeyName": "old" }),
    );
    let update = json!({ "topic": { "kms_key_name": "new" }, "updateMask": "labels" });
    let topic = cloud.output("PATCH", TOPIC, update);
    assert_eq!(
        [&topic["labels"], &topic["kmsKeyName"]],
        [&Value::Null, &json!("old")]
    );
    assert_eq!(topic["name"], "projects/p/topics/a");
}

#[test]
fn a_long_running_create_gives_its_object_at_the_first_poll() {
    let mut cloud = GoogleCloud::default();
    let repositories = "projects/p/locations/l/repositories";
    let status = cloud.output(
        "POST",
        &format!("{REGISTRY}/{repositories}?repository_id=a"),
        json!({}),
    );
    assert_eq!(status["done"], false);
    let status = cloud.read(&format!("{REGISTRY}/{}", status["name"].as_str().unwrap()));
    assert_eq!(status["response"]["name"], format!("{repositories}/a"));
}

#[test]
fn compute_has_short_names_links_and_operations_of_its_own() {
    let mut cloud = GoogleCloud::default();
    let status = cloud.output("POST", NETWORKS, json!({ "name": "a" }));
    let poll = NETWORKS.replace(
        "networks",
        &format!("operations/{}", status["name"].as_str().unwrap()),
    );
    let status = cloud.read(&poll);
    let network = cloud.read(&format!("{NETWORKS}/a"));
    assert_eq!([&status["status"], &network["name"]], ["DONE", "a"]);
    assert_eq!(status["targetLink"], network["selfLink"]);
}

#[test]
fn a_stale_fingerprint_is_refused_as_a_guess() {
    let mut cloud = GoogleCloud::default();
    let addresses = NETWORKS.replace("networks", "addresses");
    cloud.output(
        "POST",
        &addresses,
        json!({ "name": "a", "address": "10.0.0.1" }),
    );
    let fingerprint = cloud.read(&format!("{addresses}/a"))["labelFingerprint"].clone();
    let labels = json!({ "labels": { "a": "1" }, "labelFingerprint": fingerprint });
    let url = format!("{addresses}/a/setLabels");
    assert_eq!(
        cloud.send("POST", &url, labels.clone()).audit(),
        Some(&[][..])
    );
    let again = cloud.send("POST", &url, labels);
    assert_eq!(
        (again.summary().as_str(), again.audit().unwrap().len()),
        ("412 ConditionNotMet", 1)
    );
}

#[test]
fn a_policy_is_written_under_its_etag_and_goes_with_its_object() {
    let mut cloud = GoogleCloud::default();
    let (read, write) = (
        format!("{TOPIC}:getIamPolicy"),
        format!("{TOPIC}:setIamPolicy"),
    );
    cloud.output("PUT", TOPIC, json!({}));
    let bindings = json!([{ "role": "roles/viewer", "members": ["user:a@example.com"] }]);
    let policy = json!({ "policy": { "etag": cloud.read(&read)["etag"], "bindings": bindings } });
    assert_eq!(
        cloud.output("POST", &write, policy.clone())["bindings"],
        bindings
    );
    assert_eq!(cloud.summary("POST", &write, policy), "409 Aborted");
    cloud.output("DELETE", TOPIC, Value::Null);
    assert_eq!(cloud.summary("GET", &read, Value::Null), "404 NotFound");
    cloud.output("PUT", TOPIC, json!({}));
    assert_eq!(cloud.read(&read)["bindings"], Value::Null);
}

#[test]
fn a_listing_comes_in_the_pages_that_it_is_asked_for() {
    let mut cloud = GoogleCloud::default();
    for name in ["a", "b", "c"] {
        cloud.output("POST", NETWORKS, json!({ "name": name }));
    }
    let first = cloud.read(&format!("{NETWORKS}?maxResults=2"));
    let token = first["nextPageToken"].as_str().unwrap();
    let second = cloud.read(&format!("{NETWORKS}?maxResults=2&pageToken={token}"));
    assert_eq!(
        [&first["items"][1]["name"], &second["items"][0]["name"]],
        ["b", "c"]
    );
    assert_eq!(second["nextPageToken"], Value::Null);
}

#[test]
fn only_a_request_that_breaks_the_description_is_a_guess() {
    let guesses = |body: Value| {
        GoogleCloud::default()
            .send("PUT", TOPIC, body)
            .audit()
            .unwrap()
            .len()
    };
    assert_eq!(guesses(json!({ "kmsKeyName": "a" })), 0);
    assert!(guesses(json!({ "noSuchMember": "a" })) > 0);
    assert!(guesses(json!({ "labels": [1] })) > 0);
}

#[test]
fn a_body_of_any_form_gets_a_response() {
    let bodies = [
        json!([]),
        json!("a"),
        json!({ "topic": 1, "policy": "a", "labels": 1, "updateMask": "labels.a.b,." }),
    ];
    for body in bodies {
        let mut cloud = GoogleCloud::default();
        let policy = format!("{TOPIC}:setIamPolicy");
        for (method, url) in [
            ("PUT", TOPIC),
            ("PATCH", TOPIC),
            ("POST", &policy),
            ("POST", NETWORKS),
        ] {
            assert!(matches!(
                cloud.send(method, url, body.clone()),
                Reply::Responded { .. }
            ));
        }
    }
}

#[test]
fn a_change_to_a_zone_shows_in_the_listing_of_its_own_records_only() {
    let mut cloud = GoogleCloud::default();
    let zone = "dns.googleapis.com/dns/v1/projects/p/managedZones/z";
    let change =
        json!({ "additions": [{ "name": "a.", "type": "A" }, { "name": "a.", "type": "TXT" }] });
    assert_eq!(
        cloud.output("POST", &format!("{zone}/changes"), change.clone())["status"],
        "done"
    );
    assert_eq!(
        cloud.summary("POST", &format!("{zone}/changes"), change),
        "409 AlreadyExists"
    );
    let listed = cloud.send(
        "GET",
        &format!("{zone}/rrsets?name=a.&type=TXT&fields=any"),
        Value::Null,
    );
    assert_eq!(
        listed.output().unwrap()["rrsets"],
        json!([{ "name": "a.", "type": "TXT" }])
    );
    assert_eq!(listed.audit(), Some(&[][..]));
}

#[test]
fn an_id_keeps_its_slashes() {
    let mut cloud = GoogleCloud::default();
    let objects = "storage.googleapis.com/storage/v1/b/x/o";
    for name in ["a/file", "b/file"] {
        cloud.output(
            "POST",
            &format!("{objects}?name={name}"),
            json!({ "name": name }),
        );
    }
    assert_eq!(cloud.read(&format!("{objects}/a%2Ffile"))["name"], "a/file");
    assert_eq!(cloud.read(objects)["items"][1]["name"], "b/file");
}
