//! Reads a crate's modules, and the paths that each of them mentions outside test code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ImplItem, Item, Lit, Meta, Token, UseTree};

/// The names between the `::` of a path.
pub type Segments = Vec<String>;

/// By each module's path from the crate's root. One path may have a variant for each OS.
pub type Modules = BTreeMap<Segments, Vec<Module>>;

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    pub mentions: Vec<Segments>,
    /// What each name that a `use` brought in stands for.
    pub imported: BTreeMap<String, Segments>,
}

pub fn read_crate(root: &Path) -> Modules {
    let mut modules = Modules::new();
    let mut reader = Reader::new(&mut modules, Vec::new(), root, root.parent().unwrap());
    reader.visit_file(&parse(root));
    modules
}

fn parse(file: &Path) -> syn::File {
    let name = file.display();
    let code = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{name}: {error}"));
    syn::parse_file(&code).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Visits one module.
struct Reader<'a> {
    modules: &'a mut Modules,
    path: Segments,
    /// Where the files of its children are.
    folder: PathBuf,
}

impl<'a> Reader<'a> {
    fn new(modules: &'a mut Modules, path: Segments, file: &Path, folder: &Path) -> Self {
        let variant = Module {
            file: file.into(),
            ..Module::default()
        };
        modules.entry(path.clone()).or_default().push(variant);
        Self {
            modules,
            path,
            folder: folder.into(),
        }
    }

    fn module(&mut self) -> &mut Module {
        let variants = self.modules.get_mut(&self.path).unwrap();
        variants.last_mut().unwrap()
    }

    fn read_use(&mut self, tree: &UseTree, mut path: Segments) {
        match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                self.read_use(&step.tree, path);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.read_use(item, path.clone());
                }
            }
            UseTree::Glob(_) => self.module().mentions.push(path),
            UseTree::Name(leaf) => self.import(path, &leaf.ident, None),
            UseTree::Rename(leaf) => self.import(path, &leaf.ident, Some(&leaf.rename)),
        }
    }

    fn import(&mut self, mut path: Segments, last: &syn::Ident, rename: Option<&syn::Ident>) {
        if last != "self" {
            path.push(last.to_string());
        }
        let name = match rename {
            Some(rename) => rename.to_string(),
            None => path.last().unwrap().clone(),
        };
        self.module().imported.insert(name, path.clone());
        self.module().mentions.push(path);
    }

    /// A lone name in code is a variable or an item, even where a module has that name too.
    fn mention(&mut self, path: Segments) {
        if path.len() > 1 {
            self.module().mentions.push(path);
        }
    }

    /// The arguments of macros and attributes are not parsed, so their paths are found by shape.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            if colons != 2 || !matches!(token, TokenTree::Ident(_)) {
                self.mention(std::mem::take(&mut path));
            }
            colons = 0;
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.read_tokens(group.stream()),
                _ => {}
            }
        }
        self.mention(path);
    }
}

impl<'ast> Visit<'ast> for Reader<'_> {
    fn visit_item(&mut self, item: &'ast Item) {
        if !is_only_for_tests(attributes_of(item)) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &'ast ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_only_for_tests(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, child: &'ast syn::ItemMod) {
        let name = child.ident.to_string();
        let folder = self.folder.join(&name);
        let mut path = self.path.clone();
        path.push(name);
        let own_file = self.module().file.clone();
        if let Some((_, items)) = &child.content {
            let mut reader = Reader::new(self.modules, path, &own_file, &folder);
            for item in items {
                reader.visit_item(item);
            }
            return;
        }
        let chosen_files = path_attributes(&child.attrs);
        for chosen in &chosen_files {
            let file = own_file.with_file_name(chosen);
            let folder = file.parent().unwrap();
            Reader::new(self.modules, path.clone(), &file, folder).visit_file(&parse(&file));
        }
        let usual_files = [folder.with_extension("rs"), folder.join("mod.rs")];
        match usual_files.iter().find(|file| file.exists()) {
            Some(file) => Reader::new(self.modules, path, file, &folder).visit_file(&parse(file)),
            None => assert!(!chosen_files.is_empty(), "{} has no file", folder.display()),
        }
    }

    fn visit_item_use(&mut self, item: &'ast syn::ItemUse) {
        if item.leading_colon.is_none() {
            self.read_use(&item.tree, Vec::new());
        }
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        if path.leading_colon.is_none() {
            let names = path.segments.iter().map(|step| step.ident.to_string());
            self.mention(names.collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        self.visit_path(&call.path);
        self.read_tokens(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &'ast syn::MetaList) {
        self.read_tokens(list.tokens.clone());
    }

    /// `pub(in crate::x)` imports nothing.
    fn visit_visibility(&mut self, _: &'ast syn::Visibility) {}
}

fn attributes_of(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}

fn is_only_for_tests(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    conditions.any(|condition| needs_test(&condition.parse_args().unwrap()))
}

fn needs_test(condition: &Meta) -> bool {
    match condition {
        Meta::Path(name) => name.is_ident("test"),
        Meta::List(list) if list.path.is_ident("all") => parts_of(list).iter().any(needs_test),
        _ => false,
    }
}

fn parts_of(list: &syn::MetaList) -> Punctuated<Meta, Token![,]> {
    list.parse_args_with(Punctuated::parse_terminated).unwrap()
}

/// The files that `#[path = …]` and `#[cfg_attr(…, path = …)]` name.
fn path_attributes(attributes: &[Attribute]) -> Vec<String> {
    let mut settings = Vec::new();
    for attribute in attributes {
        match &attribute.meta {
            Meta::List(list) if list.path.is_ident("cfg_attr") => settings.extend(parts_of(list)),
            plain => settings.push(plain.clone()),
        }
    }
    let mut files = Vec::new();
    for setting in settings {
        if let Meta::NameValue(pair) = setting
            && pair.path.is_ident("path")
            && let Expr::Lit(value) = pair.value
            && let Lit::Str(file) = value.lit
        {
            files.push(file.value());
        }
    }
    files
}
