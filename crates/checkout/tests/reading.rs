//! Reads small checkouts, and compares the steps with what the testing library would do.

use std::path::Path;

use serde_json::{Value, json};
use stackquake_checkout::{
    Case, Checkout, Package, Reading, Request, Surroundings, Update, Variable,
};

const MANIFEST: &str = "module example.test/terraform-provider-demo\n\nrequire github.com/hashicorp/terraform-plugin-testing v1.7.0\n";
const IMPORTS: &str = r#"package thing_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.test/sdk"
	"example.test/terraform-provider-demo/internal/helpers"
	"github.com/hashicorp/terraform-plugin-testing/config"
	"github.com/hashicorp/terraform-plugin-testing/helper/acctest"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"
)
"#;
const HELPERS: &str = r#"package helpers

import (
	"os"
	"strings"
	"testing"
)

const (
	Small = iota + 1
	Large
)

type Domain string

func (d Domain) Sub(name string) Domain { return Domain(name + "." + string(d)) }
func (d Domain) String() string         { return string(d) + "." }

func Compose(parts ...string) string {
	var all strings.Builder
	for _, part := range parts {
		all.WriteString(part)
	}
	return all.String()
}

func Need(t *testing.T, name string) {
	if os.Getenv(name) == "" {
		t.Skipf("%s must be set", name)
	}
}
"#;

struct Lab {
    zone: &'static str,
}

impl Surroundings for Lab {
    fn variable(&self, name: &str) -> Variable {
        match name {
            "ZONE" => Variable::Known(self.zone.into()),
            "TOKEN" => Variable::Hidden,
            _ => Variable::Unset,
        }
    }

    fn passes_on(&self, name: &str, _value: &str) -> bool {
        name.starts_with("DEMO_")
    }

    fn constant(&self, import_path: &str, name: &str) -> Option<String> {
        (import_path == "example.test/sdk" && name == "ModeFast").then(|| "FAST".into())
    }
}

fn write(root: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    let path = root.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

const REQUEST: Request<'_> = Request {
    surroundings: &Lab { zone: "north" },
    fallback: Some(&Lab { zone: "south" }),
    wants_programs: true,
    seed: 0,
    name_parts: &[],
};

fn read_files(files: &[(&str, &[u8])], seed: u64) -> Package {
    read_with(files, Request { seed, ..REQUEST })
}

fn read_with(files: &[(&str, &[u8])], request: Request<'_>) -> Package {
    let root = tempfile::tempdir().unwrap();
    write(root.path(), "go.mod", MANIFEST);
    write(root.path(), "internal/helpers/helpers.go", HELPERS);
    for (name, bytes) in files {
        write(root.path(), &format!("internal/thing/{name}"), bytes);
    }
    let checkout = Checkout::at(root.path()).unwrap();
    assert_eq!(checkout.provider(), Some("demo"));
    checkout.read(request, |package| package).remove(0)
}

fn read(source: &str) -> Package {
    read_files(&[("a_test.go", format!("{IMPORTS}{source}").as_bytes())], 0)
}

/// A test whose body is `before`, and then a test case with these fields.
fn test_with(before: &str, fields: &str) -> String {
    format!(
        "func TestAccThing(t *testing.T) {{\n{before}\nresource.Test(t, resource.TestCase{{\n{fields},\n}})\n}}\n"
    )
}

/// The first test's steps, or why it has none.
fn outcome(package: &Package) -> Value {
    match &package.tests[0].reading {
        Reading::Read(case) => case.steps.iter().map(|step| step.written.clone()).collect(),
        Reading::Skipped(reason) => json!({ "skipped": reason }),
        Reading::Unread(unread) => json!({ "unread": unread.construct }),
    }
}

fn steps(steps: &str, functions: &str) -> Value {
    let fields = format!("Steps: []resource.TestStep{{\n{steps},\n}}");
    outcome(&read(&(test_with("", &fields) + functions)))
}

