//! A real AWS account as a [`Backend`]. Its cases share the account, and a guard keeps each to its own objects.

use std::sync::Arc;

use anyhow::Result;

use super::guard::Guard;
use super::session::AccountSession;
use crate::backend::account::Account;
use crate::backend::custody::Custody;
use crate::backend::interface::{Backend, CaseSettings};

impl Backend for AccountSession {
    fn isolate(self: Arc<Self>, case: CaseSettings) -> Result<Arc<Account>> {
        let guard = Guard::new(self.clone(), case.undo, &case.prefix);
        let api = self.aws.api.clone();
        Ok(Account::new(&self.aws.account, api, case.lag, guard))
    }

    fn custody(&self) -> Option<Arc<Custody>> {
        Some(self.custody.clone())
    }
}
