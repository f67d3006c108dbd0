//! The name service behind `MPI_Publish_name` and `MPI_Lookup_name`.

use std::collections::BTreeMap;

use crate::handshake::check_length;
use crate::text::escaped;
use crate::{JobId, NAME_LIMIT};

/// The most names that a job may have published at once.
pub const PUBLISHED_LIMIT: usize = 256;

#[derive(Default)]
pub struct NameService {
    owners: BTreeMap<String, JobId>,
    ports: BTreeMap<JobId, BTreeMap<String, String>>,
}

/// Each request gives the port name, or why it failed.
impl NameService {
    pub fn publish(&mut self, job: JobId, service: String, port: String) -> Result<String, String> {
        check_length("the service's name", &service, NAME_LIMIT)?;
        check_length("the port's name", &port, NAME_LIMIT)?;
        if self.owners.contains_key(&service) {
            return Err(format!("the name \"{}\" is published already", escaped(&service)));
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
            return Err(format!(
                "this job has not published \"{}\" for that port",
                escaped(service)
            ));
        };
        ports.remove(service);
        self.owners.remove(service);
        Ok(port)
    }

    pub fn lookup(&self, service: &str) -> Result<String, String> {
        let port = self.owners.get(service).map(|job| self.ports[job][service].clone());
        port.ok_or_else(|| format!("no job has published the name \"{}\"", escaped(service)))
    }

    pub fn forget(&mut self, job: JobId) {
        for service in self.ports.remove(&job).unwrap_or_default().keys() {
            self.owners.remove(service);
        }
    }
}