/// The text of a program that is `expression`, after the statements `before`.
fn program(before: &str, expression: &str, functions: &str) -> Result<String, String> {
    let fields = format!("Steps: []resource.TestStep{{{{Config: {expression}}}}}");
    match read(&(test_with(before, &fields) + functions))
        .tests
        .remove(0)
        .reading
    {
        Reading::Read(case) => Ok(case.program.as_str().unwrap().trim_end().to_owned()),
        Reading::Skipped(reason) => Err(reason),
        Reading::Unread(unread) => Err(unread.construct),
    }
}

#[test]
fn a_program_is_built_as_go_would_build_it() {
    for (before, expression, text) in [
        ("", r#"fmt.Sprintf("%s %d", "too few")"#, None),
        (
            "",
            r#"fmt.Sprintf("%[2]d %[1]q 5%% %[3]t %03d", "a\"b", 2, true, 7)"#,
            Some(r#"2 "a\"b" 5% true 007"#),
        ),
        ("", r#"helpers.Compose("a", `b`+"\x41")"#, Some("abA")),
        (
            "",
            r#"fmt.Sprint(helpers.Large, helpers.Small)"#,
            Some("2 1"),
        ),
        (
            "",
            r#"fmt.Sprintf("%s", helpers.Domain("test").Sub("a"))"#,
            Some("a.test."),
        ),
        (
            "",
            r#"os.Getenv("ZONE") + string(sdk.ModeFast)"#,
            Some("northFAST"),
        ),
        (
            "s := \"\"\nfor i := 0; i < 4; i++ {\nif i == 1 { continue }\ns += fmt.Sprint(i)\n}",
            "s",
            Some("023"),
        ),
        (
            "m := map[string]string{\"a\": \"1\"}\nfill(m)\n_, ok := m[\"z\"]",
            r#"fmt.Sprint(m["b"], ok, len(m))"#,
            Some("2false 2"),
        ),
        (
            "x := \"outer\"\nif x := \"inner\"; x != \"\" { x = \"changed\" }",
            "x",
            Some("outer"),
        ),
        (
            "type row struct{ a, b string }\nrows := []*row{{\"1\", \"2\"}, {b: \"3\"}}\nrows[1].a = \"4\"",
            "rows[0].b + rows[1].a + rows[1].b",
            Some("243"),
        ),
        (
            "var s string\nswitch n := 2; n {\ncase 1, 2:\ns = \"low\"\ndefault:\ns = \"high\"\n}",
            "s",
            Some("low"),
        ),
        (
            "",
            r#"strings.ToUpper(strings.Join(append([]string{"a"}, "b"), "-"))[1:]"#,
            Some("-B"),
        ),
        (
            "",
            r#"time.Date(2030, time.January, 31, 0, 0, 0, 0, time.UTC).Add(25 * time.Hour).Format(time.RFC3339)"#,
            Some("2030-02-01T01:00:00Z"),
        ),
        (
            "var n note\nn.add(\"a\")\nn.add(\"b\")",
            "n.text",
            Some("ab"),
        ),
        (
            "",
            r#"many("1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12")"#,
            Some("112"),
        ),
    ] {
        let functions = "func fill(m map[string]string) { m[\"b\"] = \"2\" }\n\
                         type note struct{ text string }\nfunc (n *note) add(s string) { n.text += s }\n\
                         func many(a, b, c, d, e, f, g, h, i, j, k, l string) string { return a + l }\n";
        assert_eq!(
            program(before, expression, functions).ok().as_deref(),
            text,
            "{expression}"
        );
    }
}

#[test]
fn a_value_that_cannot_be_known_is_named_and_never_guessed() {
    for (before, expression, construct) in [
        ("", "sdk.Lookup()", "a call of `sdk.Lookup`"),
        ("", r#""a" + sdk.ModeOther"#, "`sdk.ModeOther`"),
        ("", r#"os.Getenv("TOKEN")"#, "the value of `TOKEN`"),
        ("s := \"a\"\nsdk.Fill(&s)", "s", "a call of `sdk.Fill`"),
        (
            "s := \"a\"\nsdk.Later(func() { s = \"b\" })",
            "s",
            "a call of `sdk.Later`",
        ),
        (
            "s := \"a\"\nif sdk.Ready() { s = \"b\" }",
            "s",
            "a call of `sdk.Ready`",
        ),
        (
            "m := map[string]string{\"k\": \"a\"}\nmaybe(m)",
            r#"m["k"]"#,
            "a call of `sdk.Ready`",
        ),
        (
            "",
            r#"helpers.Compose("a", sdk.Lookup())"#,
            "a call of `sdk.Lookup`",
        ),
        (
            "s := []string{\"a\"}\nset(s)",
            "s[0]",
            "a write to a slice that was passed",
        ),
        (
            "s := []string{\"a\"}\np := &s[0]\n*p = \"b\"",
            "s[0]",
            "a pointer into a variable",
        ),
        (
            "s := []string{\"a\"}\ncopy(s, []string{\"b\"})",
            "s[0]",
            "a call of `copy`",
        ),
        ("s, _ := either()", "s", "a call of `sdk.Ready`"),
        ("go sdk.Serve()", r#""a""#, "the go statement"),
    ] {
        let functions = "func maybe(m map[string]string) { if sdk.Ready() { m[\"k\"] = \"b\" } }\n\
                         func set(s []string) { s[0] = \"b\" }\n\
                         func either() (string, error) { if sdk.Ready() { return other() }; return \"a\", nil }\n";
        assert_eq!(
            program(before, expression, functions),
            Err(construct.into()),
            "{before} {expression}"
        );
    }
}

#[test]
fn an_unknown_value_that_is_not_needed_does_no_harm() {
    let before =
        "client, err := sdk.Connect()\nif err != nil { t.Fatal(err) }\ndefer client.Close()";
    assert_eq!(program(before, r#""a""#, ""), Ok("a".into()));
}

#[test]
fn a_source_that_never_ends_or_grows_without_bound_is_refused() {
    for (before, functions) in [
        ("for {}", ""),
        ("again()", "func again() { again() }"),
        ("s := \"a\"\nfor { s += s }", ""),
        ("_ = strings.Repeat(\"a\", 1<<50)", ""),
        ("_ = make([]string, 1<<50)", ""),
        ("_ = acctest.RandString(1<<50)", ""),
        ("_ = first", "var first = second\nvar second = first"),
    ] {
        assert_eq!(
            program(before, r#""a""#, functions),
            Err("a computation that is too large or never ends".into()),
            "{before}"
        );
    }
    let nested = format!("{}\"a\"{}", "(".repeat(20_000), ")".repeat(20_000));
    assert!(program("", &nested, "").is_err());
}

#[test]
fn a_precondition_skips_a_test_only_if_it_is_known_not_to_hold() {
    let with = |call: &str| {
        let fields = format!(
            "PreCheck: func() {{ {call} }},\nSteps: []resource.TestStep{{{{Config: \"a\"}}}}"
        );
        outcome(&read(&test_with("", &fields)))
    };
    assert_eq!(
        with(r#"helpers.Need(t, "SECOND_ACCOUNT")"#),
        json!({"skipped": "SECOND_ACCOUNT must be set"})
    );
    for call in [
        r#"helpers.Need(t, "TOKEN")"#,
        r#"if !sdk.Ready() { t.Skip("no") }"#,
    ] {
        assert_eq!(
            with(call),
            json!([{"apply": {}}, {"plan": {"expect": "stable"}}])
        );
    }
}

#[test]
fn each_kind_of_step_becomes_the_commands_that_the_library_runs() {
    let read = steps(
        r#"{Config: "a", ExternalProviders: map[string]resource.ExternalProvider{"demo": {VersionConstraint: "1.2.0"}}},
        {Config: "b", ExpectError: regexp.MustCompile("no{")},
        {Config: "c", PlanOnly: true, ExpectNonEmptyPlan: true, PreConfig: func() { time.Sleep(2 * time.Second) }},
        {Config: "d", SkipFunc: func() (bool, error) { return true, nil }},
        {ConfigDirectory: config.TestStepDirectory(), Taint: []string{"demo_thing.a.1"},
         ConfigVariables: config.Variables{"n": config.ListVariable(config.IntegerVariable(1))},
         ConfigPlanChecks: resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{
            plancheck.ExpectResourceAction("demo_thing.a", plancheck.ResourceActionNoop)}}},
        {RefreshState: true},
        {Config: "e", Destroy: true}"#,
        "",
    );
    let stable = json!({"plan": {"expect": "stable"}});
    assert_eq!(
        read,
        json!([
            {"apply": {}}, stable,
            {"apply": {"terraform": "b\n", "providers": {"demo": "candidate"}, "expect": {"error": "no\\{"}}},
            {"wait": "2000ms"},
            {"plan": {"terraform": "c\n", "expect": "changes"}},
            {"plan": {"vars": {"n": [1]}, "terraform": {"dir": "testdata/TestAccThing/5"}, "replace": ["demo_thing.a[1]"],
                      "expect": {"actions": {"demo_thing.a": "none"}}}},
            {"apply": {"replace": ["demo_thing.a[1]"]}}, stable,
            {"refresh": {}}, stable,
            {"destroy": {"terraform": "e\n"}},
        ])
    );
}

#[test]
fn a_step_with_an_effect_that_cannot_be_known_makes_the_test_unread() {
    assert_eq!(
        steps(r#"{Config: "a", PreConfig: func() { sdk.Delete() }}"#, ""),
        json!({"unread": "a `PreConfig` that does more than wait"})
    );
    assert_eq!(
        steps(
            r#"{Config: "a", SkipFunc: func() (bool, error) { return sdk.Ready(), nil }}"#,
            ""
        ),
        json!({"unread": "a `SkipFunc` whose answer is not in the source"})
    );
}

#[test]
fn the_librarys_checks_become_assertions_and_others_are_counted() {
    let fields = r#"Steps: []resource.TestStep{{Config: "a",
        Check: resource.ComposeTestCheckFunc(
            func(*terraform.State) error { return nil },
            resource.TestCheckResourceAttr("demo_thing.a", "name", "{{ x }}"),
            resource.TestCheckResourceAttr("demo_thing.a", "name", sdk.Lookup()),
            resource.ComposeAggregateTestCheckFunc(resource.TestCheckNoResourceAttr("demo_thing.a", "tags.%")),
            resource.TestCheckResourceAttrPair("demo_thing.a", "id", "data.demo_thing.b", "id"),
            resource.TestCheckTypeSetElemNestedAttrs("demo_thing.a", "rule.*", map[string]string{"port": "1", "note": ""}),
        ),
        ConfigStateChecks: []statecheck.StateCheck{statecheck.ExpectKnownValue("demo_thing.a",
            tfjsonpath.New("rule").AtSliceIndex(0), knownvalue.ObjectPartial(map[string]knownvalue.Check{"note": knownvalue.Null()}))},
    }}"#;
    let package = read(&test_with("", fields));
    let assert = |key: &str, comparison: &str, value: Value| json!({"assert": {"state": "demo_thing.a", "attribute": key, comparison: value}});
    assert_eq!(
        outcome(&package),
        json!([
            {"apply": {}},
            assert("name", "equals", json!("\\{{ x }}")),
            assert("tags.%", "equals", json!("0")),
            assert("id", "same_as", json!({"state": "data.demo_thing.b", "attribute": "id"})),
            assert("rule.*", "has", json!({"port": {"equals": "1"}})),
            assert("rule.0", "exists", json!(true)),
            assert("rule.0.note", "exists", json!(false)),
            {"plan": {"expect": "stable"}},
        ])
    );
    let Reading::Read(case) = &package.tests[0].reading else {
        unreachable!()
    };
    assert_eq!((case.kept_checks, case.dropped_checks), (5, 2));
    assert!(case.steps[1].place.text.contains(r#""name", "{{ x }}""#));
}

#[test]
fn a_change_is_expected_only_if_its_cause_is_among_the_steps() {
    let functions = "func checkDisappears(name string) resource.TestCheckFunc { return func(*terraform.State) error { return nil } }\n\
                     func meddle() resource.TestCheckFunc { return func(*terraform.State) error { return nil } }\n";
    let after = |check: &str| {
        steps(
            &format!(r#"{{Config: "a", Check: {check}, ExpectNonEmptyPlan: true}}"#),
            functions,
        )
    };
    assert_eq!(
        after(r#"checkDisappears("demo_thing.a")"#),
        json!([{"apply": {}}, {"disappear": "demo_thing.a"}, {"plan": {"expect": "changes"}}])
    );
    assert_eq!(
        after(r#"checkDisappears("example.test")"#),
        after("meddle()")
    );
    assert_eq!(
        after("meddle()"),
        json!([{"apply": {}}, {"plan": {"expect": "success"}}])
    );
}

#[test]
fn an_imports_id_is_worked_out_from_state_and_never_from_what_a_dropped_check_stores() {
    let function = r#"func idOf(name string) resource.ImportStateIdFunc {
        return func(s *terraform.State) (string, error) {
            rs, ok := s.RootModule().Resources[name]
            if !ok || rs.Primary.ID == "" { return "", fmt.Errorf("no") }
            return fmt.Sprintf("%s/%s", rs.Primary.Attributes["rule.0.name"], rs.Primary.ID), nil
        }
    }"#;
    let import = r#"{Config: "a"}, {ResourceName: "demo_thing.a", ImportState: true, ImportStateVerify: true,
        ImportStateIdFunc: idOf("demo_thing.a"), ImportStateVerifyIgnore: []string{"force"}}"#;
    assert_eq!(
        steps(import, function)[2],
        json!({"import": {"id": "{{ state.demo_thing.a.rule.0.name }}/{{ state.demo_thing.a.id }}",
                          "address": "demo_thing.a", "verify": {"ignore": ["force"]}}})
    );
    let stored = r#"Steps: []resource.TestStep{
        {Config: "a", Check: func(s *terraform.State) error { id = "later"; return nil }},
        {ResourceName: "demo_thing.a", ImportState: true, ImportStateIdFunc: func(*terraform.State) (string, error) { return id, nil }},
    }"#;
    assert_eq!(
        outcome(&read(&test_with("var id string", stored))),
        json!({"unread": "a value that a check in Go stores"})
    );
}

#[test]
fn subtests_have_the_names_that_go_gives_them_and_other_tests_are_left_out() {
    let package = read(
        r#"func TestParser(t *testing.T) { t.Skip("a unit test") }
        func TestAccSerial(t *testing.T) {
            for name, test := range map[string]func(*testing.T){"the first": one, "second": two} { t.Run(name, test) }
        }
        func one(t *testing.T) { t.Skip("not now"); two(t) }
        func two(t *testing.T) {
            for range 2 { resource.Test(t, resource.TestCase{Steps: []resource.TestStep{{Config: "a"}}}) }
        }"#,
    );
    let names: Vec<_> = package
        .tests
        .iter()
        .map(|test| test.name.as_str())
        .collect();
    assert_eq!(
        names,
        [
            "TestAccSerial/the_first",
            "TestAccSerial/second",
            "TestAccSerial/second#01"
        ]
    );
    assert_eq!(outcome(&package), json!({"skipped": "not now"}));
}

#[test]
fn a_program_is_named_for_its_function_and_its_random_name_follows_the_seed() {
    let source = IMPORTS.to_owned()
        + &test_with(
            "name := acctest.RandomWithPrefix(\"tf\")",
            "Steps: []resource.TestStep{{Config: testAccThingConfig_basic(name)}}",
        )
        + "func testAccThingConfig_basic(name string) string { return fmt.Sprintf(`resource \"demo_thing\" \"a\" { name = %q }`, name) }\n\
           func testAccThingConfig_unused() string { return `` }\n";
    let with_seed = |seed| read_files(&[("a_test.go", source.as_bytes())], seed);
    let programs: Vec<_> = with_seed(0)
        .programs
        .into_iter()
        .map(|program| (program.name, program.text.ok()))
        .collect();
    let text = r#"resource "demo_thing" "a" { name = "tf-${var.prefix}" }"#;
    assert_eq!(
        programs,
        [
            ("thing/Thing_basic".into(), Some(text.into())),
            ("thing/Thing_unused".into(), None)
        ]
    );
    let [first, again, other] =
        [0, 0, 1].map(|seed| match with_seed(seed).tests.remove(0).reading {
            Reading::Read(case) => case.program,
            _ => Value::Null,
        });
    assert!(first == again && first != other);
}

#[test]
fn a_file_that_is_not_go_is_named_and_one_saved_on_windows_reads_the_same() {
    let source =
        IMPORTS.to_owned() + &test_with("", "Steps: []resource.TestStep{{Config: `a\nb`}}");
    let on_windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let package = read_files(
        &[
            ("a_test.go", on_windows.as_bytes()),
            (
                "broken_test.go",
                b"package thing_test\n\nfunc TestBroken( {\n",
            ),
            ("latin_test.go", b"package thing_test // caf\xe9\n"),
        ],
        0,
    );
    let Reading::Read(case) = &package.tests[0].reading else {
        unreachable!()
    };
    assert_eq!(case.program, "a\nb");
    let problems: Vec<_> = package.problems.iter().map(ToString::to_string).collect();
    assert!(
        problems.len() == 2
            && problems[0].contains("latin_test.go")
            && problems[1].contains("broken_test.go:3"),
        "{problems:?}"
    );
}

/// The case of a test of one step, whose body starts with `before`.
fn case_after(before: &str) -> Case {
    let source = test_with(before, r#"Steps: []resource.TestStep{{Config: "a"}}"#);
    match read(&source).tests.remove(0).reading {
        Reading::Read(case) => case,
        _ => panic!("the test is not read"),
    }
}

#[test]
fn a_test_sees_its_own_changes_to_the_environment() {
    let before = r#"os.Setenv("DEMO_A", "a"); t.Setenv("DEMO_B", "b"); os.Unsetenv("DEMO_B")"#;
    let expression = r#"os.Getenv("DEMO_A") + os.Getenv("DEMO_B")"#;
    assert_eq!(program(before, expression, ""), Ok("a".into()));
}

#[test]
fn the_provider_gets_what_it_may_and_keeps_the_runs_server_in_place_of_the_tests() {
    let case = case_after(
        r#"os.Setenv("DEMO_A", "a"); os.Setenv("TOKEN", sdk.Start()); os.Setenv("ZONE", "north")"#,
    );
    assert_eq!(json!(case.environment), json!({ "DEMO_A": "a" }));
}

#[test]
fn a_change_that_the_provider_cannot_be_given_leaves_the_test_unread() {
    for (before, name) in [
        (r#"t.Setenv("ZONE", "east")"#, "ZONE"),
        (r#"t.Setenv("TOKEN", "mine")"#, "TOKEN"),
        (r#"os.Unsetenv("TOKEN")"#, "TOKEN"),
        (r#"t.Setenv("OTHER", "a")"#, "OTHER"),
        (r#"t.Setenv("DEMO_A", sdk.Start())"#, "DEMO_A"),
    ] {
        let construct = format!("a change to `{name}` that its provider cannot be given");
        assert_eq!(program(before, r#""a""#, ""), Err(construct));
    }
}

#[test]
fn a_change_to_the_environment_between_steps_leaves_the_test_unread() {
    let both = r#"{Config: "a"}, {Config: "b", PreConfig: func() { t.Setenv("DEMO_A", "a") }}"#;
    assert_eq!(
        steps(both, ""),
        json!({ "unread": "a change to the environment between steps" })
    );
}

#[test]
fn a_subtests_changes_to_the_environment_end_with_it() {
    let before = r#"t.Run("first", func(t *testing.T) { t.Setenv("OTHER", "a") })"#;
    let source = test_with(before, r#"Steps: []resource.TestStep{{Config: "a"}}"#);
    assert!(matches!(read(&source).tests[1].reading, Reading::Read(_)));
}

#[test]
fn only_a_test_that_skips_itself_is_read_in_the_fallback() {
    assert!(case_after(r#"if os.Getenv("ZONE") != "south" { t.Skip("south") }"#).needs_fallback);
    assert!(!case_after("").needs_fallback);
}

#[test]
fn a_part_of_a_name_finds_a_test_wherever_it_stands_in_the_name() {
    let body = r#"resource.Test(t, resource.TestCase{Steps: []resource.TestStep{{Config: "a"}}})"#;
    let source = format!(
        "{IMPORTS}func TestAccLoadTestPlan(t *testing.T) {{ {body} }}\n\
         func TestAccAll(t *testing.T) {{ t.Run(\"TestRun one\", func(t *testing.T) {{ {body} }}) }}\n"
    );
    let names = |part: &str| {
        let request = Request {
            name_parts: &[part.into()],
            ..REQUEST
        };
        let tests = read_with(&[("a_test.go", source.as_bytes())], request).tests;
        tests.into_iter().map(|test| test.name).collect::<Vec<_>>()
    };
    assert_eq!(names("TestPlan"), ["TestAccLoadTestPlan"]);
    assert!(names("TestRun_one").contains(&"TestAccAll/TestRun_one".into()));
}

#[test]
fn a_further_name_of_the_provider_becomes_an_alias() {
    let written = "provider \"demotwo\" {\n  zone = 1\n}\nresource \"demo_a\" \"a\" {\n  provider = \"demotwo\"\n}";
    assert_eq!(
        program("", &format!("`{written}`"), "").unwrap(),
        "provider \"demo\" {\n  alias = \"demotwo\"\n  zone = 1\n}\nresource \"demo_a\" \"a\" {\n  provider = demo.demotwo\n}"
    );
}

#[test]
fn another_provider_whose_name_starts_alike_is_no_alias() {
    let written = "provider \"democc\" {}\nresource \"democc_a\" \"a\" {}";
    assert_eq!(program("", &format!("`{written}`"), "").unwrap(), written);
}

#[test]
fn a_tests_later_programs_that_must_work_are_updates_of_its_first() {
    let fields = r#"Steps: []resource.TestStep{
        {Config: testAccThingConfig_basic(name, 1)},
        {Config: testAccThingConfig_basic(name, 0), ExpectError: regexp.MustCompile("no")},
        {Config: testAccThingConfig_basic(name, 2)},
        {Config: testAccThingConfig_basic(name, 2)},
        {Config: testAccThingConfig_basic(name, 3), ExpectNonEmptyPlan: true},
    }"#;
    let builder = r#"func testAccThingConfig_basic(name string, size int) string {
        return fmt.Sprintf("resource a a { name = %q, size = %d }\n", name, size)
    }"#;
    let test = test_with(r#"name := acctest.RandomWithPrefix("tf")"#, fields);
    let text = |size| format!("resource a a {{ name = \"tf-${{var.prefix}}\", size = {size} }}\n");
    assert_eq!(
        read(&(test + builder)).programs[0].updates,
        [Update {
            name: "TestAccThing/step-3".into(),
            from: text(1),
            to: text(2),
        }]
    );
}
