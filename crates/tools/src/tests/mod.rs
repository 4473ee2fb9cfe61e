mod real;
mod stand_in;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use self::stand_in::StandIn;
use super::sources::Sources;
use super::*;
use stackquake_judge::model::Source;

/// An empty cache and a registry. Each `run` stands for a process: it has its own memory and its own locks.
struct World {
    cache: TempDir,
    registry: StandIn,
}

impl World {
    async fn new() -> Self {
        Self {
            cache: TempDir::new().unwrap(),
            registry: StandIn::start().await,
        }
    }

    fn run(&self) -> Toolchain {
        Toolchain::at(self.cache.path().to_owned(), self.registry.url.clone())
    }

    /// A run that has both mirrors, and a registry that cannot be used.
    fn run_with_mirrors(&self) -> Toolchain {
        let url = |path| format!("{}/{path}/", self.registry.url).parse().ok();
        let sources = Sources {
            registry: String::new(),
            conda_mirror: url("channel"),
            provider_mirror: url("providers"),
        };
        Toolchain::with_sources(self.cache.path().to_owned(), sources)
    }

    fn downloads(&self) -> usize {
        self.registry.state.downloads.load(SeqCst)
    }
}

async fn widget(toolchain: &Toolchain, source: Source) -> Result<Binary, ToolError> {
    toolchain
        .provider(&"acme/widget".parse().unwrap(), &source)
        .await
}

fn exactly(version: &str) -> Source {
    Source::Version(version.parse().unwrap())
}

fn matching(constraint: &str) -> Source {
    Source::Matching(constraint.parse().unwrap())
}

