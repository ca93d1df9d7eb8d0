// LAB-HIDDEN
namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-ELM-01")]
    public static void Run(UIApplication ui)
    {
        using var stage = new Stage(ui);
        var level = stage.Level();
        var wall = Solution.Run(stage.Document, level, 7.25);
        LabAssert.Equal(level.Id, wall.LevelId, "level");
        LabAssert.Near(7.25 * Stage.Metre, ((Line)((LocationCurve)wall.Location).Curve).Length, "length");
        LabAssert.Equal(1, stage.All<Wall>().Count, "walls");
    }
}
