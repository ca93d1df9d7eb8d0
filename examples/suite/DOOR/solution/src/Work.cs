// LAB-HIDDEN
public static class Work
{
    public static void Run(Document document, double length, int doors)
    {
        using var transaction = new Transaction(document);
        transaction.Start();
        var wall = Wall.Create(document, Line.Between(Point.Origin, new Point(Units.FromMetres(length), 0)));
        for (var i = 1; i <= doors; i++)
        {
            Door.Create(wall, wall.Axis.Length * i / (doors + 1)).Name = $"D{i}";
        }
        transaction.Commit();
    }
}