fn content(binary: Result<Binary, ToolError>) -> String {
    fs::read_to_string(binary.unwrap().path).unwrap()
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn build(path: &Path, content: &str) {
    fs::write(path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[track_caller]
fn assert_bad_input(result: Result<Binary, ToolError>, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.is_bad_input() && error.to_string().contains(words),
        "{error}"
    );
}

#[tokio::test]
async fn a_provider_is_installed_from_its_registry_and_kept_once() {
    let world = World::new().await;
    let run = world.run();
    // Spawned, which also proves that the future is `Send`.
    let binary = tokio::spawn(async move { widget(&run, exactly("1.1.0")).await })
        .await
        .unwrap()
        .unwrap();
    assert_eq!(binary.sha256, digest("1.1.0"));
    assert_eq!(
        fs::metadata(&binary.path).unwrap().permissions().mode() & 0o777,
        0o755
    );
    assert_eq!(
        fs::read_dir(binary.path.parent().unwrap()).unwrap().count(),
        2,
        "the executable and its receipt"
    );
}

#[tokio::test]
async fn what_is_installed_is_preferred_to_what_is_newest() {
    let world = World::new().await;
    assert_eq!(
        content(widget(&world.run(), matching("~> 1.0, != 1.3.0")).await),
        "1.1.0"
    );
    assert_eq!(
        content(widget(&world.run(), Source::Default).await),
        "1.1.0"
    );
    // Not the prerelease, nor 2.2.0, which is built for another platform.
    assert_eq!(
        content(widget(&world.run(), matching(">= 2")).await),
        "2.1.0"
    );
    assert_eq!(
        content(widget(&world.run(), Source::Default).await),
        "2.1.0"
    );
}

#[tokio::test]
async fn a_warm_cache_makes_no_request() {
    let world = World::new().await;
    widget(&world.run(), exactly("1.0.0")).await.unwrap();
    world.registry.state.requests.store(0, SeqCst);
    for source in [exactly("1.0.0"), matching("~> 1.0"), Source::Default] {
        assert_eq!(
            widget(&world.run(), source).await.unwrap().sha256,
            digest("1.0.0")
        );
    }
    assert_eq!(world.registry.state.requests.load(SeqCst), 0);
}

#[tokio::test]
async fn a_wrong_checksum_installs_nothing_and_is_not_asked_for_twice() {
    let world = World::new().await;
    world.registry.state.wrong_checksum.store(true, SeqCst);
    let run = world.run();
    for _ in 0..2 {
        assert!(matches!(
            widget(&run, exactly("1.0.0")).await,
            Err(ToolError::Checksum { .. })
        ));
    }
    assert_eq!((run.slots().unwrap().len(), world.downloads()), (0, 1));
}

#[tokio::test]
async fn a_missing_version_names_the_nearest() {
    let world = World::new().await;
    let run = world.run();
    assert_bad_input(
        widget(&run, exactly("1.2.0")).await,
        "nearest versions are 1.0.0, 1.1.0, 1.3.0, 2.0.0",
    );
    assert_bad_input(
        widget(&run, matching("~> 7.0")).await,
        "0.9.0, 1.3.0, 2.1.0, 3.0.0-beta1",
    );
    assert_bad_input(
        run.provider(&"acme/gadget".parse().unwrap(), &Source::Default)
            .await,
        "check the name",
    );
}

#[tokio::test]
async fn a_registry_that_is_down_is_not_the_users_mistake() {
    let world = World::new().await;
    world.registry.state.down.store(true, SeqCst);
    let error = widget(&world.run(), exactly("1.0.0")).await.unwrap_err();
    assert!(
        !error.is_bad_input() && error.to_string().contains("could not reach the registry"),
        "{error}"
    );
}

#[tokio::test]
async fn each_request_to_a_registry_is_tried_again_after_a_passing_failure() {
    let world = World::new().await;
    world.registry.state.flaky.store(true, SeqCst);
    let binary = widget(&world.run(), exactly("1.0.0")).await;
    assert_eq!(content(binary), "1.0.0");
}

#[tokio::test]
async fn a_provider_that_the_registry_lacks_is_asked_for_once() {
    let world = World::new().await;
    let address = "acme/gadget".parse().unwrap();
    let missing = world.run().provider(&address, &Source::Default).await;
    assert_bad_input(missing, "found no acme/gadget");
    // One request finds the registry's services, and the other lists the versions.
    assert_eq!(world.registry.state.requests.load(SeqCst), 2);
}

#[tokio::test]
async fn a_mirror_gives_the_newest_version_that_it_has_for_this_platform() {
    let world = World::new().await;
    let binary = widget(&world.run_with_mirrors(), Source::Default).await;
    assert_eq!(content(binary), "1.1.0");
}

#[tokio::test]
async fn a_mirrors_archive_must_have_its_hash() {
    let world = World::new().await;
    let result = widget(&world.run_with_mirrors(), exactly("1.0.0")).await;
    assert!(matches!(result, Err(ToolError::Checksum { .. })));
}

#[tokio::test]
async fn a_version_that_a_mirror_lacks_names_the_nearest() {
    let world = World::new().await;
    assert_bad_input(
        widget(&world.run_with_mirrors(), exactly("2.2.0")).await,
        "in the mirror\n  hint: the nearest versions are 1.0.0, 1.1.0",
    );
}

#[tokio::test]
async fn a_conda_mirror_serves_both_the_index_and_the_packages() {
    let world = World::new().await;
    let run = world.run_with_mirrors();
    let result = run.engine("opentofu", &exactly("0.0.7")).await;
    // The stand-in's package is not the one in its index, so the error shows where the download came from.
    let Err(ToolError::Checksum { file, .. }) = result else {
        panic!("{result:?}");
    };
    assert!(file.starts_with(&format!("{}/channel/", world.registry.url)));
}

#[tokio::test]
async fn an_interrupted_install_is_not_used_and_is_redone() {
    let world = World::new().await;
    world.registry.state.stall.store(true, SeqCst);
    let run = world.run();
    tokio::select! {
        result = widget(&run, exactly("1.0.0")) => panic!("half a download gave {result:?}"),
        () = world.registry.state.stalled.notified() => {}
    }
    assert!(!run.slots().unwrap()[0].is_installed());
    assert_eq!(
        content(widget(&world.run(), Source::Default).await),
        "2.1.0"
    );
    assert_eq!(
        content(widget(&world.run(), exactly("1.0.0")).await),
        "1.0.0"
    );
}

#[tokio::test]
async fn a_broken_download_is_retried_and_cannot_be_pruned_meanwhile() {
    let world = World::new().await;
    let (run, state) = (world.run(), &world.registry.state);
    state.stall.store(true, SeqCst);
    let (binary, ()) = tokio::join!(widget(&run, exactly("1.0.0")), async {
        state.stalled.notified().await;
        assert_eq!(
            world.run().slots().unwrap()[0].prune().unwrap(),
            Pruned::InUse
        );
        state.hang_up.notify_one();
    });
    assert_eq!((content(binary).as_str(), world.downloads()), ("1.0.0", 2));
}

#[tokio::test]
async fn a_truncated_executable_is_installed_again() {
    let world = World::new().await;
    fs::write(
        widget(&world.run(), exactly("1.0.0")).await.unwrap().path,
        "1",
    )
    .unwrap();
    assert_eq!(
        content(widget(&world.run(), exactly("1.0.0")).await),
        "1.0.0"
    );
}

#[tokio::test]
async fn concurrent_requests_and_runs_download_once() {
    let world = World::new().await;
    let runs = [world.run(), world.run()];
    let sources = [exactly("2.1.0"), exactly("2.1.0"), Source::Default];
    let requests = runs
        .iter()
        .flat_map(|run| sources.clone().map(|source| widget(run, source)));
    for binary in futures::future::join_all(requests).await {
        assert_eq!(content(binary), "2.1.0");
    }
    assert_eq!(world.downloads(), 1);
}

#[tokio::test]
async fn a_tool_can_be_pruned_only_once_its_run_has_ended() {
    let world = World::new().await;
    let run = world.run();
    let binary = widget(&run, exactly("1.0.0")).await.unwrap();
    let slot = world.run().slots().unwrap().remove(0);
    assert_eq!(slot.prune().unwrap(), Pruned::InUse);
    assert!(binary.path.exists());
    drop(run);
    assert!(matches!(
        slot.prune().unwrap(),
        Pruned::Removed { bytes: 5.. }
    ));
    assert!(!binary.path.exists());
}

#[tokio::test]
async fn a_users_build_is_hashed_again_only_when_it_changes() {
    let (world, folder) = (World::new().await, TempDir::new().unwrap());
    let path = folder.path().join("terraform-provider-widget");
    let hash = async || {
        widget(&world.run(), Source::Path(path.clone()))
            .await
            .unwrap()
            .sha256
    };
    build(&path, "one");
    assert_eq!(hash().await, digest("one"));

    // A doctored memo shows that the file itself is not read.
    let memo = fs::read_dir(world.cache.path().join("hashes"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(
        &memo,
        fs::read_to_string(&memo)
            .unwrap()
            .replace(&digest("one"), &digest("memo")),
    )
    .unwrap();
    assert_eq!(hash().await, digest("memo"));

    // A reproducible build: the same size and modification time.
    let rebuilt = folder.path().join("next");
    build(&rebuilt, "two");
    fs::File::open(&rebuilt)
        .unwrap()
        .set_modified(fs::metadata(&path).unwrap().modified().unwrap())
        .unwrap();
    fs::rename(&rebuilt, &path).unwrap();
    assert_eq!(hash().await, digest("two"));
}

#[tokio::test]
async fn a_folder_must_hold_exactly_one_build() {
    let (world, folder) = (World::new().await, TempDir::new().unwrap());
    let find =
        async |name: &str| widget(&world.run(), Source::Path(folder.path().join(name))).await;
    build(
        &folder.path().join("terraform-provider-widgets"),
        "another provider",
    );
    assert_bad_input(find("").await, "holds no executable");
    assert_bad_input(find("absent").await, "No such file");

    build(
        &folder.path().join("terraform-provider-widget_v9.0.0"),
        "mine",
    );
    assert_eq!(find("").await.unwrap().version, None);
    assert_eq!(content(find("").await), "mine");

    fs::write(folder.path().join("terraform-provider-widget"), "plain").unwrap();
    assert_bad_input(
        find("").await,
        "terraform-provider-widget and terraform-provider-widget_v9.0.0",
    );
    assert_bad_input(
        find("terraform-provider-widget").await,
        "not an executable file",
    );
}

#[tokio::test]
async fn what_is_no_engine_is_refused() {
    let run = World::new().await.run();
    assert_bad_input(run.engine("aws", &Source::Default).await, "not an engine");
    assert_bad_input(
        run.engine("terraform", &Source::Path("/usr/bin/true".into()))
            .await,
        "gave no version",
    );
}
