//! Which Python, and which SDKs, a Pulumi program runs with.

use std::collections::BTreeMap;

use crate::engine::Python;
use crate::model::{ProviderAddress, Source};
use crate::program::Program;
use crate::toolchain::{Binary, Tool, ToolError, Toolchain};

/// The user's own environment if there is one, and otherwise SDKs that fit the providers.
/// `None` is for a program in another language.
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
    let of_providers = providers
        .iter()
        .filter_map(|(address, binary)| sdk_of(address, binary, program));
    let wanted = [("pulumi".to_owned(), Source::Default)]
        .into_iter()
        .chain(of_providers);
    let each = wanted.map(async |(package, source)| {
        Ok::<_, ToolError>((
            package.clone(),
            toolchain.get(&Tool::Sdk(package), &source).await?,
        ))
    });
    let sdks = futures::future::try_join_all(each.collect::<Vec<_>>())
        .await?
        .into_iter()
        .collect();
    Ok(Some(Python {
        interpreter: toolchain.pulumi_python().await?,
        sdks,
    }))
}

/// A plugin's release has an SDK of the same version. Behind the adapter, the SDK is of the major version that the
/// project asks for, or else of the one that was built on this provider.
fn sdk_of(
    address: &ProviderAddress,
    binary: &Binary,
    program: &Program,
) -> Option<(String, Source)> {
    // Pulumi gives a build that is not released a version of 0.0.N, or that of a prerelease.
    let release = binary
        .version
        .clone()
        .filter(|it| !it.is_prerelease() && !it.to_string().starts_with("0.0."));
    let aws = |major: Option<u64>| {
        (
            "pulumi-aws".into(),
            major.map_or(Source::Default, Toolchain::aws_sdk),
        )
    };
    match (address.pulumi_package(), release) {
        (Some(_), Some(release)) => Some((address.name.clone(), Source::Version(release))),
        (Some("aws"), None) => Some(aws(program.aws_sdk)),
        (Some(_), None) => None,
        (None, release) => Some(aws(program.aws_sdk.or(release.map(|it| it.major() + 1)))),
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
