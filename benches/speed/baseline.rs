//! Apply, plan and destroy without stackquake. `init`, and the start of the emulator and of the
//! reattached provider, are left out of the figures.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::json;

use crate::measure::{Cost, measure, median};
use crate::{Bench, TRIO, succeed};

const SOURCE: &str = "registry.terraform.io/hashicorp/aws";
const MOTO: &str = "import sys
from moto.server import ThreadedMotoServer
server = ThreadedMotoServer('127.0.0.1', 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()";

/// A server, and the first line that it printed.
struct Server(Child, String);

impl Server {
    fn start(command: &mut Command) -> Result<Self> {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        Ok(Self(child, line.trim().to_owned()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The plain CLI, as Terratest drives it; then with one provider process, as terraform-plugin-testing does.
pub fn cycles(bench: &Bench<'_>) -> Result<[Cost; 2]> {
    let (terraform, provider) = (bench.tool("terraform")?, bench.tool("aws")?);
    let home = bench.0.join("baseline");
    let arch = if cfg!(target_arch = "aarch64") {
        "linux_arm64"
    } else {
        "linux_amd64"
    };
    let mirror = home.join("mirror").join(SOURCE).join("6.46.0").join(arch);
    std::fs::create_dir_all(&mirror)?;
    std::os::unix::fs::symlink(&provider, mirror.join("terraform-provider-aws_v6.46.0"))?;
    std::fs::copy(Path::new(TRIO).join("main.tf"), home.join("main.tf"))?;
    let clean = |program: &Path| {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(&home)
            .env("HOME", &home)
            .env("TMPDIR", &home);
        command
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("CHECKPOINT_DISABLE", "1");
        command
    };
    let moto = Server::start(clean(&bench.tool("moto")?).args(["-I", "-c", MOTO]))?;
    let with_cloud = |program: &Path| {
        let mut command = clean(program);
        command
            .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", moto.1))
            .env("AWS_REGION", "us-east-1");
        command
            .env("AWS_ACCESS_KEY_ID", "dummy")
            .env("AWS_SECRET_ACCESS_KEY", "dummy");
        command
    };
    let cycles = |reattach: Option<String>| {
        let cycle = || {
            for arguments in [
                &["apply", "-auto-approve"][..],
                &["plan", "-detailed-exitcode"],
                &["destroy", "-auto-approve"],
            ] {
                succeed(
                    with_cloud(&terraform)
                        .args(arguments)
                        .envs(reattach.iter().map(|to| ("TF_REATTACH_PROVIDERS", to))),
                )?;
            }
            Ok(())
        };
        cycle()?;
        median((0..3).map(|_| measure(cycle)))
    };
    succeed(clean(&terraform).args(["init", "-plugin-dir=mirror"]))?;
    let plain = cycles(None)?;

    // With the lock file, the engine would still hash the provider for each command.
    std::fs::remove_file(home.join(".terraform.lock.hcl"))?;
    std::fs::remove_dir_all(home.join(".terraform"))?;
    let cookie = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
    let quiet = ["TF_LOG_SDK", "TF_LOG_PROVIDER", "TF_LOG_PROVIDER_AWS"].map(|name| (name, "off"));
    let warm = Server::start(
        with_cloud(&provider)
            .env("TF_PLUGIN_MAGIC_COOKIE", cookie)
            .envs(quiet),
    )?;
    let socket = warm
        .1
        .split('|')
        .nth(3)
        .context("the provider gave no address")?;
    let address = json!({ "Network": "unix", "String": socket });
    let reattach = json!({ SOURCE: { "Protocol": "grpc", "ProtocolVersion": 5, "Pid": warm.0.id(), "Test": true, "Addr": address } });
    Ok([plain, cycles(Some(reattach.to_string()))?])
}
