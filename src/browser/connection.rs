//! Chrome's DevTools protocol over its pipe: JSON messages, each ended by a NUL.
//!
//! A pipe opens no port through which another user could drive the browser, and Chrome ends when it
//! closes, even if we are killed.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::process::signals;
use crate::util::error::{Error, IoContext, Result};

pub struct Connection {
    pipe: BufReader<UnixStream>,
    /// The start of a message whose end has not come yet.
    unfinished: Vec<u8>,
    last_id: u64,
}

impl Connection {
    pub fn new(pipe: UnixStream) -> Result<Self> {
        pipe.set_read_timeout(Some(Duration::from_millis(10)))
            .to("set up", "the browser's pipe")?;
        Ok(Self {
            pipe: BufReader::new(pipe),
            unfinished: Vec::new(),
            last_id: 0,
        })
    }

    /// Sends to a tab's `session`, or else to the browser. Returns the id that the answer will have.
    pub fn send(&mut self, session: Option<&str>, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        self.pipe
            .get_mut()
            .write_all(format!("{message}\0").as_bytes())
            .map_err(|_| has_ended())?;
        Ok(self.last_id)
    }

    /// An answer or an event, if one comes within a moment.
    pub fn receive(&mut self) -> Result<Option<Value>> {
        signals::require_not_interrupted()?;
        match self.pipe.read_until(0, &mut self.unfinished) {
            Ok(_) if self.unfinished.pop() == Some(0) => {
                Ok(serde_json::from_slice(&std::mem::take(&mut self.unfinished)).ok())
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                Ok(None)
            }
            _ => Err(has_ended()),
        }
    }
}

fn has_ended() -> Error {
    Error::new("the browser has ended")
}
