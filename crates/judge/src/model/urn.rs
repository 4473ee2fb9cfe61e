//! Pulumi's names for types and resources, in Terraform's terms. Suites, the catalog and findings use the latter,
//! so that one case reads the same under every engine.
//!
//! A *token* here is Pulumi's name for a type, such as `aws:iam/role:Role`, in which `iam` is the *module* and `Role`
//! is the *class*.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use itertools::Itertools;

use super::address::{Address, Instance, canonical};

/// Terraform's names, without `aws_`, for the classes whose names do not follow from their tokens. A key is
/// `module/Class`, or `module/Start*` for every class whose name has that start.
static IRREGULAR: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("urn_names.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once(' ')).collect()
});

/// The part of a URN that is the same in every stack: the tokens of the parents and of the resource, and its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Urn<'a> {
    /// The tokens are joined by `$`, and the resource's own token comes last.
    pub tokens: &'a str,
    pub name: &'a str,
}

impl<'a> Urn<'a> {
    /// Reads a whole URN, or one without its stack and project, such as `aws:iam/role:Role::app`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let own = match text.strip_prefix("urn:pulumi:") {
            Some(whole) => whole.splitn(3, "::").nth(2)?,
            None => text,
        };
        let (tokens, name) = own.split_once("::")?;
        // An address can hold `::` in the key of an instance.
        let is_address = own == text && (!tokens.contains(':') || tokens.contains(['[', '.']));
        if is_address {
            return None;
        }
        Some(Self { tokens, name })
    }

    /// The token of the resource's own type.
    pub fn token(self) -> &'a str {
        self.tokens.rsplit('$').next().unwrap_or_default()
    }

    /// The resource's address: `TYPE.NAME`, after `module.TYPE.` for each resource that it is a child of.
    pub fn address(self) -> String {
        let mut modules = self
            .tokens
            .split('$')
            .map(|token| Instance::named(&type_name(token)))
            .collect_vec();
        modules.pop();
        let resource = Instance::named(self.name);
        let address = Address {
            modules,
            is_data: false,
            type_name: type_name(self.token()),
            resource,
        };
        // A Pulumi name such as `app["a"]` looks like an instance with a key, so print it as such a key is printed.
        canonical(&address.to_string())
    }
}

/// The address of a resource that is named by its URN or by its address.
pub fn address(text: &str) -> String {
    Urn::parse(text).map_or_else(|| canonical(text), Urn::address)
}

/// Terraform's name for the type that has this token.
///
/// `aws:ec2/instance:Instance` is `aws_instance`, `aws:ec2/getAmi:getAmi` is `aws_ami`, and
/// `aws-native:iam:Role` is `awscc_iam_role`.
pub fn type_name(token: &str) -> String {
    let parts = token
        .split(':')
        .map(|part| part.split('/').next().unwrap_or_default())
        .collect_vec();
    if let ["aws", module, class] = parts[..] {
        let class = class.strip_prefix("get").unwrap_or(class);
        return format!("aws_{}", aws_name(module, class));
    }
    let mut words = Vec::new();
    for part in parts {
        match part {
            "index" => {}
            "aws-native" => words.push("awscc".to_owned()),
            other => words.push(snake(other)),
        }
    }
    words.join("_")
}

/// Terraform's name, without `aws_`, for a class in a module of pulumi-aws.
fn aws_name(module: &str, mut class: &str) -> String {
    // Version 6 of the SDK keeps an older bucket under the plain name.
    if module == "s3" {
        class = class.strip_suffix("V2").unwrap_or(class);
    }
    let (start, rest) = irregular_start(module, class).unwrap_or((module, class));
    [start, &snake(rest)]
        .iter()
        .filter(|part| !part.is_empty())
        .join("_")
}

/// Looks up a class in the table of irregular names, or else the longest prefix of the class that the table has.
///
/// Returns the start of Terraform's name, and the rest of the class's name after that prefix.
fn irregular_start<'a>(module: &str, class: &'a str) -> Option<(&'static str, &'a str)> {
    if let Some(name) = irregular_name(&format!("{module}/{class}")) {
        return Some((name, ""));
    }
    let word_starts = class
        .match_indices(char::is_uppercase)
        .map(|(index, _)| index);
    for length in word_starts.chain([class.len()]).rev() {
        let (start, rest) = class.split_at(length);
        if let Some(name) = irregular_name(&format!("{module}/{start}*")) {
            return Some((name, rest));
        }
    }
    None
}

/// The name under one key of the table, in which `-` stands for an empty name.
fn irregular_name(key: &str) -> Option<&'static str> {
    Some(IRREGULAR.get(key)?.trim_matches('-'))
}

/// Finds pulumi-aws's token, such as `aws:iam/role:Role`, for the Terraform type `name`. If several tokens fit, prefers
/// the longest class that is among the `words` of the program. `None` if no token fits.
pub fn token_among(name: &str, words: &BTreeSet<String>) -> Option<String> {
    let modules = candidate_modules(name, words);
    for class in candidate_classes(name, words) {
        let Some((initial, rest)) = class.split_at_checked(1) else {
            continue;
        };
        let initial = initial.to_ascii_lowercase();
        for module in &modules {
            let token = format!("aws:{module}/{initial}{rest}:{class}");
            if type_name(&token) == name {
                return Some(token);
            }
        }
    }
    None
}

