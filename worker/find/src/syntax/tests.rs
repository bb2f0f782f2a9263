use agentloop_spec::RelPath;

use super::outline::definitions;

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
