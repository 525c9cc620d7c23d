//! Turns paths into one folder into the same paths into another, wherever they stand in a text.

use std::path::Path;

#[derive(Debug, Clone, Default)]
pub struct Relocation {
    /// Each folder as it is written, and what takes its place.
    moves: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Relocation {
    pub fn add(&mut self, from: &Path, to: &Path) {
        let bytes = |path: &Path| path.as_os_str().as_encoded_bytes().to_vec();
        self.moves.push((bytes(from), bytes(to)));
    }

    /// The way back. Where two folders moved to one, it leads to the first.
    pub fn reversed(&self) -> Self {
        let moves = self
            .moves
            .iter()
            .map(|(from, to)| (to.clone(), from.clone()));
        Self {
            moves: moves.collect(),
        }
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    pub fn bytes(&self, text: &[u8]) -> Vec<u8> {
        let mut found = Vec::new();
        for (from, to) in &self.moves {
            let starts = memchr::memmem::find_iter(text, from);
            let whole = starts.filter(|start| is_whole_path(text, *start, from.len()));
            found.extend(whole.map(|start| (start, start + from.len(), to)));
        }
        found.sort_by_key(|(start, ..)| *start);

        let mut moved = Vec::with_capacity(text.len());
        let mut done = 0;
        for (start, end, to) in found {
            if start >= done {
                moved.extend_from_slice(&text[done..start]);
                moved.extend_from_slice(to);
                done = end;
            }
        }
        moved.extend_from_slice(&text[done..]);
        moved
    }
}

/// `/work/app` is not a whole path in `/mnt/work/app` or `/work/app-old`, but is in `-I/work/app`.
fn is_whole_path(text: &[u8], start: usize, length: usize) -> bool {
    let is_in_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || *byte > 127 || b"._-".contains(byte);
    let follows_option = matches!(text[..start], [b'-', _] | [.., b' ', b'-', _]);

    let begins = follows_option || !text[..start].last().is_some_and(is_in_name);
    begins && !text.get(start + length).is_some_and(is_in_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_into_the_folder_move() {
        let mut relocation = Relocation::default();
        relocation.add("/work/app".as_ref(), "/state/1/work/app".as_ref());

        for (text, expected) in [
            ("/work/app", "/state/1/work/app"),
            ("/work/app/bin:/usr/bin", "/state/1/work/app/bin:/usr/bin"),
            (
                "sqlite:////work/app/a.db",
                "sqlite:////state/1/work/app/a.db",
            ),
            ("-O2 -I/work/app/include", "-O2 -I/state/1/work/app/include"),
            (
                "#!/work/app/.venv/bin/python",
                "#!/state/1/work/app/.venv/bin/python",
            ),
            ("/work/app-old /work/apple", "/work/app-old /work/apple"),
            ("/mnt/work/app", "/mnt/work/app"),
            ("/state/1/work/app/src", "/state/1/work/app/src"),
        ] {
            assert_eq!(relocation.text(text), expected);
        }
        assert_eq!(
            relocation.reversed().text("/state/1/work/app/a"),
            "/work/app/a"
        );
    }
}
