use serde_json::{Value, json};

use crate::{Process, Project, fetch, needed, wait_for};

/// Headless Chromium, through the `chromedriver` that `HC_TEST_CHROMEDRIVER` names.
#[derive(Debug)]
pub struct Browser {
    session: String,
    _driver: Process,
}

impl Browser {
    /// Starts one, with its profile in the project.
    pub fn start(project: &Project) -> Self {
        let mut driver = project.start(project.command(needed("HC_TEST_CHROMEDRIVER")).arg("--port=0"));
        let port: u16 = wait_for("chromedriver listens", || {
            driver.output().stdout.split("successfully on port ").nth(1)?.split('.').next()?.parse().ok()
        });
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server --hide-scrollbars";
        // Chromium refuses to start as root with its sandbox.
        let flags: Vec<_> =
            flags.split(' ').chain(rustix::process::geteuid().is_root().then_some("--no-sandbox")).collect();
        let wish = json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": flags } } } });
        let sessions = format!("http://127.0.0.1:{port}/session");
        let id = fetch("POST", &sessions, &[], wish.to_string()).json()["value"]["sessionId"].take();
        Self { session: format!("{sessions}/{}", id.as_str().unwrap_or_default()), _driver: driver }
    }

    /// Goes to a page.
    pub fn open(&self, url: &str) {
        self.command("url", json!({ "url": url }));
    }

    /// The value of a JavaScript expression in the page, or null while one page gives way to another.
    pub fn value(&self, expression: &str) -> Value {
        let script = json!({ "script": format!("return {expression}"), "args": [] });
        let answer = fetch("POST", &format!("{}/execute/sync", self.session), &[], script.to_string());
        if answer.status == 200 { answer.json()["value"].take() } else { Value::Null }
    }

    /// Waits until the page shows these words.
    #[track_caller]
    pub fn shows(&self, words: &str) {
        crate::eventually(&format!("the page shows {words:?}"), || {
            self.value("document.body.innerText").as_str().is_some_and(|text| text.contains(words))
        });
    }

    /// Presses Tab until the element with this id has the focus, and then Enter.
    #[track_caller]
    pub fn choose_by_keyboard(&self, id: &str) {
        let press = |key: &str| {
            let strokes = ["keyDown", "keyUp"].map(|stroke| json!({ "type": stroke, "value": key }));
            self.command("actions", json!({ "actions": [{ "type": "key", "id": "keys", "actions": strokes }] }))
        };
        crate::eventually(&format!("#{id} has the focus"), || {
            press("\u{e004}").is_null() && self.value("document.activeElement.id") == id
        });
        press("\u{e007}");
    }

    /// Clicks the element with this id, and returns where that was, as `x, y`.
    #[track_caller]
    pub fn click(&self, id: &str) -> String {
        // Some buttons take no click in their first moments.
        let centre = format!(
            "(it => {{ it.scrollIntoView({{ block: 'nearest' }}); const box = it.getBoundingClientRect(); \
             const centre = [box.x + box.width / 2, box.y + box.height / 2].map(Math.round); \
             return it.contains(document.elementFromPoint(...centre)) && centre }})(document.getElementById('{id}'))"
        );
        let centre = wait_for(&format!("#{id} is there"), || Some(self.value(&centre)).filter(Value::is_array));
        let steps = json!([
            { "type": "pointerMove", "x": centre[0], "y": centre[1] },
            { "type": "pointerDown", "button": 0 },
            { "type": "pointerUp", "button": 0 },
        ]);
        self.command("actions", json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": steps }] }));
        format!("{}, {}", centre[0], centre[1])
    }

    /// Deletes its cookies.
    pub fn forget_cookies(&self) {
        fetch("DELETE", &format!("{}/cookie", self.session), &[], "");
    }

    /// Takes on a screen of this size and colour scheme.
    pub fn emulate(&self, width: u32, height: u32, scheme: &str) {
        let devtools = |name, params| self.command("goog/cdp/execute", json!({ "cmd": name, "params": params }));
        devtools(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false }),
        );
        devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
    }

    #[track_caller]
    fn command(&self, name: &str, arguments: Value) -> Value {
        fetch("POST", &format!("{}/{name}", self.session), &[], arguments.to_string()).json()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        fetch("DELETE", &self.session, &[], "");
    }
}
