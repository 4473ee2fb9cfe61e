//! Headless Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-crash-reporter --remote-debugging-pipe";

pub struct Browser {
    child: Child,
    output: BufReader<ChildStdout>,
    session: Value,
    /// What the browser said unasked.
    pub events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut child = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#, "sh"])
            .args([
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/chromium.sh"),
                concat!(env!("CARGO_TARGET_TMPDIR"), "/chromium"),
            ])
            .args(FLAGS.split(' '))
            .arg("--host-resolver-rules=MAP * ~NOTFOUND")
            .args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("--log-level=3")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self {
            child,
            output,
            session: Value::Null,
            events: Vec::new(),
            _profile: profile,
        };
        let target =
            browser.ask("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = browser.ask(
            "Target.attachToTarget",
            json!({"targetId": target, "flatten": true}),
        )["sessionId"]
            .take();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.ask(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1200, 760);
        browser
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        self.ask(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
        );
    }

    fn next(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.output.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium has gone");
        serde_json::from_slice(&bytes).unwrap()
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({"id": 1, "method": method, "params": params});
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{message}\0").as_bytes())
            .unwrap();
        loop {
            let mut message = self.next();
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, page: &Path) {
        self.events.clear();
        self.ask(
            "Page.navigate",
            json!({"url": format!("file://{}", page.display())}),
        );
        while !self
            .events
            .iter()
            .any(|event| event["method"] == "Page.loadEventFired")
        {
            let event = self.next();
            self.events.push(event);
        }
        // The page unpacks its results before it draws anything, which may be after it has loaded.
        self.value("!!document.querySelector('h1') || new Promise((done) => new MutationObserver(() => done()).observe(document.querySelector('main'), { childList: true }))");
    }

    pub fn value(&mut self, expression: &str) -> Value {
        let mut result = self.ask(
            "Runtime.evaluate",
            json!({"expression": expression, "returnByValue": true, "awaitPromise": true}),
        );
        assert!(
            result["exceptionDetails"].is_null(),
            "{expression}: {result}"
        );
        result["result"]["value"].take()
    }

    pub fn text(&mut self, selector: &str) -> String {
        let texts = self.value(&format!(
            "[...document.querySelectorAll({selector:?})].map((it) => it.innerText).join('\\n')"
        ));
        texts.as_str().unwrap().to_owned()
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (0, ""),
        };
        for kind in ["keyDown", "keyUp"] {
            self.ask(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text}),
            );
        }
    }

    /// Presses a key that leads to another view, and waits for that.
    pub fn turn(&mut self, key: &str) {
        self.await_turn(|browser| browser.press(key));
    }

    /// Goes to the view at this fragment, as a link would.
    pub fn go(&mut self, fragment: &str) {
        self.await_turn(|browser| {
            browser.value(&format!("location.hash = {fragment:?}"));
        });
    }

    /// Does something that leads to another view, and waits for that.
    pub fn await_turn(&mut self, act: impl FnOnce(&mut Self)) {
        self.value("void (turned = new Promise((done) => new MutationObserver(() => done()).observe(document.querySelector('main'), { childList: true })))");
        act(self);
        self.value("turned");
    }

    pub fn tab_to(&mut self, selector: &str) {
        let is_there = format!("document.activeElement.matches({selector:?})");
        let presses = (0..40).find(|_| {
            self.press("Tab");
            self.value(&is_there) == true
        });
        assert!(presses.is_some(), "Tab does not reach {selector}");
    }

    /// Into `target/tmp`, for a person to look at.
    pub fn photograph(&mut self, name: &str) {
        let picture = self.ask("Page.captureScreenshot", json!({}));
        let bytes = BASE64_STANDARD
            .decode(picture["data"].as_str().unwrap())
            .unwrap();
        std::fs::write(format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR")), bytes).unwrap();
    }
}

impl Drop for Browser {
    /// It ends when its pipe closes, which waiting does.
    fn drop(&mut self) {
        self.child.wait().unwrap();
    }
}
