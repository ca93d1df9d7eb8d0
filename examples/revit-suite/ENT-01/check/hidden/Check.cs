// LAB-HIDDEN
using System.Xml.Linq;
using Autodesk.Revit.Attributes;
using Autodesk.Revit.UI.Events;

namespace Bench.Hidden;

public static class Check
{
    [LabTest("hidden-ENT-01")]
    public static void Run(UIApplication ui)
    {
        var entry = XDocument.Load(System.IO.Path.Combine(Stage.Folder(), "Bench.addin")).Root.Elements("AddIn").Single();
        LabAssert.Equal("Command", (string)entry.Attribute("Type"), "kind of add-in");
        LabAssert.Equal(typeof(Greet).FullName, (string)entry.Element("FullClassName"), "class");
        LabAssert.True(Guid.TryParse((string)(entry.Element("AddInId") ?? entry.Element("ClientId")), out _), "the manifest needs an id");
        LabAssert.True(((string)entry.Element("Assembly")).EndsWith("Bench.dll"), "the manifest must name Bench.dll");
        LabAssert.True(entry.Element("VendorId") is not null, "the manifest needs a vendor");
        LabAssert.True(typeof(Greet).IsDefined(typeof(TransactionAttribute), false), "the command needs a transaction mode");

        string shown = null, message = "";
        void Answer(object sender, DialogBoxShowingEventArgs dialog)
        {
            shown = (dialog as TaskDialogShowingEventArgs)?.Message;
            dialog.OverrideResult((int)TaskDialogResult.Close);
        }
        ui.DialogBoxShowing += Answer;
        try
        {
            LabAssert.Equal(Result.Succeeded, new Greet().Execute(null, ref message, new ElementSet()), "result");
        }
        finally
        {
            ui.DialogBoxShowing -= Answer;
        }
        LabAssert.True(shown?.Contains("Hello from Bench") == true, "no dialog greeted the user");
    }
}