/// The modules of pulumi-aws that may have the Terraform type `name`. The modules that the program names come first.
fn candidate_modules<'a>(name: &'a str, words: &BTreeSet<String>) -> Vec<&'a str> {
    let irregular: BTreeSet<&str> = IRREGULAR
        .keys()
        .filter_map(|key| key.split('/').next())
        .filter(|module| *module != "index")
        .collect();
    let mut modules = Vec::from_iter(irregular);
    if let Some(service) = name.split('_').nth(1)
        && !modules.contains(&service)
    {
        modules.push(service);
    }
    modules.sort_by_cached_key(|module| !names_module(words, module));
    modules
}

/// Whether a program's words name a module. Python ends the name with `_` where it is a keyword, as in `lambda_`.
fn names_module(words: &BTreeSet<String>, module: &str) -> bool {
    words
        .iter()
        .any(|word| word.trim_end_matches('_').eq_ignore_ascii_case(module))
}

/// The classes that may stand for the Terraform type `name`.
///
/// The program's own capitalised words come first, from the longest. Each end of the type's name follows, in camel case.
fn candidate_classes(name: &str, words: &BTreeSet<String>) -> Vec<String> {
    let mut classes = Vec::new();
    for word in words {
        // A Go program makes a `Role` by calling `NewRole`.
        let class = word.strip_prefix("New").unwrap_or(word);
        if class.starts_with(|first: char| first.is_ascii_uppercase()) {
            classes.push(class.to_owned());
        }
    }
    classes.sort_by_key(|class| Reverse(class.len()));
    let parts = name.split('_').map(capitalised).collect_vec();
    for first in 1..parts.len() {
        classes.push(parts[first..].concat());
    }
    classes
}

/// The word with its first letter in upper case.
pub fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    let Some(initial) = letters.next() else {
        return String::new();
    };
    format!("{}{}", initial.to_uppercase(), letters.as_str())
}

/// A name in snake case, such as `role_policy` for `RolePolicy` or `role-policy`.
pub fn snake(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(if letter == '-' {
            '_'
        } else {
            letter.to_ascii_lowercase()
        });
    }
    snake
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urns_become_addresses_with_or_without_their_stack() {
        for (own, expected) in [
            (
                "aws:lambda/eventSourceMapping:EventSourceMapping::a::b",
                "aws_lambda_event_source_mapping.a::b",
            ),
            ("aws-native:iam:Role::r", "awscc_iam_role.r"),
            (
                "acme:index:Team$aws:iam/role:Role::r",
                "module.acme_team.aws_iam_role.r",
            ),
        ] {
            assert_eq!(
                [address(own), address(&format!("urn:pulumi:dev::p::{own}"))],
                [expected; 2]
            );
        }
        for plain in [
            "aws_iam_role.app",
            r#"aws_iam_role.app["arn:aws:iam::1:root"]"#,
            "aws_iam_role.a::b",
        ] {
            assert_eq!(address(plain), plain);
        }
    }

    #[test]
    fn a_type_has_terraforms_name_and_is_found_again_in_a_program() {
        for (module, class, name) in [
            ("iam", "RolePolicy", "aws_iam_role_policy"),
            ("ec2", "Instance", "aws_instance"),
            ("ec2", "VpcEndpoint", "aws_vpc_endpoint"),
            ("ec2", "ManagedPrefixList", "aws_ec2_managed_prefix_list"),
            ("rds", "Instance", "aws_db_instance"),
            ("rds", "Cluster", "aws_rds_cluster"),
            ("apigateway", "RestApi", "aws_api_gateway_rest_api"),
            ("lb", "LoadBalancer", "aws_lb"),
            ("s3", "BucketVersioningV2", "aws_s3_bucket_versioning"),
            ("bedrock", "AgentcoreMemory", "aws_bedrockagentcore_memory"),
        ] {
            let words = [module, class, "Config"].map(str::to_owned).into();
            let token = token_among(name, &words).unwrap();
            assert!(
                token.starts_with(&format!("aws:{module}/"))
                    && token.ends_with(&format!(":{class}"))
            );
            assert_eq!(
                token_among("aws_iam_user", &words).unwrap(),
                "aws:iam/user:User"
            );
        }
        let both = ["s3", "Bucket", "BucketV2"].map(str::to_owned).into();
        let tokens =
            ["aws_s3_bucket", "aws_security_group"].map(|name| token_among(name, &both).unwrap());
        assert_eq!(
            tokens,
            [
                "aws:s3/bucketV2:BucketV2",
                "aws:ec2/securityGroup:SecurityGroup"
            ]
        );
        assert_eq!(
            type_name("aws:index/getCallerIdentity:getCallerIdentity"),
            "aws_caller_identity"
        );
        assert_eq!(
            type_name("aws:ec2/getInstanceType:getInstanceType"),
            "aws_ec2_instance_type"
        );
    }
}
