public static class Work
{
    public static void Run(Document document, double length, int doors) => throw new NotImplementedException();
}
