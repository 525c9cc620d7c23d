//! One visit: opens a page in a tab that shares nothing with any other, and takes its steps.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use base64::Engine;
use serde_json::{Value, json};

use super::connection::Connection;
use super::outline;
use super::route::{Route, Step};
use super::traffic::Traffic;
use crate::util::error::{Error, Result};
use crate::util::text::{self, regex};

const HEIGHT: u32 = 800;
/// A page with no steps is pictured as far down as this.
const MOST_HEIGHT: u64 = 4000;

/// A dev server compiles a page when it is first asked for.
const TIME_TO_LOAD: Duration = Duration::from_secs(45);
const TIME_FOR_STEP: Duration = Duration::from_secs(5);
/// While the app is still answering a request.
const TIME_FOR_BUSY_STEP: Duration = Duration::from_secs(20);
const TIME_TO_ANSWER: Duration = Duration::from_secs(15);
const TIME_TO_HOLD_STILL: Duration = Duration::from_secs(4);
const QUIET: Duration = Duration::from_millis(100);

/// How long a step waits for what it seeks.
#[derive(Clone, Copy)]
pub enum Patience<'a> {
    Full,
    /// As long, for a visit that is made again. Only a route that is for looks gets a picture.
    ToConfirm,
    /// A good deal longer than the same step needed on this visit.
    AsFor(&'a Seen),
}

/// Why a visit did not come to its end.
#[derive(Debug, Clone, PartialEq)]
pub enum Miss {
    /// The page lacks what this step sought.
    Step(Step),
    NotFound,
    /// It is no fault of the page: a refused request, a dialog, a sign-in, another site.
    Obstacle(String),
}

#[derive(Debug, Default)]
pub struct Seen {
    pub miss: Option<Miss>,
    /// What is wrong with the page, whatever its steps say.
    pub faults: BTreeSet<String>,
    /// A request that was never sent.
    pub refusal: Option<String>,
    /// A PNG. A page that does not answer has none.
    pub picture: Vec<u8>,
    pub holds_still: bool,
    pub outline: Vec<String>,
    pub(super) was_reloaded: bool,
    step_times: Vec<Duration>,
}

impl std::fmt::Display for Miss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Step(step) => write!(f, "its step `{step}` fails"),
            Self::NotFound => f.write_str("the server has no such page"),
            Self::Obstacle(what) => f.write_str(what),
        }
    }
}

pub struct Tab<'c> {
    connection: &'c mut Connection,
    port: u16,
    context: Value,
    session: String,
    traffic: Traffic,
    width: u32,
}

