use agentloop_spec::RelPath;

use crate::{definitions, only_test_changes, strings};

/// Such as `Cart.total 3-5`, with `!` after a test.
fn listed(path: &str, text: &str) -> Vec<String> {
    let mut listed = Vec::new();
    for definition in definitions(&RelPath::portable(path).unwrap(), text) {
        let mark = if definition.is_test { "!" } else { "" };
        let (first, last) = definition.lines.clone().into_inner();
        listed.push(format!("{} {first}-{last}{mark}", definition.full_name()));
    }
    listed
}

#[test]
fn python_definitions_have_their_decorators_and_comments() {
    let text = r#"RATE = 1  # About the rate.
class Cart:
    # In baht.
    @property
    def total(
        self,
    ):
        local = "def fake(): pass"
        return local

def test_total():
    pass
"#;
    assert_eq!(
        listed("a.py", text),
        [
            "RATE 1-1",
            "Cart 2-9",
            "Cart.total 3-9",
            "test_total 11-12!"
        ]
    );
    let total = &definitions(&RelPath::portable("a.py").unwrap(), text)[2];
    assert_eq!(total.signature, 5..=7);
}

#[test]
fn typescript_has_arrow_functions_and_titled_tests() {
    let text = "/** Adds. */
export const add = (a: number) => {
  const local = 1
}
class Cart {
  @cached
  total() {}
}
describe('cart', () => {
  it.each([1])('adds up', () => {})
})
";
    let expected = [
        "add 1-4",
        "Cart 5-8",
        "Cart.total 6-7",
        "cart 9-11",
        "cart.adds up 10-10!",
    ];
    assert_eq!(listed("a.ts", text), expected);
    assert_eq!(
        listed("a.js", "exports.view = function () { return <p/> }\n"),
        ["view 1-1"]
    );
}

#[test]
fn rust_methods_belong_to_the_bare_type() {
    let text = "impl<T> Show for Stack<T> {
    /// Shows.
    #[inline]
    fn show(&self) {}
}
#[tokio::test]
async fn shows() {}
";
    assert_eq!(
        listed("a.rs", text),
        ["Stack 1-5", "Stack.show 2-4", "shows 6-7!"]
    );
}

#[test]
fn go_methods_belong_to_their_receiver() {
    let text = "package a

// A cart.
type Cart struct{}

func (c *Cart) Total() int {
    return 1
}
";
    assert_eq!(listed("a.go", text), ["Cart 3-4", "Cart.Total 6-8"]);
}

#[test]
fn c_sharp_has_attributes_and_fields() {
    let text = "namespace Shop;
class Cart
{
    int count = 1;
    [Fact]
    void Adds()
    {
    }
}
";
    assert_eq!(
        listed("a.cs", text),
        ["Cart 2-9", "Cart.count 4-4", "Cart.Adds 5-8!"]
    );
}

#[test]
fn other_languages_have_none_and_deep_nesting_is_harmless() {
    assert!(listed("a.txt", "def f():\n    pass\n").is_empty());
    let deep = format!("x = {}{}\n", "[".repeat(20_000), "]".repeat(20_000));
    assert_eq!(listed("a.py", &deep), ["x 1-1"]);
}

#[test]
fn strings_are_found_but_not_in_comments() {
    for (path, text, expected) in [
        ("a.py", "x = f'a{b}' # 'c'\n", vec!["f'a{b}'"]),
        ("a.ts", "let x: string = `a` + 'b'\n", vec!["`a`", "'b'"]),
        ("a.rs", "fn f() { g!(r#\"a\"#); }\n", vec!["r#\"a\"#"]),
        ("a.go", "package a\nvar x = `a`\n", vec!["`a`"]),
        ("a.txt", "'a'\n", vec![]),
    ] {
        let ranges = strings(&RelPath::portable(path).unwrap(), text);
        let found: Vec<&str> = ranges.into_iter().map(|range| &text[range]).collect();
        assert_eq!(found, expected);
    }
}

#[test]
fn only_test_code_is_carried_over() {
    let carried = |path, before: &str, after: &str| {
        only_test_changes(&RelPath::portable(path).unwrap(), before, after)
    };
    let before = "fn f() { 1 }\n#[cfg(test)]\nmod tests { fn a() {} }\nmod m { fn g() { 1 } }\n";
    let fixed = before.replace('1', "2");
    assert_eq!(carried("a.rs", before, &fixed), before);
    let with_tests = |code: &str| {
        code.replace("fn a() {}", "fn a() {} fn b() {}")
            .replace("} }\n", "} \n#[test] fn c() {}\n}\n")
    };
    assert_eq!(
        carried("a.rs", before, &with_tests(&fixed)),
        with_tests(before)
    );
    assert_eq!(
        carried("a.py", "x = 1\n", "x = 2\ndef test_x():\n    assert x\n"),
        "x = 1\n\ndef test_x():\n    assert x\n"
    );
    assert_eq!(carried("a.txt", "a", "b"), "a");
}
