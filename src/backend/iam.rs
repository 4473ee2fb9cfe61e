//! Reads IAM objects with AWS's own SDK, so that what the checks see does not rest on our codec.

use anyhow::{Context, Result};
use aws_config::SdkConfig;
use aws_sdk_iam::types::{AttachedPermissionsBoundary, AttachedPolicy, Tag};
use aws_sdk_iam::{Client, Error};
use serde_json::{Value, json};

use crate::catalog::IamType;

pub struct Iam(Client);

impl Iam {
    pub fn new(config: &SdkConfig) -> Self {
        Self(Client::new(config))
    }

    /// `None` only if IAM says that there is no such object.
    pub async fn read(&self, kind: IamType, key: &[String]) -> Result<Option<Value>> {
        let name = key.first().context("an IAM object needs a key")?;
        match self
            .fetch(kind, name, key.get(1).map_or("", String::as_str))
            .await
        {
            Ok(object) => Ok(object),
            Err(Error::NoSuchEntityException(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// `member` is the second part of the key, for an object that lives under another.
    async fn fetch(&self, kind: IamType, name: &str, member: &str) -> Result<Option<Value>, Error> {
        let iam = &self.0;
        let link = |found: bool| found.then(|| json!({}));
        let attached = |all: Vec<AttachedPolicy>| {
            link(all.iter().any(|policy| policy.policy_arn() == Some(member)))
        };
        let inline = |text: &str| Some(json!({ "Document": document(text) }));
        let profile = || {
            iam.get_instance_profile()
                .instance_profile_name(name)
                .send()
        };
        Ok(match kind {
            IamType::Role => iam
                .get_role()
                .role_name(name)
                .send()
                .await?
                .role
                .map(|role| {
                    json!({
                        "Path": role.path,
                        "CreateDate": role.create_date.secs(),
                        "Description": role.description,
                        "MaxSessionDuration": role.max_session_duration,
                        "Document": role.assume_role_policy_document().map(document),
                        "PermissionsBoundary": boundary(role.permissions_boundary()),
                        "Tags": tags(role.tags()),
                    })
                }),
            IamType::User => iam
                .get_user()
                .user_name(name)
                .send()
                .await?
                .user
                .map(|user| {
                    json!({
                        "Path": user.path,
                        "CreateDate": user.create_date.secs(),
                        "PermissionsBoundary": boundary(user.permissions_boundary()),
                        "Tags": tags(user.tags()),
                    })
                }),
            IamType::Group => {
                let group = iam.get_group().group_name(name).send().await?.group;
                group.map(
                    |group| json!({ "Path": group.path, "CreateDate": group.create_date.secs() }),
                )
            }
            IamType::Policy => self.policy(name).await?,
            IamType::RolePolicy => inline(
                iam.get_role_policy()
                    .role_name(name)
                    .policy_name(member)
                    .send()
                    .await?
                    .policy_document(),
            ),
            IamType::UserPolicy => inline(
                iam.get_user_policy()
                    .user_name(name)
                    .policy_name(member)
                    .send()
                    .await?
                    .policy_document(),
            ),
            IamType::GroupPolicy => inline(
                iam.get_group_policy()
                    .group_name(name)
                    .policy_name(member)
                    .send()
                    .await?
                    .policy_document(),
            ),
            IamType::RoleAttachment => {
                let pages = iam
                    .list_attached_role_policies()
                    .role_name(name)
                    .into_paginator();
                attached(pages.items().send().try_collect().await?)
            }
            IamType::UserAttachment => {
                let pages = iam
                    .list_attached_user_policies()
                    .user_name(name)
                    .into_paginator();
                attached(pages.items().send().try_collect().await?)
            }
            IamType::GroupAttachment => {
                let pages = iam
                    .list_attached_group_policies()
                    .group_name(name)
                    .into_paginator();
                attached(pages.items().send().try_collect().await?)
            }
            IamType::GroupMember => {
                let users = iam
                    .get_group()
                    .group_name(name)
                    .into_paginator()
                    .items()
                    .send()
                    .try_collect()
                    .await?;
                link(users.iter().any(|user| user.user_name == member))
            }
            IamType::InstanceProfile => profile().await?.instance_profile.map(|profile| {
                let created = profile.create_date.secs();
                json!({ "Path": profile.path, "CreateDate": created, "Tags": tags(profile.tags()) })
            }),
            IamType::InstanceProfileRole => {
                let roles = profile()
                    .await?
                    .instance_profile
                    .map(|profile| profile.roles);
                link(roles.iter().flatten().any(|role| role.role_name == member))
            }
            IamType::LoginProfile => {
                let profile = iam
                    .get_login_profile()
                    .user_name(name)
                    .send()
                    .await?
                    .login_profile;
                profile.map(
                    |profile| json!({ "PasswordResetRequired": profile.password_reset_required }),
                )
            }
            IamType::AccessKey => {
                let pages = iam.list_access_keys().user_name(name).into_paginator();
                let keys = pages.items().send().try_collect().await?;
                let key = keys.iter().find(|key| key.access_key_id() == Some(member));
                key.map(|key| json!({ "Status": key.status().map(|status| status.as_str()) }))
            }
        })
    }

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

/// AWS percent-encodes a policy document; moto does so only in some responses.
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
