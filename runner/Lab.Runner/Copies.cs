namespace Lab.Runner;

/// <summary>Copies of builds' output folders, each for one run.</summary>
/// <param name="parent">The folder that holds them, and nothing else.</param>
public sealed class Copies(string parent)
{
    private const int MaxFiles = 20_000;

    /// <summary>The copies that code which is still loaded may need.</summary>
    private readonly List<(WeakReference Context, string Folder)> inUse = [];
    private string latest = "";

    /// <summary>Deletes a folder, but for files that are still loaded, as a native library stays on Windows.</summary>
    public static void Delete(string folder)
    {
        try
        {
            Directory.Delete(folder, recursive: true);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // The next run or the next host tries again.
        }
    }

    /// <returns>The place of each assembly in a new copy of its folder.</returns>
    internal string[] Make(IReadOnlyList<string> assemblies)
    {
        latest = Path.Combine(parent, $"{Guid.NewGuid():N}"[..8]);
        var folders = assemblies.Select(path => Path.GetDirectoryName(path)!).Distinct().ToList();
        string CopyOf(string folder) => Path.Combine(latest, $"{folders.IndexOf(folder)}");
        foreach (var folder in folders)
        {
            var files = Directory.EnumerateFiles(folder, "*", SearchOption.AllDirectories).Take(MaxFiles + 1).ToList();
            if (files.Count > MaxFiles)
            {
                throw new FileLoadException($"{folder} has more than the limit of {MaxFiles} files: build into a folder of its own");
            }
            foreach (var file in files.Where(File.Exists))
            {
                var copy = Path.Combine(CopyOf(folder), Path.GetRelativePath(folder, file));
                Directory.CreateDirectory(Path.GetDirectoryName(copy)!);
                File.Copy(file, copy);
            }
        }
        return [.. assemblies.Select(path => Path.Combine(CopyOf(Path.GetDirectoryName(path)!), Path.GetFileName(path)))];
    }

    /// <summary>Keeps the latest copy for as long as a context lives.</summary>
    internal void KeepFor(WeakReference context) => inUse.Add((context, latest));

    /// <summary>Deletes the copies whose code is unloaded.</summary>
    internal void Sweep()
    {
        inUse.RemoveAll(copy => !copy.Context.IsAlive);
        var all = Directory.Exists(parent) ? Directory.GetDirectories(parent) : [];
        foreach (var folder in all.Except(inUse.Select(copy => copy.Folder)))
        {
            Delete(folder);
        }
    }
}
