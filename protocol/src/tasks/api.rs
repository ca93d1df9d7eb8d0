//! The inventory of a .NET API.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

crate::calls! {
    ListApi = "api.inventory" => Vec<ApiEntry>;
    SearchApi = "api.search" => ApiMatches;
}

/// Lists the public types and members of .NET assemblies.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListApi {
    pub assemblies: Vec<PathBuf>,
}

/// A type or a member: one row of an inventory.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApiEntry {
    pub kind: String,
    pub namespace: String,
    /// Such as `Wall`, `Wall.Layer` or `Query<T>`.
    #[serde(rename = "type")]
    pub owner: String,
    /// Empty in a type's own row, and `.ctor` for a constructor.
    pub member: String,
    pub signature: String,
    /// The base class and the interfaces, with `;` between them.
    pub bases: String,
    /// Empty, or `warning` or `error`, and then `: ` and the message if there is one.
    pub obsolete: String,
    pub assembly: String,
    pub version: String,
}

/// Finds types and members in the project's inventory, by name or by a near name.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SearchApi {
    pub project: PathBuf,
    /// `Member`, `Type` or `Type.Member`.
    pub name: String,
    /// In place of the project's.
    pub inventory: Option<PathBuf>,
    /// The default is 40.
    pub limit: Option<usize>,
}

/// What an inventory has under a name.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ApiMatches {
    /// Something has that name, or a name that holds it.
    pub found: bool,
    /// Best first. If nothing was found, the near names.
    pub matches: Vec<ApiEntry>,
    /// How many more there are.
    pub more: usize,
    /// The last older version that had the name, if the current one does not.
    pub removed_after: Option<String>,
}
