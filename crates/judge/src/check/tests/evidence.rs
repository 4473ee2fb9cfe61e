//! Whom the wire shows to be wrong, and what a finding is called on every run.

use serde_json::{Value, json};

use super::*;
use crate::check::{Signature, type_at};
use crate::history::{Difference, Flaw, Grade, Source};

fn ruling(case: &Case) -> String {
    let finding = case.judge().findings.remove(0);
    format!("{}: {}", finding.blame, finding.reason)
}

fn answers(case: &mut Case, answer: Value) -> &mut Case {
    case.with_call(|call| {
        call.cloud = CloudResponse::Done {
            status: 200,
            answer,
        }
    })
}

/// Plans to set the tag `team` of `role.a` to `value`, which the state lacks.
fn plans_tag(case: &mut Case, value: Value, source: Source) -> &mut Case {
    let (path, is_unknown) = (vec!["tags".into(), "team".into()], value == "?");
    let difference = Difference {
        path,
        after: value,
        is_unknown,
        source,
        ..Difference::default()
    };
    case.plans(Update, "role.a").with(|step| {
        let change = &mut step.outcome.plan.as_mut().unwrap()[0];
        (change.attributes, change.differences) = (vec!["tags".into()], vec![difference]);
    })
}

fn tagged(sent: Value, read: Value, flaws: Vec<Flaw>) -> Case {
    let mut case = applied();
    case.with_call(|call| call.params = json!({"Name": "a", "Tags": sent}));
    answers(
        case.settle_plan().call("Get", "role a"),
        json!({"Name": "a", "Tags": read}),
    )
    .with_call(|call| call.flaws = flaws);
    plans_tag(&mut case, json!("a"), Source::Fixed);
    case
}

#[test]
fn an_unstable_value_is_blamed_on_whoever_lost_it_and_with_no_trace_of_it_on_nobody() {
    let tags = || json!([{"Key": "team", "Value": "a"}]);
    let lost =
        Flaw::broken("the sandbox's Get does not return Tags").in_member(vec!["Tags".into()]);
    assert_eq!(
        ruling(&tagged(tags(), json!([]), vec![lost])),
        "sandbox: the sandbox's Get does not return Tags"
    );
    assert_eq!(
        ruling(&tagged(tags(), json!({"team": "a"}), vec![])),
        r#"provider: Create sent tags.team as "a" and Get returned it, yet the state has none"#
    );
    assert!(ruling(&tagged(json!([]), json!([]), vec![])).starts_with("unknown"));
}

#[test]
fn an_empty_block_that_is_planned_again_is_the_providers_only_if_it_was_never_sent() {
    let ruling_after = |sent: Value| {
        let mut case = applied();
        case.with_call(|call| call.params = sent);
        case.settle_plan()
            .plans(Update, "role.a")
            .differs("logging.0", Value::Null, json!({}));
        ruling(&case)
    };
    assert_eq!(
        ruling_after(json!({"Name": "a"})),
        "provider: it accepts an empty logging block, never sends it, and plans to add it again"
    );
    assert!(ruling_after(json!({"Name": "a", "Logging": {}})).starts_with("unknown"));
}

#[test]
fn an_unknown_value_is_no_witness_while_another_attribute_changes_off_the_record() {
    let ruling_with = |others: &[&str]| {
        let mut case = applied();
        case.settle_plan()
            .plans(Update, "role.a")
            .differs("version", json!(1), Value::Null)
            .with(|step| {
                let change = &mut step.outcome.plan.as_mut().unwrap()[0];
                change.differences[0].is_unknown = true;
                change
                    .attributes
                    .extend(others.iter().map(|name| name.to_string()));
            });
        ruling(&case)
    };
    assert_eq!(
        ruling_with(&[]),
        "provider: no value differs, and yet it plans version as unknown"
    );
    assert!(ruling_with(&["logging"]).starts_with("unknown"));
}

#[test]
fn a_value_that_a_real_cloud_takes_and_drops_accuses_nobody() {
    for cloud in ["server", "aws"] {
        let mut case = tagged(json!([{"Key": "team", "Value": "a"}]), json!([]), vec![]);
        case.info.cloud = cloud.into();
        assert!(ruling(&case).starts_with("unknown"), "{cloud}");
    }
}

