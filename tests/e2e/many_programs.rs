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

#[test]
fn the_programs_of_a_providers_tests_are_read_from_its_checkout_and_a_second_run_does_nothing_again()
 {
    let project = Project::new();
    let function = |name: &str, parameters: &str| {
        format!(
            "func testAccUserConfig_{name}({parameters} string) string {{\n\treturn fmt.Sprintf(`\nresource \"aws_iam_user\" \"test\" {{ name = %[1]q }}\n`, rName)\n}}\n"
        )
    };
    let source = [
        function("basic", "rName"),
        function("other", "rName"),
        function("path", "rName, path"),
    ]
    .concat();
    project.write("checkout/internal/service/iam/user_test.go", &source);
    let explore = |flags: &[&str]| {
        project.finish(
            project
                .explore(project.path("checkout"), &FLAGS)
                .arg("--programs=*_basic")
                .args(flags),
        )
    };
    let ran = explore(&[]);
    assert_eq!(
        ran.results["explore"]["findings"][0]["trials"],
        json!(["iam/User_basic/create/aws_iam_user.test/CreateUser/answer-lost"])
    );
    assert_eq!(ran.code, 1);
    assert_eq!(
        explore(&["--budget=0s"]).results["cases"],
        ran.results["cases"]
    );
    let unread = explore(&["--budget=0s", "--programs=*_path"]).text;
    assert!(unread.contains(
        "1 program: the source cannot be read\n    iam/User_path: its function takes other values"
    ));
}
