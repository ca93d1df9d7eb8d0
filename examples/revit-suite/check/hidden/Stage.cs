// LAB-HIDDEN
using System.Runtime.CompilerServices;

namespace Bench.Hidden;

/// <summary>A new project that is thrown away after the check.</summary>
internal sealed class Stage(UIApplication ui) : IDisposable
{
    public const double Metre = 1 / 0.3048;

    public Document Document { get; } = ui.Application.NewProjectDocument(ui.Application.DefaultProjectTemplate);

    /// <summary>The top of the work, as it was built.</summary>
    public static string Folder([CallerFilePath] string path = "") => System.IO.Path.GetDirectoryName(System.IO.Path.GetDirectoryName(path));

    public List<T> All<T>()
        where T : Element => new FilteredElementCollector(Document).OfClass(typeof(T)).Cast<T>().ToList();

    public T Change<T>(Func<T> change)
    {
        using var transaction = new Transaction(Document, "Check");
        transaction.Start();
        var made = change();
        transaction.Commit();
        return made;
    }

    public Level Level(double metres = 0) => Change(() => Autodesk.Revit.DB.Level.Create(Document, metres * Metre));

    public Wall Wall(Level level, double length, double y = 0) => Change(() => Autodesk.Revit.DB.Wall.Create(
        Document, Line.CreateBound(new XYZ(0, y * Metre, 0), new XYZ(length * Metre, y * Metre, 0)), level.Id, false));

    public void Dispose() => Document.Close(false);
}
