//! The guide "Another provider", followed against a real Gitea.

use std::process::Command;

use crate::by_hand::{Server, free_port};
use crate::support::{Project, installed, stackquake};

const GUIDE: &str = include_str!("../../docs/guides/provider.md");

/// Starts a Gitea with one user, and returns it with that user's access token.
fn start_gitea(project: &Project) -> (Server, String) {
    let port = free_port();
    let settings = format!(
        "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
         [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n"
    );
    let settings = project.write("server/app.ini", &settings);
    let program = installed("gitea:gitea=1.25.5");
    let gitea = |arguments: &str| {
        let mut command = Command::new(&program);
        command
            .env("HOME", project.path("server"))
            .env("GITEA_WORK_DIR", project.path("server"));
        command
            .arg("--config")
            .arg(&settings)
            .args(arguments.split(' '));
        command
    };
    assert!(gitea("migrate").output().unwrap().status.success());
    let user = "admin user create --username owner --random-password --email owner@example.com --admin --must-change-password=false";
    assert!(gitea(user).output().unwrap().status.success());
    let token = gitea("admin user generate-access-token --username owner --scopes all --raw")
        .output()
        .unwrap();
    let token = String::from_utf8(token.stdout)
        .unwrap()
        .lines()
        .last()
        .unwrap()
        .to_owned();
    (
        Server::start(&mut gitea("web"), port, "Starting new Web server"),
        token,
    )
}

#[test]
fn the_guide_leads_from_a_running_server_to_a_finding() {
    let project = Project::new();
    let (gitea, token) = start_gitea(&project);
    let block = |language: &str| {
        let (_, rest) = GUIDE.split_once(&format!("```{language}\n")).unwrap();
        rest.split_once("```")
            .unwrap()
            .0
            .replace("http://127.0.0.1:3000", &gitea.url())
    };
    let finish = |command: &mut Command| {
        project.finish(
            command
                .env("STACKQUAKE_STATE", project.path("state"))
                .env("RESTAPI_TOKEN", &token),
        )
    };
    project.write("gitea/main.tf", &block("hcl"));
    let suite = project.path("stackquake.yaml");

    finish(
        stackquake()
            .arg("init")
            .arg(project.path("gitea"))
            .arg("--out")
            .arg(&suite),
    );
    assert!(
        std::fs::read_to_string(&suite)
            .unwrap()
            .contains(&block("yaml"))
    );

    let flags = [
        "--targets",
        suite.to_str().unwrap(),
        "--filter",
        "create/*answer-lost",
    ];
    let ran = finish(&mut project.explore(project.path("gitea"), &flags));
    let found = &ran.results["explore"]["findings"][0];
    assert_eq!(found["kind"], "orphan");
    assert_eq!(found["fault"]["call"], "restapi:POST /api/v1/orgs");
    assert!(!(project.stored() + &ran.text).contains(&token));
    let organisations = gitea.read("/api/v1/orgs", &format!("Authorization: token {token}"));
    assert_eq!(organisations.trim(), "[]");
}
