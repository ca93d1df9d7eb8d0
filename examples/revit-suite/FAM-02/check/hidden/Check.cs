// LAB-HIDDEN
namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-FAM-02")]
    public static void Run(UIApplication ui)
    {
        var family = Solution.Run(ui.Application);
        try
        {
            var manager = family.FamilyManager;
            var box = new FilteredElementCollector(family).OfClass(typeof(Extrusion)).Single();
            using var transaction = new Transaction(family, "Check");
            transaction.Start();
            void HasSize(double x, double y, double z, string what)
            {
                family.Regenerate();
                var bounds = box.get_BoundingBox(null);
                LabAssert.Near(0, (bounds.Max - bounds.Min).DistanceTo(new XYZ(x, y, z) * Stage.Metre), $"error in the size of {what}", 1e-4);
            }
            manager.CurrentType = manager.Types.Cast<FamilyType>().Single(type => type.Name == "Small");
            HasSize(0.5, 0.4, 0.3, "Small");
            manager.CurrentType = manager.Types.Cast<FamilyType>().Single(type => type.Name == "Large");
            HasSize(2, 1, 0.8, "Large");
            manager.Set(manager.get_Parameter("Width"), 3.1 * Stage.Metre);
            HasSize(3.1, 1, 0.8, "Large, made wider");
        }
        finally
        {
            family.Close(false);
        }
    }
}
