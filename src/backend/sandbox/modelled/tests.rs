//! The store is held to moto where both have a service, and to the models' own shapes everywhere.

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::corrections::{ROWS, Section};
use super::layout::{Layout, Verb};
use super::offerings::OFFERINGS;
use super::request::Request;
use super::serve::serve;
use super::store::Store;
use crate::api::aws::{AwsOperation, Kind, Typed};
use crate::api::{ApiOperation, Direction, Reply, is_not_found};
use crate::history::Modelled;
use crate::support::Query;
use crate::testing::{call, models, models_folder, reply, traffic};

fn store() -> Store {
    Store::new("123456789012")
}

fn ask(store: &mut Store, name: &str, params: Value) -> Reply {
    let (_, call) = models()
        .operation(name)
        .unwrap()
        .request("us-east-1", &params)
        .unwrap();
    serve(store, &Request::new(&call).unwrap())
}

fn get(store: &mut Store, name: &str, params: Value) -> Value {
    let reply = ask(store, name, params);
    reply
        .output()
        .unwrap_or_else(|| panic!("{name}: {}", reply.explanation()))
        .clone()
}

fn operations(service: &str) -> Vec<AwsOperation> {
    let any = models()
        .matching(&format!("{service}:*"))
        .unwrap()
        .remove(0);
    (&*any as &dyn std::any::Any)
        .downcast_ref::<AwsOperation>()
        .unwrap()
        .siblings()
        .collect()
}

/// Each line is a call, its parameters, and what to compare of its answer. `ID` is what the first line gave.
const SCRIPTS: &str = r#"
iam:CreateUser {"UserName":"a","Path":"/p/","Tags":[{"Key":"k","Value":"v"}]} -> User.UserName
iam:CreateUser {"UserName":"a"} -> @
iam:TagUser {"UserName":"ID","Tags":[{"Key":"l","Value":"w"}]} -> `1`
iam:UntagUser {"UserName":"ID","TagKeys":["k"]} -> `1`
iam:GetUser {"UserName":"ID"} -> User.[UserName,Path,Tags]
iam:ListUsers {} -> Users[].UserName
iam:DeleteUser {"UserName":"ID"} -> `1`
iam:GetUser {"UserName":"ID"} -> @

ec2:CreateVpc {"CidrBlock":"10.0.0.0/16"} -> Vpc.VpcId
ec2:DescribeVpcs {"VpcIds":["ID"]} -> Vpcs[].[CidrBlock,State]
ec2:DescribeVpcs {"Filters":[{"Name":"cidr-block","Values":["10.9.0.0/16"]}]} -> Vpcs
ec2:DeleteVpc {"VpcId":"ID"} -> `1`
ec2:DeleteVpc {"VpcId":"ID"} -> @

ecr:CreateRepository {"repositoryName":"aa","imageTagMutability":"IMMUTABLE"} -> repository.repositoryName
ecr:CreateRepository {"repositoryName":"aa"} -> @
ecr:DescribeRepositories {"repositoryNames":["ID"]} -> repositories[].[repositoryName,imageTagMutability]
ecr:DeleteRepository {"repositoryName":"ID"} -> repository.repositoryName
ecr:DescribeRepositories {"repositoryNames":["ID"]} -> @

apigatewayv2:CreateApi {"Name":"a","ProtocolType":"HTTP"} -> ApiId
apigatewayv2:UpdateApi {"ApiId":"ID","Description":"d"} -> [Name,Description]
apigatewayv2:CreateStage {"ApiId":"ID","StageName":"s"} -> StageName
apigatewayv2:GetStages {"ApiId":"ID"} -> Items[].StageName
apigatewayv2:DeleteApi {"ApiId":"ID"} -> `1`
apigatewayv2:GetApi {"ApiId":"ID"} -> @
apigatewayv2:GetStage {"ApiId":"ID","StageName":"s"} -> @

route53:CreateHealthCheck {"CallerReference":"r","HealthCheckConfig":{"Type":"HTTP","Port":80}} -> HealthCheck.Id
route53:GetHealthCheck {"HealthCheckId":"ID"} -> HealthCheck.[CallerReference,HealthCheckConfig.Port]
route53:DeleteHealthCheck {"HealthCheckId":"ID"} -> `1`
route53:GetHealthCheck {"HealthCheckId":"ID"} -> @

