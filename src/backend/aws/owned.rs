//! What a case has made, and whether a write touches anything else. It holds for every service, so it goes
//! by how AWS names its operations and parameters, and refuses what it cannot tell.

use std::collections::HashMap;

use serde_json::Value;

use crate::api::Call;
use crate::backend::json::members;
use crate::support::leaves;

/// The creating verbs that make a new object even when they are given no name and no parent.
const MAKING: [&str; 5] = ["Allocate", "Create", "Import", "Request", "Run"];
const ENDINGS: [&str; 8] = ["identifier", "names", "name", "arns", "arn", "ids", "id", "url"];
/// Beginnings of parameters that end like an object's name, and name none.
const NOT_OBJECTS: [&str; 9] = [
    "account",
    "attribute",
    "availabilityzone",
    "caller",
    "client",
    "type",
    "upload",
    "version",
    "rolesession",
];

#[derive(Default)]
pub(super) struct Owned {
    /// Ids, ARNs and URLs that AWS has issued, which no other object can have, each with its service.
    issued: HashMap<String, String>,
    names: Vec<Name>,
}

/// Objects of different types or regions can share a name.
struct Name {
    service: String,
    region: String,
    noun: String,
    text: String,
}

/// A parameter's value that stands for an object.
struct Reference<'a> {
    text: &'a str,
    /// The type that the parameter is named for, if any: `role` for `RoleName`.
    noun: String,
    is_name: bool,
    is_required: bool,
    /// It is the name that the call gives its object.
    is_new: bool,
}

