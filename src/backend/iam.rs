//! Reads IAM objects with AWS's own SDK, so that what the checks see does not rest on our codec.

use anyhow::{Context, Result};
use aws_config::SdkConfig;
use aws_sdk_iam::types::{
    AttachedPermissionsBoundary, AttachedPolicy, Group, InstanceProfile, Role, Tag, User,
};
use aws_sdk_iam::{Client, Error};
use serde_json::{Value, json};

use crate::catalog::IamType;

pub struct Iam(Client);

impl Iam {
    pub fn new(config: &SdkConfig) -> Self {
        Self(Client::new(config))
    }

    /// Reads one object. `None` only if IAM says that there is no such object.
    pub async fn read(&self, kind: IamType, key: &[String]) -> Result<Option<Value>> {
        let name = key.first().context("an IAM object needs a key")?;
        let member = key.get(1).map_or("", String::as_str);
        match self.fetch(kind, name, member).await {
            Ok(object) => Ok(object),
            Err(Error::NoSuchEntityException(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Reads one object, with the SDK's own errors. `member` is the second part of the key, for an object that lives
    /// under another.
    async fn fetch(&self, kind: IamType, name: &str, member: &str) -> Result<Option<Value>, Error> {
        let iam = &self.0;
        Ok(match kind {
            IamType::Role => {
                let output = iam.get_role().role_name(name).send().await?;
                output.role().map(describe_role)
            }
            IamType::User => {
                let output = iam.get_user().user_name(name).send().await?;
                output.user().map(describe_user)
            }
            IamType::Group => {
                let output = iam.get_group().group_name(name).send().await?;
                output.group().map(describe_group)
            }
            IamType::Policy => self.policy(name).await?,
            IamType::RolePolicy => {
                let request = iam.get_role_policy().role_name(name).policy_name(member);
                Some(inline_policy(request.send().await?.policy_document()))
            }
            IamType::UserPolicy => {
                let request = iam.get_user_policy().user_name(name).policy_name(member);
                Some(inline_policy(request.send().await?.policy_document()))
            }
            IamType::GroupPolicy => {
                let request = iam.get_group_policy().group_name(name).policy_name(member);
                Some(inline_policy(request.send().await?.policy_document()))
            }
            IamType::RoleAttachment => {
                let request = iam.list_attached_role_policies().role_name(name);
                let policies = request.into_paginator().items().send();
                attachment(&policies.try_collect().await?, member)
            }
            IamType::UserAttachment => {
                let request = iam.list_attached_user_policies().user_name(name);
                let policies = request.into_paginator().items().send();
                attachment(&policies.try_collect().await?, member)
            }
            IamType::GroupAttachment => {
                let request = iam.list_attached_group_policies().group_name(name);
                let policies = request.into_paginator().items().send();
                attachment(&policies.try_collect().await?, member)
            }
            IamType::GroupMember => {
                let pages = iam.get_group().group_name(name).into_paginator();
                let users = pages.items().send().try_collect().await?;
                link(users.iter().any(|user| user.user_name == member))
            }
            IamType::InstanceProfile => self
                .instance_profile(name)
                .await?
                .as_ref()
                .map(describe_instance_profile),
            IamType::InstanceProfileRole => {
                let profile = self.instance_profile(name).await?;
                let roles = profile.map(|profile| profile.roles).unwrap_or_default();
                link(roles.iter().any(|role| role.role_name == member))
            }
            IamType::LoginProfile => {
                let output = iam.get_login_profile().user_name(name).send().await?;
                let Some(profile) = output.login_profile else {
                    return Ok(None);
                };
                Some(json!({ "PasswordResetRequired": profile.password_reset_required }))
            }
            IamType::AccessKey => {
                let pages = iam.list_access_keys().user_name(name).into_paginator();
                let keys = pages.items().send().try_collect().await?;
                let key = keys.iter().find(|key| key.access_key_id() == Some(member));
                key.map(|key| json!({ "Status": key.status().map(|status| status.as_str()) }))
            }
        })
    }

    async fn instance_profile(&self, name: &str) -> Result<Option<InstanceProfile>, Error> {
        let request = self.0.get_instance_profile().instance_profile_name(name);
        Ok(request.send().await?.instance_profile)
    }

    /// Reads a managed policy, with the document of its default version.
    async fn policy(&self, arn: &str) -> Result<Option<Value>, Error> {
        let Some(policy) = self.0.get_policy().policy_arn(arn).send().await?.policy else {
            return Ok(None);
        };
        let version = self
            .0
            .get_policy_version()
            .policy_arn(arn)
            .set_version_id(policy.default_version_id.clone());
        let text = version
            .send()
            .await?
            .policy_version
            .and_then(|version| version.document);
        Ok(Some(json!({
            "Path": policy.path,
            "CreateDate": policy.create_date.map(|date| date.secs()),
            "Description": policy.description,
            "Document": text.as_deref().map(document),
            "Tags": tags(policy.tags()),
        })))
    }
}

fn describe_role(role: &Role) -> Value {
    json!({
        "Path": role.path,
        "CreateDate": role.create_date.secs(),
        "Description": role.description,
        "MaxSessionDuration": role.max_session_duration,
        "Document": role.assume_role_policy_document().map(document),
        "PermissionsBoundary": boundary(role.permissions_boundary()),
        "Tags": tags(role.tags()),
    })
}

fn describe_user(user: &User) -> Value {
    json!({
        "Path": user.path,
        "CreateDate": user.create_date.secs(),
        "PermissionsBoundary": boundary(user.permissions_boundary()),
        "Tags": tags(user.tags()),
    })
}

fn describe_group(group: &Group) -> Value {
    json!({ "Path": group.path, "CreateDate": group.create_date.secs() })
}

fn describe_instance_profile(profile: &InstanceProfile) -> Value {
    json!({
        "Path": profile.path,
        "CreateDate": profile.create_date.secs(),
        "Tags": tags(profile.tags()),
    })
}

fn inline_policy(text: &str) -> Value {
    json!({ "Document": document(text) })
}

/// The attachment of the policy with this ARN, if that is among the attached policies.
fn attachment(attached: &[AttachedPolicy], arn: &str) -> Option<Value> {
    link(
        attached
            .iter()
            .any(|policy| policy.policy_arn() == Some(arn)),
    )
}

/// The value for a link between two objects, such as a group membership: `{}` if the link exists, and `None` if not.
fn link(exists: bool) -> Option<Value> {
    if exists { Some(json!({})) } else { None }
}

/// The plain text of a policy document. AWS percent-encodes it; moto does so only in some responses.
fn document(text: &str) -> String {
    if text.trim_start().starts_with('{') {
        return text.to_owned();
    }
    percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .into_owned()
}

fn boundary(boundary: Option<&AttachedPermissionsBoundary>) -> Option<&str> {
    boundary?.permissions_boundary_arn()
}

fn tags(tags: &[Tag]) -> Value {
    tags.iter()
        .map(|tag| json!({ "Key": tag.key, "Value": tag.value }))
        .collect()
}
