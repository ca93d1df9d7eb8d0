// A test framework for the real VSTest, which needs no package. Each line of PLAN is a test's name and its outcome.
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

[FileExtension(".dll"), DefaultExecutorUri(Address), ExtensionUri(Address)]
public class Planned : ITestDiscoverer, ITestExecutor
{
    const string Address = "executor://planned";

    public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle host)
    {
        foreach (var line in File.ReadLines(Environment.GetEnvironmentVariable("PLAN")))
        {
            var words = line.Split(' ');
            if (words[1] == "Exit") Environment.Exit(1);
            var test = new TestCase(words[0], new Uri(Address), sources.First());
            host.RecordResult(new TestResult(test)
            {
                Outcome = Enum.Parse<TestOutcome>(words[1]),
                ErrorMessage = words[1] == "Failed" ? "System.ArgumentException : no sill" : null,
            });
        }
    }

    public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle host) { }

    public void DiscoverTests(IEnumerable<string> sources, IDiscoveryContext context, IMessageLogger log, ITestCaseDiscoverySink sink) { }

    public void Cancel() { }
}
