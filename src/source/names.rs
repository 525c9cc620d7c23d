//! What a file is to the tests, judging by its name.

use crate::util::text::regex;

/// A test, or a helper, fixture or snapshot of one.
pub fn is_test_file(path: &str) -> bool {
    let in_folder = regex!(concat!(
        r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|__fixtures__|snapshots|testdata|e2e",
        r"|fixtures|goldens?|expected",
        r"|spec|cypress|\w+[-_.][Tt]ests|Tests|test[-_](utils?|helpers?|support|data))/"
    ));
    let by_name = regex!(concat!(
        r"(^|/)(test_[^/]*\.\w+|(tests?|conftest|setupTests",
        r"|test[-_]?(utils?|helpers?|support))\.\w+",
        r"|[^/]*[._-](tests?|spec|cy|test-d)\.\w+|\w+Tests?\.(java|kt|cs|php|swift)",
        r"|[^/]*\.(snap|bats|golden|expected|approved\.\w+))$"
    ));
    let is_other_spec = regex!(r"spec\.(ya?ml|json)$|^\.github/").is_match(path);
    let is_fixture = in_folder.is_match(path) && !is_document(path);

    !is_other_spec && (is_fixture || (by_name.is_match(path) && !is_prose(path)))
}

/// Markdown in a folder of tests is a fixture, unless it tells of them.
pub fn is_document(path: &str) -> bool {
    is_prose(path) && regex!(r"(?i)(^|/)(docs?/|spec/|readme)").is_match(path)
}

/// Prose, or a picture or a diagram among the docs. No test's fixture is one.
pub fn is_plan_document(path: &str) -> bool {
    let is_in_docs =
        regex!(r"(?i)(^|/)docs?/.*\.(txt|mdx|svg|png|jpe?g|mmd|puml|dot|drawio)$").is_match(path);
    (is_prose(path) || is_in_docs) && !is_test_file(path)
}

/// Whether a mention of a name in this file can put that code to use. The board's cannot.
pub fn may_use_code(path: &str) -> bool {
    let only_tells = regex!(r"(?i)(^|/)workboard[\w.-]*\.json$|\.(txt|lock|snap)$|\.stories\.\w+$");
    !path.is_empty() && !is_test_file(path) && !is_prose(path) && !only_tells.is_match(path)
}

pub fn is_prose(path: &str) -> bool {
    regex!(r"(?i)\.(md|rst|adoc)$|(^|/)(LICENSE|NOTICE|AUTHORS|CHANGELOG)$").is_match(path)
}

/// A file that does nothing but tell a test runner how to run.
pub fn is_runner_config(path: &str) -> bool {
    let config = regex!(concat!(
        r"(^|/)((jest|vitest|playwright|ava)\.(config|setup|workspace)[\w.]*|\.mocharc\.\w+",
        r"|mocha\.opts|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|nextest\.toml|\.rspec",
        r"|phpunit\.xml[\w.]*|sitecustomize\.py)$"
    ));
    config.is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_other_files() {
        for path in [
            "test/a.js",
            "src/a.test.tsx",
            "pkg/a_test.go",
            "app/tests.py",
            "src/board/tests.rs",
            "src/ownership_tests.rs",
            "conftest.py",
            "tests/fixtures/page.md",
            "src/main/FooTest.java",
            "run_tests.sh",
        ] {
            assert!(is_test_file(path), "{path}");
        }
        for path in [
            "src/latest.js",
            "src/contest/a.py",
            "docs/tests.md",
            "tests/README.md",
            "api/openapi.spec.yaml",
            ".github/workflows/test.yml",
        ] {
            assert!(!is_test_file(path), "{path}");
        }
    }
}