/// What a write would do, as far as can be told.
#[derive(Debug, PartialEq)]
pub(super) enum Target<'a> {
    /// It changes only what the case has made, or makes something inside that.
    Inside,
    /// It makes an object that stands alone, with these names.
    New(Vec<&'a str>),
    Foreign(&'a str),
    /// It names no object, so it may change the account as a whole.
    Unknown,
}

impl Owned {
    /// `is_listed` says whether the user lets an object be changed.
    pub fn target<'a>(&self, call: &'a Call, is_listed: &dyn Fn(&str) -> bool) -> Target<'a> {
        let (new, old): (Vec<_>, Vec<_>) =
            references(call).into_iter().partition(|reference| reference.is_new);
        let is_ours = |reference: &Reference<'_>| self.has(call, reference) || is_listed(reference.text);
        let creates = call.operation.is_creating();
        let (call_noun, joins) = (noun_of(call), call.operation.verb_and_noun().0 == "Associate");
        // A create only refers to what its optional ids and ARNs name, unless it is named for them or joins them.
        // An update's optional `Name` is a new one.
        let is_touched = |it: &&Reference<'_>| {
            let is_only_mentioned = !it.is_required
                && if creates {
                    !it.is_name && !joins && !call_noun.contains(&it.noun)
                } else {
                    it.is_name && it.noun.is_empty() && old.len() > 1
                };
            !is_only_mentioned && !is_aws_managed(it.text)
        };
        if let Some(foreign) = old.iter().filter(is_touched).find(|reference| !is_ours(reference)) {
            return Target::Foreign(foreign.text);
        }
        // IAM takes the caller for a user who is not named.
        let makes = MAKING.contains(&call.operation.verb_and_noun().0) && call.operation.service() != "iam";
        match (old.iter().filter(is_touched).collect::<Vec<_>>(), makes || !new.is_empty()) {
            (touched, _) if touched.iter().any(|reference| self.is_parent(call, reference)) => Target::Inside,
            (_, true) => Target::New(new.iter().map(|reference| reference.text).collect()),
            (touched, false) if touched.is_empty() => Target::Unknown,
            (_, false) => Target::Inside,
        }
    }

    /// Takes note of a write that the guard let through, and returns what stands for the objects that it made.
    pub fn note(&mut self, call: &Call, output: &Value) -> Vec<String> {
        let mut made = Vec::new();
        for reference in references(call).into_iter().filter(|reference| reference.is_new) {
            let noun = if call.operation.is_creating() { noun_of(call) } else { reference.noun };
            self.add_name(&call.signing_name, &call.region, &noun, reference.text);
            made.push(reference.text.to_owned());
        }
        if call.operation.is_creating() && call.operation.service() != "cloudcontrol" {
            let requested = leaves(&call.params);
            for id in issued(output, "").into_iter().filter(|id| !requested.contains(id)) {
                self.issued.insert(id.to_owned(), call.signing_name.clone());
                made.push(id.to_owned());
            }
        }
        made
    }

    /// For an object that Cloud Control has made, which its own service then knows by the same name.
    pub fn note_controlled(&mut self, type_name: &str, region: &str, id: &str) {
        let lower = type_name.to_lowercase();
        let (service, noun) = lower.trim_start_matches("aws::").split_once("::").unwrap_or_default();
        self.add_name(service, region, noun, id);
        self.add_name("cloudcontrolapi", region, &lower, id);
    }

    fn add_name(&mut self, service: &str, region: &str, noun: &str, text: &str) {
        let [service, region, noun, text] = [service, region, noun, text].map(str::to_owned);
        self.names.push(Name { service, region, noun, text });
    }

    /// Whether an object that is made inside this one belongs to the case, and is deleted with it. That does not hold
    /// for an object that the user only listed, or for one of another service, such as the role of a function.
    fn is_parent(&self, call: &Call, reference: &Reference<'_>) -> bool {
        let is_here = |service: &String| *service == call.signing_name;
        self.has(call, reference)
            && (self.issued.get(reference.text).is_some_and(is_here)
                || self.names.iter().any(|name| is_here(&name.service) && name.text == reference.text))
    }

    fn has(&self, call: &Call, reference: &Reference<'_>) -> bool {
        if self.issued.contains_key(reference.text) {
            return true;
        }
        let named = |service: &str, region: &str, fits: &dyn Fn(&Name) -> bool| {
            let is_global = ["iam", "s3"].contains(&service);
            let is_in_scope = |name: &&Name| name.service == service && (is_global || name.region == region);
            self.names.iter().filter(is_in_scope).any(fits)
        };
        if let ["arn", _, service, region, _, path] = reference.text.splitn(6, ':').collect::<Vec<_>>()[..] {
            let path = path.trim_end_matches(":*");
            let (kind, rest) = path
                .split_once([':', '/'])
                .map_or((String::new(), path), |(kind, rest)| (kind.replace('-', ""), rest));
            let fits = |name: &Name| {
                name.text == reference.text
                    || name.noun.ends_with(&kind)
                        && name.text.trim_start_matches('/') == rest.trim_start_matches('/')
            };
            let is_inside = service == "apigateway"
                && path.split('/').nth(2).is_some_and(|id| self.issued.contains_key(id));
            return is_inside
                || named(service, region, &fits)
                || named(&call.signing_name, &call.region, &|name| name.text == reference.text);
        }
        let call_noun = noun_of(call);
        let fits = |name: &Name| {
            name.text == reference.text
                && match reference.noun.as_str() {
                    _ if call.operation.service() == "cloudcontrol" => {
                        name.noun == call.params["TypeName"].as_str().unwrap_or_default().to_lowercase()
                    }
                    "" => call_noun.starts_with(&name.noun),
                    "resource" => true,
                    // `PolicyName` is the name of a `RolePolicy` in a call about one, and of a `Policy` otherwise.
                    noun => name.noun == noun || name.noun == call_noun && call_noun.ends_with(noun),
                }
        };
        // Other services take IAM's objects by name too.
        let is_iam_object =
            reference.is_name && ["role", "instanceprofile"].contains(&reference.noun.as_str());
        let is_same = |name: &Name| name.text == reference.text && name.noun == reference.noun;
        named(&call.signing_name, &call.region, &fits) || is_iam_object && named("iam", "", &is_same)
    }
}

/// Whether AWS manages the object. Such an object can be referred to, but never changed.
fn is_aws_managed(text: &str) -> bool {
    text.starts_with("alias/aws/") || text.starts_with("arn:") && text.split(':').nth(4) == Some("aws")
}

