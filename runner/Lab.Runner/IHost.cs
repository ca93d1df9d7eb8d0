namespace Lab.Runner;

/// <summary>The program that the runner lives in.</summary>
public interface IHost
{
    /// <summary>What <c>runner</c> in lab.toml names.</summary>
    string Name { get; }

    /// <summary>For people, such as "Revit 2027".</summary>
    string Description { get; }

    /// <summary>The path of the host's journal, if it keeps one.</summary>
    string? Journal { get; }

    /// <summary>
    /// Queues <paramref name="work"/> for the API thread and returns at once. The work is given the
    /// objects that tests may take as parameters.
    /// </summary>
    void Post(Action<IReadOnlyList<object>> work);
}