#[test]
fn a_flaw_in_another_member_does_not_bear_on_an_unstable_value() {
    let other =
        Flaw::broken("the sandbox's Get does not return Path").in_member(vec!["Path".into()]);
    let case = tagged(json!({"team": "a"}), json!({"team": "a"}), vec![other]);
    assert!(ruling(&case).starts_with("provider"));
}

#[test]
fn a_providers_finding_shows_its_calls_and_an_unknown_one_its_question() {
    let witnessed = tagged(json!({"team": "a"}), json!({"team": "a"}), vec![])
        .judge()
        .findings
        .remove(0);
    let calls: Vec<&str> = witnessed
        .witness
        .iter()
        .map(|exhibit| exhibit.call.as_str())
        .collect();
    assert_eq!((calls, witnessed.question), (vec!["Create", "Get"], None));

    let open = tagged(json!([]), json!([]), vec![])
        .judge()
        .findings
        .remove(0);
    assert!(open.witness.is_empty());
    assert_eq!(
        open.question.unwrap(),
        "What does the real cloud return for tags.team after this Create?"
    );
}

#[test]
fn a_value_that_the_engine_sends_as_unknown_or_differently_each_time_is_the_programs() {
    let blame = |values: [&str; 2], source| {
        let mut case = applied();
        plans_tag(case.settle_plan(), json!(values[0]), source).settle_apply();
        plans_tag(case.settle_plan(), json!(values[1]), source)
            .judge()
            .findings[0]
            .blame
            .to_string()
    };
    assert_eq!(
        [["?", "?"], ["1", "2"], ["1", "1"]].map(|values| blame(values, Source::Expression)),
        ["program", "program", "unknown"]
    );
    assert_eq!(blame(["?", "?"], Source::Fixed), "unknown");
}

#[test]
fn a_panic_is_the_providers_unless_it_came_on_an_emulators_own_answer() {
    let stack = "panic: nil\nx/iam.read(0x1)\n\t/src/iam/role.go:1 +0x1";
    let panics = |before: fn(&mut Case) -> &mut Case| {
        let mut case = Case::default();
        before(case.apply().begins(Create, "role.a")).panics(stack);
        case
    };
    assert!(ruling(&panics(|case| case.call("Get", "role a"))).starts_with("unknown"));
    let flawed = panics(|case| {
        case.call("Get", "role a")
            .flawed(Flaw::broken("it lacks Arn").in_member(vec!["Arn".into()]))
    });
    assert_eq!(ruling(&flawed), "sandbox: it lacks Arn");
    assert!(ruling(&panics(|case| case)).starts_with("provider"));
    let edited = panics(|case| case.call("Get", "role a").fault("edit"));
    assert!(ruling(&edited).starts_with("provider"));
    assert_eq!(
        edited.judge().findings[0].signature.0,
        "role/crash/create/answer-edited/Get iam.read"
    );
}

#[test]
fn a_failure_with_no_fault_is_the_sandboxes_only_if_an_answer_was_flawed_or_was_tried_again() {
    let fails = |flaw: Option<&str>, invocation: Option<&str>| {
        let mut case = applied();
        case.destroy();
        for _ in 0..2 {
            case.call("Get", "role a").with_call(|call| {
                (call.flaw, call.invocation) = (flaw.map(Into::into), invocation.map(Into::into))
            });
        }
        ruling(case.fails("role.a", "no"))
    };
    assert!(fails(Some("it lacks Arn"), None).ends_with("breaks the API's model: it lacks Arn"));
    assert!(fails(None, Some("one")).starts_with("sandbox: the SDK could not read"));
    assert!(fails(None, None).starts_with("unknown"));
}

