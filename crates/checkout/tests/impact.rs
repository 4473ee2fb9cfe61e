//! Which types a change to a small provider reaches.

use std::collections::BTreeSet;

use stackquake_checkout::{ChangedFile, Checkout, Impact, SourceMap};
use tempfile::TempDir;

const MANIFEST: &str = "module example.test/terraform-provider-a\n\nrequire github.com/hashicorp/terraform-plugin-testing v1.7.0\n";
const PROVIDER: &str = r#"package shop

func Provider() *schema.Provider {
	return &schema.Provider{
		Configure: configure,
		DataSourcesMap: map[string]*schema.Resource{
			"a_cup": readCup(),
		},
		ResourcesMap: map[string]*schema.Resource{
			"a_cup": cup(),
			"a_pot": pot(),
			MORE
		},
	}
}

func configure() int { return 1 }
"#;
const FILES: [(&str, &str); 9] = [
    ("go.mod", MANIFEST),
    (
        "main.go",
        "package main\n\nimport \"example.test/terraform-provider-a/shop\"\n\nfunc main() { shop.Provider() }\n",
    ),
    (
        "shop/cup.go",
        "package shop\n\n// A cup.\nfunc cup() any {\n\treturn Schema{\n\t\t\"size\": glaze(1),\n\t}\n}\n",
    ),
    (
        "shop/cup_data.go",
        "package shop\n\nfunc readCup() int { return 1 }\n",
    ),
    (
        "shop/pot.go",
        "package shop\n\nfunc pot() int { return 1 }\n",
    ),
    (
        "shop/glaze.go",
        "package shop\n\nfunc glaze(int) int { return 1 }\n\nfunc sweep() int { return 2 }\n",
    ),
    (
        "shop/pot_test.go",
        "package shop\n\nfunc testAccPotConfig_tall() int { return 1 }\n",
    ),
    (
        "shop/jug.go",
        "package shop\n\ntype jug struct{}\n\nfunc (*jug) Metadata(req resource.MetadataRequest) { name = req.Provider + \"_jug\" }\n\nfunc (*jug) Read() int { return 1 }\n",
    ),
    (
        "util/util.go",
        "package util\n\nfunc Retry() int { return 1 }\n",
    ),
];

fn provider() -> (TempDir, Checkout) {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    for (path, text) in FILES {
        write(path, text);
    }
    let mut more = String::new();
    for number in 0..8 {
        more += &format!("\"a_tile{number}\": tile{number}(),\n");
        let source = format!(
            "package shop\n\nimport \"example.test/terraform-provider-a/util\"\n\nfunc tile{number}() int {{ return util.Retry() }}\n"
        );
        write(&format!("shop/tile{number}.go"), &source);
    }
    write("shop/provider.go", &PROVIDER.replace("MORE", &more));
    let checkout = Checkout::at(folder.path()).unwrap();
    (folder, checkout)
}

/// The impact of a change that put the text `now` in the place of `before`.
fn impact(path: &str, before: &str, now: &str) -> Impact {
    let (folder, checkout) = provider();
    let text = std::fs::read_to_string(folder.path().join(path)).unwrap_or_default();
    let file = ChangedFile {
        path: path.into(),
        old_text: Some(text.replace(now, before)),
    };
    Impact::of(&checkout, &[file])
}

fn names(set: &BTreeSet<String>) -> Vec<&str> {
    set.iter().map(String::as_str).collect()
}

#[test]
fn a_types_own_source_and_a_helper_of_its_own_change_it_alone() {
    for (path, type_name) in [
        ("shop/cup.go", "a_cup"),
        ("shop/glaze.go", "a_cup"),
        ("shop/jug.go", "a_jug"),
    ] {
        let impact = impact(path, "7", "1");
        assert_eq!(names(&impact.reached), [type_name]);
        assert_eq!(names(&impact.changed), [type_name]);
        assert!(!impact.is_provider_wide);
    }
}

#[test]
fn docs_comments_and_code_that_the_provider_never_runs_reach_nothing() {
    assert!(impact("README.md", "", "").is_empty());
    assert!(impact("shop/cup.go", "A mug.", "A cup.").is_empty());
    assert!(impact("shop/glaze.go", "3", "2").is_empty());
}

#[test]
fn a_helper_of_many_types_reaches_each_as_shared_code() {
    let impact = impact("util/util.go", "7", "1");
    assert_eq!(impact.shared.len(), 8);
    assert!(impact.changed.is_empty());
}

#[test]
fn the_providers_configuration_and_its_dependencies_reach_every_type() {
    assert!(impact("shop/provider.go", "return 7", "return 1").is_provider_wide);
    assert!(impact("go.mod", "v1.6.0", "v1.7.0").is_provider_wide);
}

#[test]
fn a_registration_changes_only_its_own_type() {
    let added = impact("shop/provider.go", "", "\"a_pot\": pot(),");
    assert_eq!(names(&added.changed), ["a_pot"]);
    assert!(!added.is_provider_wide);
    let removed = impact(
        "shop/provider.go",
        "\"a_pan\": pan(), \"a_pot\"",
        "\"a_pot\"",
    );
    assert_eq!(names(&removed.reached), ["a_pan"]);
    assert!(!removed.reaches_resources());
}

#[test]
fn a_data_source_is_not_the_resource_of_its_name() {
    let impact = impact("shop/cup_data.go", "7", "1");
    assert_eq!(names(&impact.reached), ["data.a_cup"]);
    assert!(!impact.reaches_resources());
}

#[test]
fn a_test_changes_the_type_of_its_source_file() {
    let impact = impact("shop/pot_test.go", "7", "1");
    assert_eq!(names(&impact.changed), ["a_pot"]);
    assert_eq!(names(&impact.tests), ["Pot_tall"]);
}

#[test]
fn an_arguments_site_is_its_line_of_the_schema() {
    let (_folder, checkout) = provider();
    let map = SourceMap::of(&checkout);
    let site = |path| map.site_of("a_cup", Some(path)).unwrap().to_string();
    assert_eq!(site("size"), "shop/cup.go:6 (shop.cup)");
    assert_eq!(site("removed"), "shop/cup.go:4 (shop.cup)");
}
