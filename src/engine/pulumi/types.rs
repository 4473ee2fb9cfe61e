//! Pulumi's names for types and properties, in Terraform's terms. Suites, the catalog and findings use only
//! the latter, so that one case reads the same under every engine.

use itertools::Itertools;
use serde_json::Value;

/// A type of `pulumi_aws` that the adapter serves.
pub struct Type {
    pub token: &'static str,
    pub name: &'static str,
    /// The attribute that is made up from the logical name if it is left out.
    pub auto_named: Option<&'static str>,
    /// A replacement must delete first, because the old and the new object would have the same identity.
    pub deletes_first: bool,
    /// Properties that do not have their attribute's name, and the name that they would have.
    pub renamed: &'static [(&'static str, &'static str)],
    /// The JSON pointer of a list that Pulumi has as its one item. No schema shows that it holds only one.
    pub single: Option<&'static str>,
}

impl Type {
    /// Gives the SDK's properties the standard names, which follow from Terraform's attributes.
    pub fn to_standard(&self, properties: &Value) -> Value {
        self.renamed.iter().fold(properties.clone(), |all, (own, standard)| rename(all, own, standard))
    }

    /// Gives properties with standard names the names and shapes that Pulumi's SDK expects.
    pub fn to_sdk(&self, mut properties: Value) -> Value {
        let single = self.single.and_then(|at| properties.pointer_mut(at));
        if let Some(list) = single.filter(|list| list.is_array()) {
            *list = list.get(0).cloned().unwrap_or_default();
        }
        self.renamed.iter().fold(properties, |all, (own, standard)| rename(all, standard, own))
    }
}

fn rename(mut properties: Value, from: &str, to: &str) -> Value {
    if let Some(value) = properties.as_object_mut().and_then(|members| members.shift_remove(from)) {
        properties[to] = value;
    }
    properties
}

const fn plain(token: &'static str, name: &'static str) -> Type {
    Type { token, name, auto_named: None, deletes_first: false, renamed: &[], single: None }
}

const fn named(token: &'static str, name: &'static str) -> Type {
    Type { auto_named: Some("name"), ..plain(token, name) }
}

const fn link(token: &'static str, name: &'static str) -> Type {
    Type { deletes_first: true, ..plain(token, name) }
}

pub const TYPES: [Type; 39] = [
    plain("aws:iam/accessKey:AccessKey", "aws_iam_access_key"),
    named("aws:iam/group:Group", "aws_iam_group"),
    named("aws:iam/groupMembership:GroupMembership", "aws_iam_group_membership"),
    named("aws:iam/groupPolicy:GroupPolicy", "aws_iam_group_policy"),
    link("aws:iam/groupPolicyAttachment:GroupPolicyAttachment", "aws_iam_group_policy_attachment"),
    named("aws:iam/instanceProfile:InstanceProfile", "aws_iam_instance_profile"),
    named("aws:iam/policy:Policy", "aws_iam_policy"),
    Type {
        auto_named: Some("name"),
        ..link("aws:iam/policyAttachment:PolicyAttachment", "aws_iam_policy_attachment")
    },
    named("aws:iam/role:Role", "aws_iam_role"),
    named("aws:iam/rolePolicy:RolePolicy", "aws_iam_role_policy"),
    link("aws:iam/rolePolicyAttachment:RolePolicyAttachment", "aws_iam_role_policy_attachment"),
    named("aws:iam/user:User", "aws_iam_user"),
    plain("aws:iam/userGroupMembership:UserGroupMembership", "aws_iam_user_group_membership"),
    plain("aws:iam/userLoginProfile:UserLoginProfile", "aws_iam_user_login_profile"),
    named("aws:iam/userPolicy:UserPolicy", "aws_iam_user_policy"),
    link("aws:iam/userPolicyAttachment:UserPolicyAttachment", "aws_iam_user_policy_attachment"),
    plain("aws:ec2/routeTable:RouteTable", "aws_route_table"),
    named("aws:ec2/securityGroup:SecurityGroup", "aws_security_group"),
    plain("aws:ec2/subnet:Subnet", "aws_subnet"),
    plain("aws:ec2/vpc:Vpc", "aws_vpc"),
    Type {
        renamed: &[("restApi", "restApiId")],
        ..named("aws:apigateway/authorizer:Authorizer", "aws_api_gateway_authorizer")
    },
    Type {
        single: Some("/endpointConfiguration/types"),
        ..named("aws:apigateway/restApi:RestApi", "aws_api_gateway_rest_api")
    },
    named("aws:apigatewayv2/api:Api", "aws_apigatewayv2_api"),
    plain("aws:apigatewayv2/apiMapping:ApiMapping", "aws_apigatewayv2_api_mapping"),
    named("aws:apigatewayv2/authorizer:Authorizer", "aws_apigatewayv2_authorizer"),
    plain("aws:apigatewayv2/domainName:DomainName", "aws_apigatewayv2_domain_name"),
    named("aws:apigatewayv2/stage:Stage", "aws_apigatewayv2_stage"),
    plain("aws:cloudcontrol/resource:Resource", "aws_cloudcontrolapi_resource"),
    named("aws:cloudformation/stack:Stack", "aws_cloudformation_stack"),
    named("aws:cloudwatch/logGroup:LogGroup", "aws_cloudwatch_log_group"),
    named("aws:dynamodb/table:Table", "aws_dynamodb_table"),
    named(
        "aws:imagebuilder/infrastructureConfiguration:InfrastructureConfiguration",
        "aws_imagebuilder_infrastructure_configuration",
    ),
    plain("aws:kms/key:Key", "aws_kms_key"),
    Type { auto_named: Some("bucket"), ..plain("aws:s3/bucketV2:BucketV2", "aws_s3_bucket") },
    Type { auto_named: Some("bucket"), ..plain("aws:s3/bucket:Bucket", "aws_s3_bucket") },
    named("aws:secretsmanager/secret:Secret", "aws_secretsmanager_secret"),
    named("aws:sns/topic:Topic", "aws_sns_topic"),
    named("aws:sqs/queue:Queue", "aws_sqs_queue"),
    named("aws:ssm/parameter:Parameter", "aws_ssm_parameter"),
];

