// LAB-HIDDEN
namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-EVT-03")]
    public static void Run(UIApplication ui)
    {
        using var stage = new Stage(ui);
        var height = stage.Wall(stage.Level(), 5).get_Parameter(BuiltInParameter.WALL_USER_HEIGHT_PARAM);
        var updater = Solution.Run(stage.Document, ui.ActiveAddInId, 4);
        try
        {
            foreach (var (asked, kept) in new[] { (3.3, 3.3), (9.0, 4.0), (2.1, 2.1) })
            {
                stage.Change(() => height.Set(asked * Stage.Metre));
                LabAssert.Near(kept * Stage.Metre, height.AsDouble(), $"height after asking for {asked} m");
            }
        }
        finally
        {
            UpdaterRegistry.UnregisterUpdater(updater, stage.Document);
        }
    }
}
