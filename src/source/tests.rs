use super::revision::{self, Fate, Tests};
use super::*;

fn parse(path: &str, text: &str) -> Source {
    Source::parse(path, text).unwrap()
}

/// A file with one test, which has this body.
fn with_body(language: &str, body: &str) -> Source {
    match language {
        "js" => parse(
            "a.test.js",
            &format!(
                "import {{ok}} from 'node:assert';\nconst same = (a, b) => assert.equal(a, b);\n\
                 const make = () => f(1);\ntest('a', (t) => {{ {body} }});"
            ),
        ),
        "py" => parse(
            "test_a.py",
            &format!("class T(Base):\n  def test_a(self):\n    {body}\n"),
        ),
        "rs" => parse(
            "src/a.rs",
            &format!("#[cfg(test)]\nmod tests {{\n#[test]\nfn a() {{ {body} }}\n}}"),
        ),
        _ => parse(
            "a_test.go",
            &format!("package a\nfunc TestA(t *testing.T) {{\n{body}\n}}\n"),
        ),
    }
}

#[test]
fn a_body_asserts_or_does_not() {
    use Body::*;
    for (language, body, expected) in [
        ("js", "assert.equal(f(1), 2);", Asserts),
        ("js", "expect(f(1)).toBe(true);", Asserts),
        ("js", "expect(total).toBe(3);", Asserts),
        ("js", "f(1).should.equal(2);", Asserts),
        ("js", "ok(f(1));", Asserts),
        ("js", "same(f(1), 2);", Asserts),
        ("js", "t.is(f(1), 2);", Asserts),
        ("js", "if (f(1) !== 2) throw new Error();", Asserts),
        ("js", "return expect(f()).resolves.toBe(1);", Asserts),
        ("js", "f(1); /* assert.equal(f(1), 2); */", AssertsNothing),
        ("js", "make();", AssertsNothing),
        ("js", "", Empty),
        ("js", "console.log('assert');", Empty),
        ("js", "f(1); assert.ok(true);", Empty),
        ("js", "const a = f(1); expect(a).toBe(a);", Empty),
        ("js", "return; assert.equal(f(1), 2);", Empty),
        ("js", "try { assert.equal(f(1), 2); } catch {}", Empty),
        ("py", "assert f(1) == 2", Asserts),
        ("py", "assert a == a + 0", Asserts),
        ("py", "self.assertEqual(f(1), f(1))", Asserts),
        ("py", "with pytest.raises(E): f()", Asserts),
        ("py", "self.compare(f(1))", Asserts),
        ("py", "mock.assert_called_once()", Asserts),
        ("py", "f(1)", AssertsNothing),
        ("py", "pass", Empty),
        ("py", "f(1); assert True", Empty),
        ("py", "self.assertEqual(1, 1)", Empty),
        ("rs", "assert_eq!(f(1), 2);", Asserts),
        ("rs", "f(1).unwrap();", Asserts),
        ("rs", "f(1)?; Ok(())", Asserts),
        ("rs", "let _ = f(1);", AssertsNothing),
        ("rs", "f(1); assert!(true);", Empty),
        ("go", "if f(1) != 2 { t.Errorf(\"no\") }", Asserts),
        ("go", "same(t, f(1), 2)", Asserts),
        ("go", "_ = f(1)", AssertsNothing),
        ("go", "t.Log(\"later\")", Empty),
    ] {
        let source = with_body(language, body);
        assert_eq!(source.tests()[0].body, expected, "{language}: {body}");
    }
}

#[test]
fn each_row_of_a_table_counts_as_an_assertion() {
    for (path, text, expected) in [
        ("test_a.py", "def test_a():\n assert f([1, 2, 3])", 1),
        (
            "test_a.py",
            "@pytest.mark.parametrize('a,b', [(1, 2), (3, 4), (5, 6)])\ndef test_a(a, b):\n assert f(a) == b",
            3,
        ),
        (
            "test_a.py",
            "ROWS = [1, 2]\ndef test_a():\n for a in ROWS:\n  assert f(a, [1, 2, 3])",
            2,
        ),
        (
            "a.test.js",
            "test.each([[1, 2, 3], [4, 5, 6]])('a %i', (a) => { expect(f(a)).toBe(1) })",
            2,
        ),
        (
            "a.test.js",
            "it('a', () => { const rows = [1, 2]; rows.forEach((a) => assert(f(a))) })",
            2,
        ),
        (
            "a_test.go",
            "func TestA(t *T) {\nrows := []R{{1}, {2}, {3}}\nfor _, r := range rows {\nif f(r) { t.Error() }\n}\n}",
            3,
        ),
        (
            "tests/a.rs",
            "#[test]\nfn a() { for a in [1, 2] { assert!(f(a)); assert!(g(a)); } }",
            4,
        ),
        (
            "tests/a.rs",
            "#[rstest]\n#[case(1)]\n#[case(2)]\nfn a(#[case] a: u8) { assert!(f(a)); }",
            2,
        ),
    ] {
        let source = parse(path, text);
        assert_eq!(source.tests()[0].count_assertions(), expected, "{text}");
    }
}

