//! Pulumi's names for types and resources, in Terraform's terms. Suites, the catalog and findings use the latter,
//! so that one case reads the same under every engine.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use itertools::Itertools;

use super::address::{Address, Instance, canonical};

static IRREGULAR: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("urn_names.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once(' ')).collect()
});

/// The part of a URN that is the same in every stack: the tokens of the parents and of the resource, and its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Urn<'a> {
    /// Joined by `$`, with the resource's own last.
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
        (!is_address).then_some(Self { tokens, name })
    }

    pub fn token(self) -> &'a str {
        self.tokens.rsplit('$').next().unwrap_or_default()
    }

    /// `TYPE.NAME`, after `module.TYPE.` for each resource that it is a child of.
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
        // A name can look like one with a key, and then has that key's spelling.
        canonical(&address.to_string())
    }
}

/// The address of a resource that is named by its URN or by its address.
pub fn address(text: &str) -> String {
    Urn::parse(text).map_or_else(|| canonical(text), Urn::address)
}

/// `aws:ec2/instance:Instance` is `aws_instance`, `aws:ec2/getAmi:getAmi` is `aws_ami`, and
/// `aws-native:iam:Role` is `awscc_iam_role`.
pub fn type_name(token: &str) -> String {
    let parts = token
        .split(':')
        .map(|part| part.split('/').next().unwrap_or_default())
        .collect_vec();
    if let ["aws", module, class] = parts[..] {
        return format!(
            "aws_{}",
            aws_name(module, class.strip_prefix("get").unwrap_or(class))
        );
    }
    let parts = parts
        .into_iter()
        .map(|part| if part == "aws-native" { "awscc" } else { part });
    parts.filter(|part| *part != "index").map(snake).join("_")
}

fn aws_name(module: &str, class: &str) -> String {
    // Version 6 of the SDK keeps an older bucket under the plain name.
    let class = class
        .strip_suffix("V2")
        .filter(|_| module == "s3")
        .unwrap_or(class);
    let known = |class: &str| {
        IRREGULAR
            .get(format!("{module}/{class}").as_str())
            .map(|name| name.trim_matches('-'))
    };
    let word_starts = class
        .match_indices(char::is_uppercase)
        .map(|(at, _)| at)
        .chain([class.len()]);
    let by_start = || {
        word_starts
            .rev()
            .find_map(|at| Some((known(&format!("{}*", &class[..at]))?, &class[at..])))
    };
    let (start, rest) = known(class)
        .map(|name| (name, ""))
        .or_else(by_start)
        .unwrap_or((module, class));
    [start, &snake(rest)]
        .iter()
        .filter(|part| !part.is_empty())
        .join("_")
}

/// The token of pulumi-aws for a Terraform type. Of several, it is the longest that the `words` of a program hold.
pub fn token_among(name: &str, words: &BTreeSet<String>) -> Option<String> {
    let is_used = |module: &str| {
        words
            .iter()
            .any(|word| word.trim_end_matches('_').eq_ignore_ascii_case(module))
    };
    let irregular = IRREGULAR
        .keys()
        .filter_map(|key| key.split('/').next())
        .filter(|module| *module != "index");
    let modules = irregular.sorted().chain(name.split('_').nth(1)).unique();
    let modules = modules
        .sorted_by_cached_key(|module| !is_used(module))
        .collect_vec();
    // Go calls `NewRole`.
    let used = words
        .iter()
        .map(|word| word.strip_prefix("New").unwrap_or(word).to_owned());
    let used = used.filter(|class| class.starts_with(|first: char| first.is_ascii_uppercase()));
    let parts = name.split('_').map(capitalised).collect_vec();
    let classes = used
        .sorted_by_key(|class| Reverse(class.len()))
        .chain((1..parts.len()).map(|at| parts[at..].concat()));
    let token = |(class, module): (String, &&str)| {
        Some(format!(
            "aws:{module}/{}{}:{class}",
            class.get(..1)?.to_ascii_lowercase(),
            class.get(1..)?
        ))
    };
    classes
        .cartesian_product(&modules)
        .filter_map(token)
        .find(|token| type_name(token) == name)
}

pub fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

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
