// LAB-HIDDEN
namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-ELM-06")]
    public static void Run(UIApplication ui)
    {
        using var stage = new Stage(ui);
        var wall = stage.Wall(stage.Level(3), 8, y: 2);
        var door = Solution.Run(wall, 2.75);
        LabAssert.Equal(BuiltInCategory.OST_Doors, door.Category.BuiltInCategory, "category");
        LabAssert.Equal(wall.Id, door.Host?.Id, "host");
        LabAssert.Equal(wall.LevelId, door.LevelId, "level");
        LabAssert.Near(2.75 * Stage.Metre, ((LocationPoint)door.Location).Point.X, "distance", 1e-3);
        LabAssert.Near(0, door.get_Parameter(BuiltInParameter.INSTANCE_SILL_HEIGHT_PARAM).AsDouble(), "sill height", 1e-3);
    }
}
