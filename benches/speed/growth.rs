//! How the harness's own CPU time grows with the size of a program.

use std::io::read_to_string;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::measure::own_cpu;
use crate::{Bench, this_build};

pub fn report(bench: &Bench<'_>) -> Result<()> {
    let small = harness_cpu(bench, 100)?;
    println!("  100 resources     CPU {small:6.2} s");
    let large = harness_cpu(bench, 1000)?;
    let factor = large / small;
    println!("  1,000 resources   CPU {large:6.2} s   {factor:.1} times as much");
    Ok(())
}

/// The harness's CPU time for one case of IAM users, each with a parameter that refers to it.
fn harness_cpu(bench: &Bench<'_>, resources: usize) -> Result<f64> {
    let pairs: Vec<_> = (0..resources / 2).map(user_and_parameter).collect();
    let suite = bench.suite(1, &serde_json::to_string(&pairs.concat())?)?;
    let mut harness = this_build()
        .arg("run")
        .arg(suite)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    // The output ends when the harness does, and its times can be read until it has been waited for.
    let output = read_to_string(harness.stdout.take().context("there is no output")?)?;
    let cpu = own_cpu(harness.id());
    ensure!(harness.wait()?.success(), "the case failed:\n{output}");
    Ok(cpu)
}

fn user_and_parameter(index: usize) -> String {
    format!(
        r#"resource "aws_iam_user" "u{index}" {{
  name = "${{var.prefix}}-{index}"
}}
resource "aws_ssm_parameter" "p{index}" {{
  name           = "${{var.prefix}}-{index}"
  type           = "String"
  insecure_value = aws_iam_user.u{index}.arn
}}
"#
    )
}
