//! How much a commit changed in each file.

use super::Git;
use crate::util::error::Result;

#[derive(Debug)]
pub struct FileStat {
    pub path: String,
    /// Its name before, which is the same unless it was renamed.
    pub old_path: String,
    pub insertions: usize,
    pub deletions: usize,
}

/// The changes up to a commit: since `base`, or else its own.
pub struct Range<'a> {
    pub git: &'a Git,
    pub base: Option<&'a str>,
    pub commit: &'a str,
}

impl Range<'_> {
    fn diff(&self, options: &[&str], paths: &[&str]) -> Result<Vec<u8>> {
        let mut args = vec!["--literal-pathspecs", "diff-tree", "-r", "-M", "--root"];
        args.extend(["--no-commit-id", "-z"]);
        args.extend(options);
        args.extend(self.base);
        args.extend([self.commit, "--"]);
        args.extend(paths);
        self.git.call(&args).bytes()
    }

    /// `filter` is more options of `git diff` that choose among the files.
    pub fn files(&self, filter: &[&str]) -> Result<Vec<FileStat>> {
        let output = self.diff(&[&["--numstat"], filter].concat(), &[])?;
        let mut records = super::call::split(&output).into_iter();

        let mut files = Vec::new();
        while let Some(record) = records.next() {
            let mut fields = record.splitn(3, '\t');
            // A binary file has dashes for counts.
            let mut count = || fields.next().and_then(|n| n.parse().ok()).unwrap_or(0);
            let insertions = count();
            let deletions = count();

            // The two names of a renamed file follow as records of their own.
            let mut path = fields.next().unwrap_or_default().to_owned();
            let mut old_path = path.clone();
            if path.is_empty() {
                old_path = records.next().unwrap_or_default();
                path = records.next().unwrap_or_default();
            }
            files.push(FileStat {
                path,
                old_path,
                insertions,
                deletions,
            });
        }
        Ok(files)
    }

    /// One file's changed lines, each after its `+` or `-`.
    pub fn changed_lines(&self, file: &FileStat) -> Result<Vec<String>> {
        let patch = self.diff(&["--patch", "-U0"], &[&file.old_path, &file.path])?;
        let patch = String::from_utf8_lossy(&patch);
        let hunks = patch.lines().skip_while(|line| !line.starts_with("@@"));
        Ok(hunks.map(String::from).collect())
    }
}
