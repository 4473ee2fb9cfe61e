//! The bucket in which a case keeps its states.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::account::Account;
use crate::api::{Reply, is_not_found};

pub struct Bucket {
    pub name: String,
    pub region: String,
    account: Arc<Account>,
}

impl Bucket {
    pub async fn create(account: Arc<Account>, name: &str, region: &str) -> Result<Self> {
        account.state_bucket.get_or_init(|| name.to_owned());
        let bucket = Self { name: name.to_owned(), region: region.to_owned(), account };
        // S3 rejects a location constraint that names its default region.
        let location = (region != "us-east-1").then(|| json!({ "LocationConstraint": region }));
        bucket.call("s3:CreateBucket", json!({ "CreateBucketConfiguration": location })).await?;
        Ok(bucket)
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        match self.send("s3:GetObject", json!({ "Key": key })).await? {
            Reply::Responded { response, output: Ok(_) } => Ok(Some(response.into_body().into())),
            reply if reply.error().is_some_and(is_not_found) => Ok(None),
            reply => bail!("the state's bucket cannot be read: {}", reply.explanation()),
        }
    }

    pub async fn remove(&self) -> Result<()> {
        let listed = self.call("s3:ListObjectsV2", json!({})).await?;
        for object in listed["Contents"].as_array().into_iter().flatten() {
            self.call("s3:DeleteObject", json!({ "Key": object["Key"] })).await?;
        }
        self.call("s3:DeleteBucket", json!({})).await.map(drop)
    }

    async fn call(&self, name: &str, params: Value) -> Result<Value> {
        match self.send(name, params).await? {
            Reply::Responded { output: Ok(output), .. } => Ok(output),
            reply => bail!("{name} for the state's bucket answered {}", reply.explanation()),
        }
    }

    async fn send(&self, name: &str, mut params: Value) -> Result<Reply> {
        params["Bucket"] = self.name.as_str().into();
        self.account.call(name, &self.region, &params).await
    }
}
