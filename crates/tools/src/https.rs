//! HTTPS clients for the harness's own requests.

use std::path::Path;
use std::time::Duration;

use stackquake_judge::support::Problem;

/// A client that honours the proxy variables and the system's certificates, and also trusts the PEM file
/// that `bundle_variable` names. It hands over bodies as they were served, with no decompression.
pub fn client_builder(bundle_variable: &str) -> Result<reqwest::ClientBuilder, Problem> {
    let builder = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(15))
        .no_gzip();
    let Some(path) = std::env::var_os(bundle_variable).filter(|path| !path.is_empty()) else {
        return Ok(builder);
    };
    match read_certificates(Path::new(&path)) {
        Ok(certificates) => Ok(builder.tls_certs_merge(certificates)),
        Err(error) => {
            let path = path.display();
            let message = format!("{bundle_variable} names {path}, which cannot be read: {error}");
            Err(Problem::new(message).hint("point it at a file of PEM certificates, or unset it"))
        }
    }
}

fn read_certificates(path: &Path) -> anyhow::Result<Vec<reqwest::Certificate>> {
    let pem = std::fs::read(path)?;
    Ok(reqwest::Certificate::from_pem_bundle(&pem)?)
}
