// LAB-HIDDEN
using Autodesk.Revit.DB.Architecture;

namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-ELM-09")]
    public static void Run(UIApplication ui)
    {
        using var stage = new Stage(ui);
        var stairs = Solution.Run(stage.Level(10), stage.Level(13.2), 1.2);
        var runs = stairs.GetStairsRuns().Select(id => (StairsRun)stage.Document.GetElement(id)).ToList();
        LabAssert.Equal(2, runs.Count, "runs");
        LabAssert.Equal(1, stairs.GetStairsLandings().Count, "landings");
        LabAssert.Near(3.2 * Stage.Metre, stairs.ActualRisersNumber * stairs.ActualRiserHeight, "rise", 1e-3);
        runs.ForEach(run => LabAssert.Near(1.2 * Stage.Metre, run.ActualRunWidth, "width of a run", 1e-4));
        var directions = runs.Select(run => ((Line)run.GetStairsPath().First()).Direction).ToList();
        LabAssert.Near(-1, directions[0].DotProduct(directions[1]), "cosine between the runs");
        LabAssert.Equal(2, stairs.GetAssociatedRailings().Count, "railings");
    }
}