impl<'c> Tab<'c> {
    pub fn open(connection: &'c mut Connection, port: u16, allows_writes: bool) -> Result<Self> {
        let traffic = Traffic::new(port, allows_writes);
        let mut tab = Self {
            connection,
            port,
            context: Value::Null,
            session: String::new(),
            traffic,
            width: 0,
        };

        // Chrome lets nobody hold a WebSocket back. But it sends those, and no other request, to the
        // SOCKS proxy, which is not there. Only the app is exempt.
        let context = json!({
            "proxyServer": "http=direct://;https=direct://;socks=0.0.0.0:0",
            "proxyBypassList": format!("<-loopback>;localhost:{port};127.0.0.1:{port}"),
        });
        tab.context =
            tab.ask_browser("Target.createBrowserContext", context)?["browserContextId"].take();
        let downloads =
            json!({"behavior": "deny", "eventsEnabled": true, "browserContextId": tab.context});
        tab.connection
            .send(None, "Browser.setDownloadBehavior", downloads)?;
        let clipboard =
            json!({"permissions": ["clipboardSanitizedWrite"], "browserContextId": tab.context});
        tab.connection
            .send(None, "Browser.grantPermissions", clipboard)?;

        let target = tab.ask_browser(
            "Target.createTarget",
            json!({"url": "about:blank", "browserContextId": tab.context}),
        )?;
        let attached = tab.ask_browser(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        )?;
        tab.session = attached["sessionId"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        tab.traffic.main_frame = target["targetId"].as_str().unwrap_or_default().to_owned();

        for domain in ["Page", "Runtime", "Network"] {
            tab.tell(&format!("{domain}.enable"), json!({}))?;
        }
        tab.tell(
            "Emulation.setFocusEmulationEnabled",
            json!({"enabled": true}),
        )?;
        tab.tell(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-reduced-motion", "value": "reduce"}]}),
        )?;
        tab.ask(
            "Page.addScriptToEvaluateOnNewDocument",
            json!({"source": include_str!("page.js")}),
        )?;
        Ok(tab)
    }

    pub fn visit(mut self, route: &Route, patience: Patience<'_>) -> Result<Seen> {
        let mut seen = Seen::default();
        self.load(route)?;
        for (at, step) in route.steps.iter().enumerate() {
            let limit = match patience {
                Patience::AsFor(earlier) if at < earlier.step_times.len() => {
                    2 * earlier.step_times[at] + 3 * QUIET
                }
                _ => TIME_FOR_STEP,
            };
            let began = Instant::now();
            if self.traffic.obstacle.is_some() || !self.take_step(step, limit)? {
                seen.miss = Some(Miss::Step(step.clone()));
                break;
            }
            seen.step_times.push(began.elapsed());
        }
        if self.traffic.obstacle.is_none() {
            self.observe(route, &mut seen)?;
            if route.is_for_looks || !matches!(patience, Patience::ToConfirm) {
                self.depict(route, &mut seen)?;
            }
        }

        let traffic = &mut self.traffic;
        if let Some(obstacle) = traffic
            .obstacle
            .take()
            .or(traffic.refusal.clone().filter(|_| seen.miss.is_some()))
        {
            seen.miss = Some(Miss::Obstacle(obstacle));
        }
        Ok(Seen {
            faults: std::mem::take(&mut traffic.faults),
            refusal: traffic.refusal.take(),
            was_reloaded: traffic.was_reloaded,
            ..seen
        })
    }

    fn load(&mut self, route: &Route) -> Result<()> {
        self.set_width(route.first_width())?;
        self.traffic.has_loaded = false;
        self.tell(
            "Page.navigate",
            json!({"url": format!("http://localhost:{}{}", self.port, route.path)}),
        )?;

        let began = Instant::now();
        while !self.traffic.has_loaded && self.traffic.obstacle.is_none() {
            self.listen()?;
            if began.elapsed() > TIME_TO_LOAD {
                self.traffic.obstacle = Some(format!(
                    "it was still loading after {} seconds",
                    TIME_TO_LOAD.as_secs()
                ));
            }
        }
        self.wait_until_quiet()
    }

    fn set_width(&mut self, width: u32) -> Result<()> {
        self.width = width;
        let window =
            json!({"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": false});
        self.ask("Emulation.setDeviceMetricsOverride", window)
            .map(drop)
    }

    /// Says whether the page had what the step seeks.
    fn take_step(&mut self, step: &Step, limit: Duration) -> Result<bool> {
        match step {
            Step::Width(width) if *width == self.width => return Ok(true),
            Step::See(text) => return Ok(self.wait_for("see", json!([text]), limit)?.is_some()),
            Step::Not(text) => return Ok(self.wait_for("not", json!([text]), limit)?.is_some()),
            Step::Width(width) => self.set_width(*width)?,
            Step::Press(key) => self.press(key)?,
            Step::Click(name) => {
                let Some(point) = self.wait_for("click", json!([name]), limit)? else {
                    return Ok(false);
                };
                for (kind, button) in [
                    ("mouseMoved", "none"),
                    ("mousePressed", "left"),
                    ("mouseReleased", "left"),
                ] {
                    let event = json!({"type": kind, "x": point["x"], "y": point["y"], "button": button, "clickCount": 1});
                    self.ask("Input.dispatchMouseEvent", event)?;
                }
            }
            Step::Fill { field, text } => {
                match self.wait_for("fill", json!([field, text]), limit)? {
                    None => return Ok(false),
                    Some(how) if how == "chosen" => {}
                    Some(_) if text.is_empty() => self.press("Backspace")?,
                    Some(_) => _ = self.ask("Input.insertText", json!({"text": text}))?,
                }
            }
        }
        self.traffic.last_request = Instant::now();
        self.wait_until_quiet()?;
        Ok(true)
    }

    /// `keys` is such as `Enter`, `a` or `Control+k`.
    fn press(&mut self, keys: &str) -> Result<()> {
        let (held, name) = keys
            .rsplit_once('+')
            .filter(|(_, name)| !name.is_empty())
            .unwrap_or(("", keys));
        let bits = [
            ("alt", 1),
            ("control", 2),
            ("ctrl", 2),
            ("meta", 4),
            ("cmd", 4),
            ("shift", 8),
        ];
        let modifiers: u8 = bits
            .iter()
            .filter(|(word, _)| held.to_lowercase().contains(word))
            .map(|(_, bit)| bit)
            .sum();

        let named = [
            ("Backspace", 8),
            ("Tab", 9),
            ("Enter", 13),
            ("Escape", 27),
            ("Space", 32),
            ("PageUp", 33),
            ("PageDown", 34),
            ("End", 35),
            ("Home", 36),
            ("ArrowLeft", 37),
            ("ArrowUp", 38),
            ("ArrowRight", 39),
            ("ArrowDown", 40),
            ("Delete", 46),
        ];
        let known = named.into_iter().find(|(key, _)| {
            key.eq_ignore_ascii_case(name) || (*key == "Escape" && name.eq_ignore_ascii_case("esc"))
        });
        let (key, code, text) = match known {
            Some(("Space", code)) => (" ", code, " "),
            Some(("Enter", code)) => ("Enter", code, "\r"),
            Some((key, code)) => (key, code, ""),
            None => (
                name,
                name.to_uppercase().bytes().next().unwrap_or(0),
                if modifiers & 7 == 0 && name.len() == 1 {
                    name
                } else {
                    ""
                },
            ),
        };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text, "modifiers": modifiers});
            self.ask("Input.dispatchKeyEvent", event)?;
        }
        Ok(())
    }

    /// Calls a function of `page.js` until it gives something.
    fn wait_for(
        &mut self,
        function: &str,
        arguments: Value,
        limit: Duration,
    ) -> Result<Option<Value>> {
        let began = Instant::now();
        loop {
            let found = self.run(function, &arguments)?;
            if !found.is_null() && found != false {
                return Ok(Some(found));
            }
            let limit = if self.traffic.is_loading() {
                TIME_FOR_BUSY_STEP
            } else {
                limit
            };
            if began.elapsed() > limit || self.traffic.obstacle.is_some() {
                return Ok(None);
            }
            self.listen_for(QUIET / 4)?;
        }
    }

    /// A click on a page whose scripts are still coming would do nothing.
    fn wait_until_quiet(&mut self) -> Result<()> {
        let began = Instant::now();
        while self.traffic.obstacle.is_none() {
            let is_loading = self.traffic.is_loading();
            let is_idle = !is_loading && self.traffic.last_request.elapsed() > QUIET;
            let limit = if is_loading {
                TIME_FOR_BUSY_STEP
            } else {
                TIME_FOR_STEP / 2
            };
            if (is_idle && self.run("isQuiet", &json!([QUIET.as_millis()]))? == true)
                || began.elapsed() > limit
            {
                break;
            }
            self.listen_for(QUIET / 10)?;
        }
        Ok(())
    }

    /// Notes what the page has come to.
    fn observe(&mut self, route: &Route, seen: &mut Seen) -> Result<()> {
        let has_content =
            |tab: &mut Self| Ok::<bool, Error>(tab.run("measure", &json!([]))?["isBlank"] == false);
        let began = Instant::now();
        while !has_content(self)?
            && began.elapsed() < TIME_FOR_STEP
            && self.traffic.obstacle.is_none()
        {
            self.listen_for(QUIET)?;
        }

        let page = self.run("measure", &json!([]))?;
        let is_sign_in =
            |path: &str| regex!(r"(?i)\b(log|sign)[-_]?in\b|/(auth|sso)\b").is_match(path);
        let has_acted = route
            .steps
            .iter()
            .any(|step| matches!(step, Step::Click(_) | Step::Press(_)))
            && seen.miss.is_none();
        let now_at = page["path"].as_str().unwrap_or_default();
        if is_sign_in(now_at) && !is_sign_in(&route.path) && !has_acted {
            self.traffic.obstacle = Some(format!(
                "it leads to the sign-in at {}",
                text::fit(now_at, 80)
            ));
        } else if self.traffic.status == 404
            && !route.steps.iter().any(|step| matches!(step, Step::See(_)))
        {
            seen.miss = Some(Miss::NotFound);
        } else if page["isBlank"] == true {
            self.traffic.add_fault("nothing on it".to_owned());
        }
        if page["isTooWide"] == true {
            self.traffic.add_fault(format!(
                "content wider than its window of {} pixels",
                self.width
            ));
        }
        Ok(())
    }

    /// Takes the page's text by role, and its picture.
    fn depict(&mut self, route: &Route, seen: &mut Seen) -> Result<()> {
        seen.outline = outline::of(&self.ask("Accessibility.getFullAXTree", json!({}))?);
        let is_bare = route
            .steps
            .iter()
            .all(|step| matches!(step, Step::Width(_)));
        let height = self.run("measure", &json!([]))?["height"]
            .as_u64()
            .filter(|height| is_bare && *height > HEIGHT.into());
        self.take_picture(height, route.is_for_looks, seen)
    }

    /// With a `height`, it shows more than the window. One that `must_be_steady` is taken until it
    /// stays the same for a while.
    fn take_picture(
        &mut self,
        height: Option<u64>,
        must_be_steady: bool,
        seen: &mut Seen,
    ) -> Result<()> {
        let mut request = json!({"format": "png"});
        if let Some(height) = height {
            let clip = json!({"x": 0, "y": 0, "width": self.width, "height": height.min(MOST_HEIGHT), "scale": 1});
            request = json!({"format": "png", "captureBeyondViewport": true, "clip": clip});
        }

        let began = Instant::now();
        while must_be_steady
            && began.elapsed() < TIME_TO_HOLD_STILL
            && self.run("hasTimers", &json!([]))? == true
        {
            self.listen_for(QUIET)?;
        }

        let began = Instant::now();
        loop {
            let taken = self.ask("Page.captureScreenshot", request.clone())?;
            let picture = base64::prelude::BASE64_STANDARD
                .decode(taken["data"].as_str().unwrap_or_default())
                .unwrap_or_default();
            seen.holds_still = !picture.is_empty() && picture == seen.picture;
            seen.picture = picture;
            if seen.holds_still || !must_be_steady || began.elapsed() > TIME_TO_HOLD_STILL {
                return Ok(());
            }
            self.listen_for(2 * QUIET)?;
        }
    }

    /// What a function of `page.js` returns. It is null while the page is being replaced.
    fn run(&mut self, function: &str, arguments: &Value) -> Result<Value> {
        let call = json!({"expression": format!("__ralphloop.{function}(...{arguments})"), "returnByValue": true, "silent": true});
        let answer = self.ask("Runtime.evaluate", call)?;
        Ok(answer["result"]["value"].clone())
    }

    fn tell(&mut self, method: &str, params: Value) -> Result<u64> {
        self.connection.send(Some(&self.session), method, params)
    }

    /// A page that does not answer is an obstacle, and the answer is null.
    fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.tell(method, params)?;
        let answer = self.answer_to(id)?;
        if answer.is_none() {
            self.traffic
                .obstacle
                .get_or_insert("it stopped answering".to_owned());
        }
        Ok(answer.unwrap_or_default())
    }

    fn ask_browser(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.connection.send(None, method, params)?;
        let answer = self.answer_to(id)?.filter(|answer| !answer.is_null());
        answer.ok_or_else(|| Error::new("the browser could not open a tab").hint("upgrade it"))
    }

    fn answer_to(&mut self, id: u64) -> Result<Option<Value>> {
        let began = Instant::now();
        while began.elapsed() < TIME_TO_ANSWER {
            if let Some(mut message) = self.listen()?.filter(|message| message["id"] == id) {
                return Ok(Some(message["result"].take()));
            }
        }
        Ok(None)
    }

    fn listen_for(&mut self, time: Duration) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < time {
            self.listen()?;
        }
        Ok(())
    }

    /// Takes the next message, if one comes within a moment. An earlier tab's is passed over.
    fn listen(&mut self) -> Result<Option<Value>> {
        let message = self.connection.receive()?;
        let is_ours = |message: &&Value| {
            message["sessionId"]
                .as_str()
                .is_none_or(|session| session == self.session)
        };
        if let Some(event) = message.as_ref().filter(is_ours) {
            self.traffic.take(self.connection, event)?;
        }
        Ok(message)
    }
}

impl Drop for Tab<'_> {
    fn drop(&mut self) {
        let _ = self.ask_browser(
            "Target.disposeBrowserContext",
            json!({"browserContextId": self.context}),
        );
    }
}