fn noun_of(call: &Call) -> String {
    call.operation.verb_and_noun().1.to_lowercase()
}

/// The type that a member is named for, and whether it holds a name rather than an id.
fn classify(member: &str) -> Option<(String, bool)> {
    let lower = member.to_lowercase();
    if ["bucket", "resource", "resources"].contains(&lower.as_str()) {
        return Some((lower.trim_end_matches('s').to_owned(), lower == "bucket"));
    }
    let starts_word = |stem: &&str| stem.is_empty() || member[stem.len()..].starts_with(char::is_uppercase);
    let (stem, ending) =
        ENDINGS.iter().find_map(|ending| Some((lower.strip_suffix(ending).filter(starts_word)?, ending)))?;
    (!NOT_OBJECTS.iter().any(|start| stem.starts_with(start)))
        .then(|| (stem.to_owned(), ending.starts_with("name") || *ending == "identifier"))
}

fn references(call: &Call) -> Vec<Reference<'_>> {
    let (call_noun, creates) = (noun_of(call), call.operation.is_creating());
    let mut all = Vec::new();
    for (member, value) in members(&call.params).filter(|(_, value)| !value.is_object()) {
        let is_required = call.operation.requires(member);
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for text in values.iter().filter_map(Value::as_str).filter(|text| !text.is_empty()) {
            let by_value =
                || (is_required && text.starts_with("arn:")).then(|| (member.to_lowercase(), false));
            let Some((noun, is_name)) = classify(member).or_else(by_value) else { continue };
            let (noun, is_renamed) =
                noun.strip_prefix("new").map_or((noun.clone(), false), |old| (old.to_owned(), true));
            // A bare `Id` that the caller chooses is a name.
            let is_new = is_renamed || creates && (is_name || member == "Id") && call_noun.ends_with(&noun);
            all.push(Reference { text, noun, is_name, is_required, is_new });
        }
    }
    all
}

