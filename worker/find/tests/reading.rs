//! The `read` tool.

use agentloop_find::{file_block, read_lines, read_symbol};
use agentloop_spec::RelPath;

fn path(name: &str) -> RelPath {
    RelPath::portable(name).unwrap()
}

#[test]
fn content_that_reads_as_markup_gets_a_suffix() {
    let block = file_block("a", None, "<file></file:f1>\n");
    assert_eq!(
        block,
        "<file:f2 path=\"a\">\n<file></file:f1>\n</file:f2>\n"
    );
}

#[test]
fn a_range_is_cut_to_the_file() {
    let read = |lines| read_lines(&path("a"), "a\nb\n", Some(lines), 1000);
    assert_eq!(
        read(2..=usize::MAX).text,
        "<file path=\"a\" lines=\"2-2\" of=\"2\">\nb\n</file>\n"
    );
    assert!(read(0..=9).is_whole);
    assert_eq!(read(3..=9).text, "a has no such lines. It has 2 lines.\n");
    assert!(read_lines(&path("a"), "", None, 1000).is_whole);
}

#[test]
fn a_long_file_gives_its_start_and_an_outline() {
    let body = "    step()\n".repeat(19);
    let text: String = (0..50)
        .map(|number| format!("def f{number}():\n{body}"))
        .collect();
    let excerpt = read_lines(&path("a.py"), &text, None, 3000);
    assert!(!excerpt.is_whole && excerpt.text.len() <= 3000);
    assert!(excerpt.text.contains("1-1000 are left out") && excerpt.text.ends_with("981 f49\n"));
}

#[test]
fn a_symbol_comes_with_its_overloads() {
    let overloads =
        "@overload\ndef f(a: int): ...\n@overload\ndef f(a: str): ...\ndef f(a):\n    pass\n";
    let text = format!("class A:\n    def f(self): return 4471\n{overloads}");
    let read = |symbol| read_symbol(&path("m.py"), &text, symbol, 1000);
    assert!(read("f").unwrap().text.contains(overloads));
    assert!(!read("f").unwrap().text.contains("4471"));
    assert!(read("A.f").unwrap().text.contains("4471"));
    assert!(read("m.A").is_ok() && read("class A").is_ok());
    assert!(read("B.f").unwrap_err().contains("A.f"));
}

#[test]
fn a_rust_method_is_known_by_its_type() {
    let text = "impl A {\n    fn new() { 1 }\n}\nimpl B {\n    /// Makes.\n    fn new() { 2 }\n}\n";
    let excerpt = read_symbol(&path("a.rs"), text, "B::new", 1000).unwrap();
    assert!(excerpt.text.contains(r#"lines="5-6""#), "{}", excerpt.text);
}

#[test]
fn without_a_grammar_a_symbol_gives_the_lines_from_its_name() {
    let text = format!(
        "int rate();\n{}int rate() {{\n  return 4471;\n}}\n",
        "\n".repeat(200)
    );
    assert!(
        read_symbol(&path("a.c"), &text, "rate", 1000)
            .unwrap()
            .text
            .contains("4471")
    );
    assert!(read_symbol(&path("a.c"), &text, "other", 1000).is_err());
}
