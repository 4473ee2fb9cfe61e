//! What the guards of all of a run's cases share for one server.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::swept::SweptServer;
use crate::backend::custody::{Custody, Journal, Permissions, ServerNote};
use crate::backend::server::link::Link;
use crate::target::ServerSpec;

pub struct Keeper {
    pub(super) spec: Arc<ServerSpec>,
    pub(super) link: Link,
    pub(super) permissions: Permissions,
    custody: Mutex<Option<Arc<Custody>>>,
    /// What experiments have shown, by the kind of create that each was for.
    pub(super) learnt: Mutex<HashMap<String, Undo>>,
    /// An object that a case's sweep could not delete. No more are created after that, so that they do not pile up.
    pub(super) undeleted: Mutex<Option<String>>,
}

/// How the objects of one kind of create are deleted.
#[derive(Clone)]
pub(super) enum Undo {
    /// An object's address is this path with the object's name after it.
    ByName(String),
    /// The server picks each object's id, and its listing shows every object.
    ById,
}

impl Keeper {
    pub fn new(spec: Arc<ServerSpec>, link: Link, permissions: Permissions) -> Self {
        Self {
            spec,
            link,
            permissions,
            custody: Mutex::default(),
            learnt: Mutex::default(),
            undeleted: Mutex::default(),
        }
    }

    pub fn used_custody(&self) -> Option<Arc<Custody>> {
        self.custody.lock().clone()
    }

    /// The run's writes to the server. Their journal is created at the first write.
    pub(super) fn custody(&self) -> Result<Arc<Custody>, String> {
        let mut custody = self.custody.lock();
        if let Some(custody) = &*custody {
            return Ok(custody.clone());
        }
        let spec = &self.spec;
        let note = ServerNote {
            name: spec.name.clone(),
            entry: spec.written.clone().unwrap_or_default(),
            file: std::path::absolute(&spec.place.file).unwrap_or_default(),
        };
        let journal = Journal::create(&spec.address.to_string(), None, Some(note))
            .map_err(|error| format!("{error:#}"))?;
        let created = Custody::new(Arc::new(self.swept()), journal, self.permissions.clone());
        Ok(custody.insert(created.into()).clone())
    }

    pub(super) fn swept(&self) -> SweptServer {
        SweptServer {
            spec: self.spec.clone(),
            link: self.link.clone(),
            is_run_alive: true,
            headers: None,
        }
    }
}
