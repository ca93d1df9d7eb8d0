// LAB-HIDDEN
using System.Windows;
using System.Windows.Controls;

namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-CTX-04")]
    public static void Run(UIApplication ui)
    {
        using var stage = new Stage(ui);
        static IEnumerable<Button> Buttons(DependencyObject parent) =>
            parent is Button button ? [button] : LogicalTreeHelper.GetChildren(parent).OfType<DependencyObject>().SelectMany(Buttons);
        int Added() => stage.All<Level>().Count(level => Math.Abs(level.Elevation - 41 * Stage.Metre) < 1e-6);

        var (window, raised, handler) = Solution.Run(stage.Document, 41);
        try
        {
            LabAssert.True(window.IsVisible, "the window must be shown");
            Buttons(window).Single().RaiseEvent(new RoutedEventArgs(Button.ClickEvent));
            LabAssert.Equal(0, Added(), "levels added by the click itself");
            LabAssert.True(raised.IsPending, "the click must raise the event");
            // Revit would run the handler only after this check has ended.
            handler.Execute(ui);
            LabAssert.Equal(1, Added(), "levels added by the handler");
        }
        finally
        {
            raised.Dispose();
            window.Close();
        }
    }
}
