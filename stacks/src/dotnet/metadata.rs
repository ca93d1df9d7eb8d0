//! The public API of one .NET assembly, from its metadata tables (ECMA-335, partition II).
//!
//! It uses dotscope's raw view, since the high-level one refuses mixed-mode assemblies such as Revit's.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use dotscope::metadata::signatures::{
    SignatureParameter, TypeSignature, {self as sig},
};
use dotscope::metadata::tables::*;
use dotscope::metadata::token::Token;
use dotscope::{CilAssemblyView, ValidationConfig};
use lab_protocol::tasks::ApiEntry;
use lab_protocol::{Cause, Error, Result};

const ACCESS: u32 = 0x7;
const PUBLIC: u32 = 6;
const PROTECTED: [u32; 2] = [4, 5];
const STATIC: u32 = 0x10;
const LITERAL: u32 = 0x40;
const INTERFACE: u32 = 0x20;
const ABSTRACT: u32 = 0x80;
const SEALED: u32 = 0x100;
const ABSTRACT_METHOD: u32 = 0x400;
const SETTER: u32 = 0x1;
const GETTER: u32 = 0x2;
const OUT: u32 = 0x2;
const OPTIONAL: u32 = 0x10;
/// Deeper nesting than this means that a damaged table points at itself.
const MAX_DEPTH: usize = 32;

