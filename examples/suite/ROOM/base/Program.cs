var document = new Application(Console.WriteLine).NewDocument();
var built = Work.Run(document, [(0, 0), (4, 0), (4, 3), (0, 3)]);
Console.WriteLine($"It returned {built}, and the document has {document.Elements.Count} element(s).");
