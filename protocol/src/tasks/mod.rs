//! Tasks: builds, runs, causes and results. Names on the wire are Spanish, as in `tareas.jsonl`.

/// Declares an enum that is one fixed word on the wire and in the terminal. People may type the word
/// in any letter case, or use one of the aliases.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident, $noun:literal {
        $($(#[$doc:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)*
    }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// How it is written.
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.word())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let typed = text.trim().replace(['-', ' '], "_");
                $(if [$word $(, $alias)*].iter().any(|word| word.eq_ignore_ascii_case(&typed)) {
                    return Ok(Self::$variant);
                })*
                Err(format!("`{text}` is not {}; use one of {}", $noun, [$($word),*].join(", ")))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

mod api;
mod calls;
mod record;
mod report;
mod vocabulary;

pub use api::*;
pub use calls::*;
pub use record::*;
pub use report::*;
pub use vocabulary::*;

/// Where a project's tasks are kept as JSON Lines, from the top of its main checkout.
pub const VIEWS: &str = "pruebas/metricas";
