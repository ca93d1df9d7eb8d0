// LAB-HIDDEN
namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-ANO-02")]
    public static void Run(UIApplication ui)
    {
        using var stage = new Stage(ui);
        var level = stage.Level();
        var walls = new[] { 7.0, 0, 3 }.Select(y => stage.Wall(level, 6, y)).ToList();
        var kind = stage.All<ViewFamilyType>().First(type => type.ViewFamily == ViewFamily.FloorPlan);
        var dimensions = Solution.Run(stage.Change(() => ViewPlan.Create(stage.Document, kind.Id, level.Id)), walls);
        stage.Change(() => walls[0].Location.Move(new XYZ(0, Stage.Metre, 0)));
        var values = dimensions.Select(dimension => dimension.Value ?? 0).Order().ToList();
        LabAssert.Equal(2, values.Count, "dimensions");
        LabAssert.Near(3 * Stage.Metre - walls[0].Width, values[0], "the smaller gap", 1e-4);
        LabAssert.Near(5 * Stage.Metre - walls[0].Width, values[1], "the larger gap, after a wall moved", 1e-4);
    }
}
