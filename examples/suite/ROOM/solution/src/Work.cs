// LAB-HIDDEN
public static class Work
{
    public static bool Run(Document document, (double X, double Y)[] corners)
    {
        using var transaction = new Transaction(document);
        transaction.Start();
        var points = corners.Select(corner => new Point(Units.FromMetres(corner.X), Units.FromMetres(corner.Y))).ToList();
        try
        {
            for (var i = 0; i < points.Count; i++)
            {
                Wall.Create(document, Line.Between(points[i], points[(i + 1) % points.Count]));
            }
        }
        catch (GeometryException)
        {
            return false;
        }
        transaction.Commit();
        return true;
    }
}
