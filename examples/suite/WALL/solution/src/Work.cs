// LAB-HIDDEN
public static class Work
{
    public static Wall Run(Document document, double length, double height)
    {
        using var transaction = new Transaction(document);
        transaction.Start();
        var wall = Wall.Create(document, Line.Between(Point.Origin, new Point(Units.FromMetres(length), 0)));
        wall.Height = Units.FromMetres(height);
        transaction.Commit();
        return wall;
    }
}
