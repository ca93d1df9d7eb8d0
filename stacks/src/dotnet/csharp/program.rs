//! What a project's C# declares, and a modest guess at the type of an expression. The compiler's
//! message often names no type (CS1501) or no method (CS1503), so the source has to.

use std::collections::{HashMap, HashSet};

use lab_base::pattern;

use crate::api::Inventory;
use crate::dotnet::base_library;
use crate::sources::Sources;
use crate::syntax::{self, Token};

/// Words that can stand before a name without being its type.
const NOT_TYPES: &str = "return new in is as out ref await throw else case using namespace class yield not and or \
    select where when params";
/// How many `var`s and members deep a type is followed.
const MAX_DEPTH: usize = 24;

#[derive(Default)]
pub struct Program<'a> {
    pub files: Vec<File<'a>>,
    pub types: HashSet<&'a str>,
    /// Of each type that has any, the first.
    pub bases: HashMap<&'a str, &'a str>,
    pub namespaces: HashSet<&'a str>,
    pub methods: HashSet<&'a str>,
    pub extensions: HashSet<&'a str>,
    pub global_usings: Vec<&'a str>,
    /// The types that any file has under `using static`.
    pub statics: HashSet<&'a str>,
}

pub struct File<'a> {
    pub text: &'a str,
    pub tokens: Vec<Token<'a>>,
    pub usings: Vec<&'a str>,
}

/// A member in use: the type that it is on, if that can be told, and its name.
pub struct Use<'a> {
    pub owner: Option<&'a str>,
    pub name: &'a str,
    pub arguments: Option<usize>,
}

impl<'a> Program<'a> {
    pub fn read(sources: &'a Sources) -> Self {
        let mut program = Self::default();
        for text in sources.files.iter().map(|file| file.text.as_str()) {
            let (tokens, mut usings) = (syntax::tokens(text), Vec::new());
            for found in pattern!(r"(?m)(?:^|;)\s*(global\s+)?using\s+(?:static\s+|\w+\s*=\s*)?(?:global::)?([\w.]+)\s*(?:$|\b)").captures_iter(text) {
                let list = if found.get(1).is_some() { &mut program.global_usings } else { &mut usings };
                list.extend(found.get(2).map(|name| name.as_str()).filter(|name| *name != "var"));
            }
            let statics = pattern!(r"\busing\s+static\s+([\w.]+)").captures_iter(text);
            program
                .statics
                .extend(statics.map(|found| found.extract::<1>().1[0]));
            let spaces = pattern!(r"\bnamespace\s+([\w.]+)")
                .captures_iter(text)
                .filter_map(|found| found.get(1));
            program
                .namespaces
                .extend(spaces.flat_map(|name| name.as_str().split('.')));
            for (at, pair) in tokens
                .windows(2)
                .enumerate()
                .filter(|(_, pair)| pair[1].is_name())
            {
                let after = |skip: usize| {
                    tokens
                        .get(syntax::after_name(&tokens, at + 1) + skip)
                        .map(|token| token.text)
                };
                if ["class", "struct", "interface", "enum", "record"].contains(&pair[0].text) {
                    program.types.insert(pair[1].text);
                    let base = syntax::chain_end(&tokens, syntax::after_name(&tokens, at + 1) + 1)
                        .filter(|_| after(0) == Some(":"));
                    program
                        .bases
                        .extend(base.map(|base| (pair[1].text, tokens[base].text)));
                } else if after(0) == Some("(") && declared_type(&tokens, at + 1).is_some() {
                    program.methods.insert(pair[1].text);
                    if after(1) == Some("this") {
                        program.extensions.insert(pair[1].text);
                    }
                }
            }
            program.files.push(File {
                text,
                tokens,
                usings,
            });
        }
        program
    }
}

fn may_be_type(word: &Token) -> bool {
    NOT_TYPES.split(' ').all(|other| other != word.text)
}

/// If the name at `name` is being declared, the token of its type. An array's is its `]`.
fn declared_type(tokens: &[Token], name: usize) -> Option<usize> {
    let mut end = name.checked_sub(1)?;
    let follows = tokens.get(name + 1).map_or("", |token| token.text);
    if tokens[end].text == "?" && follows != ":" {
        end = end.checked_sub(1)?;
    }
    if tokens[end].text == "]" {
        return (tokens[end.checked_sub(1)?].text == "[").then_some(end);
    }
    syntax::name_ending_at(tokens, end).filter(|&at| may_be_type(&tokens[at]))
}

