using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

namespace Lab.Runner;

/// <summary>One run, on the API thread: load the assemblies, run the tests, shut down and unload.</summary>
/// <param name="assemblies">Paths of the assemblies to load.</param>
/// <param name="patterns">Ids of the tests to run, with * for any text. Empty means all.</param>
/// <param name="copies">Where the assemblies are loaded from.</param>
public sealed class TestRun(IReadOnlyList<string> assemblies, IReadOnlyList<string> patterns, Copies copies)
{
    private const BindingFlags AnyMethod =
        BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance | BindingFlags.DeclaredOnly;

    public Action<string> Started { get; init; } = _ => { };

    public Action<TestResult> Finished { get; init; } = _ => { };

    /// <summary>Skips the tests that have not begun. One that is running cannot be stopped.</summary>
    public CancellationToken Abandoned { get; init; }

    /// <summary>Ids of tests to leave out, as those that ran before a crash.</summary>
    public IReadOnlyList<string> Skipped { get; init; } = [];

    /// <returns>Whether the run's assemblies were unloaded.</returns>
    public bool Execute(IReadOnlyList<object> offered)
    {
        var again = new List<string>();
        var context = Pass(offered, IsWanted, again);
        if (again.Count > 0)
        {
            context = Pass(offered, (id, _) => again.Contains(id), again: null);
        }
        for (var round = 0; round < 8 && context.IsAlive; round++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        copies.Sweep();
        return !context.IsAlive;
    }

    /// <param name="again">Gets the tests that cannot run in code that unloads. Without it, the code stays loaded.</param>
    /// <returns>A reference that dies once the assemblies are unloaded.</returns>
    // Inlined, its locals could keep the context alive in the caller's frame.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private WeakReference Pass(IReadOnlyList<object> offered, Func<string, LabTestAttribute, bool> isWanted, List<string>? again)
    {
        RunContext? context = null;
        try
        {
            context = new RunContext(assemblies, copies, offered, isCollectible: again is not null);
            var methods = context.LoadTests().Where(UsesRunner)
                .SelectMany(assembly => assembly.GetTypes())
                .SelectMany(type => type.GetMethods(AnyMethod))
                .ToList();
            RunTests(methods, offered, isWanted, again);
            foreach (var method in methods.Where(method => method.IsDefined(typeof(LabShutdownAttribute))))
            {
                if (Measure($"shutdown {method.Name}", method, null, offered) is { Ok: false } failed)
                {
                    Finished(failed);
                }
            }
        }
        catch (Exception error)
        {
            Finished(TestResult.Of("loading", error));
        }
        if (again is not null)
        {
            context?.Unload();
        }
        var reference = new WeakReference(context, trackResurrection: true);
        copies.KeepFor(reference);
        return reference;
    }

    private static bool UsesRunner(Assembly assembly) =>
        assembly.GetReferencedAssemblies().Any(name => name.Name == typeof(TestRun).Assembly.GetName().Name);

    private void RunTests(
        List<MethodInfo> methods, IReadOnlyList<object> offered, Func<string, LabTestAttribute, bool> isWanted, List<string>? again)
    {
        var tests = from method in methods
                    let mark = method.GetCustomAttribute<LabTestAttribute>()
                    where mark is not null
                    let id = mark.Id ?? method.Name
                    where isWanted(id, mark)
                    select (id, method, mark);
        foreach (var (id, method, mark) in tests.OrderBy(test => test.id, StringComparer.Ordinal))
        {
            if (Abandoned.IsCancellationRequested)
            {
                return;
            }
            Started(id);
            var result = Measure(id, method, mark.EsperaExcepcion, offered);
            if (result.NeedsLastingContext && again is not null)
            {
                again.Add(id);
            }
            else
            {
                Finished(result with { Diagnostic = mark.Diagnostico });
            }
        }
    }

    private bool IsWanted(string id, LabTestAttribute mark)
    {
        if (Skipped.Contains(id))
        {
            return false;
        }
        if (mark.Diagnostico)
        {
            return patterns.Contains(id, StringComparer.OrdinalIgnoreCase);
        }
        return patterns.Count == 0 || patterns.Any(pattern =>
            Regex.IsMatch(id, $"^{Regex.Escape(pattern).Replace(@"\*", ".*")}$", RegexOptions.IgnoreCase | RegexOptions.CultureInvariant));
    }

    private static TestResult Measure(string id, MethodInfo method, Type? expected, IReadOnlyList<object> offered)
    {
        var context = new LabContext();
        var before = GC.GetTotalAllocatedBytes(precise: true);
        var clock = Stopwatch.StartNew();
        var result = Call(id, method, expected, [context, .. offered]);
        return result with
        {
            Milliseconds = Math.Round(clock.Elapsed.TotalMilliseconds, 3),
            Allocated = GC.GetTotalAllocatedBytes(precise: true) - before,
            WorkingSet = Environment.WorkingSet,
            Output = context.Lines,
        };
    }

    private static TestResult Call(string id, MethodInfo method, Type? expected, IReadOnlyList<object> offered)
    {
        // An async test would return before its checks ran, and a returned false would go unseen.
        if (method.ReturnType != typeof(void) || method.IsDefined(typeof(AsyncStateMachineAttribute)))
        {
            return TestResult.Of(id, new NotSupportedException($"{method.Name} must return void and not be async"));
        }
        var parameters = method.GetParameters();
        var arguments = parameters.Select(one => offered.FirstOrDefault(one.ParameterType.IsInstanceOfType)).ToArray();
        if (Array.IndexOf(arguments, null) is >= 0 and var lacking)
        {
            return TestResult.Of(id, new NotSupportedException($"the host has no {parameters[lacking].ParameterType.Name} to give {method.Name}"));
        }
        try
        {
            var owner = method.IsStatic ? null : Activator.CreateInstance(method.DeclaringType!);
            method.Invoke(owner, BindingFlags.DoNotWrapExceptions, null, arguments, null);
        }
        catch (Exception error)
        {
            var wasExpected = error is not LabAssertException && expected?.IsInstanceOfType(error) == true;
            return wasExpected ? new TestResult(id, true) : TestResult.Of(id, error);
        }
        return expected is null
            ? new TestResult(id, true)
            : new TestResult(id, false) { Message = $"expected {expected.Name}, and nothing was thrown" };
    }
}
