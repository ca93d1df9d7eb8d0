using System.Diagnostics.CodeAnalysis;
using System.Globalization;

namespace Lab.Runner;

/// <summary>
/// Marks a test: a public method that returns void. Each parameter is a <see cref="LabContext"/> or
/// one of the objects that the host offers, such as Revit's <c>UIApplication</c>.
/// </summary>
/// <param name="id">The name that <c>lab run</c> asks for. The default is the method's.</param>
[AttributeUsage(AttributeTargets.Method)]
public sealed class LabTestAttribute(string? id = null) : Attribute
{
    public string? Id { get; } = id;

    /// <summary>The test passes only if it throws this exception, or one derived from it.</summary>
    public Type? EsperaExcepcion { get; set; }

    /// <summary>The test only finds something out. It runs when its id is asked for, and no wildcard takes it in.</summary>
    public bool Diagnostico { get; set; }
}

/// <summary>
/// Marks a public method that runs after every run, whatever the tests did. Unsubscribe from the host's
/// events here, or they keep the run's assemblies in memory.
/// </summary>
[AttributeUsage(AttributeTargets.Method)]
public sealed class LabShutdownAttribute : Attribute;

/// <summary>What a test may use of the runner.</summary>
public sealed class LabContext
{
    private const int MaxLines = 500;
    private const int MaxLength = 2000;

    internal List<string> Lines { get; } = [];

    /// <summary>Shows a line with the test's result. Lab does not store it.</summary>
    public void Log(string line)
    {
        if (Lines.Count < MaxLines)
        {
            Lines.Add(line.Length > MaxLength ? line[..MaxLength] : line);
        }
    }
}

/// <summary>A check that failed, as opposed to code that threw.</summary>
public sealed class LabAssertException(string message) : Exception(message);

public static class LabAssert
{
    public static void True([DoesNotReturnIf(false)] bool condition, string message)
    {
        if (!condition)
        {
            throw new LabAssertException(message);
        }
    }

    public static void Equal<T>(T expected, T actual, string what = "value") => True(
        EqualityComparer<T>.Default.Equals(expected, actual),
        string.Create(CultureInfo.InvariantCulture, $"{what}: expected {expected}, got {actual}"));

    /// <summary>Both numbers go into the message, where Lab looks for a mix-up of units.</summary>
    public static void Near(double expected, double actual, string what = "value", double tolerance = 1e-6) => True(
        Math.Abs(expected - actual) <= tolerance,
        string.Create(CultureInfo.InvariantCulture, $"{what}: expected {expected:G9}, got {actual:G9}"));
}
