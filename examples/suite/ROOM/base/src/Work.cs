public static class Work
{
    public static bool Run(Document document, (double X, double Y)[] corners) => throw new NotImplementedException();
}
