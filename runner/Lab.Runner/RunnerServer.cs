using System.Diagnostics;
using System.IO.Pipes;
using System.Text.Json;

namespace Lab.Runner;

/// <summary>
/// Serves the runner's protocol on a pipe that only this user can open. Each connection has its own
/// instance of the pipe, off the API thread, so <c>ping</c> and <c>eco</c> answer during a run.
/// </summary>
public sealed class RunnerServer : IDisposable
{
    private const string CopiesFolder = "run";

    private readonly IHost host;
    private readonly string pipeName = $"lab-runner-{Guid.NewGuid():N}"[..27];
    private readonly string announcement;
    private readonly string results;
    private readonly Copies copies;
    private readonly CancellationTokenSource stopping = new();

    /// <summary>The caller whose run is queued or under way.</summary>
    private Caller? running;
    private volatile string? dialog;

    public RunnerServer(IHost host)
    {
        this.host = host;
        var folder = Environment.GetEnvironmentVariable("LAB_RUNNERS") is { Length: > 0 } chosen
            ? chosen
            : Path.Combine(Environment.GetFolderPath(Environment.SpecialFolder.UserProfile), ".lab", "runners");
        var own = Path.Combine(folder, $"{host.Name}-{Environment.ProcessId}");
        announcement = own + ".json";
        results = Path.Combine(own, "results.partial.jsonl");
        _ = OperatingSystem.IsWindows()
            ? Directory.CreateDirectory(own)
            : Directory.CreateDirectory(own, UnixFileMode.UserRead | UnixFileMode.UserWrite | UnixFileMode.UserExecute);

        copies = new Copies(Path.Combine(own, CopiesFolder));
        ClearAfterDeadHosts(folder);

        var first = NewPipe();
        _ = Task.Run(() => AcceptAsync(first));
        var endpoint = OperatingSystem.IsWindows() ? $@"\\.\pipe\{pipeName}" : Path.Combine(Path.GetTempPath(), "CoreFxPipe_" + pipeName);
        File.WriteAllText(announcement, Caller.Json(
            new { host.Name, Pid = Environment.ProcessId, Host = host.Description, Endpoint = endpoint, host.Journal }));
    }

    /// <summary>The host calls this with a modal dialog's text when one opens, and with null once it is closed.</summary>
    public void ReportDialog(string? text)
    {
        if (text != dialog)
        {
            dialog = text;
            Volatile.Read(ref running)?.Notify("dialog", new { Text = text });
        }
    }

    public void Dispose()
    {
        stopping.Cancel();
        try
        {
            File.Delete(announcement);
            // A test that closes the host leaves its run's results behind, as a crash does.
            if (Volatile.Read(ref running) is null)
            {
                Directory.Delete(Path.GetDirectoryName(results)!, recursive: true);
            }
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // Already gone, or open in an editor. Neither must disturb the host's shutdown.
        }
    }

    /// <summary>A host that crashed has left its copies of a build behind. Its results stay.</summary>
    private static void ClearAfterDeadHosts(string folder)
    {
        var alive = Process.GetProcesses().Select(process => $"{process.Id}").ToHashSet();
        foreach (var other in Directory.GetDirectories(folder).Where(other => !alive.Contains(other.Split('-')[^1])))
        {
            Copies.Delete(Path.Combine(other, CopiesFolder));
        }
    }

    private NamedPipeServerStream NewPipe() => new(
        pipeName,
        PipeDirection.InOut,
        NamedPipeServerStream.MaxAllowedServerInstances,
        PipeTransmissionMode.Byte,
        PipeOptions.Asynchronous | PipeOptions.CurrentUserOnly);

    private async Task AcceptAsync(NamedPipeServerStream waiting)
    {
        while (!stopping.IsCancellationRequested)
        {
            var pipe = waiting;
            try
            {
                await pipe.WaitForConnectionAsync(stopping.Token).ConfigureAwait(false);
            }
            catch (Exception error) when (error is IOException or UnauthorizedAccessException or OperationCanceledException)
            {
                // Another user's connection, or one that left at once. Serving it ends straight away.
            }
            // The next instance comes first, since the endpoint vanishes with the last one.
            waiting = NewPipe();
            _ = Task.Run(() => ServeAsync(pipe));
        }
        await waiting.DisposeAsync().ConfigureAwait(false);
    }