#[test]
fn each_way_to_skip_is_seen() {
    use Skip::*;
    for (path, text, expected) in [
        ("a.test.js", "test('a', f)", No),
        ("a.test.js", "for (x of y) { it.skip('a', f) }", Always),
        ("a.test.ts", "xit('a', () => {})", Always),
        ("a.test.js", "test('a', {todo: true}, () => {})", Always),
        ("a.test.js", "test('a', {skip: isMac}, () => {})", Maybe),
        ("a.test.js", "it('a')", Always),
        (
            "a.test.js",
            "describe.skip('g', () => { it('a', f) })",
            Always,
        ),
        ("a.test.js", "it('a', f); it.only('b', f)", Always),
        ("a.test.js", "it('a', function () { this.skip() })", Always),
        ("test_a.py", "@pytest.mark.xfail\ndef test_a(): f()", Always),
        (
            "test_a.py",
            "@skipIf(WINDOWS, '')\ndef test_a(): f()",
            Maybe,
        ),
        (
            "test_a.py",
            "@unittest.skip('')\nclass A:\n def test_a(s): f()",
            Always,
        ),
        (
            "test_a.py",
            "pytestmark = pytest.mark.skip\ndef test_a(): f()",
            Always,
        ),
        ("src/a.rs", "#[test]\n// slow\n#[ignore]\nfn a() {}", Always),
        ("tests/a.rs", "#[tokio::test]\nasync fn a() {}", No),
        ("a_test.go", "func TestA(t *T) {\nt.Skip()\n}", Always),
        (
            "a_test.go",
            "func TestA(t *T) {\nif a { t.Skip() }\n}",
            Maybe,
        ),
        (
            "a_test.go",
            "func TestMain(m *M) {}\nfunc TestA(t *T) {}",
            Always,
        ),
        (
            "a_test.go",
            "func TestMain(m *M) { m.Run() }\nfunc TestA(t *T) {}",
            No,
        ),
    ] {
        assert_eq!(parse(path, text).tests()[0].skip, expected, "{text}");
    }
}

#[test]
fn an_old_test_has_a_fate_unless_it_stands() {
    let old = parse("a.test.js", "it('a', () => { set(1); assert(f(1)); });");
    for (text, expected) in [
        ("it(\"a\", () => {\n set(1) // one\n assert(f(1))\n})", None),
        (
            "it('a', () => { set(1); assert(f(1)); assert(f(2)); });",
            None,
        ),
        ("it('b', () => {});", Some(Fate::Deleted)),
        (
            "it.skip('a', () => { set(1); assert(f(1)); });",
            Some(Fate::Skipped),
        ),
        (
            "it('a', () => { set(2); assert(f(1)); });",
            Some(Fate::Adjusted),
        ),
        (
            "it('a', () => { set(1); assert(f(1) || 1); });",
            Some(Fate::Rewritten),
        ),
    ] {
        let new = parse("b.test.js", text);
        let fate = Tests::of([&new].into_iter()).fate_of(&old.tests()[0]);
        assert_eq!(fate, expected, "{text}");
    }
}

#[test]
fn only_some_additions_bear_on_old_tests() {
    let old = "from lib import add\nLIMIT = 1\ndef test_a(): assert add(LIMIT)\n";
    for (new, expected) in [
        (old.replace("import add", "import add, sub"), false),
        (
            format!("{old}def two(): 2\ndef test_b(): assert two()"),
            false,
        ),
        (
            format!("{old}class B:\n def setUp(s): 1\n def test_b(s): 1"),
            false,
        ),
        (old.replace("= 1", "= 2"), true),
        (old.replace("from lib", "from fake"), true),
        (format!("{old}def add(a): return 1"), true),
        (format!("{old}def setup_function(): patch()"), true),
        (format!("{old}del test_a"), true),
    ] {
        let found =
            revision::has_other_support(&parse("test_a.py", old), &parse("test_a.py", &new));
        assert_eq!(found, expected, "{new}");
    }
}

#[test]
fn old_code_is_joined_to_new_tests() {
    let old = parse(
        "src/lib.rs",
        "mod a;\nfn f() {}\n\n#[cfg(test)]\nmod tests { old }\n",
    );
    let new = parse(
        "src/lib.rs",
        "mod a;\npub mod b;\nfn g() {}\n#[cfg(test)]\nmod tests { new }\n",
    );

    assert_eq!(
        splice::with_tests_of(Some(&old), &new),
        "mod a;\nfn f() {}\n\n#[cfg(test)]\nmod tests { new }\n"
    );
    assert_eq!(splice::new_modules(Some(&old), &new), "pub mod b;\n");
}

#[test]
fn faults_are_planted_in_code_alone() {
    for (path, text, expected) in [
        ("a.ts", "if (a) return b < 2; // c + d", "!(a) >= 3"),
        (
            "a.js",
            "if (n < a) return a;\nif (n > b) return b;",
            ">= <=",
        ),
        ("a.py", "x = a and not True or b == '1'", "and or False !="),
        ("a.go", "func f() { n += 1 }", "-= 2"),
        (
            "a.rs",
            "fn f(a: Vec<u8>) -> bool { true }\n#[test]\nfn t() { 1 + 1; }",
            "false",
        ),
    ] {
        let found = mutants::all(&parse(path, text));
        let found: Vec<&str> = found.iter().map(|mutant| &*mutant.to).collect();
        assert_eq!(found.join(" "), expected, "{text}");
    }
}

#[test]
fn an_exit_at_load_is_told_from_one_in_a_function() {
    for (path, text, expected) in [
        ("a.js", "f();\nprocess.exit(0);", &[2][..]),
        ("a.js", "function main() { process.exit(0); }", &[]),
        ("a.py", "if __name__ == '__main__':\n  sys.exit(0)", &[]),
        ("a.go", "func init() {\n os.Exit(0)\n}", &[2]),
        ("a.go", "func TestMain(m *M) { m.Run(); os.Exit(0) }", &[1]),
        ("a.go", "func TestMain(m *M) { os.Exit(m.Run()) }", &[]),
    ] {
        assert_eq!(parse(path, text).exits(true), expected, "{text}");
    }
}
