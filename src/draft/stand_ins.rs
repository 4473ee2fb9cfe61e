//! What takes the place of the things that a quoted program refers to and the report lacks.
//!
//! In the texts here, `NUMBER` tells several stand-ins of one kind apart, and `KIND` is the first group of a pattern.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::{escape_templates, pattern, yaml};

/// The bodies of the blocks that programs most often refer to, by the start of their address.
const BLOCKS: [(&str, &str); 17] = [
    ("data.aws_availability_zones", ""),
    ("data.aws_caller_identity", ""),
    ("data.aws_partition", ""),
    ("data.aws_region", ""),
    ("aws_api_gateway_rest_api", r#"name = "stand-in-NUMBER""#),
    ("aws_cloudwatch_log_group", r#"name = "stand-in-NUMBER""#),
    ("aws_ecs_cluster", r#"name = "stand-in-NUMBER""#),
    (
        "aws_iam_role",
        r#"name = "stand-in-NUMBER"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })"#,
    ),
    ("aws_iam_user", r#"name = "stand-in-NUMBER""#),
    ("aws_kms_key", ""),
    ("aws_route53_zone", r#"name = "example.com""#),
    ("aws_s3_bucket", r#"bucket = "stand-in-NUMBER""#),
    ("aws_security_group", "vpc_id = aws_vpc.stand_in.id"),
    ("aws_sns_topic", r#"name = "stand-in-NUMBER""#),
    ("aws_sqs_queue", r#"name = "stand-in-NUMBER""#),
    (
        "aws_subnet",
        r#"vpc_id = aws_vpc.stand_in.id
  cidr_block = cidrsubnet(aws_vpc.stand_in.cidr_block, 8, NUMBER)
  availability_zone = data.aws_availability_zones.stand_in.names[NUMBER % 2]"#,
    ),
    ("aws_vpc", r#"cidr_block = "10.0.0.0/16""#),
];

/// An expression for each argument whose name says what it takes. A pattern is matched against `TYPE.ARGUMENT`.
const VALUES: [(&str, &str); 25] = [
    (r"\.count", "1"),
    (r"\.for_each", r#"toset(["stand-in"])"#),
    (
        r"[._](tags|labels|annotations)",
        r#"{ stand-in = "NUMBER" }"#,
    ),
    (r"(\.enabled?|_enabled|\.enable_\w+)", "true"),
    (r"[._]port", "8080"),
    (r"[._]json", r#"jsonencode({ stand-in = "NUMBER" })"#),
    (r"[._](seconds|minutes|ttl|timeout|interval|period)", "60"),
    (
        r"[._](count|size|days|priority|replicas|capacity|weight)",
        "1",
    ),
    (r"[._]region", r#""us-east-1""#),
    (r"[._]account(_id)?", r#""123456789012""#),
    (r"[._]cidr(_block|_ipv4)?", r#""10.0.0.0/16""#),
    (r"^kubernetes_\w+\.namespace", r#""default""#),
    (r"^aws\w+\.vpc_id", "aws_vpc.stand_in.id"),
    (
        r"^aws\w+\.\w*(subnet_ids|subnets)",
        "[aws_subnet.stand_in_a.id, aws_subnet.stand_in_b.id]",
    ),
    (r"^aws\w+\.\w*subnet(_id)?", "aws_subnet.stand_in_NUMBER.id"),
    (
        r"^aws\w+\.\w*security_group(_id)?",
        "aws_security_group.stand_in_NUMBER.id",
    ),
    (r"^aws_iam_\w+\.role", "aws_iam_role.stand_in.name"),
    (r"^aws\w+\.\w*role(_arn)?", "aws_iam_role.stand_in.arn"),
    (r"^aws\w+\.\w*kms_\w*(id|arn)", "aws_kms_key.stand_in.arn"),
    (r"^aws\w+\.\w*bucket(_name)?", "aws_s3_bucket.stand_in.id"),
    (r"^aws\w+\.zone_id", "aws_route53_zone.stand_in.zone_id"),
    (r"^aws\w+\.instance_type", r#""t3.micro""#),
    (
        r"^aws\w+\.assume_role_policy",
        "aws_iam_role.stand_in.assume_role_policy",
    ),
    (
        r"^aws\w+\.\w*policy",
        r#"jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Deny", Action = "s3:GetObject", Resource = "*" }] })"#,
    ),
    (
        r"[._]arn",
        r#""arn:aws:iam::123456789012:role/stand-in-NUMBER""#,
    ),
];

/// The arguments that name a mount of Vault's, each with the type and the body of the resource that makes the mount.
const MOUNTS: [(&str, &str, &str); 3] = [
    (
        r"^vault_([a-z]+)_auth_backend_\w+\.backend",
        "vault_auth_backend",
        r#"type = "KIND""#,
    ),
    (
        r"^vault_([a-z]+)_secret_backend_\w+\.backend",
        "vault_mount",
        "type = \"KIND\"\n  path = \"KIND\"",
    ),
    (
        r"^vault_(kv)_secret_\w*v2\.mount",
        "vault_mount",
        "type = \"KIND\"\n  path = \"KIND\"\n  options = { version = \"2\" }",
    ),
];

/// A reference to an ARN. The captures are the second and the last word of the resource's type.
static ARN_REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:data\.)?aws_([a-z0-9]+)_(?:\w+_)?([a-z]+)\.[\w-]+(?:\[[^\]]*\])?\.arn$")
});
pub(super) static INTERPOLATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$?\$\{([^{}]*)\}"));
static VALUE_PATTERNS: LazyLock<[Regex; VALUES.len()]> =
    LazyLock::new(|| VALUES.map(|(argument, _)| pattern(&format!("{argument}$"))));
static MOUNT_PATTERNS: LazyLock<[Regex; MOUNTS.len()]> =
    LazyLock::new(|| MOUNTS.map(|(argument, ..)| pattern(&format!("{argument}$"))));

/// A block that defines this address, if its type has a stand-in.
pub(super) fn block(address: &str, number: usize) -> Option<String> {
    let (kind, name) = address.rsplit_once('.')?;
    let (_, body) = BLOCKS.iter().find(|(known, _)| *known == kind)?;
    let body = body.replace("NUMBER", &number.to_string());
    Some(match kind.strip_prefix("data.") {
        Some(type_name) => block_text("data", type_name, name, &body),
        None => block_text("resource", kind, name, &body),
    })
}

/// An expression that suits an argument, which is given as `TYPE.ARGUMENT`, if its name says what it takes.
pub(super) fn value(argument: &str, number: usize) -> Option<String> {
    let index = VALUE_PATTERNS
        .iter()
        .position(|known| known.is_match(argument))?;
    let (_, expression) = VALUES[index];
    Some(expression.replace("NUMBER", &number.to_string()))
}

/// An ARN in the service of the AWS resource that a reference such as `aws_dynamodb_table.app.arn` is to. IAM's
/// ARNs have no region, and are among the `VALUES`.
pub(super) fn arn(reference: &str, number: usize) -> Option<String> {
    let found = ARN_REFERENCE.captures(reference)?;
    let (_, [service, noun]) = found.extract();
    if service == "iam" {
        return None;
    }
    Some(format!(
        "\"arn:aws:{service}:us-east-1:123456789012:{noun}/stand-in-{number}\""
    ))
}

/// A manifest in YAML as an HCL object. A template's placeholders get a name that is also that of a namespace.
pub(super) fn manifest(text: &str) -> Option<String> {
    let filled = INTERPOLATION.replace_all(text, "default");
    let object = yaml::parse("", &filled).ok()?.json();
    Some(escape_templates(&format!("{object:#}")))
}

/// The address and the block of a mount for an argument, which is given as `TYPE.ARGUMENT`, if it names one.
pub(super) fn mount(argument: &str) -> Option<(String, String)> {
    for (known, (_, type_name, body)) in MOUNT_PATTERNS.iter().zip(MOUNTS) {
        if let Some(found) = known.captures(argument) {
            let name = format!("stand_in_{}", &found[1]);
            let body = body.replace("KIND", &found[1]);
            let block = block_text("resource", type_name, &name, &body);
            return Some((format!("{type_name}.{name}"), block));
        }
    }
    None
}

fn block_text(keyword: &str, type_name: &str, name: &str, body: &str) -> String {
    let header = format!("{keyword} \"{type_name}\" \"{name}\"");
    if body.is_empty() {
        return format!("{header} {{}}\n");
    }
    format!("{header} {{\n  {body}\n}}\n")
}
