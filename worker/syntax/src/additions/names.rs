//! The names that code binds and uses, to tell when something new hides something old.

use std::collections::{BTreeSet, HashSet};

use super::alteration::Alteration;
use crate::definition::Kind;
use crate::shape::{Shape, words};

/// One name that an import brings in.
#[derive(PartialEq, Eq, Hash)]
struct Imported<'a> {
    name: &'a str,
    /// Where it comes from, and what it is called there.
    origin: Vec<&'a str>,
}

pub fn is_import(item: &Shape) -> bool {
    let bare = item.bare();
    let requires = |part: &Shape| {
        let value = part.child("value");
        value.is_some_and(|value| value.text.starts_with("require("))
    };
    match bare.kind {
        "lexical_declaration" | "variable_declaration" => bare.parts().all(requires),
        "use_declaration" | "using_directive" | "future_import_statement" => true,
        kind => kind.starts_with("import_"),
    }
}

fn imported_by<'a>(shape: &Shape<'a>, outer: &[&'a str], found: &mut Vec<Imported<'a>>) {
    let mut origin = outer.to_vec();
    let source_fields = ["module_name", "source", "path", "value"];
    let is_list = !matches!(
        shape.kind,
        "scoped_identifier" | "import_spec" | "use_as_clause"
    );
    let source = source_fields.iter().find_map(|field| shape.child(field));
    let source = source.filter(|_| is_list);
    origin.extend(source.into_iter().flat_map(|source| words(source.text)));

    let is_one_name = shape.children.is_empty()
        || shape.child("alias").is_some()
        || matches!(
            shape.kind,
            "dotted_name" | "scoped_identifier" | "qualified_name" | "import_spec" | "pair_pattern"
        )
        || shape.kind.contains("wildcard");
    if !is_one_name {
        for part in shape.parts() {
            if source.is_none_or(|source| !std::ptr::eq(source, part)) {
                imported_by(part, &origin, found);
            }
        }
        return;
    }
    origin.extend(words(shape.text).filter(|word| *word != "self"));
    let name = match shape.child("name") {
        _ if shape.kind.contains("wildcard") => "*",
        Some(alias) if shape.kind == "import_spec" => alias.text,
        // `import a.b` binds only `a`, to what it always is.
        _ if shape.kind == "dotted_name" && shape.text.contains('.') => shape.text,
        _ => origin.last().copied().unwrap_or_default(),
    };
    found.push(Imported { name, origin });
}

fn imports_of<'a>(item: &Shape<'a>) -> Vec<Imported<'a>> {
    let mut found = Vec::new();
    if is_import(item) {
        imported_by(item.bare(), &[], &mut found);
    }
    found
}

/// The names that a definition or an assignment gives a meaning.
pub fn bound_by<'a>(item: &Shape<'a>) -> Vec<&'a str> {
    let bare = item.bare();
    let is_go_method = bare.child("receiver").is_some();
    if matches!(
        bare.kind,
        "call_expression" | "impl_item" | "assignment_expression"
    ) || is_go_method
    {
        return Vec::new();
    }
    if let Some(named) = bare.defines {
        return vec![named.name];
    }
    let target = match bare.kind {
        "assignment" | "short_var_declaration" => bare.child("left"),
        "let_declaration" => bare.child("pattern"),
        "variable_declarator" => bare.child("name"),
        kind if kind.ends_with("_declaration") || kind == "var_spec_list" => {
            return bare.parts().flat_map(bound_by).collect();
        }
        _ => None,
    };
    match target {
        Some(target) if !target.text.contains(['.', '[']) => words(target.text).collect(),
        _ => Vec::new(),
    }
}

/// The names that already mean something in a scope.
pub struct Taken<'s, 'a> {
    scope: &'s Shape<'a>,
    imports: HashSet<Imported<'a>>,
    defined: HashSet<&'a str>,
    /// Its code uses these without binding them itself.
    used: HashSet<&'a str>,
    /// The functions at the top of the file.
    functions: HashSet<&'a str>,
}