#[test]
fn an_object_that_outlives_its_delete_is_the_providers_only_if_it_sent_none() {
    let mut deleted = applied();
    deleted.destroy().call("Delete", "role a").drops("role.a");
    assert!(ruling(&deleted).starts_with("unknown"));
    deleted.with(|step| {
        step.cloud[0].flaws.push(Flaw::broken(
            "the sandbox still gives a deleted object in Get",
        ))
    });
    assert_eq!(
        ruling(&deleted),
        "sandbox: the sandbox still gives a deleted object in Get"
    );
    assert_eq!(
        ruling(applied().destroy().drops("role.a")),
        "provider: it dropped the object from state, and no call deleted it"
    );
}

#[test]
fn an_apply_that_does_not_refresh_answers_for_the_object_that_it_deletes() {
    let renamed = |deletes: bool| {
        let mut case = applied();
        case.apply()
            .new_program()
            .with(|step| step.info.targeted = true)
            .drops("role.a")
            .creates("role.b", "role a");
        if deletes {
            case.begins(Delete, "role.a")
                .removes("role a")
                .finishes("role.a");
        }
        case.findings()
    };
    assert_eq!(
        (renamed(true), renamed(false)),
        (vec!["ghost role.b program".to_owned()], vec![])
    );
}

#[test]
fn an_apply_with_a_target_answers_for_the_plan_of_its_own_work_alone() {
    let findings = |address| {
        let mut case = applied();
        case.with(|step| step.info.targeted = true)
            .settle_plan()
            .plans(Update, address)
            .findings()
    };
    assert_eq!((findings("role.a").len(), findings("role.b").len()), (1, 0));
}

#[test]
fn a_plan_that_fails_shows_no_lost_update() {
    let kinds = |exit| {
        let mut case = applied();
        case.apply()
            .new_program()
            .begins(Update, "role.a")
            .call("Update", "role a")
            .fault("deny")
            .fails("role.a", "no");
        case.settle_plan()
            .exit(exit)
            .judge()
            .findings
            .iter()
            .map(|finding| finding.kind)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (kinds(Exit::Succeeded), kinds(Exit::Failed)),
        (vec![FindingKind::LostUpdate], vec![FindingKind::Stuck])
    );
}