/// The key that marks a special value, and what it holds for a secret.
pub const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
pub const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";

pub fn by_token(token: &str) -> Option<&'static Type> {
    TYPES.iter().find(|known| known.token == token)
}

/// `aws:lambda/function:Function` is `aws_lambda_function`, and `aws-native:iam:Role` is `awscc_iam_role`.
pub fn type_name(token: &str) -> String {
    if let Some(known) = by_token(token) {
        return known.name.to_owned();
    }
    let mut parts = token.split(':').map(|part| part.split('/').next().unwrap_or_default());
    let package = parts.next().map(|package| if package == "aws-native" { "awscc" } else { package });
    package.into_iter().chain(parts.filter(|part| *part != "index")).map(snake).join("_")
}

/// A resource's token and logical name.
pub fn split_urn(urn: &str) -> Option<(&str, &str)> {
    let mut parts = urn.splitn(4, "::").skip(2);
    Some((parts.next()?.rsplit('$').next()?, parts.next()?))
}

/// `TYPE.NAME`, after `module.TYPE.` for each resource that it is a child of.
pub fn address(urn: &str) -> Option<String> {
    let (token, name) = split_urn(urn)?;
    let parents = urn.split("::").nth(2)?.rsplit('$').skip(1);
    let own = format!("{}.{name}", type_name(token));
    Some(parents.fold(own, |inner, parent| format!("module.{}.{inner}", type_name(parent))))
}

pub fn snake(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(if letter == '-' { '_' } else { letter.to_ascii_lowercase() });
    }
    snake
}

pub fn camel(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |all, word| {
        all + &word.get(..1).unwrap_or_default().to_uppercase() + word.get(1..).unwrap_or_default()
    })
}

/// Pulumi names a list in the plural.
pub fn plural(name: &str) -> String {
    match name.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if name.ends_with('x') => format!("{name}es"),
        _ if name.ends_with('s') => name.to_owned(),
        _ => format!("{name}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urns_become_addresses() {
        for (own, expected) in [
            ("aws:ec2/vpc:Vpc::main", "aws_vpc.main"),
            (
                "aws:lambda/eventSourceMapping:EventSourceMapping::a::b",
                "aws_lambda_event_source_mapping.a::b",
            ),
            ("aws-native:iam:Role::r", "awscc_iam_role.r"),
            ("acme:index:Team$aws:iam/role:Role::r", "module.acme_team.aws_iam_role.r"),
        ] {
            assert_eq!(address(&format!("urn:pulumi:main::p::{own}")).unwrap(), expected);
        }
    }
}
