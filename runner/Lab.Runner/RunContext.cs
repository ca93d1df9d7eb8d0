using System.Reflection;
using System.Runtime.Loader;

namespace Lab.Runner;

/// <summary>
/// Holds one run's assemblies. They are loaded from a copy of their folders, so the next build can replace the
/// files, and the code finds beside itself what the build put there.
/// </summary>
internal sealed class RunContext : AssemblyLoadContext
{
    private readonly IReadOnlyList<string> paths;
    private readonly AssemblyDependencyResolver[] resolvers;

    /// <summary>
    /// The runner and the host's API, whose types the tests must share with the host. Anything else
    /// that the build made is loaded afresh, even if the host loaded an older copy as an add-in.
    /// </summary>
    private readonly Assembly[] shared;

    public RunContext(IReadOnlyList<string> assemblies, Copies copies, IEnumerable<object> offered, bool isCollectible)
        : base("lab run", isCollectible)
    {
        shared = [typeof(RunContext).Assembly, .. offered.Select(one => one.GetType().Assembly)];
        paths = copies.Make([.. assemblies.Where(path => Shared(Path.GetFileNameWithoutExtension(path)) is null)]);
        resolvers = [.. paths.Select(path => new AssemblyDependencyResolver(path))];
    }

    public IEnumerable<Assembly> LoadTests() => paths
        .Select(path => LoadFromAssemblyName(new AssemblyName { Name = Path.GetFileNameWithoutExtension(path) }))
        .Distinct();

    protected override Assembly? Load(AssemblyName assemblyName)
    {
        var file = Path.Combine(assemblyName.CultureName ?? "", assemblyName.Name + ".dll");
        var path = paths.Where(path => Path.GetFileName(path) == file)
            .Concat(resolvers.Select(resolver => resolver.ResolveAssemblyToPath(assemblyName)))
            .Concat(paths.Select(path => Path.Combine(Path.GetDirectoryName(path) ?? "", file)))
            .FirstOrDefault(File.Exists);
        return Shared(assemblyName.Name) ?? (path is null ? null : LoadFromAssemblyPath(path));
    }

    /// <summary>A package's native library. The runtime itself finds one that stands beside the assembly.</summary>
    protected override nint LoadUnmanagedDll(string unmanagedDllName)
    {
        var path = resolvers.Select(resolver => resolver.ResolveUnmanagedDllToPath(unmanagedDllName)).FirstOrDefault(File.Exists);
        return path is null ? 0 : LoadUnmanagedDllFromPath(path);
    }

    private Assembly? Shared(string? name) => shared.FirstOrDefault(one => one.GetName().Name == name);
}
