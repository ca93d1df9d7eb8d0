// LAB-HIDDEN
namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-VIS-08")]
    public static void Run(UIApplication ui)
    {
        using var stage = new Stage(ui);
        var level = stage.Level();
        stage.Wall(level, 5);
        var kind = stage.All<ViewFamilyType>().First(type => type.ViewFamily == ViewFamily.FloorPlan);
        var plans = stage.Change(() => Enumerable.Range(0, 4).Select(_ => ViewPlan.Create(stage.Document, kind.Id, level.Id)).ToList());
        var sheet = Solution.Run(stage.Document, plans);
        var blocks = new FilteredElementCollector(stage.Document, sheet.Id).OfCategory(BuiltInCategory.OST_TitleBlocks);
        LabAssert.Equal(1, blocks.GetElementCount(), "title blocks");
        var ports = sheet.GetAllViewports().Select(id => (Viewport)stage.Document.GetElement(id)).ToList();
        LabAssert.True(ports.Select(port => port.ViewId).ToHashSet().SetEquals(plans.Select(plan => plan.Id)), "each plan needs a viewport");
        LabAssert.Equal(2, ports.Select(port => Math.Round(port.GetBoxCenter().X, 3)).Distinct().Count(), "columns");
        LabAssert.Equal(2, ports.Select(port => Math.Round(port.GetBoxCenter().Y, 3)).Distinct().Count(), "rows");
        LabAssert.True(ports.All(a => ports.Count(b => a.GetBoxOutline().Intersects(b.GetBoxOutline(), 0)) == 1), "viewports overlap");
    }
}
