namespace Example.Cad;

public sealed class ElementId(long value)
{
    public long Value { get; } = value;

#if API_1
    [Obsolete("Use ElementId.Value instead.")]
    public int IntegerValue => (int)Value;
#endif
}

public abstract class Element
{
    private string name = "";

    private protected Element(Document document)
    {
        Document = document;
        Id = document.Add(this);
    }

    public Document Document { get; }

    public ElementId Id { get; }

    public string Name
    {
        get => name;
        set => Change(name, value, text => name = text);
    }

    private protected void Change<T>(T old, T value, Action<T> assign)
    {
        Document.Record(undo: () => assign(old));
        assign(value);
    }
}

public sealed class Wall : Element
{
    private double height = 10;

    private Wall(Document document, Line axis)
        : base(document) => Axis = axis;

    public Line Axis { get; }

    public double Height
    {
        get => height;
        set => Change(height, value > 0 ? value : throw new GeometryException("A wall must have a height."), feet => height = feet);
    }

    public double Area => Axis.Length * Height;

    public static Wall Create(Document document, Line axis) => new(document, axis);
}

public sealed class Door : Element
{
    private Door(Wall host, double offset)
        : base(host.Document) => (Host, Offset) = (host, offset);

    public Wall Host { get; }

    /// <summary>The distance from the start of the wall's axis.</summary>
    public double Offset { get; }

    public static Door Create(Wall host, double offset) =>
        offset >= 0 && offset <= host.Axis.Length ? new Door(host, offset) : throw new GeometryException("The door is outside its wall.");
}
