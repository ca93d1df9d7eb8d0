using System.Collections.Concurrent;
using System.Runtime.InteropServices;
using Example.Cad;

namespace Lab.Runner.ConsoleApp;

/// <summary>A host whose main thread is the API thread. A dialog stays open until Enter is pressed.</summary>
internal sealed class ConsoleHost(string name, string? journal) : IHost, IDisposable
{
    private readonly BlockingCollection<Action<IReadOnlyList<object>>> queue = [];

    public string Name => name;

    public string Description => "console host";

    public string? Journal => journal;

    public void Post(Action<IReadOnlyList<object>> work) => queue.Add(work);

    public void Dispose() => queue.Dispose();

    public void Serve()
    {
        using var server = new RunnerServer(this);
        // The default handling then ends the process, even in the middle of a test.
        using var interrupt = PosixSignalRegistration.Create(PosixSignal.SIGINT, _ => server.Dispose());
        using var terminate = PosixSignalRegistration.Create(PosixSignal.SIGTERM, _ => server.Dispose());
        AppDomain.CurrentDomain.UnhandledException += (_, _) => Note("ExceptionCode=0xe0434352");
        var application = new Application(text =>
        {
            Note($"TaskDialog \"{text}\"");
            server.ReportDialog(text);
            Console.WriteLine($"{text} [Enter]");
            if (Console.ReadLine() is null)
            {
                Thread.Sleep(Timeout.Infinite);
            }
            server.ReportDialog(null);
        });
        Console.WriteLine($"The runner `{name}` is ready, as process {Environment.ProcessId}. Ctrl-C ends it.");
        foreach (var work in queue.GetConsumingEnumerable())
        {
            work([application]);
        }
    }

    /// <summary>Writes to the journal with the markers that Revit uses.</summary>
    private void Note(string line)
    {
        if (journal is not null)
        {
            File.AppendAllLines(journal, [line]);
        }
    }
}
