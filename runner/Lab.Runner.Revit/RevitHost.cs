using System.Collections.Concurrent;
using System.Runtime.InteropServices;
using Autodesk.Revit.UI;
using Autodesk.Revit.UI.Events;

namespace Lab.Runner.Revit;

/// <summary>
/// The add-in. An external event brings each run to Revit's API thread. Tests may take the
/// <c>UIApplication</c>, the <c>Application</c>, and the active <c>UIDocument</c> and <c>Document</c>.
/// </summary>
public sealed class RevitHost : IExternalApplication, IExternalEventHandler, IHost, IDisposable
{
    private readonly ConcurrentQueue<Action<IReadOnlyList<object>>> queue = new();
    private ExternalEvent? wake;
    private RunnerServer? server;
    private nint window;

    public string Name => "revitlab";

    public string Description { get; private set; } = "Revit";

    public string? Journal { get; private set; }

    public Result OnStartup(UIControlledApplication application)
    {
        Description = $"Revit {application.ControlledApplication.VersionNumber}";
        Journal = application.ControlledApplication.RecordingJournalFilename;
        // Only the API thread may create the event; any thread may raise it.
        wake = ExternalEvent.Create(this);
        window = application.MainWindowHandle;
        server = new RunnerServer(this);
        application.DialogBoxShowing += OnDialog;
        application.Idling += OnIdle;
        return Result.Succeeded;
    }

    public Result OnShutdown(UIControlledApplication application)
    {
        application.DialogBoxShowing -= OnDialog;
        application.Idling -= OnIdle;
        Dispose();
        return Result.Succeeded;
    }

    public void Dispose()
    {
        server?.Dispose();
        wake?.Dispose();
        (server, wake) = (null, null);
    }

    public void Post(Action<IReadOnlyList<object>> work)
    {
        queue.Enqueue(work);
        Wake();
    }

    public void Execute(UIApplication app)
    {
        while (queue.TryDequeue(out var work))
        {
            object?[] offered = [app, app.Application, app.ActiveUIDocument, app.ActiveUIDocument?.Document];
            work([.. offered.OfType<object>()]);
        }
    }

    public string GetName() => "Lab runner";

    private void OnDialog(object? sender, DialogBoxShowingEventArgs dialog) => server?.ReportDialog(dialog switch
    {
        TaskDialogShowingEventArgs task => $"{task.DialogId} {task.Message}".Trim(),
        MessageBoxShowingEventArgs box => box.Message,
        _ => dialog.DialogId,
    });

    /// <summary>Revit has no event for a dialog that closes, but it is never idle while one is open.</summary>
    private void OnIdle(object? sender, IdlingEventArgs idle)
    {
        server?.ReportDialog(null);
        // A raise is lost if it comes as the handler is returning.
        if (!queue.IsEmpty)
        {
            Wake();
        }
    }

    /// <summary>A Revit in the background looks for raised events only after a message, so it is sent an empty one.</summary>
    private void Wake()
    {
        wake?.Raise();
        _ = PostMessageW(window, 0, 0, 0);
    }

    [DllImport("user32.dll")]
    [DefaultDllImportSearchPaths(DllImportSearchPath.System32)]
    private static extern int PostMessageW(nint window, uint message, nint first, nint second);
}
