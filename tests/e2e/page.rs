//! `report.html`, in a browser.

use std::path::Path;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::support::{Project, stackquake};

const MARKUP: &str = "</script><img src=x onerror=alert(1)><b>bold</b>";

fn assert_quiet_and_offline(browser: &Browser) {
    let having = |method: &'static str| {
        browser
            .events
            .iter()
            .filter(move |event| event["method"] == method)
    };
    let complaints: Vec<_> = having("Runtime.exceptionThrown")
        .chain(having("Log.entryAdded"))
        .collect();
    assert_eq!(
        (complaints, having("Network.requestWillBeSent").count()),
        (vec![], 1)
    );
}

/// Copies one history under 10,000 names, as trials of 1,250 calls.
fn many_trials(from: &Project, case: &Value) -> Project {
    let history =
        std::fs::read_to_string(from.path("out").join(case["history"].as_str().unwrap())).unwrap();
    let (header, events) = history.split_once('\n').unwrap();
    let (project, mut header) = (
        Project::new(),
        serde_json::from_str::<Value>(header).unwrap(),
    );
    let events: String = events
        .split_inclusive('\n')
        .filter(|line| line.contains(r#""step":0"#) || line.contains("case-ended"))
        .collect();
    let trial = |index: usize| {
        let (call, fault, file) = (
            format!("Call{}", index / 8),
            format!("fault{}", index % 8),
            format!("cases/{index}/history.jsonl"),
        );
        header["case"]["name"] = format!("create/resource/{call}/{fault}").into();
        header["case"]["trial"] = json!({"phase": "create", "resource": format!("type{}.a", index / 80), "call": call, "fault": fault, "transient": false, "misled": false, "usual": [], "digest": ""});
        project.write(&format!("out/{file}"), &format!("{header}\n{events}"));
        json!({"suite": "", "name": "", "engine": "", "history": file})
    };
    let cases: Value = (0..10_000).map(trial).collect();
    let explore =
        json!({"findings": [], "fixed": [], "not_tried": ["something"], "is_cut_short": false});
    project.write(
        "out/results.json",
        &json!({"format": 1, "explore": explore, "cases": cases}).to_string(),
    );
    project
}

/// One test, since the browser may first have to be installed.
#[test]
fn the_page_is_read_by_keyboard_shows_text_as_text_and_holds_10000_trials() {
    let project = Project::with(&format!(
        r#"
x-program: &program
  engines: [terraform, opentofu]
  terraform: |
    resource "aws_iam_user" "app" {{ name = "${{var.prefix}}-app" }}
    resource "aws_iam_group" "team" {{ name = "${{var.prefix}}-team" }}
cases:
  - {{ name: lost-create-response, <<: *program, steps: [apply: {{ faults: [{{ call: iam:CreateUser, do: drop-response }}] }}] }}
  - name: markup
    <<: *program
    engines: [terraform]
    about: &markup '{MARKUP}'
    issue: javascript:alert(1)
    steps:
      - apply: {{ faults: [{{ call: iam:CreateUser, do: error, code: InvalidInput, message: *markup }}] }}
      - cloud: {{ call: iam:DeleteGroup, params: {{ GroupName: '{{{{ prefix }}}}-team' }} }}
"#
    ));
    let ran = project.run(&[]);
    assert_eq!(ran.verdicts(), ["fail", "fail", "pass"]);
    let mut browser = Browser::start();
    let page = project.path("out/report.html");
    browser.open(&page);
    follow_the_first_finding(&mut browser);
    open_the_cases(&mut browser);
    assert_quiet_and_offline(&browser);
    read_on_a_phone(&mut browser, &page);

    let many = many_trials(&project, &ran.results["cases"][0]);
    let drawn = many.finish(stackquake().arg("report").arg(many.path("out")));
    assert_eq!(drawn.code, 1);
    browser.open(&many.path("out/report.html"));
    println!("drawn after {} ms", browser.value("performance.now()"));
    search_many_trials(&mut browser);
    assert_quiet_and_offline(&browser);
}

const FINDING: &str = "#finding/aws_iam_user/orphan/create/answer-lost/iam:CreateUser";

/// From the summary to what triggers the most urgent finding, and back.
fn follow_the_first_finding(browser: &mut Browser) {
    assert_eq!(browser.text("h1"), "Can I release?");
    assert!(browser.text(".lead").contains("No. "));
    assert_eq!(
        browser.text("h2"),
        "What do I fix first?\nWhat was not tried?\nWhat was covered?"
    );
    browser.photograph("summary");

    browser.tab_to("main a[href^='#finding/']");
    browser.turn("Enter");
    assert_eq!(browser.value("location.hash"), FINDING);
    assert!(browser.text("code.site").contains("iam/user.go:"));
    assert!(browser.text(".program pre").contains("aws_iam_user"));
    assert!(browser.text(".steps .fault").contains("iam:CreateUser"));
    assert!(browser.text(".world tbody tr").contains("in no state"));
    browser.photograph("finding");
    browser.tab_to(".command button.copy");
    browser.turn("Escape");
    assert_eq!(browser.text("h1"), "Can I release?");
}

/// Through the grid of cases, to a call's request and to the case whose texts are markup.
fn open_the_cases(browser: &mut Browser) {
    browser.go("#cases");
    let headings = browser.text(".grid thead");
    assert!(headings.contains("opentofu 1.11.5, aws 6.46.0"));
    assert_eq!(browser.text(".grid a"), "✗ fail\n✗ fail\n✓ pass");
    browser.tab_to(".grid a");
    browser.turn("Enter");
    // The group is created at the same time as the user, so the user's call is told by being a witness.
    let write = ".lanes .call.write:has(mark)";
    assert!(
        browser
            .text(write)
            .contains("iam:CreateUser 200, never told")
    );
    browser.tab_to(write);
    browser.press("Enter");
    assert!(browser.text(".detail").contains(r#""UserName": "sq-"#));

    browser.turn("Escape");
    browser.press("ArrowDown");
    browser.turn("Enter");
    assert!(browser.text("h1").ends_with("markup"));
    assert!(browser.text("main").contains(MARKUP));
    let injected = "document.querySelectorAll('img, a[href^=javascript]').length";
    assert_eq!(browser.value(injected), 0);
}

/// No view is wider than a phone, even with every call of a timeline opened.
fn read_on_a_phone(browser: &mut Browser, page: &Path) {
    browser.resize(360, 740);
    browser.open(page);
    for view in ["#todo", "#not-tried", "#coverage", "#cases", FINDING] {
        browser.go(view);
        browser.value("document.querySelectorAll('.lanes .call').forEach((call) => call.click())");
        let overflow =
            "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.value(overflow), 0, "{view}");
    }
    let right = "document.querySelector('.detail').getBoundingClientRect().right";
    assert!(browser.value(right).as_f64().unwrap() <= 360.0);
    browser.photograph("phone");
    browser.resize(1200, 760);
}

fn search_many_trials(browser: &mut Browser) {
    assert!(browser.text(".counts.trials").contains("10,000 trials"));
    assert!(browser.text("main").contains("1 omission"));
    browser.go("#coverage");
    let types = browser.text("table.types tbody th");
    assert_eq!(types.matches("type").count(), 125);
    browser.photograph("coverage");

    browser.press("/");
    browser.await_turn(|browser| {
        browser.ask("Input.insertText", json!({"text": "call1249/fault1"}));
    });
    assert!(browser.text("h1").starts_with("1 result"));
    browser.tab_to("main a");
    browser.turn("Enter");
    let name = browser.text("h1");
    assert!(name.ends_with("create/resource/Call1249/fault1"), "{name}");
    assert!(browser.text(".fault").contains("answer dropped"));
}
