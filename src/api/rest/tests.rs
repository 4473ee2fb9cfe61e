use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use serde_json::{Value, json};

use super::{Description, RestApi, RestOperation};
use crate::api::{Call, Direction, StandardError};
use crate::support::yaml;
use crate::target;
use crate::target::file::BUILT_IN;
use crate::vocabulary::Role;

fn built_in(name: &str, openapi: Value) -> Arc<RestApi> {
    let target = BUILT_IN.iter().find(|target| target.name == name).unwrap();
    RestApi::new(
        &target.server,
        Description::new(&target.server, &openapi, None, Vec::new()).into(),
        "sq-1",
        "",
    )
}

fn vault() -> Arc<RestApi> {
    let paths = json!({ "/sys/mounts/{path}": {}, "/sys/mounts/{path}/tune": {}, "/auth/token/create": {} });
    built_in(
        "vault",
        json!({ "servers": [{ "url": "https://example.invalid/v1" }], "paths": paths }),
    )
}

fn undescribed() -> Arc<RestApi> {
    let text = "it: { provider: { source: a/b }, start: { command: [c] }, url: 'http://localhost:{{ port }}', ready: / }";
    let targets = target::file::read(Some(&yaml::parse("", text).unwrap()), "".as_ref()).unwrap();
    RestApi::new(&targets[0].server, Arc::default(), "sq-1", "")
}

fn call(api: &RestApi, line: &str, body: Value) -> Call {
    let (method, path) = line.split_once(' ').unwrap();
    let body = if body.is_null() {
        Bytes::new()
    } else {
        body.to_string().into()
    };
    api.identify(
        &Request::builder()
            .method(method)
            .uri(path)
            .body(body)
            .unwrap(),
    )
}

fn named(api: &RestApi, line: &str) -> (String, Value) {
    let call = call(api, line, Value::Null);
    (call.operation.name().into(), call.params)
}

fn wrote(api: &RestApi, line: &str, body: Value, output: Value) {
    let write = call(api, line, body);
    api.note_write(RestOperation::of(&write).unwrap(), &write.params, &output);
}

#[test]
fn the_most_precise_template_names_a_call() {
    let (vault, kubernetes) = (vault(), built_in("kubernetes", Value::Null));
    for (api, line, name, params) in [
        (
            &vault,
            "GET /v1/sys/mounts/a/b",
            "GET /v1/sys/mounts/{path}",
            json!({ "path": "a/b" }),
        ),
        (
            &vault,
            "GET /v1/sys/mounts/a/tune",
            "GET /v1/sys/mounts/{path}/tune",
            json!({ "path": "a" }),
        ),
        (
            &vault,
            "PUT /v1/auth/x/role/a%20b",
            "PUT /v1/auth/{mount}/role/{name}",
            json!({ "mount": "x", "name": "a b" }),
        ),
        (
            &vault,
            "GET /v1/kv/a/b?version=2",
            "GET /v1/{path}",
            json!({ "path": "kv/a/b", "query": { "version": "2" } }),
        ),
        (
            &kubernetes,
            "GET /api/v1/namespaces/a",
            "GET /api/v1/namespaces/{name}",
            json!({ "name": "a" }),
        ),
        (
            &kubernetes,
            "GET /apis/example.com/v1/namespaces/a/widgets/b",
            "GET /apis/example.com/v1/namespaces/{namespace}/widgets/{name}",
            json!({ "namespace": "a", "name": "b" }),
        ),
    ] {
        assert_eq!(named(api, line), (name.into(), params));
        let call = call(api, line, Value::Null);
        let (again, _) = call.operation.request("", &call.params).unwrap();
        assert_eq!(
            format!(
                "{} {}",
                again.method(),
                again.uri().path_and_query().unwrap()
            ),
            line
        );
    }
}

#[test]
fn a_name_with_slashes_is_one_parameter_once_it_has_been_written() {
    let vault = vault();
    wrote(&vault, "POST /v1/sys/mounts/team/pki", json!({}), json!({}));
    let params = json!({ "mount": "team/pki", "name": "web" });
    assert_eq!(
        named(&vault, "GET /v1/team/pki/roles/web"),
        ("GET /v1/{mount}/roles/{name}".into(), params)
    );
}

#[test]
fn with_no_description_generated_and_written_names_are_parameters() {
    let api = undescribed();
    assert_eq!(named(&api, "GET /v1/teams/red").0, "GET /v1/teams/red");
    assert_eq!(
        named(&api, "GET /v1/teams/17/keys/sq-1-a").0,
        "GET /v1/teams/{id}/keys/{id2}"
    );
    wrote(&api, "POST /v1/teams", json!({ "Name": "red" }), json!({}));
    assert_eq!(
        named(&api, "GET /v1/teams/red"),
        ("GET /v1/teams/{id}".into(), json!({ "id": "red" }))
    );
}

#[test]
fn a_method_says_what_a_call_does() {
    let roles = ["POST /a", "PUT /a/{id}", "PATCH /a/{id}", "DELETE /a/{id}"].map(Role::of_write);
    assert_eq!(
        roles,
        [Role::Create, Role::Create, Role::Write, Role::Delete]
    );
    assert_eq!(
        crate::vocabulary::verb_and_noun("GET /a/{x}/b/{y}/{z}"),
        ("Get", "/a/{x}/b")
    );
}

#[test]
fn only_the_providers_own_token_and_dry_runs_are_housekeeping() {
    let is_read = |api: &RestApi, line, body| call(api, line, body).operation.is_read();
    let create = "POST /v1/auth/token/create";
    assert!(is_read(
        &vault(),
        create,
        json!({ "display_name": "stackquake-provider" })
    ));
    assert!(!is_read(
        &vault(),
        create,
        json!({ "display_name": "token" })
    ));
    let kubernetes = built_in("kubernetes", Value::Null);
    assert!(is_read(
        &kubernetes,
        "POST /api/v1/namespaces?dryRun=All",
        json!({})
    ));
    assert!(!is_read(&kubernetes, "POST /api/v1/namespaces", json!({})));
}

