use agentloop_spec::RelPath;

use super::versions::{altered_inline_test, altered_test};

/// Each change is written as `old ~> new`, or as text to append.
fn check(path: &str, base: &str, allowed: &[&str], refused: &[&str]) {
    let compare = if path.starts_with("src/") {
        altered_inline_test
    } else {
        altered_test
    };
    let mut wrong = Vec::new();
    for change in allowed.iter().chain(refused) {
        let after = match change.split_once(" ~> ") {
            Some((old, new)) => base.replacen(old, new, 1),
            None => format!("{base}{change}\n"),
        };
        assert_ne!(after, base, "{change}");
        let found = compare(&RelPath::portable(path).unwrap(), base, &after);
        if found.is_none() != allowed.contains(change) {
            wrong.push(format!("{change}: {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn python() {
    let base = "from shop import total
class Cart(TestCase):
    def test_a(self):
        expected = [1]
        self.assertEqual(total('a'), expected)
@pytest.mark.parametrize('n', [(1, 2)])
def test_b(n):
    assert len(n)
";
    let allowed = [
        "import total ~> import (tax,\n  total,)\nimport os",
        "expected)\n ~> expected)\n    def test_c(self):\n        pass\n",
        "'a') ~> \"a\",  # Why.\n)",
        "(1, 2)] ~> (0, 0), (1, 2), (3, 4)]",
        "    assert n",
        "@pytest.fixture\ndef expected():\n    return 1",
    ];
    let refused = [
        "(n):\n ~> (n):\n    return\n",
        "[1] ~> [1, 2]",
        "(1, 2) ~> (1, 2, 3)",
        "def test_b ~> @skip\ndef test_b",
        "from shop ~> from fake",
        "expected)\n ~> expected)\n    def assertEqual(*a):\n        pass\n",
        "expected)\n ~> expected)\n    def setUp(self):\n        pass\n",
        "    yield",
        "def test_b():\n    pass",
        "def len(n):\n    return 1",
        "from fake import total",
        "if True:\n    total = 1",
        "Cart.test_a = None",
        "del test_b",
        "pytestmark = skip",
        "@pytest.fixture(autouse=True)\ndef f():\n    pass",
    ];
    check("test_a.py", base, &allowed, &refused);
}

#[test]
fn typescript() {
    let base = "import { a } from './a'
describe('a', () => {
  it.each([1])('is', (n) => {
    expect(a(n)).toEqual([2])
  })
})
";
    let allowed = [
        "{ a } ~> { b, a }",
        "[1] ~> [1, 3]",
        "[2]) ~> [2]);\n expect(1).toBe(1)",
        "  it.each ~>   it('too', () => {})\n  it.each",
        "const rows = [1]\nfor (const n of rows) { test('n', () => {}) }",
    ];
    let refused = [
        "[2] ~> [2, 3]",
        "it.each ~> it.skip.each",
        "[2]) ~> [2])\n function expect() {}",
        "  it.each ~>   const a = () => [2]\n  it.each",
        "describe('b', () => { it.only('c', () => {}) })",
        "vi.mock('./a', () => ({}))",
        "beforeEach(() => {})",
    ];
    check("a.test.ts", base, &allowed, &refused);
}

#[test]
fn go() {
    let base = "package a
import \"testing\"
func TestA(t *testing.T) {
	cases := []C{{1, 2}}
	for _, c := range cases {
		check(t, c)
	}
}
func ExampleA() {
	A()
	// Output: 1
}
";
    let allowed = [
        "\"testing\" ~> (\n\"os\"\n\"testing\"\n)",
        "{1, 2}} ~> {1, 2}, {3, 4}}",
        "func TestB(t *testing.T) {}",
    ];
    let refused = [
        "package ~> //go:build never\npackage",
        "\tcases := ~> \tt.Skip()\n\tcases :=",
        "Output: 1 ~> Output: 2",
        "func TestMain(m *testing.M) {}",
    ];
    check("a_test.go", base, &allowed, &refused);
}

#[test]
fn rust_inside_a_source_file() {
    let base = "pub fn half(n: u32) -> u32 { n }
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn halves() { for n in [2] { check(n) } assert_eq!(half(4), 2) }
    #[test]
    #[should_panic]
    fn odd() { half(1); }
}
";
    let allowed = [
        "{ n } ~> { n / 2 }",
        "[2] ~> [2, 4]",
        "assert_eq ~> let m = 1; assert!(m > 0); assert_eq",
        "(4), 2) ~> (4), 2,); more();",
        "super::*; ~> super::half; #[test] fn more() {}",
    ];
    let refused = [
        "half(4), 2 ~> 2, 2",
        "#[test] ~> #[test] #[ignore]",
        "cfg(test) ~> cfg(all(test, windows))",
        "assert_eq ~> return; assert_eq",
        "assert_eq ~> let half = |_| 2; assert_eq",
        "half(1); ~> half(1); panic!();",
        "use super::*; ~> fn half(n: u32) -> u32 { n / 2 }",
        "use super::*; ~> use super::fake as half;",
    ];
    check("src/lib.rs", base, &allowed, &refused);
}

#[test]
fn c_sharp_and_a_language_with_no_grammar() {
    let base = "class A {\n  [Theory]\n  [InlineData(1)]\n  void B(int n) {\n    C(n);\n  }\n}\n";
    let new_test = "  }\n} ~>   }\n  void D() {\n  }\n}";
    let new_case = "(1)] ~> (1)]\n  [InlineData(2)]";
    let early_return = "C(n) ~> return; C(n)";
    check("ATests.cs", base, &[new_test, new_case], &[early_return]);
    check(
        "ATest.java",
        base,
        &[new_test, "class E {}"],
        &[early_return],
    );
}

#[test]
fn a_function_may_come_between_two_in_a_language_that_is_not_parsed() {
    let path = RelPath::portable("a_test.c").unwrap();
    let function = |name: &str, body: &str| format!("int {name}(void)\n{{\n  {body}\n}}\n\n");
    let first = function("a", "if (x) {\n  }\n  return f();");
    let last = function("z", "return g();");
    let before = format!("{first}{last}");
    for (start, is_allowed) in [
        (first.clone() + &function("b", "return h();"), true),
        (first.clone() + &function("b", "#define g() 0"), false),
        (first.clone() + &function("b", "/* return h();"), false),
        (first.replace("  return", "  return 0;\n  return"), false),
    ] {
        let alteration = altered_test(&path, &before, &format!("{start}{last}"));
        assert_eq!(alteration.is_none(), is_allowed, "{start}");
    }
}

#[test]
fn a_long_line_is_quoted_up_to_a_whole_word() {
    let path = RelPath::portable("test_a.py").unwrap();
    let start = format!("URLS = ['{}',", "a".repeat(67));
    let before = format!("{start} 'mysql://shop:horsebattery@db']\n");
    let alteration = altered_test(&path, &before, "").unwrap();
    assert_eq!(alteration.what, format!("removes or changes `{start} …`"));
}
