//! A real AWS account as a [`Backend`]. Its cases share the account, and a guard keeps each to its own objects.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::guard::Guard;
use super::session::AccountSession;
use super::sweep;
use crate::backend::account::Account;
use crate::backend::interface::{Backend, CaseSettings, Sweeper};
use crate::support::shell_word;

impl Backend for AccountSession {
    fn isolate(self: Arc<Self>, case: CaseSettings) -> Result<Arc<Account>> {
        let guard = Guard::new(self.clone(), case.undo, &case.prefix);
        let api = self.aws.api.clone();
        Ok(Account::new(&self.aws.account, api, case.lag, guard))
    }

    fn sweeper(&self) -> Option<&dyn Sweeper> {
        Some(self)
    }
}

#[async_trait]
impl Sweeper for AccountSession {
    async fn sweep(&self) -> Result<Vec<String>> {
        *self.closed.write().await = true;
        sweep::at_end_of_run(&self.aws, &self.journal, self.permissions.patience).await
    }

    fn unswept(&self) -> Vec<String> {
        sweep::unswept(&self.journal)
    }

    fn command(&self) -> String {
        let account = &self.aws.account;
        let journal = self.journal.path.display();
        format!(
            "stackquake sweep --allow-account {account} --yes {}",
            shell_word(&journal.to_string())
        )
    }
}
