//! How a node reaches other nodes: through a relay and the direct links that it introduces,
//! through a cluster's own MPI, or not at all.

mod buffers;
mod launcher;
mod link;
mod mpi;
mod private;
mod session;
mod sockets;

use std::io;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rmpi_relay::{Endpoint, Socket};
use rmpi_wire::{Hello, JobInfo, NodeIdentity};

pub use launcher::Launch;
pub use link::{Doorbell, Link, LinkError};
use mpi::Cluster;
use private::LocalSwitch;
use session::Session;
use sockets::{DEFAULT_LISTEN, SocketLink};

/// The PEM file of authorities that `RMPI_WASM_CA` names.
pub fn named_authorities() -> Option<PathBuf> {
    std::env::var_os("RMPI_WASM_CA").filter(|name| !name.is_empty()).map(PathBuf::from)
}

/// This machine's name.
pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the array has room for that many bytes, and its last stays a terminator.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into()
}

/// Where nodes meet. Its clones are the same network.
#[derive(Clone)]
pub struct Network {
    kind: Arc<Kind>,
    /// Where a node listens for direct links.
    listen: Option<SocketAddr>,
    pub(crate) reports_waiting: bool,
}

enum Kind {
    Private(LocalSwitch),
    Mpi(Arc<Cluster>),
    Relay { endpoint: Endpoint, token: Option<String> },
    Service(fn() -> io::Result<UnixStream>),
}

impl Network {
    fn new(kind: Kind) -> Self {
        Self { kind: Arc::new(kind), listen: Some(DEFAULT_LISTEN), reports_waiting: true }
    }

    /// A network inside this process, with no sockets.
    pub fn private() -> Self {
        Self::new(Kind::Private(LocalSwitch::new()))
    }

    /// The relay at a `ws://` or `wss://` URL, to which each [`join`](Self::join) connects. Its
    /// certificate must come from one of the system's authorities, or from one in the PEM file
    /// `authorities`, which is by default the one that `RMPI_WASM_CA` names.
    pub fn relay(
        url: &str,
        token: Option<String>,
        authorities: Option<&Path>,
    ) -> Result<Self, LinkError> {
        let named = named_authorities();
        let authorities = authorities.or(named.as_deref());
        let endpoint = Endpoint::new(url, authorities).map_err(LinkError::new)?;
        Ok(Self::new(Kind::Relay { endpoint, token }))
    }

    /// Where the nodes of a relay listen for direct links from the other nodes of their job. By
    /// default that is a free port on loopback. With `None`, all packets go through the relay.
    pub fn direct_links(self, listen: Option<SocketAddr>) -> Self {
        Self { listen, ..self }
    }

    /// Whether a node says for which others it waits, as it does by default.
    pub fn report_waiting(self, reports_waiting: bool) -> Self {
        Self { reports_waiting, ..self }
    }

    /// The relay of the service that runs this process. `link` makes a connection that it serves.
    pub fn service(link: fn() -> io::Result<UnixStream>) -> Self {
        Self::new(Kind::Service(link))
    }

    /// The cluster's own MPI, from `libmpi_abi` or the library that `RMPI_WASM_MPI_LIBRARY` names.
    /// It is finalized when the last link closes, or if none was opened, when the network is dropped.
    /// It fails if a launcher has started another number of processes than the library finds.
    pub fn mpi() -> Result<Self, LinkError> {
        let launch = Launch::detect()?;
        let cluster = Cluster::start()?;
        launch.into_iter().try_for_each(|launch| launch.check_mpi_size(cluster.nodes))?;
        Ok(Self::new(Kind::Mpi(cluster)))
    }

    /// Call this just before the process exits. If the cluster's MPI has failed, as it does when a node
    /// is lost, this ends all of the launcher's processes with `status`, through `MPI_Abort`.
    pub fn abort_failed_mpi(status: u8) {
        mpi::abort_if_abandoned(status);
    }

    /// This node's index and the number of nodes, if the network decides them, as MPI does.
    pub fn place(&self) -> Option<(u32, u32)> {
        let Kind::Mpi(cluster) = &*self.kind else { return None };
        Some((cluster.index, cluster.nodes))
    }

    /// Whether jobs that were started separately can reach it.
    pub fn is_open(&self) -> bool {
        matches!(*self.kind, Kind::Relay { .. } | Kind::Service(_))
    }

    /// The relay and the token, for a node that connects by itself, as a tab does.
    pub(crate) fn relay_access(&self) -> Option<(&Endpoint, Option<&str>)> {
        let Kind::Relay { endpoint, token } = &*self.kind else { return None };
        Some((endpoint, token.as_deref()))
    }

    /// Joins as a node of `job_info`, or as a whole job, and blocks until the job starts or `stop`
    /// says so. Meanwhile `waiting` is told for whom it waits, whenever that changes.
    pub fn join(
        &self,
        label: impl Into<String>,
        job_info: Option<JobInfo>,
        waiting: &mut dyn FnMut(String),
        stop: &dyn Fn() -> bool,
    ) -> Result<(NodeIdentity, Box<dyn Link>), LinkError> {
        let mut hello = Hello { token: None, job_info, label: label.into(), resume: None };
        match &*self.kind {
            Kind::Private(switch) => Session::join(switch.connect(), &hello, waiting, stop),
            Kind::Mpi(cluster) => {
                Session::join(cluster.connect(hello.job_info.as_mut())?, &hello, waiting, stop)
            }
            Kind::Relay { endpoint, token } => {
                hello.token.clone_from(token);
                let socket = endpoint.connect(stop).map_err(LinkError::new)?;
                SocketLink::join(socket, Some(endpoint), self.listen, hello, waiting, stop)
            }
            Kind::Service(link) => {
                // The machine's name is not a tenant's to know, and its network not a tenant's to dial.
                hello.label = "a job of the service".into();
                let socket = link().and_then(|stream| Socket::joined(stream.into()));
                SocketLink::join(socket.map_err(LinkError::new)?, None, None, hello, waiting, stop)
            }
        }
    }
}
