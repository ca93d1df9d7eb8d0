using System.Reflection;
using System.Runtime.Loader;

namespace Lab.Runner;

/// <summary>
/// Holds one run's assemblies. They are loaded from memory, so the next build can replace the files.
/// </summary>
internal sealed class RunContext : AssemblyLoadContext
{
    private readonly IReadOnlyList<string> paths;

    /// <summary>
    /// The runner and the host's API, whose types the tests must share with the host. Anything else
    /// that the build made is loaded afresh, even if the host loaded an older copy as an add-in.
    /// </summary>
    private readonly Assembly[] shared;

    public RunContext(IReadOnlyList<string> paths, IEnumerable<object> offered)
        : base("lab run", isCollectible: true)
    {
        this.paths = paths;
        shared = [typeof(RunContext).Assembly, .. offered.Select(one => one.GetType().Assembly)];
    }

    public IEnumerable<Assembly> LoadTests() => paths
        .Select(path => LoadFromAssemblyName(new AssemblyName { Name = Path.GetFileNameWithoutExtension(path) }))
        .Distinct()
        .Except(shared);

    protected override Assembly? Load(AssemblyName assemblyName)
    {
        var file = assemblyName.Name + ".dll";
        var path = paths.Where(path => Path.GetFileName(path) == file)
            .Concat(paths.Select(path => Path.Combine(Path.GetDirectoryName(path) ?? "", file)))
            .FirstOrDefault(File.Exists);
        return shared.FirstOrDefault(one => one.GetName().Name == assemblyName.Name) ?? (path is null ? null : LoadCopy(path));
    }

    private Assembly LoadCopy(string path)
    {
        var symbols = Path.ChangeExtension(path, ".pdb");
        using var code = new MemoryStream(File.ReadAllBytes(path));
        using var lines = File.Exists(symbols) ? new MemoryStream(File.ReadAllBytes(symbols)) : null;
        return LoadFromStream(code, lines);
    }
}