#[test]
fn errors_are_written_and_read_in_the_servers_form() {
    for (api, body) in [
        (vault(), json!({ "errors": ["too many requests"] })),
        (undescribed(), json!({ "message": "too many requests" })),
    ] {
        let operation = call(&api, "GET /v1/a", Value::Null).operation;
        let error = operation.standard_error(StandardError::Throttle).unwrap();
        let response = operation.encode_error(&error);
        assert_eq!(
            (
                response.status().as_u16(),
                response.headers()["retry-after"].as_bytes()
            ),
            (429, &b"1"[..])
        );
        assert_eq!(
            serde_json::from_slice::<Value>(response.body()).unwrap(),
            body
        );
        assert_eq!(operation.decode_response(&response).unwrap(), Err(error));
    }
    let code = |body: &'static str| {
        let response = Response::builder().status(400).body(body.into()).unwrap();
        call(&vault(), "GET /v1/a", Value::Null)
            .operation
            .decode_response(&response)
            .unwrap()
            .unwrap_err()
            .code
    };
    assert_eq!(
        code(r#"{"errors":["path is already in use at a/"]}"#),
        "AlreadyExists"
    );
    assert_eq!(code("<html>"), "BadRequest");
}

#[test]
fn secrets_are_masked_and_names_are_not() {
    let masked = |api: &RestApi, line, body| {
        let Call {
            operation,
            mut params,
            ..
        } = call(api, line, body);
        operation.redact(Direction::Input, &mut params, &|_| "*".into());
        params
    };
    let role = masked(
        &vault(),
        "PUT /v1/db/roles/a",
        json!({ "password": "p", "username": "u" }),
    );
    assert_eq!(
        role,
        json!({ "mount": "db", "name": "a", "body": { "password": "*", "username": "u" } })
    );
    assert_eq!(
        masked(&vault(), "PUT /v1/kv/a", json!({ "any": ["p"] }))["body"],
        json!({ "any": ["*"] })
    );
    let store = vault();
    wrote(
        &store,
        "POST /v1/sys/mounts/db",
        json!({ "type": "kv" }),
        json!({}),
    );
    assert_eq!(
        masked(&store, "PUT /v1/db/roles/a", json!({ "username": "u" }))["body"]["username"],
        "*"
    );
    let (kubernetes, body) = (
        built_in("kubernetes", Value::Null),
        json!({ "data": { "a": "p" }, "metadata": { "name": "a" } }),
    );
    assert_eq!(
        masked(
            &kubernetes,
            "POST /api/v1/namespaces/n/secrets",
            body.clone()
        )["body"]["metadata"],
        body["metadata"]
    );
    assert_eq!(
        masked(
            &kubernetes,
            "POST /api/v1/namespaces/n/secrets",
            body.clone()
        )["body"]["data"]["a"],
        "*"
    );
    assert_eq!(
        masked(
            &kubernetes,
            "POST /api/v1/namespaces/n/configmaps",
            body.clone()
        )["body"],
        body
    );
}

#[test]
fn a_graphql_or_json_rpc_call_is_named_by_its_operation() {
    let two = "query A { a } mutation B { b }";
    for (body, name, is_read) in [
        (
            json!({ "query": "{ user(id: 1) { name } }" }),
            "#query.user",
            true,
        ),
        (
            json!({ "query": "# a query\nmutation Make { userCreate { id } }" }),
            "#mutation.Make",
            false,
        ),
        (
            json!({ "query": two, "operationName": "B" }),
            "#mutation.B",
            false,
        ),
        (
            json!([{ "query": "{ a }" }, { "query": "mutation { b }" }]),
            "#query.a+mutation.b",
            false,
        ),
        (
            json!({ "jsonrpc": "2.0", "method": "host.get", "id": 7 }),
            "#host.get",
            true,
        ),
        (
            json!({ "jsonrpc": "2.0", "method": "host.create", "id": 7 }),
            "#host.create",
            false,
        ),
        // A saved search is no GraphQL request, though its query would parse as one.
        (json!({ "name": "mine", "query": "{ a }" }), "", false),
    ] {
        let call = call(&undescribed(), "POST /api", body);
        assert_eq!(call.operation.name(), format!("POST /api{name}"));
        assert_eq!(call.operation.is_read(), is_read, "{name}");
    }
}

#[test]
fn a_json_rpc_call_has_an_id_only_on_the_wire() {
    let body = json!({ "jsonrpc": "2.0", "method": "host.get", "id": 7 });
    let call = call(&undescribed(), "POST /api", body);
    assert!(call.params["body"]["id"].is_null());
    let (request, _) = call.operation.request("", &call.params).unwrap();
    assert_eq!(request.uri().path(), "/api");
    assert!(super::decode_body(request.body())["id"].is_number());
}

#[test]
fn an_error_in_the_body_of_a_graphql_success_is_an_error_unless_there_is_data() {
    let call = call(
        &undescribed(),
        "POST /api",
        json!({ "query": "{ user { id } }" }),
    );
    let decoded = |data: Value| {
        let errors = json!([{ "message": "no user", "extensions": { "code": "NOT_FOUND" } }]);
        let body = json!({ "data": { "user": data }, "errors": errors }).to_string();
        call.operation
            .decode_response(&Response::new(body.into()))
            .unwrap()
    };
    assert!(crate::api::is_not_found(&decoded(Value::Null).unwrap_err()));
    assert!(decoded(json!({ "id": 1 })).is_ok());
}