cloudwatch:PutDashboard {"DashboardName":"a","DashboardBody":"{}"} -> 'a'
cloudwatch:GetDashboard {"DashboardName":"ID"} -> [DashboardName,DashboardBody]
cloudwatch:DeleteDashboards {"DashboardNames":["ID"]} -> `1`
cloudwatch:GetDashboard {"DashboardName":"ID"} -> @
"#;

#[tokio::test]
async fn the_store_answers_as_moto_does_on_services_that_both_have() {
    for script in SCRIPTS.trim().split("\n\n") {
        let (traffic, mut store, mut ids) = (traffic(), store(), Vec::<String>::new());
        for line in script.lines() {
            let (name, (params, picked)) = line
                .split_once(' ')
                .map(|(name, rest)| (name, rest.split_once(" -> ").unwrap()))
                .unwrap();
            let params = |side: usize| {
                serde_json::from_str(
                    &params.replace("ID", ids.get(side).map_or("", String::as_str)),
                )
                .unwrap()
            };
            let replies = [
                reply(&traffic, name, params(0)).await,
                ask(&mut store, name, params(1)),
            ];
            assert_ne!(
                replies[0].modelled(),
                Some(&Modelled::Served),
                "moto lacks {name}"
            );
            let [emulated, modelled] = replies.map(|reply| match (reply.output(), reply.error()) {
                (Some(output), _) => Query::parse(picked).unwrap().pick(output),
                (_, Some(error)) => json!({ "is_missing": is_not_found(error) }),
                _ => panic!("{line}: {}", reply.explanation()),
            });
            match ids.is_empty() {
                true => ids.extend([emulated, modelled].map(|id| id.as_str().unwrap().to_owned())),
                false => assert_eq!(modelled, emulated, "{line}"),
            }
        }
    }
}

/// A value of a shape, with every required member and some others. Texts come from a few, so that calls meet.
fn any_value(typed: Typed<'_>, depth: usize, random: &mut StdRng) -> Value {
    match typed.kind() {
        Kind::Structure => {
            let mut chosen = typed
                .fields()
                .filter(|(name, _)| {
                    typed.requires(name) && depth < 12 || depth < 2 && random.random_bool(0.3)
                })
                .collect_vec();
            chosen.truncate(if typed.shape.union { 1 } else { usize::MAX });
            chosen
                .into_iter()
                .map(|(name, field)| (name, any_value(field, depth + 1, random)))
                .collect()
        }
        Kind::List if depth < 4 => json!([any_value(typed.item(), depth + 1, random)]),
        Kind::List => json!([]),
        Kind::Map => json!({}),
        Kind::Boolean => random.random::<bool>().into(),
        Kind::Integer | Kind::Float => random.random_range(1..4).into(),
        Kind::Timestamp => "2030-01-31T12:00:00Z".into(),
        Kind::Blob => "YQ==".into(),
        Kind::String => typed
            .shape
            .choices
            .choose(random)
            .map_or(*["one", "two"].choose(random).unwrap(), String::as_str)
            .into(),
    }
}

fn is_guessed(reply: &Reply) -> bool {
    let flaws = reply.audit().unwrap_or_default();
    flaws
        .iter()
        .any(|flaw| flaw.grade == crate::history::Grade::Guessed)
}

#[test]
fn whatever_is_asked_of_any_service_the_answer_fits_its_model() {
    let mut random = StdRng::seed_from_u64(15);
    let folders = std::fs::read_dir(models_folder())
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    let all = folders
        .map(|folder| folder.file_name().into_string().unwrap())
        .sorted()
        .collect_vec();
    let by_protocol =
        ["iam", "ec2", "ecr", "apigatewayv2", "route53", "cloudwatch"].map(String::from);
    let (mut answered, mut flaws) = (0, Vec::new());
    for service in all
        .sample(&mut random, 24)
        .cloned()
        .collect_vec()
        .iter()
        .chain(&by_protocol)
    {
        let (operations, mut store) = (operations(service), store());
        let layout = Layout::of(&operations[0]);
        let chosen = operations
            .sample(&mut random, 60)
            .sorted_by_key(|operation| {
                (
                    layout.meaning(operation).verb != Verb::Create,
                    layout.meaning(operation).verb == Verb::Delete,
                )
            });
        for operation in chosen {
            let Ok((_, call)) = operation.request(
                "us-east-1",
                &any_value(operation.shape(Direction::Input), 0, &mut random),
            ) else {
                continue;
            };
            let reply = serve(&mut store, &Request::new(&call).unwrap());
            if let Reply::Responded {
                response,
                output: Ok(_),
            } = reply
            {
                let decoded = operation.decode_response(&response).unwrap().unwrap();
                flaws.extend(
                    operation
                        .misfits(&decoded)
                        .into_iter()
                        .map(|flaw| format!("{}: {flaw}", operation.call())),
                );
                answered += 1;
            }
        }
    }
    assert!(answered > 300 && flaws.is_empty(), "{answered} {flaws:#?}");
}

