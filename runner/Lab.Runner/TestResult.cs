using System.Reflection;

namespace Lab.Runner;

/// <summary>One line of results.partial.jsonl, and the parameters of a <c>result</c> notification.</summary>
public sealed record TestResult(string Id, bool Ok)
{
    private const int MaxLength = 8000;

    public string Message { get; init; } = "";

    /// <summary>The exception's type and then its bases. Empty for a failed assertion.</summary>
    public IReadOnlyList<string> Types { get; init; } = [];

    public string Trace { get; init; } = "";

    public IReadOnlyList<string> Output { get; init; } = [];

    public double Milliseconds { get; init; }

    /// <summary>Bytes that the test allocated on the managed heap.</summary>
    public long Allocated { get; init; }

    public long WorkingSet { get; init; }

    public bool Diagnostic { get; init; }

    /// <summary>It failed only because its code could be unloaded, as <c>XmlSerializer</c> does on a list.</summary>
    internal bool NeedsLastingContext { get; init; }

    /// <summary>Keeps only text, since the exception itself would keep the run's assemblies loaded.</summary>
    internal static TestResult Of(string id, Exception error)
    {
        while (error is TypeInitializationException or AggregateException or TargetInvocationException
            && error.InnerException is { } inner)
        {
            error = inner;
        }
        var types = new List<string>();
        for (var type = error.GetType(); type is not null && type != typeof(object); type = type.BaseType)
        {
            types.Add(type.FullName ?? type.Name);
        }
        var frames = (error.StackTrace ?? "").ReplaceLineEndings("\n").Split('\n')
            .Where(frame => !frame.Contains(" Lab.Runner.") && !frame.Contains(" System.Reflection.") && !frame.Contains(" System.RuntimeMethodHandle."));
        return new TestResult(id, false)
        {
            NeedsLastingContext = error.GetBaseException() is NotSupportedException cause && cause.Message.Contains("collectible"),
            Message = Cut(error.Message),
            Types = (error is LabAssertException) ? [] : types,
            Trace = Cut(string.Join('\n', frames)),
        };
    }

    private static string Cut(string text) => text.Length > MaxLength ? text[..MaxLength] : text;
}
