// LAB-HIDDEN
internal static class Check
{
    public static Document NewDocument() => new Application(_ => { }).NewDocument();

    public static void That(bool holds, string what)
    {
        if (!holds)
        {
            throw new InvalidOperationException(what);
        }
    }

    public static void Metres(double expected, double feet, string what) =>
        That(Math.Abs(Units.ToMetres(feet) - expected) < 1e-6, $"{what}: expected {expected} m, got {Units.ToMetres(feet)} m");

    public static void Passed() => Console.WriteLine("every check passed");
}