/// The public types and members of an assembly, which is never loaded.
pub fn read(path: &Path) -> Result<Vec<ApiEntry>> {
    let not_dotnet = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!(
            "{} is not a .NET assembly: {cause}",
            path.display()
        ))
        .hint("name a managed DLL, such as RevitAPI.dll")
    };
    let found = path.metadata().at("read", path)?;
    if !found.is_file() {
        return Err(not_dotnet(&"it is not a regular file"));
    }
    if found.len() > MAX_BYTES {
        return Err(not_dotnet(&format_args!(
            "it is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    // Read whole, since a mapped file that a build replaces would take the daemon down.
    let bytes = std::fs::read(path).at("read", path)?;
    let view = CilAssemblyView::from_mem_with_validation(bytes, ValidationConfig::disabled());
    let view = view.map_err(|error| not_dotnet(&error))?;
    Metadata::load(&view)
        .and_then(|metadata| metadata.entries())
        .map_err(|error| not_dotnet(&error))
}

/// The largest file that is read as an assembly.
const MAX_BYTES: u64 = 128 << 20;

struct Metadata<'a> {
    view: &'a CilAssemblyView,
    types: Vec<TypeDefRaw>,
    references: Vec<TypeRefRaw>,
    specs: Vec<TypeSpecRaw>,
    methods: Vec<MethodDefRaw>,
    fields: Vec<FieldRaw>,
    parameters: Vec<ParamRaw>,
    enclosing: HashMap<u32, u32>,
    generics: HashMap<Token, Vec<&'a str>>,
    /// The name and the arguments of each attribute.
    attributes: HashMap<Token, Vec<(String, &'a [u8])>>,
    /// Of a property or an event: each accessor's role and method.
    accessors: HashMap<Token, Vec<(u32, u32)>>,
}

/// The names of the type's and the method's type parameters.
type Scope<'a> = (&'a [&'a str], &'a [&'a str]);

macro_rules! rows {
    ($view:expr, $row:ty) => {
        $view
            .tables()
            .and_then(|all| all.table::<$row>())
            .into_iter()
            .flatten()
            .collect::<dotscope::Result<Vec<$row>>>()?
    };
}

fn row<T>(table: &[T], id: u32) -> Option<&T> {
    table.get((id as usize).checked_sub(1)?)
}

/// A row owns a run of another table's rows, up to where the next row's run starts.
fn run<T>(table: &[T], from: u32, next: Option<u32>) -> &[T] {
    let range: Range<usize> = from.saturating_sub(1) as usize
        ..next.map_or(table.len(), |next| next.saturating_sub(1) as usize);
    table.get(range).unwrap_or_default()
}

fn is_visible(flags: u32) -> bool {
    flags & ACCESS == PUBLIC || PROTECTED.contains(&(flags & ACCESS))
}

fn modifiers(flags: u32) -> String {
    let protected = if flags & ACCESS == PUBLIC {
        ""
    } else {
        "protected "
    };
    format!(
        "{protected}{}",
        if flags & STATIC != 0 { "static " } else { "" }
    )
}

impl<'a> Metadata<'a> {
    fn load(view: &'a CilAssemblyView) -> dotscope::Result<Self> {
        let mut metadata = Self {
            view,
            types: rows!(view, TypeDefRaw),
            references: rows!(view, TypeRefRaw),
            specs: rows!(view, TypeSpecRaw),
            methods: rows!(view, MethodDefRaw),
            fields: rows!(view, FieldRaw),
            parameters: rows!(view, ParamRaw),
            enclosing: rows!(view, NestedClassRaw)
                .iter()
                .map(|row| (row.nested_class, row.enclosing_class))
                .collect(),
            generics: HashMap::new(),
            attributes: HashMap::new(),
            accessors: HashMap::new(),
        };
        for generic in rows!(view, GenericParamRaw) {
            let name = metadata.text(generic.name);
            metadata
                .generics
                .entry(generic.owner.token)
                .or_default()
                .push(name);
        }
        for link in rows!(view, MethodSemanticsRaw) {
            metadata
                .accessors
                .entry(link.association.token)
                .or_default()
                .push((link.semantics, link.method));
        }
        let members = rows!(view, MemberRefRaw);
        for attribute in rows!(view, CustomAttributeRaw) {
            let class = match attribute.constructor.tag {
                TableId::MemberRef => {
                    row(&members, attribute.constructor.row).map(|member| member.class.token)
                }
                _ => {
                    let after = metadata
                        .types
                        .partition_point(|class| class.method_list <= attribute.constructor.row);
                    row(&metadata.types, after as u32).map(|class| class.token)
                }
            };
            let found = (
                class
                    .map(|class| metadata.name(class, (&[], &[]), 0))
                    .unwrap_or_default(),
                metadata.blob(attribute.value),
            );
            metadata
                .attributes
                .entry(attribute.parent.token)
                .or_default()
                .push(found);
        }
        Ok(metadata)
    }

    fn text(&self, index: u32) -> &'a str {
        self.view
            .strings()
            .and_then(|heap| heap.get(index as usize).ok())
            .unwrap_or_default()
    }

    fn blob(&self, index: u32) -> &'a [u8] {
        self.view
            .blobs()
            .and_then(|heap| heap.get(index as usize).ok())
            .unwrap_or_default()
    }

    fn generics_of(&self, owner: Token) -> &[&'a str] {
        self.generics.get(&owner).map_or(&[], Vec::as_slice)
    }

    fn attribute(&self, owner: Token, name: &str) -> Option<&'a [u8]> {
        self.attributes
            .get(&owner)?
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, arguments)| *arguments)
    }

    /// The arguments are a two-byte prolog, an optional message, an optional flag for an error, and a
    /// two-byte count of named arguments.
    fn obsolete(&self, owner: Token) -> String {
        let Some(arguments) = self.attribute(owner, "ObsoleteAttribute") else {
            return String::new();
        };
        let mut reader = dotscope::Parser::new(arguments.get(2..).unwrap_or_default());
        let length = reader.read_compressed_uint().unwrap_or(0) as usize;
        let rest = arguments.get(2 + reader.pos()..).unwrap_or_default();
        let Some((message, after)) = rest
            .split_at_checked(length)
            .filter(|(_, after)| length > 0 && after.len() >= 2)
        else {
            return "warning".into();
        };
        let is_error = after[0] == 1 && after.len() >= 3 && (after.len() == 3 || after[1] != 0);
        format!(
            "{}: {}",
            if is_error { "error" } else { "warning" },
            String::from_utf8_lossy(message)
        )
    }

    /// A type and those around it, outermost first.
    fn nest(&'a self, class: &'a TypeDefRaw) -> Vec<&'a TypeDefRaw> {
        let outer = |inner: &&TypeDefRaw| row(&self.types, *self.enclosing.get(&inner.rid)?);
        let mut nest: Vec<_> = std::iter::successors(Some(class), outer)
            .take(MAX_DEPTH)
            .collect();
        nest.reverse();
        nest
    }

    fn bare(&self, index: u32) -> &'a str {
        self.text(index).split('`').next().unwrap_or_default()
    }

    fn name(&self, token: Token, scope: Scope, depth: usize) -> String {
        let found = match token {
            _ if depth > MAX_DEPTH => None,
            _ if token.is_table(TableId::TypeDef) => row(&self.types, token.row()).map(|class| {
                self.nest(class)
                    .iter()
                    .map(|class| self.bare(class.type_name))
                    .collect::<Vec<_>>()
                    .join(".")
            }),
            _ if token.is_table(TableId::TypeRef) => row(&self.references, token.row())
                .map(|class| self.bare(class.type_name).to_owned()),
            _ => row(&self.specs, token.row())
                .and_then(|spec| sig::parse_type_spec_signature(self.blob(spec.signature)).ok())
                .map(|spec| self.spelt(&spec.base, scope, depth + 1)),
        };
        found.unwrap_or_default()
    }

    /// A type as C# writes it.
    fn spelt(&self, signature: &TypeSignature, scope: Scope, depth: usize) -> String {
        use TypeSignature as T;
        let inner = |signature: &TypeSignature| self.spelt(signature, scope, depth + 1);
        let keyword = match signature {
            T::Class(token) | T::ValueType(token) => return self.name(*token, scope, depth),
            T::SzArray(array) => return format!("{}[]", inner(&array.base)),
            T::Array(array) => {
                return format!(
                    "{}[{}]",
                    inner(&array.base),
                    ",".repeat(array.rank.clamp(1, 32) as usize - 1)
                );
            }
            T::Ptr(pointer) => return format!("{}*", inner(&pointer.base)),
            T::ByRef(target) => return format!("ref {}", inner(target)),
            T::Pinned(target) => return inner(target),
            T::GenericInst(open, arguments) => {
                let (open, arguments) = (
                    inner(open),
                    arguments.iter().map(inner).collect::<Vec<_>>().join(", "),
                );
                return if open == "Nullable" {
                    format!("{arguments}?")
                } else {
                    format!("{open}<{arguments}>")
                };
            }
            T::GenericParamType(number) => scope.0.get(*number as usize).unwrap_or(&"T"),
            T::GenericParamMethod(number) => scope.1.get(*number as usize).unwrap_or(&"T"),
            T::Void => "void",
            T::Boolean => "bool",
            T::Char => "char",
            T::I1 => "sbyte",
            T::U1 => "byte",
            T::I2 => "short",
            T::U2 => "ushort",
            T::I4 => "int",
            T::U4 => "uint",
            T::I8 => "long",
            T::U8 => "ulong",
            T::R4 => "float",
            T::R8 => "double",
            T::I | T::FnPtr(_) => "nint",
            T::U => "nuint",
            T::String => "string",
            T::TypedByRef => "TypedReference",
            _ => "object",
        };
        keyword.to_owned()
    }

    fn parameter_list(
        &self,
        method: &MethodDefRaw,
        types: &[SignatureParameter],
        scope: Scope,
    ) -> String {
        let next = row(&self.methods, method.rid + 1).map(|next| next.param_list);
        let rows = run(&self.parameters, method.param_list, next);
        let spell = |(parameter, place): (&SignatureParameter, u32)| {
            let own = rows.iter().find(|own| own.sequence == place);
            let flags = own.map_or(0, |own| own.flags);
            let lead = match own {
                _ if place == 1 && self.attribute(method.token, "ExtensionAttribute").is_some() => {
                    "this "
                }
                Some(own) if self.attribute(own.token, "ParamArrayAttribute").is_some() => {
                    "params "
                }
                _ if parameter.by_ref && flags & OUT != 0 => "out ",
                _ if parameter.by_ref => "ref ",
                _ => "",
            };
            let (spelt, name) = (
                self.spelt(&parameter.base, scope, 0),
                own.map_or("", |own| self.text(own.name)),
            );
            format!(
                "{lead}{spelt} {name}{}",
                if flags & OPTIONAL != 0 { " = ..." } else { "" }
            )
            .trim_end()
            .to_owned()
        };
        types
            .iter()
            .zip(1..)
            .map(spell)
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn entries(&self) -> dotscope::Result<Vec<ApiEntry>> {
        let view = self.view;
        let (assembly, version) =
            rows!(view, AssemblyRaw)
                .first()
                .map_or_else(Default::default, |own| {
                    (
                        self.text(own.name).to_owned(),
                        format!(
                            "{}.{}.{}",
                            own.major_version, own.minor_version, own.build_number
                        ),
                    )
                });
        let mut interfaces = HashMap::<u32, Vec<Token>>::new();
        rows!(view, InterfaceImplRaw).iter().for_each(|link| {
            interfaces
                .entry(link.class)
                .or_default()
                .push(link.interface.token)
        });
        let (properties, events) = (rows!(view, PropertyRaw), rows!(view, EventRaw));
        let (property_maps, event_maps) = (rows!(view, PropertyMapRaw), rows!(view, EventMapRaw));
        let properties: HashMap<u32, &[PropertyRaw]> = (property_maps.iter())
            .map(|map| {
                (
                    map.parent,
                    run(
                        &properties,
                        map.property_list,
                        row(&property_maps, map.rid + 1).map(|next| next.property_list),
                    ),
                )
            })
            .collect();
        let events: HashMap<u32, &[EventRaw]> = (event_maps.iter())
            .map(|map| {
                (
                    map.parent,
                    run(
                        &events,
                        map.event_list,
                        row(&event_maps, map.rid + 1).map(|next| next.event_list),
                    ),
                )
            })
            .collect();

        let mut entries = Vec::new();
        for class in &self.types {
            let nest = self.nest(class);
            // Public, nested public, and the two kinds of nested protected.
            if !nest.iter().all(|class| {
                [1, 2, 4, 7].contains(&(class.flags & ACCESS))
                    && !self.text(class.type_name).contains('<')
            }) {
                continue;
            }
            let generics = self.generics_of(class.token);
            let name = |token: Token| self.name(token, (generics, &[]), 0);
            let (base, owner) = (
                name(class.extends.token),
                name(class.token) + &angled(generics),
            );
            let kind = kind_of(class.flags, &base);
            let implied = ["", "Object", "ValueType", "Enum", "MulticastDelegate"];
            let bases = [base].into_iter().chain(
                interfaces
                    .get(&class.rid)
                    .into_iter()
                    .flatten()
                    .copied()
                    .map(name),
            );
            let shared = ApiEntry {
                namespace: self.text(nest[0].type_namespace).to_owned(),
                owner: owner.clone(),
                assembly: assembly.clone(),
                version: version.clone(),
                ..ApiEntry::default()
            };
            entries.push(ApiEntry {
                kind: kind.rsplit(' ').next().unwrap_or(kind).into(),
                signature: format!("{kind} {owner}"),
                bases: bases
                    .filter(|base| !implied.contains(&base.as_str()))
                    .collect::<Vec<_>>()
                    .join("; "),
                obsolete: self.obsolete(class.token),
                ..shared.clone()
            });
            let (properties, events) = (
                properties.get(&class.rid).copied(),
                events.get(&class.rid).copied(),
            );
            for (kind, member, signature, token) in self.members(
                class,
                properties.unwrap_or_default(),
                events.unwrap_or_default(),
            )? {
                let (kind, member) = (kind.to_owned(), member.to_owned());
                entries.push(ApiEntry {
                    kind,
                    member,
                    signature,
                    obsolete: self.obsolete(token),
                    ..shared.clone()
                });
            }
        }
        entries.sort_by(|a, b| {
            (&a.namespace, &a.owner, &a.member).cmp(&(&b.namespace, &b.owner, &b.member))
        });
        Ok(entries)
    }

    /// The kind, name, signature and token of each member that other assemblies can use.
    fn members(
        &self,
        class: &TypeDefRaw,
        properties: &[PropertyRaw],
        events: &[EventRaw],
    ) -> dotscope::Result<Vec<(&'static str, &'a str, String, Token)>> {
        let (next, generics) = (
            row(&self.types, class.rid + 1),
            self.generics_of(class.token),
        );
        let scope: Scope = (generics, &[]);
        let accessors = |owner: Token| {
            let all = self.accessors.get(&owner).into_iter().flatten();
            let all = all.filter_map(|(role, method)| Some((*role, row(&self.methods, *method)?)));
            all.filter(|(_, method)| is_visible(method.flags))
                .collect::<Vec<_>>()
        };
        let (mut members, mut hidden) = (Vec::new(), Vec::new());
        for property in properties {
            let (name, own) = (self.text(property.name), accessors(property.token));
            let Some((_, first)) = own.iter().max_by_key(|(_, method)| method.flags & ACCESS)
            else {
                continue;
            };
            let signature = sig::parse_property_signature(self.blob(property.signature))?;
            // C# reaches a named property that has parameters only through `get_X` and `set_X`.
            if signature.params.is_empty() || name == "Item" {
                hidden.extend(own.iter().map(|(_, method)| method.rid));
            }
            let index = Some(self.parameter_list(first, &signature.params, scope))
                .filter(|list| !list.is_empty());
            let has = |role, word| {
                if own.iter().any(|(own, _)| *own == role) {
                    word
                } else {
                    ""
                }
            };
            let text = format!(
                "{}{} {name}{} {{ {}{}}}",
                modifiers(first.flags),
                self.spelt(&signature.base, scope, 0),
                index.map(|list| format!("[{list}]")).unwrap_or_default(),
                has(GETTER, "get; "),
                has(SETTER, "set; "),
            );
            members.push(("property", name, text, property.token));
        }
        for event in events {
            let (name, own) = (self.text(event.name), accessors(event.token));
            let Some((_, first)) = own.first() else {
                continue;
            };
            hidden.extend(own.iter().map(|(_, method)| method.rid));
            let text = format!(
                "{}event {} {name}",
                modifiers(first.flags),
                self.name(event.event_type.token, scope, 0)
            );
            members.push(("event", name, text, event.token));
        }
        for field in run(
            &self.fields,
            class.field_list,
            next.map(|next| next.field_list),
        ) {
            let name = self.text(field.name);
            if is_visible(field.flags) && name != "value__" {
                let lead = if field.flags & LITERAL != 0 {
                    "const ".into()
                } else {
                    modifiers(field.flags)
                };
                let spelt = self.spelt(
                    &sig::parse_field_signature(self.blob(field.signature))?.base,
                    scope,
                    0,
                );
                members.push(("field", name, format!("{lead}{spelt} {name}"), field.token));
            }
        }
        for method in run(
            &self.methods,
            class.method_list,
            next.map(|next| next.method_list),
        ) {
            let name = self.text(method.name);
            if !is_visible(method.flags)
                || hidden.contains(&method.rid)
                || name.contains('<')
                || name == ".cctor"
            {
                continue;
            }
            let scope: Scope = (generics, self.generics_of(method.token));
            let signature = sig::parse_method_signature(self.blob(method.signature))?;
            let (lead, list) = (
                modifiers(method.flags),
                self.parameter_list(method, &signature.params, scope),
            );
            members.push(if name == ".ctor" {
                (
                    "constructor",
                    name,
                    format!("{lead}{}({list})", self.bare(class.type_name)),
                    method.token,
                )
            } else {
                let is_abstract =
                    method.flags & ABSTRACT_METHOD != 0 && class.flags & INTERFACE == 0;
                let (lead, returns) = (
                    lead + if is_abstract { "abstract " } else { "" },
                    self.spelt(&signature.return_type.base, scope, 0),
                );
                (
                    "method",
                    name,
                    format!("{lead}{returns} {name}{}({list})", angled(scope.1)),
                    method.token,
                )
            });
        }
        Ok(members)
    }
}

fn kind_of(flags: u32, base: &str) -> &'static str {
    match (base, flags & ABSTRACT != 0, flags & SEALED != 0) {
        _ if flags & INTERFACE != 0 => "interface",
        ("Enum", ..) => "enum",
        ("ValueType", false, _) => "struct",
        ("MulticastDelegate", ..) => "delegate",
        (_, true, true) => "static class",
        (_, true, false) => "abstract class",
        (_, false, true) => "sealed class",
        (_, false, false) => "class",
    }
}

fn angled(generics: &[&str]) -> String {
    if generics.is_empty() {
        String::new()
    } else {
        format!("<{}>", generics.join(", "))
    }
}
