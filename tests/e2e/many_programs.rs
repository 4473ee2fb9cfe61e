//! Trees of programs, and a provider's own tests.

use serde_json::json;

use crate::support::{Project, stackquake};

const FLAGS: [&str; 2] = ["--no-confirm", "--filter=*/Create*/answer-lost"];

fn named(type_name: &str) -> String {
    format!("resource \"{type_name}\" \"it\" {{ name = var.prefix }}\n")
}

#[test]
fn a_broken_program_stops_no_other_and_shards_merge_into_one_coverage() {
    let (tree, merged) = (Project::new(), Project::new());
    tree.write("user/main.tf", &named("aws_iam_user"));
    tree.write(
        "deep/group/main.tf",
        "module \"m\" { source = \"../module\" }\n",
    );
    tree.write(
        "deep/module/main.tf",
        "resource \"aws_iam_group\" \"it\" { name = \"g\" }\n",
    );
    tree.write("unreadable/main.tf", "resource {");
    tree.write(
        "unset/main.tf",
        "variable \"n\" {}\nresource \"aws_iam_role\" \"it\" { name = var.n }\n",
    );
    let shards = ["--partition=hash:1/2", "--partition=hash:2/2"].map(|share| {
        let shard = Project::new();
        shard.finish(shard.explore(tree.path(""), &FLAGS).arg(share));
        shard
    });
    let ran = merged.finish(
        stackquake()
            .arg("report")
            .args(shards.iter().map(|item| item.path("out")))
            .arg("--out")
            .arg(merged.path("out")),
    );
    assert_eq!((ran.code, &ran.results["missing"]), (1, &json!([])));
    let mut types: Vec<_> = ran.results["patterns"][0]["types"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item.as_str().unwrap())
        .collect();
    types.sort();
    assert_eq!(types, ["aws_iam_group", "aws_iam_user"]);
    assert!(ran.text.contains("unreadable: not valid HCL") && !ran.text.contains("deep/module"));

    let coverage = &ran.results["coverage"];
    assert!(
        coverage["total"].as_u64() > Some(1000)
            && coverage["reached"] == 2
            && coverage["checked"] == 2
    );
    assert_eq!(coverage["types"]["aws_iam_user"]["trials"], 1);
    assert!(
        coverage["types"]["aws_iam_role"]["reason"]
            .as_str()
            .unwrap()
            .contains("no value for `n`")
    );
    assert_eq!(coverage["types"]["aws_vpc"]["reason"], "no program has it");
}
