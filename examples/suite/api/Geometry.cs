namespace Example.Cad;

/// <summary>A position. Like every length in this API, its coordinates are in feet.</summary>
public sealed class Point(double x, double y)
{
    public static Point Origin { get; } = new(0, 0);

    public double X { get; } = x;

    public double Y { get; } = y;

    public double DistanceTo(Point other) => double.Hypot(X - other.X, Y - other.Y);
}

public sealed class Line
{
    private const double ShortestLength = 0.01;

    private Line(Point start, Point end) => (Start, End) = (start, end);

    public Point Start { get; }

    public Point End { get; }

    public double Length => Start.DistanceTo(End);

    public static Line Between(Point start, Point end) =>
        start.DistanceTo(end) >= ShortestLength ? new Line(start, end) : throw new GeometryException("The line is too short.");
}

public static class Units
{
    private const double MetresPerFoot = 0.3048;

    public static double FromMetres(double metres) => metres / MetresPerFoot;

    public static double ToMetres(double feet) => feet * MetresPerFoot;
}

public sealed class GeometryException(string message) : ArgumentException(message);