impl<'s, 'a> Taken<'s, 'a> {
    pub fn in_scope(scope: &'s Shape<'a>, file: &Shape<'a>) -> Self {
        let mut used = HashSet::new();
        for item in scope.parts().filter(|item| !is_import(item)) {
            used.extend(free_names(item));
        }
        let definitions = file.parts().filter_map(|item| item.bare().defines);
        let functions = definitions.filter(|named| named.kind == Kind::Function);
        Self {
            scope,
            imports: scope.parts().flat_map(imports_of).collect(),
            defined: scope.parts().flat_map(bound_by).collect(),
            used,
            functions: functions.map(|named| named.name).collect(),
        }
    }

    /// Imports may be regrouped, but each name must still come from where it did.
    pub fn check_imports_stay(&self, new: &Shape) -> Result<(), Alteration> {
        let kept: HashSet<Imported> = new.parts().flat_map(imports_of).collect();
        for item in self.scope.parts() {
            if imports_of(item).iter().any(|old| !kept.contains(old)) {
                return Err(Alteration::of("removes or changes", item));
            }
        }
        Ok(())
    }

    /// With `imports_may_move`, the code under test shares the file, so its tests may have to
    /// import what it no longer does.
    pub fn is_hidden_by(&self, item: &Shape, imports_may_move: bool) -> bool {
        let is_taken = |name: &str| {
            name != "_"
                && (self.defined.contains(name)
                    || self.used.contains(name)
                    || self.imports.iter().any(|old| old.name == name))
        };
        // In Python, what is bound under a condition or in a loop is bound outside it too.
        let is_compound = item.kind.ends_with("_statement") || item.kind.ends_with("_clause");
        if !is_import(item) && (is_compound || item.kind == "block") {
            return item
                .parts()
                .any(|part| self.is_hidden_by(part, imports_may_move));
        }
        if !is_import(item) {
            return bound_by(item).into_iter().any(is_taken);
        }
        let imports = imports_of(item);
        let mut added = imports.iter().filter(|new| !self.imports.contains(new));
        added.any(|new| {
            if imports_may_move {
                let is_own = new.origin == ["super", new.name];
                self.functions.contains(new.name) && self.used.contains(new.name) && !is_own
            } else if new.name == "*" {
                // Rust lets any other name win over a wildcard's. Python does not.
                item.kind == "import_from_statement"
            } else {
                is_taken(new.name)
            }
        })
    }
}

fn free_names<'a>(item: &Shape<'a>) -> BTreeSet<&'a str> {
    let mut used = BTreeSet::new();
    let mut bound = BTreeSet::new();
    collect_names(item, &mut used, &mut bound);
    &used - &bound
}

fn collect_names<'a>(
    shape: &Shape<'a>,
    used: &mut BTreeSet<&'a str>,
    bound: &mut BTreeSet<&'a str>,
) {
    bound.extend(bound_by(shape));
    bound.extend(imports_of(shape).iter().map(|import| import.name));
    let binds = matches!(
        shape.kind,
        "parameters" | "formal_parameters" | "as_pattern_target"
    );
    if binds {
        bound.extend(words(shape.text));
    }
    if matches!(shape.kind, "identifier" | "type_identifier") {
        used.insert(shape.text);
    }
    let is_on_self = shape
        .child("object")
        .is_some_and(|object| object.text == "self");
    let mut follows_dot = false;
    for child in &shape.children {
        let is_label = shape.kind == "keyword_argument" && child.field == "name";
        if shape.kind.starts_with("for_") && matches!(child.field, "left" | "pattern") {
            bound.extend(words(child.text));
        } else if !is_label && (!follows_dot || is_on_self) {
            collect_names(child, used, bound);
        }
        follows_dot = child.text == ".";
    }
}
