//! Which Python, and which SDKs, a Pulumi program runs with.

use std::collections::BTreeMap;

use futures::future::try_join_all;

use crate::engine::Python;
use crate::model::{ProviderAddress, Source, Version};
use crate::program::Program;
use crate::toolchain::{Binary, Tool, ToolError, Toolchain};

/// Chooses the Python for a Pulumi program: the user's environment if there is one, and otherwise installs an
/// interpreter and SDKs that match the providers. Returns `None` for a program in another language.
pub(super) async fn python_for(
    program: &Program,
    providers: &BTreeMap<ProviderAddress, Binary>,
    toolchain: &Toolchain,
) -> Result<Option<Python>, ToolError> {
    if !program.is_python() {
        return Ok(None);
    }
    if let Some(interpreter) = program.own_python().or(Toolchain::users_python()?) {
        return Ok(Some(Python {
            interpreter,
            sdks: BTreeMap::new(),
        }));
    }
    let mut wanted = vec![("pulumi".to_owned(), Source::Default)];
    for (address, binary) in providers {
        wanted.extend(sdk_of(address, binary, program));
    }
    let mut installs = Vec::new();
    for (package, source) in wanted {
        installs.push(install_sdk(toolchain, package, source));
    }
    let sdks = try_join_all(installs).await?.into_iter().collect();
    Ok(Some(Python {
        interpreter: toolchain.pulumi_python().await?,
        sdks,
    }))
}

async fn install_sdk(
    toolchain: &Toolchain,
    package: String,
    source: Source,
) -> Result<(String, Binary), ToolError> {
    let sdk = toolchain.get(&Tool::Sdk(package.clone()), &source).await?;
    Ok((package, sdk))
}

/// Whether a version is that of a release. Pulumi gives an unreleased build 0.0.N, or a prerelease version.
fn is_release(version: &Version) -> bool {
    !version.is_prerelease() && !version.to_string().starts_with("0.0.")
}

/// The SDK for `pulumi-aws` of this major version, or else the pinned one.
fn aws_sdk(major: Option<u64>) -> (String, Source) {
    let source = major.map_or(Source::Default, Toolchain::aws_sdk);
    ("pulumi-aws".into(), source)
}

/// The package and version of the Python SDK for a provider's build. A released Pulumi plugin has an SDK of the same
/// version. Behind the adapter, the SDK has the major version that the project asks for, or else that of the
/// `pulumi-aws` which is built on this provider. Returns `None` for an unreleased plugin other than `aws`.
fn sdk_of(
    address: &ProviderAddress,
    binary: &Binary,
    program: &Program,
) -> Option<(String, Source)> {
    let release = binary.version.clone().filter(is_release);
    match (address.pulumi_package(), release) {
        (Some(_), Some(release)) => Some((address.name.clone(), Source::Version(release))),
        (Some("aws"), None) => Some(aws_sdk(program.aws_sdk)),
        (Some(_), None) => None,
        (None, release) => {
            // `pulumi-aws` N+1 is built on terraform-provider-aws N.
            let built_on_release = release.map(|release| release.major() + 1);
            Some(aws_sdk(program.aws_sdk.or(built_on_release)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sdk_fits_the_plugin_the_project_or_the_adapted_provider() {
        let chosen = |address: ProviderAddress, version: &str, aws_sdk| {
            let binary = Binary {
                path: "p".into(),
                version: version.parse().ok(),
                sha256: String::new(),
            };
            let mut program = Program::default();
            program.aws_sdk = aws_sdk;
            let (package, source) = sdk_of(&address, &binary, &program)?;
            Some(format!(
                "{package} {}",
                source.written().unwrap_or_default()
            ))
        };
        let (plugin, adapted) = (ProviderAddress::plugin, || {
            ProviderAddress::hashicorp("aws")
        });
        assert_eq!(
            chosen(plugin("aws"), "6.31.0", Some(7)).unwrap(),
            "pulumi-aws 6.31.0"
        );
        assert_eq!(
            chosen(plugin("aws-native"), "1.2.0", None).unwrap(),
            "pulumi-aws-native 1.2.0"
        );
        assert_eq!(chosen(plugin("aws-native"), "a path", None), None);
        for (address, version, asked, start) in [
            (adapted(), "5.45.0", None, "pulumi-aws 6."),
            (adapted(), "6.46.0", None, "pulumi-aws 7."),
            (adapted(), "6.46.0", Some(6), "pulumi-aws 6."),
            (plugin("aws"), "7.1.0-alpha.1", Some(6), "pulumi-aws 6."),
        ] {
            assert!(
                chosen(address, version, asked).unwrap().starts_with(start),
                "{version}"
            );
        }
    }
}
