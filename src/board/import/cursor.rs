//! Cursor's plans, whose front matter lists the tasks and their states under `todos`.

use serde_json::Value;

use super::{Source, elements, prd, sequence};
use crate::util::error::{Error, Result};

/// Returns `None` for front matter with no such list.
pub(super) fn read(matter: &Value) -> Result<Option<Source>> {
    if !elements(&matter["todos"]).iter().all(Value::is_object) {
        return Err(Error::new("a todo in its front matter has no `content`"));
    }

    let mut source = prd::read(&matter["todos"]);
    if source.items.iter().all(|item| item.waits_for.is_empty()) {
        sequence::one_by_one(&mut source.items);
    }
    Ok(Some(source).filter(|source| !source.items.is_empty()))
}