#[test]
fn a_signature_has_the_type_and_no_name_and_covers_only_what_is_no_worse() {
    assert_eq!(
        orphaned().judge().findings[0].signature.0,
        "role/orphan/create/answer-lost/Create"
    );
    assert_eq!(
        [r#"module.m["a.b"].role.c["d\".e"]"#, "role.c[0]"].map(type_at),
        ["role", "role"]
    );
    let covers = |old: &str, new: &str| Signature(old.into()).covers(&Signature(new.into()));
    assert!(covers("a/b x y", "a/b x y") && covers("a/b x y", "a/b y"));
    assert!(
        !covers("a/b x", "a/b x y") && !covers("a/b x", "a/b (replace) x") && !covers("a/b", "a/c")
    );
}

#[test]
fn a_fault_that_another_resource_got_over_is_no_evidence() {
    let blame = |address: &str| {
        let mut case = applied();
        case.begins(Update, address)
            .call("Update", "other x")
            .fault("throttle")
            .finishes(address);
        case.settle_plan().plans(Update, "role.a").judge().findings[0]
            .blame
            .to_string()
    };
    assert_eq!(["role.a", "user.b"].map(blame), ["provider", "unknown"]);
}

#[test]
fn a_null_is_a_difference_only_as_a_key_that_the_plan_adds_to_what_is_there() {
    let paths = |before, after| {
        Difference::between("a", &before, &after, &Value::Null)
            .iter()
            .map(|difference| difference.path.join("."))
            .collect::<Vec<_>>()
    };
    assert_eq!(paths(json!({"x": 1}), json!({"x": 1, "y": null})), ["a.y"]);
    assert_eq!(paths(json!([{"x": 1, "y": null}]), json!([])), ["a.0.x"]);
    assert_eq!(paths(json!([]), json!([{"x": 1, "y": null}])), ["a.0.x"]);
}

#[test]
fn json_that_the_emulator_spells_otherwise_is_not_the_providers_doing() {
    let respelt = |read: &str| {
        let (sent, spaced) = (r#"{"a":"bcdef"}"#, r#"{"a": "bcdef"}"#);
        let mut case = applied();
        case.with_call(|call| call.params = json!({"Name": "a", "Tags": {"team": sent}}));
        answers(
            case.settle_plan().call("Get", "role a"),
            json!({"Name": "a", "Tags": {"team": read}}),
        );
        plans_tag(&mut case, json!(sent), Source::Fixed).with(|step| {
            step.outcome.plan.as_mut().unwrap()[0].differences[0].before = json!(spaced)
        });
        ruling(&case)
    };
    assert!(respelt(r#"{"a": "bcdef"}"#).starts_with("unknown"));
    assert!(respelt(r#"{"a":"bcdef"}"#).starts_with("provider"));
}

#[test]
fn a_ghost_of_a_deleted_object_is_the_providers_only_if_its_read_said_that_the_object_was_gone() {
    let ghost = |respond: fn(&mut Case) -> &mut Case| {
        let mut case = applied();
        case.cloud()
            .removes("role a")
            .with_call(|call| call.call = "DeleteRole".into());
        respond(case.refresh().call("GetRole", "role a"));
        ruling(&case)
    };
    assert_eq!(
        ghost(|case| case.flawed(Flaw::guessed("GetRole gives no error for a deleted object"))),
        "unknown: it rests on a guess, that GetRole gives no error for a deleted object"
    );
    assert!(ghost(|case| case.refused("NoSuchEntity")).starts_with("provider"));
}

#[test]
fn an_unnoticed_delete_of_an_unchecked_object_is_the_sandboxes_if_its_read_still_gives_it() {
    let unnoticed = |response: Value, flaws: Vec<Flaw>| {
        let mut case = applied();
        case.with_entry(|entry| (entry.claims, entry.id) = (Vec::new(), Some("b".into())));
        case.cloud().call("DeleteTrail", "trail b");
        answers(case.settle_plan().call("GetTrails", "trail b"), response)
            .with_call(|call| call.flaws = flaws);
        let findings = case.judge().findings;
        let missed = findings
            .iter()
            .find(|finding| finding.kind == FindingKind::MissedDrift);
        missed.unwrap().blame.to_string()
    };
    let still_there = Flaw::broken("the sandbox still gives a deleted object in GetTrails");
    assert_eq!(
        unnoticed(json!({"Trails": [{"Name": "b"}]}), vec![still_there]),
        "sandbox"
    );
    assert_eq!(unnoticed(json!({"Trails": []}), vec![]), "provider");
}

#[test]
fn a_value_that_the_emulator_gives_in_one_read_and_not_in_its_own_is_not_the_providers_loss() {
    let ruled = |listed: Value| {
        let mut case = applied();
        case.with_call(|call| call.params = json!({"Name": "a", "Tags": {"team": "a"}}));
        answers(
            case.settle_plan().call("Get", "role a"),
            json!({"Name": "a", "Tags": {"team": "a"}}),
        );
        answers(case.call("GetTags", "role a"), json!({ "Tags": listed }));
        ruling(plans_tag(&mut case, json!("a"), Source::Fixed))
    };
    for (listed, blame) in [(json!({}), "unknown"), (json!({"team": "a"}), "provider")] {
        let ruling = ruled(listed);
        assert!(ruling.starts_with(blame), "{ruling}");
    }
}

#[test]
fn a_second_create_that_the_emulator_takes_and_does_not_show_accuses_nobody() {
    let ruled = |flaws: Vec<Flaw>| {
        let mut case = applied();
        case.cloud()
            .removes("role a")
            .settle_plan()
            .plans(Create, "role.a")
            .drops("role.a");
        case.settle_apply()
            .begins(Create, "role.a")
            .call("Create", "role a");
        case.call("Get", "role a")
            .refused("NotFound")
            .with_call(|call| call.flaws = flaws);
        ruling(case.fails("role.a", "it could not be found"))
    };
    let unfound = Flaw::guessed("Get does not find an object that was made and not deleted");
    assert!(ruled(vec![unfound]).starts_with("unknown"));
    assert!(ruled(vec![]).starts_with("provider"));
}

#[test]
fn a_plan_that_only_makes_a_known_value_unknown_is_the_providers() {
    let blame = |in_state: Value| {
        let mut case = applied();
        plans_tag(case.settle_plan(), json!("?"), Source::Fixed);
        case.with(|step| step.outcome.plan.as_mut().unwrap()[0].differences[0].before = in_state);
        case.judge().findings[0].blame.to_string()
    };
    assert_eq!(
        [json!("a"), Value::Null].map(blame),
        ["provider", "unknown"]
    );
}

#[test]
fn a_text_that_was_never_sent_is_no_witness_if_the_cloud_gave_it_in_other_letters() {
    let planning = |window: &str| {
        let mut case = applied();
        case.settle_plan()
            .exchange("Get", json!({}), json!({"Window": "Mon:03:00"}))
            .plans(Update, "role.a")
            .differs("window", json!("Mon:03:00"), json!(window));
        ruling(&case)
    };
    assert!(planning("tue:04:00").starts_with("provider: no request has window"));
    assert!(planning("mon:03:00").starts_with("unknown"));
}

#[test]
fn an_object_that_is_dropped_after_a_successful_read_is_the_providers_only_on_a_real_cloud() {
    let dropping = |grade: Grade| {
        let mut case = applied();
        case.refresh()
            .call("Get", "role a")
            .with_call(|call| call.grade = Some(grade))
            .drops("role.a");
        ruling(&case)
    };
    assert!(dropping(Grade::Real).starts_with("provider: it dropped the object"));
    assert!(dropping(Grade::Consistent).starts_with("unknown"));
}

#[test]
fn an_object_that_outlives_a_write_of_another_verb_is_the_providers_only_on_a_real_cloud() {
    let disabling = |grade: Grade| {
        let mut case = applied();
        case.destroy()
            .call("Disable", "role a")
            .with_call(|call| call.grade = Some(grade))
            .drops("role.a");
        ruling(&case)
    };
    assert!(disabling(Grade::Real).starts_with("provider: it dropped the object"));
    assert!(disabling(Grade::Consistent).starts_with("unknown"));
}

#[test]
fn a_value_that_a_read_of_another_resources_object_returns_was_not_read_back() {
    let tags = json!([{"Key": "team", "Value": "a"}]);
    let reading = |id: &str| {
        let mut case = applied();
        case.with_call(|call| call.params = json!({"Name": "a", "Tags": tags}))
            .begins(Create, "group.g")
            .exchange(
                "CreateGroup",
                json!({"Tags": tags}),
                json!({"Id": "group-1"}),
            )
            .with_call(|call| call.owners = vec!["group.g".into()])
            .finishes("group.g");
        case.settle_plan()
            .exchange("Get", json!({"Id": id}), json!({"Tags": tags}));
        plans_tag(&mut case, json!("a"), Source::Fixed);
        ruling(&case)
    };
    assert!(reading("role-1").starts_with("provider"));
    assert!(reading("group-1").starts_with("unknown"));
}

#[test]
fn a_panic_before_any_call_of_an_update_may_be_due_to_what_the_sandbox_put_in_state() {
    let panicking = |kind| {
        let mut case = applied();
        case.apply()
            .begins(kind, "role.a")
            .fails("role.a", "Plugin did not respond")
            .panics(
                "panic: runtime error: index out of range\n\ngoroutine 1 [running]:\nmain.update()",
            );
        ruling(&case)
    };
    assert!(panicking(Create).starts_with("provider"));
    assert!(panicking(Update).starts_with("unknown"));
}

#[test]
fn a_disappearance_that_only_resets_a_setting_is_no_witness() {
    let asserting = |disappeared: Option<&str>| {
        let mut case = applied();
        case.cloud()
            .keep()
            .alters("role a", "new")
            .with(|step| step.info.disappeared = disappeared.map(Into::into));
        case.settle_plan().plans(Update, "role.a");
        ruling(&case)
    };
    assert!(asserting(None).starts_with("provider"));
    assert!(asserting(Some("role.a")).starts_with("unknown"));
}
