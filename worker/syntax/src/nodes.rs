//! What the grammars' nodes mean. Their names do not clash, so one table serves all languages.

use tree_sitter::Node;

use crate::definition::Kind;

/// A node that defines something.
pub struct Declared<'a> {
    pub kind: Kind,
    pub name: Node<'a>,
    pub body: Option<Node<'a>>,
}

pub fn declared<'a>(node: Node<'a>, text: &str) -> Option<Declared<'a>> {
    let kind = match node.kind() {
        "function_definition"
        | "function_declaration"
        | "generator_function_declaration"
        | "function_signature"
        | "method_definition"
        | "method_signature"
        | "abstract_method_signature"
        | "function_item"
        | "function_signature_item"
        | "macro_definition"
        | "method_declaration"
        | "constructor_declaration"
        | "local_function_statement" => Kind::Function,
        "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "type_alias_declaration"
        | "enum_declaration"
        | "struct_item"
        | "enum_item"
        | "union_item"
        | "trait_item"
        | "type_item"
        | "type_spec"
        | "type_alias"
        | "struct_declaration"
        | "record_declaration"
        | "delegate_declaration" => Kind::Type,
        "mod_item" | "internal_module" | "namespace_declaration" => Kind::Group,
        "const_item" | "static_item" | "const_spec" | "var_spec" | "property_declaration" => {
            Kind::Value
        }
        "impl_item" => return implementation(node),
        "variable_declarator" | "public_field_definition" => return binding(node, "name", "value"),
        "assignment" => return binding(node, "left", "right"),
        "assignment_expression" => return function_binding(node, "left", "right"),
        "pair" => return function_binding(node, "key", "value"),
        "call_expression" => return test_call(node, text),
        _ => return None,
    };
    Some(Declared {
        kind,
        name: node.child_by_field_name("name")?,
        body: node.child_by_field_name("body"),
    })
}

fn implementation(node: Node) -> Option<Declared> {
    Some(Declared {
        kind: Kind::Type,
        name: bare_type(node.child_by_field_name("type")?),
        body: node.child_by_field_name("body"),
    })
}

/// `Stack` from `&'a module::Stack<T>` or `*Stack[T]`.
fn bare_type(mut node: Node) -> Node {
    loop {
        let inner = match node.kind() {
            "generic_type" | "reference_type" => node.child_by_field_name("type"),
            "scoped_type_identifier" => node.child_by_field_name("name"),
            "pointer_type" => node.named_child(0),
            _ => None,
        };
        match inner {
            Some(inner) => node = inner,
            None => return node,
        }
    }
}

/// The type that a Go method belongs to.
pub fn receiver(node: Node) -> Option<Node> {
    let parameter = node.child_by_field_name("receiver")?.named_child(0)?;
    Some(bare_type(parameter.child_by_field_name("type")?))
}

/// A name that is given a value, which may be a function.
fn binding<'a>(node: Node<'a>, name_field: &str, value_field: &str) -> Option<Declared<'a>> {
    if let Some(function) = function_binding(node, name_field, value_field) {
        return Some(function);
    }
    let name = node.child_by_field_name(name_field)?;
    if !name.kind().ends_with("identifier") {
        return None;
    }
    Some(Declared {
        kind: Kind::Value,
        name,
        body: None,
    })
}

fn function_binding<'a>(
    node: Node<'a>,
    name_field: &str,
    value_field: &str,
) -> Option<Declared<'a>> {
    let function = node.child_by_field_name(value_field)?;
    if !is_function_value(function) {
        return None;
    }
    let target = node.child_by_field_name(name_field)?;
    Some(Declared {
        kind: Kind::Function,
        name: target.child_by_field_name("property").unwrap_or(target),
        body: function.child_by_field_name("body"),
    })
}

fn is_function_value(node: Node) -> bool {
    matches!(
        node.kind(),
        "arrow_function" | "function_expression" | "generator_function"
    )
}

/// `it("title", …)`, `describe.each(rows)("title", …)` and the like.
fn test_call<'a>(node: Node<'a>, text: &str) -> Option<Declared<'a>> {
    let callee = &text[node.child_by_field_name("function")?.byte_range()];
    let kind = match callee.split(['.', '(', '`']).next()? {
        "describe" | "suite" => Kind::Group,
        "test" if callee.starts_with("test.describe") => Kind::Group,
        "it" | "test" => Kind::Function,
        _ => return None,
    };
    let arguments = node.child_by_field_name("arguments")?;
    let mut cursor = arguments.walk();
    let mut rest = arguments.named_children(&mut cursor);
    let title = rest.next()?;
    let function = rest.find(|argument| is_function_value(*argument))?;
    Some(Declared {
        kind,
        name: title,
        body: function.child_by_field_name("body"),
    })
}

pub fn is_import(node: Node, text: &str) -> bool {
    match node.kind() {
        "import_statement"
        | "import_from_statement"
        | "future_import_statement"
        | "use_declaration"
        | "extern_crate_declaration"
        | "import_declaration"
        | "using_directive" => true,
        "variable_declarator" => match node.child_by_field_name("value") {
            Some(value) => text[value.byte_range()].starts_with("require("),
            None => false,
        },
        _ => false,
    }
}

/// A comment, or a string that stands alone as a docstring does.
pub fn is_prose(node: Node) -> bool {
    match node.kind() {
        "expression_statement" => node
            .named_child(0)
            .is_some_and(|only| only.kind() == "string"),
        kind => is_comment(kind),
    }
}

pub fn is_comment(kind: &str) -> bool {
    matches!(kind, "comment" | "line_comment" | "block_comment")
}

pub fn is_string(kind: &str) -> bool {
    matches!(kind, "string" | "template_string") || kind.ends_with("string_literal")
}

/// Whether the node belongs to the definition that follows it.
pub fn is_preamble(node: Node) -> bool {
    is_comment(node.kind()) || matches!(node.kind(), "attribute_item" | "decorator")
}

/// Whether the node only wraps a definition, as `export` does. A class's first comment lies outside
/// Python's `block`, so that counts too.
pub fn is_wrapper(node: Node) -> bool {
    matches!(
        node.kind(),
        "decorated_definition"
            | "export_statement"
            | "ambient_declaration"
            | "expression_statement"
            | "lexical_declaration"
            | "variable_declaration"
            | "field_declaration"
            | "type_declaration"
            | "const_declaration"
            | "var_declaration"
            | "block"
    )
}