impl<'a> File<'a> {
    /// The names that the file declares: variables, parameters and members.
    pub fn declared(&self) -> impl Iterator<Item = &'a str> {
        let is_declared =
            |at: &usize| self.tokens[*at].is_name() && declared_type(&self.tokens, *at).is_some();
        (0..self.tokens.len())
            .filter(is_declared)
            .map(|at| self.tokens[at].text)
    }

    /// Whether the file declares anything to be of the type `name`.
    pub fn declares_one_of(&self, name: &str) -> bool {
        self.tokens
            .windows(2)
            .any(|pair| pair[0].text == name && pair[1].is_name())
    }

    pub fn text_at(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| token.text)
    }

    /// The use of a member whose name is at `at`. `None` for a bare name, which is the project's own.
    pub fn use_at(&self, at: usize, api: &'a Inventory) -> Option<Use<'a>> {
        self.member_at(at, api, 0)
    }

    fn member_at(&self, at: usize, api: &'a Inventory, depth: usize) -> Option<Use<'a>> {
        let (name, arguments) = (self.text_at(at), syntax::argument_count(&self.tokens, at));
        let before = at.checked_sub(1)?;
        if name == "new" {
            // `Point p = new(…)` takes its type from the declaration.
            let owner = before
                .checked_sub(1)
                .and_then(|variable| declared_type(&self.tokens, variable));
            Some(Use {
                owner: Some(self.text_at(owner?)),
                name: ".ctor",
                arguments,
            })
        } else if self.is_constructed(at) {
            Some(Use {
                owner: Some(name),
                name: ".ctor",
                arguments,
            })
        } else if self.text_at(before) == "." {
            Some(Use {
                owner: self.type_ending_at(before.checked_sub(1)?, api, depth + 1),
                name,
                arguments,
            })
        } else {
            Some(Use {
                owner: Some(self.initialised_at(at)?),
                name,
                arguments,
            })
        }
    }

    /// The type in `new Type { Name = … }`, if the name at `at` is such a `Name`.
    fn initialised_at(&self, at: usize) -> Option<&'a str> {
        let is_assigned =
            ["{", ","].contains(&self.text_at(at.checked_sub(1)?)) && self.text_at(at + 1) == "=";
        let mut end = syntax::enclosing(&self.tokens, at)
            .filter(|_| is_assigned)?
            .checked_sub(1)?;
        if self.text_at(end) == ")" {
            end = syntax::opening(&self.tokens, end)?.checked_sub(1)?;
        }
        let name = syntax::name_ending_at(&self.tokens, end)?;
        self.is_constructed(name).then(|| self.text_at(name))
    }

    /// Whether the name at `at` is that of `new Name` or `new Some.Name`.
    fn is_constructed(&self, mut at: usize) -> bool {
        while at >= 2 && self.text_at(at - 1) == "." && self.tokens[at - 2].is_name() {
            at -= 2;
        }
        at > 0 && self.text_at(at - 1) == "new"
    }

    /// The nearest declaration of the name at `at`: the tokens of the name and of its type.
    fn declaration(&self, at: usize) -> Option<(usize, usize)> {
        let others = (0..at).rev().chain(at + 1..self.tokens.len());
        let mut namesakes = others.filter(|&other| self.text_at(other) == self.text_at(at));
        namesakes.find_map(|other| Some((other, declared_type(&self.tokens, other)?)))
    }

    /// The type of `x` in `items.Any(x => …)`, if the name at `at` is such an `x`.
    fn lambda_parameter(&self, at: usize) -> Option<&'a str> {
        let is_it = |other: &usize| {
            self.text_at(*other) == self.text_at(at) && self.text_at(other + 1) == "=>"
        };
        let items = (0..at).rev().find(is_it)?.checked_sub(4)?;
        self.item_type(items)
            .filter(|_| self.text_at(items + 1) == "." && self.text_at(items + 3) == "(")
    }

    /// The type of the items of the array or collection named at `at`, if its declaration spells it.
    fn item_type(&self, at: usize) -> Option<&'a str> {
        let (variable, kind) = self.declaration(at)?;
        let end = match self.text_at(kind) {
            "var" if self.text_at(variable + 2) != "new" => return None,
            "var" => (variable..self.tokens.len())
                .find(|&at| ["[", ">", "(", ";"].contains(&self.text_at(at)))?,
            "]" => kind - 1,
            _ => variable - 1,
        };
        let item = self
            .tokens
            .get(end.checked_sub(1)?)
            .filter(|item| item.is_name() && may_be_type(item))?;
        ["[", ">"].contains(&self.text_at(end)).then_some(item.text)
    }

    /// The simple name of the type of the expression whose last token is at `end`.
    fn type_ending_at(&self, end: usize, api: &'a Inventory, depth: usize) -> Option<&'a str> {
        let tokens = &self.tokens;
        match self.text_at(end) {
            _ if depth > MAX_DEPTH => None,
            "?" | "!" => self.type_ending_at(end.checked_sub(1)?, api, depth + 1),
            "this" => Some("this"),
            "]" => self.item_type(syntax::opening(tokens, end)?.checked_sub(1)?),
            text if text.ends_with('"') => Some("string"),
            ")" => {
                let open = syntax::opening(tokens, end)?;
                match syntax::name_ending_at(tokens, open.checked_sub(1)?)
                    .filter(|&at| may_be_type(&tokens[at]))
                {
                    Some(callee) => self.type_of_name(callee, api, depth),
                    None if self.text_at(end.checked_sub(2)?) == "as" => {
                        Some(self.text_at(end - 1))
                    }
                    None if self.text_at(open + 1) == "(" && self.text_at(open + 3) == ")" => {
                        Some(self.text_at(open + 2))
                    }
                    None => None,
                }
            }
            _ => self.type_of_name(syntax::name_ending_at(tokens, end)?, api, depth),
        }
    }

    fn type_of_name(&self, at: usize, api: &'a Inventory, depth: usize) -> Option<&'a str> {
        let (tokens, name) = (&self.tokens, self.text_at(at));
        match self.member_at(at, api, depth) {
            Some(Use {
                owner,
                name: ".ctor",
                ..
            }) => return owner,
            Some(Use {
                owner: Some("this"),
                ..
            })
            | None => {}
            Some(Use { owner, .. }) => {
                let returns =
                    owner.and_then(|owner| api.overloads(Some(owner), name).first()?.returns());
                let from_linq = [
                    "ToList",
                    "ToArray",
                    "ToString",
                    "ToDictionary",
                    "ToHashSet",
                    "Where",
                    "Cast",
                ]
                .contains(&name)
                .then_some("object");
                let is_qualified = owner.is_none()
                    && (api.has_type(name) || base_library::has_type(name))
                    && !api.has_member(name);
                let is_of_base_library = owner.is_some_and(|owner| {
                    let is_static =
                        self.text_at(at.saturating_sub(2)) == owner && owner != "Enumerable";
                    is_static && base_library::has_type(owner) && !api.has_type(owner)
                });
                // A type parameter says nothing.
                return returns
                    .filter(|returns| returns.len() > 1)
                    .or(from_linq)
                    .or(is_of_base_library.then_some("object"))
                    .or(is_qualified.then_some(name));
            }
        }
        match self.declaration(at) {
            None if let Some(item) = self.lambda_parameter(at) => Some(item),
            Some((variable, _))
                if self.text_at(variable + 1) == "in" && self.text_at(variable - 1) == "var" =>
            {
                self.item_type(variable + 2)
                    .filter(|_| self.text_at(variable + 3) == ")")
            }
            Some((variable, kind)) if self.text_at(kind) == "var" => {
                let value = Some(variable + 2).filter(|_| self.text_at(variable + 1) == "=")?;
                let end = (value..tokens.len()).find(|&end| self.text_at(end) == ";")?;
                match syntax::chain_end(tokens, value) {
                    _ if self.text_at(end - 2) == "as" => Some(self.text_at(end - 1)),
                    _ if self.text_at(value) == "(" && self.text_at(value + 2) == ")" => {
                        Some(self.text_at(value + 1))
                    }
                    Some(last) if depth < MAX_DEPTH => self.type_of_name(last, api, depth + 1),
                    _ => self.type_ending_at(end - 1, api, depth + 1),
                }
            }
            Some((_, kind)) => Some(self.text_at(kind)),
            None => {
                let keyword =
                    ["string", "int", "long", "double", "char", "bool", "decimal"].contains(&name);
                (keyword || api.has_type(name) || base_library::has_type(name)).then_some(name)
            }
        }
    }
}
