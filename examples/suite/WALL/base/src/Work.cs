public static class Work
{
    public static Wall Run(Document document, double length, double height) => throw new NotImplementedException();
}
