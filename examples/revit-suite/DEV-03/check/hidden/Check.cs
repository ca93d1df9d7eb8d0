// LAB-HIDDEN
using System.Reflection;
using System.Reflection.Emit;

namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-DEV-03")]
    public static void Run(UIApplication ui)
    {
        var path = System.IO.Path.Combine(System.IO.Directory.CreateTempSubdirectory().FullName, "Plugin.dll");
        foreach (var version in new[] { "one", "two" })
        {
            var plugin = new PersistedAssemblyBuilder(new AssemblyName("Plugin"), typeof(object).Assembly);
            var type = plugin.DefineDynamicModule("Plugin").DefineType("Entry", TypeAttributes.Public);
            var run = type.DefineMethod("Run", MethodAttributes.Public | MethodAttributes.Static, typeof(string), [typeof(UIApplication)]);
            var code = run.GetILGenerator();
            code.Emit(OpCodes.Ldstr, version);
            code.Emit(OpCodes.Ret);
            type.CreateType();
            plugin.Save(path);

            var (result, context) = Solution.Run(path, "Entry", ui);
            LabAssert.Equal(version, result, "result");
            // It throws if the file is still locked.
            System.IO.File.Delete(path);
            for (var i = 0; i < 10 && context.IsAlive; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
            LabAssert.True(!context.IsAlive, "the context was not unloaded");
        }
    }
}
