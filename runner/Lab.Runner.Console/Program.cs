using Example.Cad;
using Lab.Runner;
using Lab.Runner.ConsoleApp;

return args switch
{
    ["--run", var assembly, .. var tests] => RunOnce(assembly, tests),
    [] => Serve("example", null),
    [[not '-', ..] name] => Serve(name, null),
    [[not '-', ..] name, var journal] => Serve(name, Path.GetFullPath(journal)),
    _ => Usage(),
};

static int Serve(string name, string? journal)
{
    using var host = new ConsoleHost(name, journal);
    host.Serve();
    return 0;
}

static int RunOnce(string assembly, string[] tests)
{
    var results = new List<TestResult>();
    var copies = Directory.CreateTempSubdirectory("lab-run-").FullName;
    var run = new TestRun([Path.GetFullPath(assembly)], tests, new Copies(copies))
    {
        Finished = result =>
        {
            results.Add(result);
            Console.WriteLine($"{(result.Ok ? "PASS" : "FAIL")} {result.Id}");
            string[] why = result.Ok ? [] : [$"{(result.Types is [var type, ..] ? type : nameof(LabAssertException))}: {result.Message}", result.Trace];
            foreach (var line in why.Concat(result.Output))
            {
                Console.WriteLine($"  {line}");
            }
        },
    };
    run.Execute([new Application(Console.WriteLine)]);
    Copies.Delete(copies);
    Console.WriteLine(results.Count == 0 ? "No tests found." : $"{results.Count(result => result.Ok)} passed of {results.Count}.");
    return results.Count > 0 && results.TrueForAll(result => result.Ok) ? 0 : 1;
}

static int Usage()
{
    Console.Error.WriteLine("""
        usage: Lab.Runner.Console [NAME [JOURNAL]]          serve `lab run` as the runner NAME (default: example)
               Lab.Runner.Console --run ASSEMBLY [TEST...]  run the tests once, and exit 0 if all pass
        """);
    return 2;
}