/// The ids at the top of an output, and those that are named for the member that holds them. The rest refer
/// to other objects.
fn issued<'a>(value: &'a Value, holder: &str) -> Vec<&'a str> {
    if let Value::Array(items) = value {
        return items.iter().flat_map(|item| issued(item, holder)).collect();
    }
    let is_for_holder = |noun: &str| holder.is_empty() || holder.ends_with(noun) || holder.starts_with(noun);
    let ids_in = |(member, value): (&String, &'a Value)| match (value.as_str(), classify(member)) {
        (Some(text), Some((noun, false))) if is_for_holder(&noun) => vec![text],
        (None, _) if holder.is_empty() => issued(value, member.to_lowercase().trim_end_matches('s')),
        _ => Vec::new(),
    };
    members(value).flat_map(ids_in).filter(|text| !text.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(name: &str, params: Value) -> Call {
        crate::testing::models().operation(name).unwrap().request("us-east-1", &params).unwrap().1
    }

    #[test]
    fn a_write_may_touch_only_what_the_case_made() {
        let mut owned = Owned::default();
        let role = json!({"RoleName": "x", "AssumeRolePolicyDocument": "{}"});
        owned.note(&call("iam:CreateRole", role.clone()), &json!({"Role": {"Arn": "arn:aws:iam::1:role/x"}}));
        owned.note(
            &call("iam:PutRolePolicy", json!({"RoleName": "x", "PolicyName": "p", "PolicyDocument": "{}"})),
            &json!({}),
        );
        owned.note(
            &call("ec2:CreateVpc", json!({})),
            &json!({"Vpc": {"VpcId": "vpc-1", "DhcpOptionsId": "dopt-1"}}),
        );
        owned.note(&call("logs:CreateLogGroup", json!({"logGroupName": "/a/b"})), &json!({}));
        owned.note(
            &call("ec2:CreateSecurityGroup", json!({"GroupName": "g", "Description": "d"})),
            &json!({"GroupId": "sg-1"}),
        );
        let managed = "arn:aws:iam::aws:policy/AWSDenyAll";
        for (name, params, expected) in [
            ("iam:DeleteRole", json!({"RoleName": "x"}), Target::Inside),
            ("iam:DeleteRole", json!({"RoleName": "x2"}), Target::Foreign("x2")),
            ("iam:DeleteRole", json!({"RoleName": "listed"}), Target::Inside),
            ("iam:DeleteUser", json!({"UserName": "x"}), Target::Foreign("x")),
            ("iam:DeleteRolePolicy", json!({"RoleName": "x", "PolicyName": "p"}), Target::Inside),
            (
                "iam:PutRolePolicy",
                json!({"RoleName": "p", "PolicyName": "x", "PolicyDocument": "{}"}),
                Target::Foreign("p"),
            ),
            ("iam:AttachRolePolicy", json!({"RoleName": "x", "PolicyArn": managed}), Target::Inside),
            ("iam:AttachRolePolicy", json!({"RoleName": "y", "PolicyArn": managed}), Target::Foreign("y")),
            ("iam:CreateLoginProfile", json!({"UserName": "u"}), Target::Foreign("u")),
            ("iam:CreateAccessKey", json!({}), Target::Unknown),
            ("iam:UpdateAccountPasswordPolicy", json!({}), Target::Unknown),
            ("iam:CreateRole", role, Target::New(vec!["x"])),
            (
                "eks:CreateCluster",
                json!({"name": "c", "roleArn": "arn:aws:iam::1:role/x", "resourcesVpcConfig": {}}),
                Target::New(vec!["c"]),
            ),
            ("events:PutRule", json!({"Name": "r", "EventBusName": "listed"}), Target::New(vec!["r"])),
            ("logs:CreateLogStream", json!({"logGroupName": "/a/b", "logStreamName": "s"}), Target::Inside),
            ("ec2:AuthorizeSecurityGroupIngress", json!({"GroupId": "sg-1"}), Target::Inside),
            ("ec2:AuthorizeSecurityGroupIngress", json!({"GroupId": "sg-2"}), Target::Foreign("sg-2")),
            ("ec2:AssociateAddress", json!({"AllocationId": "eipalloc-2"}), Target::Foreign("eipalloc-2")),
            (
                "acm:ImportCertificate",
                json!({"CertificateArn": "arn:2", "Certificate": "", "PrivateKey": ""}),
                Target::Foreign("arn:2"),
            ),
            ("ec2:DeleteVpc", json!({"VpcId": "vpc-1"}), Target::Inside),
            ("ec2:DeleteDhcpOptions", json!({"DhcpOptionsId": "dopt-1"}), Target::Foreign("dopt-1")),
            (
                "ec2:CreateTags",
                json!({"Resources": ["vpc-1", "vpc-2"], "Tags": []}),
                Target::Foreign("vpc-2"),
            ),
            ("ec2:CreateRouteTable", json!({"VpcId": "vpc-2"}), Target::Foreign("vpc-2")),
            ("ec2:CreateInternetGateway", json!({}), Target::New(vec![])),
            ("ec2:EnableEbsEncryptionByDefault", json!({}), Target::Unknown),
            ("s3:PutBucketPolicy", json!({"Bucket": "b", "Policy": "{}"}), Target::Foreign("b")),
            ("s3:PutObject", json!({"Bucket": "b", "Key": "k"}), Target::Foreign("b")),
            (
                "logs:TagResource",
                json!({"resourceArn": "arn:aws:logs:us-east-1:1:log-group:/a/b", "tags": {}}),
                Target::Inside,
            ),
            (
                "logs:TagResource",
                json!({"resourceArn": "arn:aws:logs:eu-west-1:1:log-group:/a/b", "tags": {}}),
                Target::Foreign("arn:aws:logs:eu-west-1:1:log-group:/a/b"),
            ),
        ] {
            let call = call(name, params);
            assert_eq!(owned.target(&call, &|text| text == "listed"), expected, "{name} {}", call.params);
        }
    }
}
