//! Which service one of Google's hosts belongs to.

const DOMAIN: &str = ".googleapis.com";
/// The provider speaks gRPC to these, which the proxy does not.
const FOR_GRPC: [&str; 2] = ["bigtable.googleapis.com", "bigtableadmin.googleapis.com"];

pub fn is_its_host(host: &str) -> bool {
    host.ends_with(DOMAIN) && !FOR_GRPC.contains(&host)
}

pub(super) fn host_of(service: &str) -> String {
    format!("{service}{DOMAIN}")
}

/// The service of a request. A regional host is `REGION-SERVICE` or `SERVICE.REGION.rep`, and the host `www` has the
/// service at the start of the path.
pub(super) fn service_of<'a>(host: &'a str, path: &'a [String]) -> Option<&'a str> {
    let first_label = host.strip_suffix(DOMAIN)?.split('.').next()?;
    match first_label {
        "www" => path.first().map(String::as_str),
        _ => first_label.rsplit('-').next(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_host_gives_its_service() {
        let path = ["run".to_owned()];
        for host in [
            "run",
            "us-central1-run",
            "run.us-central1.rep",
            "run.mtls",
            "www",
        ] {
            assert_eq!(
                service_of(&format!("{host}{DOMAIN}"), &path),
                Some("run"),
                "{host}"
            );
        }
        assert_eq!(service_of("run.googleapis.com.example", &path), None);
    }
}
