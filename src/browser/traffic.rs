//! What a page does while it is open: which of its requests may leave, and what goes wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::connection::Connection;
use crate::util::error::Result;
use crate::util::text::{self, regex};

const MOST_FAULTS: usize = 10;

/// A request to another host that has taken this long is not waited for.
const SLOW_ELSEWHERE: Duration = Duration::from_secs(3);

pub struct Traffic {
    port: u16,
    allows_writes: bool,
    pub main_frame: String,
    /// By id, when each began and whether it goes to the app.
    in_flight: BTreeMap<String, (Instant, bool)>,
    pub last_request: Instant,

    pub status: u64,
    pub has_loaded: bool,
    pub was_reloaded: bool,
    /// Uncaught errors and statuses of 500 or more.
    pub faults: BTreeSet<String>,
    /// The first request that was never sent.
    pub refusal: Option<String>,
    /// What no step can get past: a dialog, a download, another site.
    pub obstacle: Option<String>,
}

impl Traffic {
    pub fn new(port: u16, allows_writes: bool) -> Self {
        Self {
            port,
            allows_writes,
            main_frame: String::new(),
            in_flight: BTreeMap::new(),
            last_request: Instant::now(),
            status: 0,
            has_loaded: false,
            was_reloaded: false,
            faults: BTreeSet::new(),
            refusal: None,
            obstacle: None,
        }
    }

    pub fn is_loading(&self) -> bool {
        self.in_flight
            .values()
            .any(|(began, is_to_app)| *is_to_app || began.elapsed() < SLOW_ELSEWHERE)
    }

    fn is_app(&self, url: &str) -> bool {
        let port = regex!(r"^\w+://(?:localhost|127\.0\.0\.1):(\d+)(/|$)").captures(url);
        port.is_some_and(|port| port[1].parse() == Ok(self.port))
    }

    /// Without what differs from one server to the next.
    fn shown(&self, text: &str) -> String {
        let text = text.replace(&format!("http://localhost:{}", self.port), "");
        text::fit(&regex!(r"\?[tv]=\w+").replace_all(&text, ""), 200)
    }

    pub fn take(&mut self, connection: &mut Connection, event: &Value) -> Result<()> {
        let params = &event["params"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match event["method"].as_str().unwrap_or_default() {
            "Fetch.requestPaused" => self.decide(connection, params)?,
            "Network.requestWillBeSent"
                if params["type"] != "EventSource" && params["type"] != "Media" =>
            {
                let is_to_app = self.is_app(&text(&params["request"]["url"]));
                self.in_flight
                    .insert(text(&params["requestId"]), (Instant::now(), is_to_app));
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.in_flight.remove(&text(&params["requestId"]));
                self.last_request = Instant::now();
            }
            "Network.responseReceived" => self.take_response(params),
            "Network.webSocketCreated" if !self.is_app(&text(&params["url"])) => {
                self.refuse(format!(
                    "a WebSocket to {}",
                    self.shown(&text(&params["url"]))
                ));
            }
            "Page.domContentEventFired" => self.has_loaded = true,
            "Page.frameRequestedNavigation" => self.was_reloaded |= params["reason"] == "reload",
            "Page.frameNavigated" if params["frame"]["id"] == self.main_frame => {
                // The page before leaves its requests without an end.
                self.in_flight.clear();
                self.last_request = Instant::now();
            }
            "Runtime.exceptionThrown" => {
                let details = &params["exceptionDetails"];
                let said = [
                    &details["exception"]["description"],
                    &details["exception"]["value"],
                    &details["text"],
                ];
                let said = said.into_iter().find_map(Value::as_str).unwrap_or_default();
                self.add_fault(format!(
                    "an uncaught error: {}",
                    self.shown(said.lines().next().unwrap_or_default())
                ));
            }
            "Page.javascriptDialogOpening" => {
                self.obstacle.get_or_insert(format!(
                    "it opened a dialog: {}",
                    text::fit(&text(&params["message"]), 100)
                ));
                connection.send(
                    event["sessionId"].as_str(),
                    "Page.handleJavaScriptDialog",
                    json!({"accept": false}),
                )?;
            }
            "Browser.downloadWillBegin" => {
                let name = text::fit(&text(&params["suggestedFilename"]), 100);
                self.obstacle
                    .get_or_insert(format!("it began a download of {name}"));
            }
            "Inspector.targetCrashed" => {
                _ = self.obstacle.get_or_insert("it crashed its tab".to_owned())
            }
            _ => {}
        }
        Ok(())
    }

    fn decide(&mut self, connection: &mut Connection, paused: &Value) -> Result<()> {
        let url = paused["request"]["url"].as_str().unwrap_or_default();
        let method = paused["request"]["method"].as_str().unwrap_or_default();
        let leaves_app = paused["resourceType"] == "Document"
            && paused["frameId"] == self.main_frame
            && !self.is_app(url);
        let only_reads = matches!(method, "GET" | "HEAD" | "OPTIONS");
        let is_allowed = !leaves_app && (only_reads || (self.allows_writes && self.is_app(url)));

        let id = &paused["requestId"];
        if is_allowed {
            return connection
                .send(None, "Fetch.continueRequest", json!({"requestId": id}))
                .map(drop);
        }
        let place = self.shown(url.split('?').next().unwrap_or(url));
        if !only_reads {
            self.refuse(format!("{method} {place}"));
        } else {
            self.obstacle
                .get_or_insert(format!("it leads to another site, {place}"));
        }
        connection
            .send(
                None,
                "Fetch.failRequest",
                json!({"requestId": id, "errorReason": "Aborted"}),
            )
            .map(drop)
    }

    fn refuse(&mut self, what: String) {
        let rule = if self.allows_writes {
            "`writes` allows that to the app alone"
        } else {
            "`app.writes` is off"
        };
        self.refusal
            .get_or_insert(format!("{what} was never sent, since {rule}"));
    }

    fn take_response(&mut self, params: &Value) {
        let status = params["response"]["status"].as_u64().unwrap_or_default();
        let url = params["response"]["url"].as_str().unwrap_or_default();
        if params["type"] == "Document" && params["frameId"] == self.main_frame {
            self.status = status;
        }
        // A body that the page never reads has no end.
        if params["type"] == "Fetch" {
            self.in_flight
                .remove(params["requestId"].as_str().unwrap_or_default());
            self.last_request = Instant::now();
        }
        if status >= 500 && self.is_app(url) {
            self.add_fault(format!(
                "status {status} for {}",
                self.shown(url.split('?').next().unwrap_or(url))
            ));
        }
    }

    /// After a refusal, only what a failed request could not have caused counts.
    pub fn add_fault(&mut self, fault: String) {
        let may_follow_refusal = self.refusal.is_some()
            && !regex!("ReferenceError|^status |wider than").is_match(&fault);
        if !may_follow_refusal && self.faults.len() < MOST_FAULTS {
            self.faults.insert(fault);
        }
    }
}
