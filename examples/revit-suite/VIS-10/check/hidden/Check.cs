// LAB-HIDDEN
namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-VIS-10")]
    public static void Run(UIApplication ui)
    {
        using var stage = new Stage(ui);
        var level = stage.Level();
        var walls = new[] { 2, 4, 6 }.Select(length => stage.Wall(level, length, y: length)).ToList();
        var schedule = Solution.Run(stage.Document, 3);
        var definition = schedule.Definition;
        BuiltInParameter Of(ScheduleFieldId id) => (BuiltInParameter)definition.GetField(id).ParameterId.Value;
        BuiltInParameter[] fields =
            [BuiltInParameter.ELEM_TYPE_PARAM, BuiltInParameter.CURVE_ELEM_LENGTH, BuiltInParameter.ALL_MODEL_INSTANCE_COMMENTS];
        LabAssert.True(definition.GetFieldOrder().Select(Of).SequenceEqual(fields), "the fields must be type, length and comments");
        var listed = new FilteredElementCollector(stage.Document, schedule.Id).ToElementIds().ToHashSet();
        LabAssert.True(listed.SetEquals(walls.Skip(1).Select(wall => wall.Id)), "only the two longer walls may be listed");
        var order = definition.GetSortGroupFields();
        LabAssert.True(order.Select(field => Of(field.FieldId)).SequenceEqual(fields[..2]), "it must sort by type and then length");
        LabAssert.True(order[0].ShowHeader, "each type needs a header");
        LabAssert.Equal(ScheduleSortOrder.Descending, order[1].SortOrder, "order of lengths");
    }
}
