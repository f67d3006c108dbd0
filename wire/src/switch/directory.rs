//! The names that jobs publish.

use std::collections::BTreeMap;

use crate::greeting::fits;
use crate::words::inert;
use crate::{JobId, NAME_LIMIT};

/// The most names that a job may have published at once.
pub const PUBLISHED_LIMIT: usize = 256;

#[derive(Default)]
pub struct Directory {
    owners: BTreeMap<String, JobId>,
    ports: BTreeMap<JobId, BTreeMap<String, String>>,
}

/// Each question is answered with the port, or with why it failed.
impl Directory {
    pub fn publish(&mut self, job: JobId, service: String, port: String) -> Result<String, String> {
        fits("the service's name", &service, NAME_LIMIT)?;
        fits("the port's name", &port, NAME_LIMIT)?;
        if self.owners.contains_key(&service) {
            return Err(format!("the name \"{}\" is published already", inert(&service)));
        }
        let ports = self.ports.entry(job).or_default();
        if ports.len() == PUBLISHED_LIMIT {
            return Err(format!("a job may publish at most {PUBLISHED_LIMIT} names at once"));
        }
        ports.insert(service.clone(), port.clone());
        self.owners.insert(service, job);
        Ok(port)
    }

    pub fn unpublish(&mut self, job: JobId, service: &str, port: String) -> Result<String, String> {
        let Some(ports) = self.ports.get_mut(&job).filter(|all| all.get(service) == Some(&port))
        else {
            return Err(format!("this job has not published \"{}\" for that port", inert(service)));
        };
        ports.remove(service);
        self.owners.remove(service);
        Ok(port)
    }

    pub fn lookup(&self, service: &str) -> Result<String, String> {
        let port = self.owners.get(service).map(|job| self.ports[job][service].clone());
        port.ok_or_else(|| format!("no job has published the name \"{}\"", inert(service)))
    }

    pub fn forget(&mut self, job: JobId) {
        for service in self.ports.remove(&job).unwrap_or_default().keys() {
            self.owners.remove(service);
        }
    }
}
