//! `wss://`, for both ends.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{
    ClientConfig, ConfigBuilder, ConfigSide, RootCertStore, ServerConfig, WantsVerifier,
    WantsVersions,
};
use tokio_rustls::TlsAcceptor;

use crate::Error;

/// A server's end, from the PEM files of a certificate chain and of its key.
pub fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor, Error> {
    let certificates = certificates(chain)?;
    let secret = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|_| Error(format!("{} holds no private key in PEM form", key.display())))?;
    let config =
        with_versions(ServerConfig::builder_with_provider(provider())).with_no_client_auth();
    let config = config.with_single_cert(certificates, secret).map_err(|error| {
        Error(format!("cannot use {} with {}: {error}", chain.display(), key.display()))
    })?;
    Ok(Arc::new(config).into())
}

/// The system's certificate authorities, and those in one more PEM file.
pub fn trusted(extra: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, Error> {
    let mut all = rustls_native_certs::load_native_certs().certs;
    if let Some(path) = extra {
        for certificate in certificates(path)? {
            let problem = |error| Error(format!("cannot trust {}: {error}", path.display()));
            RootCertStore::empty().add(certificate.clone()).map_err(problem)?;
            all.push(certificate);
        }
    }
    Ok(all)
}

/// The text of a client's error, with the remedy for the commonest mistake in making a certificate.
pub fn explain_tls(error: impl ToString) -> String {
    let text = error.to_string();
    // rustls gives this cause no type of its own.
    if !text.contains("CaUsedAsEndEntity") {
        return text;
    }
    "the server's certificate is marked as an authority's, as `openssl req -x509` does by default: \
     make it again with `-addext basicConstraints=CA:FALSE`"
        .into()
}

/// A client's end, which trusts what [`trusted`] gives.
pub fn client_config(extra: Option<&Path>) -> Result<Arc<ClientConfig>, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted(extra)?);
    let config = with_versions(ClientConfig::builder_with_provider(provider()));
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()))
}

/// The cryptography that every end uses.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn with_versions<S: ConfigSide>(
    builder: ConfigBuilder<S, WantsVersions>,
) -> ConfigBuilder<S, WantsVerifier> {
    builder.with_safe_default_protocol_versions().expect("ring supports them")
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>();
    let problem = || Error(format!("{} holds no certificate in PEM form", path.display()));
    all.ok().filter(|all| !all.is_empty()).ok_or_else(problem)
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let problem = |error| Error(format!("cannot read {}: {error}", path.display()));
    let bytes = std::fs::read(path).map_err(problem)?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
