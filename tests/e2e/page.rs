//! `report.html`, in a browser.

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
    browser.open(&project.path("out/report.html"));
    assert_eq!(
        browser.text("h2"),
        "The provider's bugs\nNeeds attention\nCases by engine and version"
    );
    assert!(
        browser
            .text(".grid thead")
            .contains("opentofu 1.11.5, aws 6.46.0")
    );
    assert_eq!(browser.text(".grid a"), "✗ fail\n✗ fail\n✓ pass");
    browser.photograph("overview");

    browser.tab_to(".grid a");
    browser.turn("Enter");
    assert_eq!(
        browser.text(".lanes thead th"),
        "Time\nEngine\naws_iam_user.app\naws_iam_group.team\nOther calls\nFaults and kills\nOut of band"
    );
    assert_eq!(
        browser
            .text(".lanes td:nth-child(3) .call.write")
            .lines()
            .next(),
        Some("iam:CreateUser 200, never told")
    );
    assert!(
        browser
            .text(".world tbody tr")
            .lines()
            .any(|line| line.contains("IAM user") && line.contains("in no state"))
    );
    browser.photograph("case");
    browser.tab_to("td:nth-child(3) .call.write");
    browser.press("Enter");
    assert!(browser.text(".detail").contains(r#""UserName": "sq-"#));

    browser.turn("Escape");
    browser.press("ArrowDown");
    browser.turn("Enter");
    assert!(browser.text("h1").ends_with("markup") && browser.text(".said").contains(MARKUP));
    assert!(
        browser
            .text(".lanes td:last-child .call")
            .starts_with("iam:DeleteGroup")
    );
    assert_eq!(
        browser.value("document.querySelectorAll('img, a[href^=javascript]').length"),
        0
    );
    assert_quiet_and_offline(&browser);

    let many = many_trials(&project, &ran.results["cases"][0]);
    assert_eq!(
        many.finish(stackquake().arg("report").arg(many.path("out")))
            .code,
        1
    );
    browser.open(&many.path("out/report.html"));
    println!("drawn after {} ms", browser.value("performance.now()"));
    assert_eq!(
        browser.text("h2"),
        "The provider's bugs\nTypes by trials\nCalls by faults\nNot tried"
    );
    let drawn = "['.types tbody tr', '.types a', '.calls tbody tr'].map((it) => document.querySelectorAll(it).length)";
    assert_eq!(browser.value(drawn), json!([125, 1000, 200]));
    browser.photograph("types");
    browser.tab_to("input.calls");
    browser.ask("Input.insertText", json!({"text": "call1249"}));
    browser.press("Tab");
    browser.press("ArrowRight");
    browser.turn("Enter");
    assert!(
        browser
            .text("h1")
            .ends_with("create/resource/Call1249/fault1")
            && browser.text(".fault").contains("answer dropped")
    );
    assert_quiet_and_offline(&browser);
}