#[test]
fn every_correction_names_something_that_its_model_has() {
    for (section, rows) in ROWS.iter().filter(|(section, _)| {
        ![Section::Values, Section::MadeUp, Section::Names].contains(section)
    }) {
        for (service, (glob, _)) in rows
            .iter()
            .flat_map(|(service, rows)| rows.iter().map(move |row| (service, row)))
        {
            let operations = operations(service);
            let layout = Layout::of(&operations[0]);
            let is_named = |operation: &AwsOperation| {
                glob.matches(if *section == Section::Arns {
                    &layout.meaning(operation).kind
                } else {
                    operation.name()
                })
            };
            assert!(operations.iter().any(is_named), "{service}:{glob}");
        }
    }
}

#[test]
fn a_list_of_changes_under_a_token_inserts_and_deletes_items() {
    let mut store = store();
    let token = get(&mut store, "waf:GetChangeToken", json!({}))["ChangeToken"].take();
    let id = get(
        &mut store,
        "waf:CreateIPSet",
        json!({ "Name": "a", "ChangeToken": token }),
    )["IPSet"]["IPSetId"]
        .take();
    let change = |action: &str, value: &str| json!({ "Action": action, "IPSetDescriptor": { "Type": "IPV4", "Value": value } });
    let changes = [
        change("INSERT", "a"),
        change("INSERT", "b"),
        change("DELETE", "a"),
    ];
    get(
        &mut store,
        "waf:UpdateIPSet",
        json!({ "IPSetId": id, "ChangeToken": token, "Updates": changes }),
    );
    let read = get(&mut store, "waf:GetIPSet", json!({ "IPSetId": id }));
    assert_eq!(
        read["IPSet"]["IPSetDescriptors"],
        json!([{ "Type": "IPV4", "Value": "b" }])
    );
}

#[test]
fn every_offering_is_of_a_call_that_the_models_have() {
    for name in OFFERINGS.as_object().unwrap().keys() {
        assert!(models().operation(name).is_ok(), "{name}");
    }
}

#[test]
fn an_update_in_a_shape_of_its_own_keeps_what_it_leaves_out() {
    let mut store = store();
    let settings = json!({ "DeploymentType": "MULTI_AZ_1", "ThroughputCapacity": 128 });
    let create = json!({ "FileSystemType": "ONTAP", "SubnetIds": ["subnet-1"], "OntapConfiguration": settings });
    let id = get(&mut store, "fsx:CreateFileSystem", create)["FileSystem"]["FileSystemId"].take();
    let update = json!({ "FileSystemId": id, "OntapConfiguration": { "ThroughputCapacity": 256 } });
    let updated = get(&mut store, "fsx:UpdateFileSystem", update);
    let settings = &updated["FileSystem"]["OntapConfiguration"];
    assert_eq!(settings["ThroughputCapacity"], 256);
    assert_eq!(settings["DeploymentType"], "MULTI_AZ_1");
}

#[test]
fn an_update_in_the_shape_of_the_create_replaces_the_structure() {
    let mut store = store();
    let spec = json!({ "egressFilter": { "type": "ALLOW_ALL" } });
    get(
        &mut store,
        "appmesh:CreateMesh",
        json!({ "meshName": "m", "spec": spec }),
    );
    let updated = get(
        &mut store,
        "appmesh:UpdateMesh",
        json!({ "meshName": "m", "spec": {} }),
    );
    assert_eq!(updated["mesh"]["spec"], json!({}));
}

