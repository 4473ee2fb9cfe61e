//! Makes the certificate authority with which the cluster's controller signs certificate requests.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, KeyUsagePurpose};

/// Writes `signer.crt` and `signer.key` to a server's folder. Nothing trusts this authority, not even the server.
pub fn write_signer(folder: &Path) -> Result<()> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let key = KeyPair::generate()?;
    fs::write(folder.join("signer.crt"), params.self_signed(&key)?.pem())?;
    fs::write(folder.join("signer.key"), key.serialize_pem())?;
    Ok(())
}
