//! The bucket in which a case keeps its states, and the table in which an older engine locks them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::account::Account;
use super::json::items;
use crate::api::{Reply, is_not_found};

const POLL: Duration = Duration::from_secs(1);
const MOST_POLLS: u32 = 120;

pub struct Bucket {
    pub name: String,
    pub region: String,
    account: Arc<Account>,
    /// This cell is set once the table has been made. The table has the bucket's name.
    table: OnceCell<()>,
    /// The table was asked for, whether or not a response came.
    may_have_table: AtomicBool,
}

impl Bucket {
    /// Creates the S3 bucket for a case's state. The account then treats calls that name the bucket as state calls.
    pub async fn create(account: Arc<Account>, name: &str, region: &str) -> Result<Self> {
        account.state_bucket.get_or_init(|| name.to_owned());
        let bucket = Self {
            name: name.to_owned(),
            region: region.to_owned(),
            account,
            table: OnceCell::new(),
            may_have_table: false.into(),
        };
        // S3 rejects a location constraint that names its default region.
        let location = if region == "us-east-1" {
            Value::Null
        } else {
            json!({ "LocationConstraint": region })
        };
        let params = json!({ "CreateBucketConfiguration": location });
        bucket.call("s3:CreateBucket", params).await?;
        Ok(bucket)
    }

    /// Reads one file from the bucket. `None` if the file does not exist.
    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        match self.send("s3:GetObject", json!({ "Key": key })).await? {
            Reply::Responded {
                response,
                output: Ok(_),
            } => Ok(Some(response.into_body().into())),
            reply if reply.error().is_some_and(is_not_found) => Ok(None),
            reply => bail!("the state's bucket cannot be read: {}", reply.explanation()),
        }
    }

    /// Makes the table if it is not there yet, and waits until it can be used.
    pub async fn make_table(&self) -> Result<()> {
        let key = json!({
            "AttributeDefinitions": [{ "AttributeName": "LockID", "AttributeType": "S" }],
            "KeySchema": [{ "AttributeName": "LockID", "KeyType": "HASH" }],
            "BillingMode": "PAY_PER_REQUEST",
        });
        self.may_have_table.store(true, Ordering::SeqCst);
        self.table
            .get_or_try_init(async || self.call("dynamodb:CreateTable", key).await.map(drop))
            .await?;
        for _ in 0..MOST_POLLS {
            let reply = self.send("dynamodb:DescribeTable", json!({})).await?;
            if reply
                .output()
                .is_some_and(|output| output["Table"]["TableStatus"] == "ACTIVE")
            {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
        bail!("the table that locks the state never became active")
    }

    /// Reads the `Info` of the lock on the state at `key` from the DynamoDB table. `None` if there is no table or no
    /// lock.
    pub async fn lock_in_table(&self, key: &str) -> Result<Option<Vec<u8>>> {
        if !self.table.initialized() {
            return Ok(None);
        }
        let lock_id = format!("{}/{key}", self.name);
        let params = json!({ "Key": { "LockID": { "S": lock_id } }, "ConsistentRead": true });
        let output = self.call("dynamodb:GetItem", params).await?;
        Ok(output["Item"]["Info"]["S"].as_str().map(Vec::from))
    }

    /// Deletes the table and the bucket. The bucket is deleted even if the table cannot be.
    pub async fn remove(&self) -> Result<()> {
        let table = self.remove_table().await;
        self.remove_bucket().await.and(table)
    }

    /// Deletes the table, and tries again while it is in use: a table cannot be deleted while it is being made.
    async fn remove_table(&self) -> Result<()> {
        if !self.may_have_table.load(Ordering::SeqCst) {
            return Ok(());
        }
        for _ in 0..MOST_POLLS {
            let reply = self.send("dynamodb:DeleteTable", json!({})).await?;
            if reply
                .error()
                .is_some_and(|error| error.code == "ResourceInUseException")
            {
                tokio::time::sleep(POLL).await;
                continue;
            }
            if reply.output().is_some() || reply.error().is_some_and(is_not_found) {
                return Ok(());
            }
            let reason = reply.explanation();
            bail!("the table that locks the state cannot be deleted: {reason}");
        }
        bail!("the table that locks the state stayed in use")
    }

    /// Deletes the files in the bucket, and then the bucket.
    async fn remove_bucket(&self) -> Result<()> {
        let listed = self.call("s3:ListObjectsV2", json!({})).await?;
        for object in items(&listed["Contents"]) {
            self.call("s3:DeleteObject", json!({ "Key": object["Key"] }))
                .await?;
        }
        self.call("s3:DeleteBucket", json!({})).await?;
        Ok(())
    }

    /// Makes a call that must succeed, and returns its output.
    async fn call(&self, name: &str, params: Value) -> Result<Value> {
        match self.send(name, params).await? {
            Reply::Responded {
                output: Ok(output), ..
            } => Ok(output),
            reply => bail!(
                "{name} for the state's bucket answered {}",
                reply.explanation()
            ),
        }
    }

    /// Makes a call, with the name of the bucket or the table added to its parameters.
    async fn send(&self, name: &str, mut params: Value) -> Result<Reply> {
        let parameter = if name.starts_with("s3:") {
            "Bucket"
        } else {
            "TableName"
        };
        params[parameter] = self.name.as_str().into();
        self.account.call(name, &self.region, &params).await
    }
}
