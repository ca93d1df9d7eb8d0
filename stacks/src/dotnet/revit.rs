//! What Lab knows of Revit without an inventory.

use lab_protocol::tasks::FailureCause;

/// A name that Revit removed, the last release that had it, and what took its place.
const REMOVED: &[(&str, &str, &str)] = &[
    ("DisplayUnitType", "2021", "UnitTypeId"),
    ("UnitType", "2021", "SpecTypeId"),
    (
        "Parameter.DisplayUnitType",
        "2021",
        "Parameter.GetUnitTypeId()",
    ),
    (
        "MEPModel.ElectricalSystems",
        "2021",
        "MEPModel.GetElectricalSystems()",
    ),
    ("ParameterType", "2022", "SpecTypeId"),
    (
        "Definition.ParameterType",
        "2022",
        "Definition.GetDataType()",
    ),
    ("Document.NewFloor", "2022", "Floor.Create()"),
    ("Document.NewSlab", "2022", "Floor.Create()"),
    (
        "Element.GetAnalyticalModel",
        "2022",
        "AnalyticalToPhysicalAssociationManager",
    ),
    (
        "IndependentTag.TaggedLocalElementId",
        "2022",
        "IndependentTag.GetTaggedLocalElementIds()",
    ),
    (
        "GeometryInstance.Symbol",
        "2023",
        "GeometryInstance.GetSymbolGeometryId()",
    ),
    (
        "Definition.ParameterGroup",
        "2024",
        "Definition.GetGroupTypeId()",
    ),
    ("BuiltInParameterGroup", "2024", "GroupTypeId"),
    (
        "ViewSchedule.ImageRowHeight",
        "2024",
        "ViewSchedule.RowHeight",
    ),
    ("ElementId.IntegerValue", "2025", "ElementId.Value"),
    (
        "Floor.SlabShapeEditor",
        "2025",
        "Floor.GetSlabShapeEditor()",
    ),
    (
        "SlabShapeEditor.DrawPoint",
        "2025",
        "SlabShapeEditor.AddPoint()",
    ),
];

pub const NAMESPACE: &str = "Autodesk.Revit";

/// The last release with `name`, a type or a `Type.Member`, and its replacement.
pub fn removed(name: &str) -> Option<(&'static str, &'static str)> {
    REMOVED
        .iter()
        .find(|(own, ..)| *own == name)
        .map(|(_, version, replacement)| (*version, *replacement))
}

/// The end of an exception's type, a pattern for its message, and the cause. The first that fits counts.
pub const RULES: [(&str, &str, FailureCause); 9] = [
    (
        "ModificationOutsideTransactionException",
        "",
        FailureCause::C1,
    ),
    ("ModificationForbiddenException", "", FailureCause::C1),
    ("ForbiddenForDynamicUpdateException", "", FailureCause::C1),
    (
        "InvalidOperationException",
        "transaction|transacci|api context|contexto de (la )?api|modifiable|main thread",
        FailureCause::C1,
    ),
    (
        "Autodesk.Revit.Exceptions.ArgumentException",
        GEOMETRY,
        FailureCause::C3,
    ),
    (
        "Autodesk.Revit.Exceptions.InvalidOperationException",
        GEOMETRY,
        FailureCause::C3,
    ),
    ("ArgumentsInconsistentException", "", FailureCause::C3),
    ("AutoJoinFailedException", "", FailureCause::C3),
    ("RegenerationFailedException", "", FailureCause::C3),
];

const GEOMETRY: &str = r"\b(references?|referencias?|curv[ea]s?|curveloops?|loops?|faces?|caras?|edges?|planes?|planar|geometr\w+|profiles?|perfil|toleranc\w+|parallel|paralel\w+|solids?|vectors?)\b";
