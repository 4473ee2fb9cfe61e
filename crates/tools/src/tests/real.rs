//! The real tools, from conda-forge and PyPI into the user's own cache. The registry is still the stand-in.

use std::process::Command;

use super::*;
use crate::cache::Install;
use crate::conda::Conda;
use stackquake_judge::model::Source;

async fn toolchain() -> (Toolchain, StandIn) {
    let registry = StandIn::start().await;
    (
        Toolchain::at(
            Toolchain::open().unwrap().root().to_owned(),
            registry.url.clone(),
        ),
        registry,
    )
}

#[tokio::test]
async fn the_pinned_engines_run_and_report_their_versions() {
    let (toolchain, _registry) = toolchain().await;
    // A cache of its own, so that the hashes are worked out and not remembered.
    let other = World::new().await;
    for (name, version) in [("terraform", "1.15.5"), ("opentofu", "1.11.5")] {
        let installed = toolchain.engine(name, &Source::Default).await.unwrap();
        let asked = other
            .run()
            .engine(name, &Source::Path(installed.path))
            .await
            .unwrap();
        assert_eq!(asked.version.unwrap().to_string(), version);
        assert_eq!(asked.sha256, installed.sha256);
    }
}

#[tokio::test]
async fn providers_of_both_package_layouts_run() {
    let (toolchain, _registry) = toolchain().await;
    for (source, version) in [(matching(">= 5"), "6.46.0"), (exactly("3.31.0"), "3.31.0")] {
        let binary = toolchain
            .provider(&"aws".parse().unwrap(), &source)
            .await
            .unwrap();
        assert_eq!(binary.version.unwrap().to_string(), version);
        let said = Command::new(binary.path)
            .env_clear()
            .output()
            .unwrap()
            .stderr;
        assert!(String::from_utf8_lossy(&said).contains("This binary is a plugin"));
    }
}

#[tokio::test]
async fn python_has_moto_and_the_models() {
    let (toolchain, _registry) = toolchain().await;
    let python = toolchain.python().await.unwrap();
    let script = "import moto.server; print(moto.__version__)";
    let output = Command::new(&python.interpreter)
        .args(["-I", "-c", script])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout).trim(),
        crate::moto_lock::MOTO
    );
    assert!(
        toolchain
            .models()
            .await
            .unwrap()
            .join("iam/2010-05-08")
            .is_dir()
    );
}

#[tokio::test]
async fn a_version_that_conda_forge_lacks_names_its_neighbours_and_the_unreachable_registry() {
    let (toolchain, registry) = toolchain().await;
    registry.state.down.store(true, SeqCst);
    let missing = toolchain
        .provider(&"aws".parse().unwrap(), &exactly("5.45.99"))
        .await;
    assert_bad_input(missing.clone(), "5.45.0, 5.46.0");
    assert_bad_input(missing, "could not reach the registry");
    assert_bad_input(
        toolchain
            .provider(&"awz".parse().unwrap(), &Source::Default)
            .await,
        "did you mean `aws`",
    );
}

/// Without a wheel, the first run on that platform would need a compiler and the package's own build tools.
#[tokio::test]
async fn the_emulators_packages_have_wheels_for_every_released_platform() {
    let (toolchain, _registry) = toolchain().await;
    let interpreter = toolchain.python().await.unwrap().interpreter;
    let conda = Conda::new(archive::client().unwrap(), toolchain.root(), None);
    let cache = TempDir::new().unwrap();
    let slot = Slot::new(cache.path(), Tool::Moto, "0.0.0".parse().unwrap());
    let resolve_all = async |install: Install| {
        conda
            .environment(&install.folder, &[python::UV], &install)
            .await?;
        for (os, arch, platform) in [
            ("linux", "aarch64", "aarch64-manylinux_2_28"),
            ("macos", "aarch64", "aarch64-apple-darwin"),
            ("macos", "x86_64", "x86_64-apple-darwin"),
        ] {
            let locked = moto_lock::requirements(os, arch);
            let mut uv = python::pip_install(&install.folder, &locked, &install)?;
            uv.args(["--dry-run", "--require-hashes", "--only-binary=:all:"])
                .args(["--target=unused", "--python-platform", platform, "--python"])
                .arg(&interpreter);
            python::run(&mut uv, platform, &install).await?;
        }
        Ok(install.folder.join("bin/uv"))
    };
    if let Err(error) = slot.get(resolve_all).await {
        panic!("{error}");
    }
}