    private async Task ServeAsync(NamedPipeServerStream pipe)
    {
        using var hungUp = new CancellationTokenSource();
        var caller = new Caller(pipe);
        try
        {
            using var reader = new StreamReader(pipe, leaveOpen: true);
            _ = caller.WriteAllAsync();
            while (pipe.IsConnected && await reader.ReadLineAsync(stopping.Token).ConfigureAwait(false) is { } line)
            {
                Answer(caller, line, hungUp.Token);
            }
        }
        catch (Exception error) when (error is IOException or OperationCanceledException or ArgumentException)
        {
            // The caller or the host is gone.
        }
        await hungUp.CancelAsync().ConfigureAwait(false);
        caller.Close();
        await pipe.DisposeAsync().ConfigureAwait(false);
    }

    private void Answer(Caller caller, string line, CancellationToken hungUp)
    {
        JsonElement? id = null;
        try
        {
            var request = JsonSerializer.Deserialize<JsonElement>(line);
            id = request.TryGetProperty("id", out var given) ? given : null;
            switch (request.GetProperty("method").GetString())
            {
                case "ping":
                    caller.Reply(id, new { Pid = Environment.ProcessId, Busy = Volatile.Read(ref running) is not null, Dialog = dialog });
                    break;
                case "eco":
                    caller.Reply(id, request.GetProperty("params").GetProperty("text").GetString());
                    break;
                case "run":
                    Queue(caller, id, request.GetProperty("params"), hungUp);
                    break;
                default:
                    caller.Fail(id, -32601, "the methods are ping, eco and run");
                    break;
            }
        }
        catch (Exception error) when (error is JsonException or KeyNotFoundException or InvalidOperationException)
        {
            caller.Fail(id, -32600, $"malformed request: {error.Message}");
        }
    }

    private void Queue(Caller caller, JsonElement? id, JsonElement order, CancellationToken hungUp)
    {
        string[] Texts(string name) => [.. order.GetProperty(name).EnumerateArray().Select(item => item.GetString() ?? "")];
        var file = (order.TryGetProperty("results", out var chosen) ? chosen.GetString() : null) ?? results;
        var run = new TestRun(Texts("assemblies"), Texts("tests"), copies)
        {
            Skipped = order.TryGetProperty("skip", out _) ? Texts("skip") : [],
            Abandoned = hungUp,
            Started = test =>
            {
                caller.Notify("started", new { Id = test });
                Drain(caller, hungUp);
            },
            Finished = result =>
            {
                ReportDialog(null);
                Save(file, FileMode.Append, Caller.Json(result) + "\n");
                caller.Notify("result", result);
                Drain(caller, hungUp);
            },
        };
        if (Interlocked.CompareExchange(ref running, caller, null) is not null)
        {
            caller.Fail(id, 1, dialog is { } text ? $"an earlier run waits behind a dialog: {text}" : "an earlier run is still going");
            return;
        }
        host.Post(offered =>
        {
            ReportDialog(null);
            Save(file, FileMode.Create, "");
            var unloaded = hungUp.IsCancellationRequested || run.Execute(offered);
            Volatile.Write(ref running, null);
            caller.Reply(id, new { Unloaded = unloaded });
        });
    }

    private static void Drain(Caller caller, CancellationToken hungUp)
    {
        if (!hungUp.IsCancellationRequested)
        {
            caller.Drain();
        }
    }

    private static void Save(string file, FileMode mode, string text)
    {
        try
        {
            using var stream = new FileStream(file, mode, FileAccess.Write, FileShare.ReadWrite);
            stream.Write(System.Text.Encoding.UTF8.GetBytes(text));
            stream.Flush(flushToDisk: true);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // The file is a second copy: the result still goes down the pipe.
        }
    }
}
