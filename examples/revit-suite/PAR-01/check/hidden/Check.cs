// LAB-HIDDEN
namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-PAR-01")]
    public static void Run(UIApplication ui)
    {
        using var stage = new Stage(ui);
        var wall = stage.Wall(stage.Level(), 5);
        var height = wall.get_Parameter(BuiltInParameter.WALL_USER_HEIGHT_PARAM);
        stage.Change(() => height.Set(2.2 * Stage.Metre));
        LabAssert.Near(2.2, Solution.Run(wall, 3.4, "checked"), "old height");
        LabAssert.Near(3.4 * Stage.Metre, height.AsDouble(), "new height");
        LabAssert.Equal("checked", wall.get_Parameter(BuiltInParameter.ALL_MODEL_INSTANCE_COMMENTS).AsString(), "comments");
        LabAssert.Equal("checked", wall.WallType.get_Parameter(BuiltInParameter.ALL_MODEL_TYPE_COMMENTS).AsString(), "type comments");
    }
}
