using Example.Cad;
using Lab.Runner;

namespace Walls;

public static class WallTests
{
    [LabTest("ELM-01")]
    public static void AWallIsThreeMetresHigh(Application application)
    {
        var document = application.NewDocument();
        using var transaction = new Transaction(document);
        transaction.Start();
        var wall = Wall.Create(document, Line.Between(Point.Origin, new Point(Units.FromMetres(5), 0)));
        wall.Height = Units.FromMetres(3);
        transaction.Commit();

        LabAssert.Near(3, Units.ToMetres(wall.Height), "height in metres");
    }

    [LabTest("TRX-01", EsperaExcepcion = typeof(ModificationOutsideTransactionException))]
    public static void AChangeNeedsATransaction(Application application)
    {
        Wall.Create(application.NewDocument(), Line.Between(Point.Origin, new Point(1, 0)));
    }
}