#[test]
fn a_list_comes_in_pages() {
    let mut store = store();
    ["a", "b", "c"].into_iter().for_each(|name| {
        drop(get(
            &mut store,
            "iam:CreateUser",
            json!({ "UserName": name }),
        ))
    });
    let first = get(&mut store, "iam:ListUsers", json!({ "MaxItems": 2 }));
    let second = get(
        &mut store,
        "iam:ListUsers",
        json!({ "MaxItems": 2, "Marker": first["Marker"] }),
    );
    let names = Query::parse("[].Users[].UserName")
        .unwrap()
        .pick(&json!([first, second]));
    assert_eq!(
        (names, &second["Marker"]),
        (json!(["a", "b", "c"]), &Value::Null)
    );
}

#[test]
fn an_answer_says_when_it_rests_on_a_rule_that_the_model_does_not_state() {
    let mut store = store();
    let mut twice =
        |name, params: Value| [(); 2].map(|()| is_guessed(&ask(&mut store, name, params.clone())));
    assert_eq!(
        twice("iam:CreateUser", json!({ "UserName": "a" })),
        [false, false]
    );
    assert_eq!(
        twice("iam:DeleteUser", json!({ "UserName": "a" })),
        [false, false]
    );
    assert_eq!(
        twice("rum:CreateAppMonitor", json!({ "Name": "a" })),
        [false, true]
    );
    assert_eq!(
        twice("sagemaker:DeleteModel", json!({ "ModelName": "a" })),
        [true, true]
    );
}

#[tokio::test]
async fn what_is_no_create_read_update_or_delete_is_a_gap_in_plain_words() {
    let gap = reply(
        &traffic(),
        "lightsail:RebootInstance",
        json!({ "instanceName": "web" }),
    )
    .await;
    assert_eq!(
        gap.summary(),
        "the sandbox failed: it is no create, read, update or delete"
    );
}

#[tokio::test]
async fn what_moto_drops_is_put_back_until_it_is_removed() {
    let traffic = traffic();
    let tags = json!([{ "Key": "Name", "Value": "a" }]);
    let options = json!({ "DhcpConfigurations": [{ "Key": "domain-name", "Values": ["a"] }], "TagSpecifications": [{ "ResourceType": "dhcp-options", "Tags": tags }] });
    let id = call(&traffic, "ec2:CreateDhcpOptions", options).await["DhcpOptions"]["DhcpOptionsId"]
        .clone();
    let read = async || {
        crate::model::canonical(
            &call(
                &traffic,
                "ec2:DescribeDhcpOptions",
                json!({ "DhcpOptionsIds": [id] }),
            )
            .await["DhcpOptions"][0]["Tags"],
        )
    };
    assert_eq!(read().await, json!({ "Name": "a" }));
    call(
        &traffic,
        "ec2:DeleteTags",
        json!({ "Resources": [id], "Tags": [{ "Key": "Name" }] }),
    )
    .await;
    assert_eq!(read().await, Value::Null);
}

#[tokio::test]
async fn moto_is_doubted_where_it_reports_a_deleted_object_otherwise_than_the_model_does() {
    let traffic = traffic();
    let api = call(&traffic, "apigateway:CreateRestApi", json!({ "name": "a" })).await["id"].take();
    let made = call(
        &traffic,
        "apigateway:CreateRequestValidator",
        json!({ "restApiId": api, "name": "a" }),
    )
    .await;
    let is_doubted = async |noun: &str, params: Value| {
        call(
            &traffic,
            &format!("apigateway:Delete{noun}"),
            params.clone(),
        )
        .await;
        is_guessed(&reply(&traffic, &format!("apigateway:Get{noun}"), params).await)
    };
    assert!(
        is_doubted(
            "RequestValidator",
            json!({ "restApiId": api, "requestValidatorId": made["id"] })
        )
        .await
    );
    assert!(!is_doubted("RestApi", json!({ "restApiId": api })).await);
}

#[test]
fn a_put_that_comes_again_leaves_the_object_as_it_was() {
    let mut store = store();
    let [first, second] = [(); 2].map(|()| {
        get(
            &mut store,
            "cloudwatch:PutCompositeAlarm",
            json!({ "AlarmName": "a", "AlarmRule": "TRUE" }),
        );
        get(
            &mut store,
            "cloudwatch:DescribeAlarms",
            json!({ "AlarmNames": ["a"], "AlarmTypes": ["CompositeAlarm"] }),
        )
    });
    assert!(
        first == second && first["CompositeAlarms"][0]["AlarmName"] == "a",
        "{first} {second}"
    );
}
