//! The run's certificate authority. Only its certificate is written down; its key stays in memory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio_rustls::TlsAcceptor;

/// Far longer than a run, and within what macOS accepts for a server's certificate.
const VALID_DAYS: u32 = 300;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    bundle: PathBuf,
    hosts: Mutex<HashMap<String, TlsAcceptor>>,
}

impl Authority {
    /// Generates the authority's key and certificate, and writes the certificate under `scratch` for children to trust.
    pub fn new(scratch: &Path) -> Result<Self> {
        let mut params = params("stackquake run", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, new_key()?)?;
        let folder = scratch.join("trust");
        let bundle = folder.join("ca.pem");
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(&bundle, issuer.pem()))
            .context("cannot write the run's CA certificate")?;
        Ok(Self {
            issuer,
            bundle,
            hosts: Mutex::default(),
        })
    }

    /// The certificate's file, alone in its folder.
    pub fn bundle(&self) -> &Path {
        &self.bundle
    }

    /// Returns the TLS acceptor with which the proxy poses as `host`. The host's certificate is issued on first use.
    pub(super) fn acceptor(&self, host: &str) -> Result<TlsAcceptor> {
        let mut hosts = self.hosts.lock();
        if let Some(acceptor) = hosts.get(host) {
            return Ok(acceptor.clone());
        }
        let acceptor = TlsAcceptor::from(Arc::new(self.server_config(host)?));
        hosts.insert(host.to_owned(), acceptor.clone());
        Ok(acceptor)
    }

    /// TLS settings with a new certificate for the host.
    fn server_config(&self, host: &str) -> Result<ServerConfig> {
        let key = new_key()?;
        let mut params = params("stackquake proxy", vec![host.to_owned()])?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&key, &self.issuer)?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let mut config = builder
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key)?;
        // HTTP/1.1 carries one call at a time, so a reset hits exactly one.
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

/// A key on the curve that Go and this process both have in assembly. Every command makes several handshakes.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

/// The parameters of a certificate that is valid from yesterday.
fn params(name: &str, hosts: Vec<String>) -> Result<CertificateParams> {
    let day = Duration::from_secs(24 * 3600);
    let now = SystemTime::now();
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = (now - day).into();
    params.not_after = (now + day * VALID_DAYS).into();
    Ok(params)
}
