var document = new Application(Console.WriteLine).NewDocument();
Work.Run(document, length: 6, doors: 2);
Console.WriteLine($"The document has {document.Elements.Count} element(s).");
